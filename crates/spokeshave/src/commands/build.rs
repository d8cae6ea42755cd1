use std::num::NonZeroUsize;

use camino::Utf8PathBuf;
use serde_json::{Value, json};
use spokeshave_build::{Compiles, Options, Outcome, Pins, Session, build};

use super::Result;
use crate::{
    Context,
    failure::{self, Exit},
    output,
    progress::{Progress, status},
    selection::{SandboxChoice, Selection},
};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Where the wheels go [default: dist, in the root]
    #[arg(long, value_name = "DIR")]
    out: Option<Utf8PathBuf>,
    /// Fail if a digest or a lock would have to be written
    #[arg(long)]
    locked: bool,
    /// Use no network
    #[arg(long)]
    offline: bool,
    /// Reuse no wheel and no object
    #[arg(long)]
    no_cache: bool,
    /// How many compiles run at once [default: one for each core]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Also run the checks that the recipe marks as opt-in
    #[arg(long)]
    all_checks: bool,
    #[command(flatten)]
    sandbox: SandboxChoice,
}

pub(super) fn run(args: &Args, mut context: Context) -> Result {
    context.host.cores = args.jobs.map_or(context.host.cores, NonZeroUsize::get);
    let project = args.selection.project(&context)?;
    let out = args.out.as_ref().map_or_else(|| project.catalogue.root.join("dist"), |out| context.host.cwd.join(out));
    let Args { locked, offline, no_cache, all_checks, .. } = *args;
    let options = Options { locked, offline, no_cache, all_checks, read_only: false, sandbox: args.sandbox.get() };
    let outcomes = {
        let progress = Progress::new(&context.host, args.selection.native_cells(&project)?.len());
        let session = Session::new(&context.host, options, &progress);
        let pins = Pins::new(&session, project, Some(out.clone()))?;
        build(&pins, &args.selection.native_cells(&pins.project)?, &out)?
    };

    // Cells that fail for one reason share one message.
    let errors = || outcomes.iter().filter_map(|outcome| outcome.result.as_ref().err());
    let mut shown = std::collections::BTreeSet::new();
    for error in errors().filter(|error| shown.insert(error.to_string())) {
        eprintln!("\n{}\n", failure::render(error));
    }
    if context.json {
        output::json(&json!({ "cells": outcomes.iter().map(to_json).collect::<Vec<_>>() }));
    } else {
        output::table(&["CELL", "STATUS", "TIME", "WHEEL"], outcomes.iter().map(|outcome| row(outcome, &context)));
    }
    Ok(errors().map(|error| failure::exit(error)).min().unwrap_or(Exit::Done))
}

fn row(outcome: &Outcome, context: &Context) -> Vec<String> {
    let wheel = match &outcome.result {
        Ok(delivered) => match &delivered.same_as {
            Some(cell) => format!("the same as {cell}"),
            None => delivered.wheel.strip_prefix(&context.host.cwd).unwrap_or(&delivered.wheel).to_string(),
        },
        Err(_) => outcome.log.as_ref().map(|log| format!("see {log}")).unwrap_or_default(),
    };
    vec![outcome.id.clone(), status(outcome).to_owned(), format!("{:.1} s", outcome.time.as_secs_f64()), wheel]
}

fn to_json(outcome: &Outcome) -> Value {
    let delivered = outcome.result.as_ref().ok();
    json!({
        "id": outcome.id,
        "status": status(outcome),
        "wheel": delivered.map(|delivered| &delivered.wheel),
        "sha256": delivered.map(|delivered| &delivered.sha256),
        "compiles": delivered.map_or(Compiles::default(), |delivered| delivered.compiles),
        "same_as": delivered.and_then(|delivered| delivered.same_as.as_ref()),
        "seconds": outcome.time.as_secs_f64(),
        "log": outcome.log,
        "error": outcome.result.as_ref().err().map(|error| failure::to_json(error)),
    })
}
