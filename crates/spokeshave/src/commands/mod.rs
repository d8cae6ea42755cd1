//! One file for each command.

mod build;
mod doctor;
mod inspect;
mod list;
mod lock;
mod plan;
mod verify;

use spokeshave_build::BuildError;

use crate::{Context, failure::Exit};

type Result<T = Exit> = std::result::Result<T, BuildError>;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Build this system's cells of a recipe
    Build(build::Args),
    /// Show a recipe's cells, for every system. Needs no network
    Plan(plan::Args),
    /// Pin a recipe's source and each cell's packages
    Lock(lock::Args),
    /// Show the recipes
    List,
    /// Probe this machine, name the cure for what it lacks, and print a report for a bug ticket
    Doctor(doctor::Args),
    /// Show what is in a wheel: its GPU targets, libraries and licences. Runs none of it
    Inspect(inspect::Args),
    /// Run a build's checks on a finished wheel
    Verify(verify::Args),
}

impl Command {
    pub(crate) fn run(self, context: Context) -> Result {
        match self {
            Self::Build(args) => build::run(&args, context),
            Self::Plan(args) => plan::run(&args, &context),
            Self::Lock(args) => lock::run(&args, &context),
            Self::List => list::run(&context),
            Self::Doctor(args) => doctor::run(&args, &context),
            Self::Inspect(args) => inspect::run(&args, &context),
            Self::Verify(args) => verify::run(&args, &context),
        }
    }
}
