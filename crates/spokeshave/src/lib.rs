//! The command line. It is the only crate that prints.

mod amounts;
mod building;
mod cell_report;
mod commands;
mod compile_report;
mod context;
mod download_progress;
mod examples;
mod failure;
mod jobs;
mod options;
mod output;
mod progress;
mod selection;
mod signals;
mod summary;
mod user_machine;

use std::process::ExitCode;

use camino::Utf8PathBuf;
use clap::{CommandFactory, FromArgMatches, Parser};
use spokeshave_build::Catalogue;
use spokeshave_host::{Host, Launch};
use spokeshave_shim::Shim;

use crate::{commands::Command, context::Context, failure::Exit};

/// Builds reproducible GPU wheels from TOML recipes.
#[derive(Parser)]
#[command(name = "spokeshave", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print one JSON document on stdout
    #[arg(long, global = true)]
    json: bool,
    /// The folder that holds `recipes/` [default: the nearest one upwards, or the current one]
    #[arg(long, global = true, value_name = "DIR")]
    root: Option<Utf8PathBuf>,
    #[command(flatten)]
    sandbox: options::SandboxOptions,
}

/// The commands and their options, for parsing, help, completions and the manual.
pub fn command_line() -> clap::Command {
    examples::attach(Cli::command())
}

/// Runs the program: as a compiler when it was started under a compiler's name, and else as the command line.
pub fn main() -> ExitCode {
    spokeshave_host::supervise_if_asked();
    spokeshave_host::launch_if_asked();
    // Before `Host::capture`, which needs a home folder that a compile may not have.
    let exe = std::env::current_exe().ok().and_then(|exe| Utf8PathBuf::from_path_buf(exe).ok());
    if let Some(shim) = exe.as_deref().and_then(Shim::detect) {
        return match Launch::capture().map_err(Into::into).and_then(|launch| shim.run(&launch)) {
            // `ExitCode` holds one byte, and Windows' codes have four.
            Ok(code) => std::process::exit(code),
            Err(error) => failure::print(&error).into(),
        };
    }
    let mut host = match Host::capture() {
        Ok(host) => host,
        Err(error) => return failure::print(&error).into(),
    };
    let parsed = Cli::from_arg_matches(&command_line().get_matches());
    let Cli { command, json, root, sandbox } = parsed.unwrap_or_else(|error| error.exit());
    spokeshave_host::prepare_process();
    let run = move || {
        let catalogue = Catalogue::find(&host, root.as_deref());
        host.policy = sandbox.policy(&host, &catalogue.root)?;
        host.root = Some(catalogue.root.clone());
        command.run(Context { catalogue, host, json, command_line })
    };
    match signals::until_interrupted(run) {
        Ok(exit) => exit,
        Err(_) if spokeshave_host::is_cancelled() => {
            output::say("interrupted");
            Exit::Interrupted
        }
        Err(error) => {
            if json {
                output::json(&serde_json::json!({ "error": failure::to_json(&*error) }));
            }
            failure::print(&*error)
        }
    }
    .into()
}
