//! One file for each command.

mod build;
mod cache;
mod check;
mod completions;
mod diff;
mod doctor;
mod inspect;
mod keygen;
mod list;
mod lock;
mod matrix;
mod new;
mod outdated;
mod patch;
mod plan;
mod publish;
mod reproduce;
mod schema;
mod select;
mod shell;
mod sign;
mod vendor;
mod verify;

use crate::{context::Context, failure::Result};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Write a recipe for a git repository, a PyPI release, an archive or a folder
    New(new::Args),
    /// Build this system's cells of one or more recipes
    Build(build::Args),
    /// Show recipes' cells, for every system, and why any is stale. Needs no network
    Plan(plan::Args),
    /// Pin a recipe's source and each cell's packages
    Lock(lock::Args),
    /// List the recipes whose upstream has moved. Runs none of their code
    Outdated(outdated::Args),
    /// Open a cell's environment in its patched source, or run one command there
    Shell(shell::Args),
    /// Save the edits made in `shell` as the recipe's next patch
    Patch(patch::Args),
    /// Find the faults of all recipes and toolchain files, without building
    Check(check::Args),
    /// Show your recipes and the built-in ones
    List,
    /// Probe this machine, name the cure for what it lacks, and print a report for a bug ticket
    Doctor(doctor::Args),
    /// Show the store's size, or prune it
    Cache(cache::Args),
    /// Show what is in a wheel: its GPU targets, libraries and licences. Runs none of it
    Inspect(inspect::Args),
    /// Run a build's checks on a finished wheel
    Verify(verify::Args),
    /// Say how two wheels or two indexes differ, and why. Runs none of them
    Diff(diff::Args),
    /// Build a published wheel again from its provenance, and compare
    Reproduce(reproduce::Args),
    /// Save every input of a recipe or a wheel, for building with no network
    Vendor(vendor::Args),
    /// Make a key pair for signing
    Keygen(keygen::Args),
    /// Sign wheels' provenance
    Sign(sign::Args),
    /// Print CI jobs: one for each set of cells that share their kernels
    Matrix(matrix::Args),
    /// Verify wheels and add them to an index, or yank or retire some
    Publish(publish::Args),
    /// Find the wheels that fit a Python environment and its GPU, build any that is missing, and install them
    Select(select::Args),
    /// Print the JSON Schema of a file format, for editors
    Schema(schema::Args),
    /// Print a shell's completion script
    Completions(completions::Args),
}

impl Command {
    pub(crate) fn run(self, context: Context) -> Result {
        match self {
            Self::Build(args) => build::run(args, context),
            Self::Plan(args) => plan::run(&args, &context),
            Self::Lock(args) => lock::run(&args, &context),
            Self::Outdated(args) => outdated::run(&args, &context),
            Self::New(args) => new::run(args, &context),
            Self::Shell(args) => shell::run(&args, context),
            Self::Patch(args) => patch::run(&args, &context),
            Self::Check(args) => check::run(&args, &context),
            Self::Schema(args) => schema::run(&args),
            Self::Completions(args) => completions::run(&args, &context),
            Self::List => list::run(&context),
            Self::Doctor(args) => doctor::run(&args, &context),
            Self::Cache(args) => cache::run(&args, &context),
            Self::Inspect(args) => inspect::run(&args, &context),
            Self::Verify(args) => verify::run(&args, context),
            Self::Diff(args) => diff::run(&args, &context),
            Self::Reproduce(args) => reproduce::run(&args, context),
            Self::Vendor(args) => vendor::run(&args, &context),
            Self::Keygen(args) => keygen::run(&args, &context),
            Self::Matrix(args) => matrix::run(&args, &context),
            Self::Publish(args) => publish::run(&args, &context),
            Self::Select(args) => select::run(&args, context),
            Self::Sign(args) => sign::run(&args, &context),
        }
    }
}
