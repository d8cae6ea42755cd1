use serde_json::json;
use spokeshave_build::{Options, Pins, Relock, Session};

use super::Result;
use crate::{
    Context,
    failure::Exit,
    output,
    progress::Progress,
    selection::{SandboxChoice, Selection},
};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Resolve again, even where the lock is current
    #[arg(long, conflicts_with = "locked")]
    upgrade: bool,
    /// Write nothing, and fail if a digest or a lock is missing or out of date
    #[arg(long)]
    locked: bool,
    /// Use no network
    #[arg(long)]
    offline: bool,
    #[command(flatten)]
    sandbox: SandboxChoice,
}

pub(super) fn run(args: &Args, context: &Context) -> Result {
    let project = args.selection.project(context)?;
    let progress = Progress::new(&context.host, args.selection.cells(&project)?.len());
    let options =
        Options { locked: args.locked, offline: args.offline, sandbox: args.sandbox.get(), ..Options::default() };
    let session = Session::new(&context.host, options, &progress);
    let pins = Pins::new(&session, project, None)?;
    let relock = if args.upgrade { Relock::Always } else { Relock::IfStale };
    let mut cells = Vec::new();
    for plan in args.selection.cells(&pins.project)? {
        let (lock, changed) = pins.lock(plan, relock)?;
        cells.push((
            plan.cell.id.clone(),
            if changed { "written" } else { "unchanged" },
            lock.build.len() + lock.verify.len(),
        ));
        progress.advance(&plan.cell.id);
    }
    drop(progress);
    if context.json {
        let cells = cells.iter().map(|(id, status, count)| json!({ "id": id, "status": status, "packages": count }));
        output::json(&json!({ "cells": cells.collect::<Vec<_>>() }));
    } else {
        let rows = cells.into_iter().map(|(id, status, count)| vec![id, status.to_owned(), count.to_string()]);
        output::table(&["CELL", "LOCK", "PACKAGES"], rows);
    }
    Ok(Exit::Done)
}
