use camino::Utf8PathBuf;
use serde_json::json;
use spokeshave_build::{Options, RecipeGraph, Session, vendor_cells, vendor_wheel};
use spokeshave_verify::PublishedWheel;

use crate::{
    context::Context,
    failure::{Exit, Result},
    output,
    progress::Progress,
    selection::Selection,
};

#[derive(clap::Args)]
#[command(mut_arg("recipe", |recipe| recipe.required(false).default_value("").hide_default_value(true)))]
pub(crate) struct Args {
    /// A published wheel, by path or URL, in place of a recipe
    #[arg(required_unless_present = "recipe", conflicts_with_all = ["recipe", "Filters"])]
    wheel: Option<String>,
    #[command(flatten)]
    selection: Selection,
    /// A new folder, or an archive if the name ends in .tar
    #[arg(long, value_name = "PATH", default_value = "vendor")]
    out: Utf8PathBuf,
    /// Fail if a digest or a lock would have to be written
    #[arg(long)]
    locked: bool,
    /// Also take the packages of the checks that the recipe marks as opt-in
    #[arg(long)]
    all_checks: bool,
}

pub(super) fn run(args: &Args, context: &Context) -> Result {
    let host = &context.host;
    let out = host.cwd.join(&args.out);
    let manifest = {
        let progress = Progress::new(host, 1);
        let options = Options { locked: args.locked, all_checks: args.all_checks, ..Options::default() };
        let session = Session::new(host, options, &progress);
        match &args.wheel {
            Some(wheel) => {
                vendor_wheel(&session, &context.catalogue, &PublishedWheel::open(host, wheel, None)?.statement, &out)?
            }
            None => {
                let graph =
                    RecipeGraph::new(&session, args.selection.load(context)?, Some(&out)).with_tree_digests()?;
                vendor_cells(&graph, &args.selection.cells(graph.recipe())?, &out)?
            }
        }
    };
    if context.json {
        output::json(&json!({ "out": out, "cells": manifest.cells, "files": manifest.files }));
    } else {
        let cells: usize = manifest.cells.values().map(Vec::len).sum();
        output::line(&format!("Wrote {} files for {cells} cells to {out}", manifest.files.len()));
    }
    Ok(Exit::Done)
}
