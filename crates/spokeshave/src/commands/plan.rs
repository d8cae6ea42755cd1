use serde_json::json;
use spokeshave_build::{Freshness, Options, RecipeGraph, Session, freshness, was_built};

use crate::{
    context::Context,
    failure::{Exit, Result},
    output,
    progress::Silence,
    selection::Selection,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    selection: Selection,
}

pub(super) fn run(args: &Args, context: &Context) -> Result {
    let loaded = args.selection.load(context)?;
    let session = Session::new(&context.host, Options { offline: true, locked: true, ..Options::default() }, &Silence);
    let graph = RecipeGraph::new(&session, loaded.clone(), None).with_tree_digests();
    let (mut rows, mut cells) = (Vec::new(), Vec::new());
    for plan in args.selection.cells(&loaded)? {
        let (cell, version) = (&plan.cell, loaded.version(plan)?);
        let locked = loaded.lock.cells.contains_key(&cell.id);
        let (state, reasons) = match was_built(&context.host, &loaded, plan).then_some(&graph) {
            Some(Ok(graph)) => match freshness(graph, plan) {
                Freshness::NeverBuilt => ("unbuilt", Vec::new()),
                Freshness::Built => ("built", Vec::new()),
                Freshness::Stale(reasons) => ("stale", reasons),
            },
            Some(Err(_)) => ("stale", vec!["the source has no digest yet".to_owned()]),
            None => ("unbuilt", Vec::new()),
        };
        let why = if reasons.is_empty() { String::new() } else { format!(": {}", reasons.join(", ")) };
        let lock = if locked { "locked" } else { "not yet locked" };
        rows.push(vec![cell.id.clone(), version.to_string(), lock.to_owned(), format!("{state}{why}")]);
        cells.push(json!({
            "id": cell.id, "os": cell.os, "python": cell.python, "torch": cell.torch, "targets": cell.targets,
            "version": version, "locked": locked, "state": state, "reasons": reasons,
        }));
    }
    if context.json {
        output::json(
            &json!({ "recipe": loaded.recipe.name, "package": loaded.recipe.package.distribution(), "cells": cells }),
        );
    } else {
        output::table(&["CELL", "VERSION", "LOCK", "STATE"], rows);
    }
    Ok(Exit::Done)
}
