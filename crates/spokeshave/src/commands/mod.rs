//! One file for each command.

mod build;
mod list;
mod lock;
mod plan;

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
}

impl Command {
    pub(crate) fn run(self, context: Context) -> Result {
        match self {
            Self::Build(args) => build::run(&args, context),
            Self::Plan(args) => plan::run(&args, &context),
            Self::Lock(args) => lock::run(&args, &context),
            Self::List => list::run(&context),
        }
    }
}
