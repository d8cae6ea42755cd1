//! `cargo xtask <command>` is `spokeshave <command>`, plus this repository's chores.
#![expect(clippy::print_stderr, reason = "chores are a command line too")]

mod bench;
mod codegen;
mod dist;
mod fuzz;
mod imports;
mod lint;
mod repository;
mod test;
mod windows;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::repository::{Repository, Result};

/// Chores of the spokeshave repository. Any other command goes to spokeshave.
#[derive(Parser)]
#[command(name = "cargo xtask", disable_help_subcommand = true)]
enum Chore {
    /// Run the tests
    Test(test::Args),
    /// Run rustfmt, clippy, ruff and mypy, and check imports and generated files
    Lint(lint::Args),
    /// Write the schemas, and the manual's tables of keys and options
    Codegen(codegen::Args),
    /// Make an archive and a wheel of spokeshave itself, with checksums
    Dist(dist::Args),
    /// Compare the release build with its peers
    Bench(bench::Args),
    /// Fuzz the parsers of wheels
    Fuzz(fuzz::Args),
}

fn main() -> ExitCode {
    let is_chore = std::env::args_os().nth(1).is_some_and(|word| Chore::command().find_subcommand(word).is_some());
    if !is_chore {
        return spokeshave::main();
    }
    match run(Chore::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(chore: Chore) -> Result {
    let repository = Repository::find()?;
    match chore {
        Chore::Test(args) => test::run(&repository, &args),
        Chore::Lint(args) => lint::run(&repository, &args),
        Chore::Codegen(args) => codegen::run(&repository, &args),
        Chore::Dist(args) => dist::run(&repository, &args),
        Chore::Bench(args) => bench::run(&repository, &args),
        Chore::Fuzz(args) => fuzz::run(&repository, &args),
    }
}
