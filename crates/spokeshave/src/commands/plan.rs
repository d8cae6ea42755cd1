use serde_json::{Value, json};
use spokeshave_build::{Freshness, LoadedRecipe, Options, RecipeGraph, Session, freshness, was_built};
use spokeshave_host::parallel;

use crate::{
    context::Context,
    failure::{self, Exit, Result},
    output,
    progress::Silence,
    selection::ManyRecipes,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    selection: ManyRecipes,
}

pub(super) fn run(args: &Args, context: &Context) -> Result {
    let (mut rows, mut recipes, mut exits) = (Vec::new(), Vec::new(), Vec::new());
    for name in args.selection.names(context)? {
        match plan_recipe(args, context, &name, &mut rows) {
            Ok(recipe) => recipes.push(recipe),
            Err(error) if args.selection.is_one() => return Err(error),
            // One broken recipe does not hide the others.
            Err(error) => {
                output::say(&format!("in recipe `{name}`:"));
                exits.push(failure::print(&*error));
                recipes.push(json!({ "recipe": name, "error": failure::to_json(&*error) }));
            }
        }
    }
    match context.json {
        true if args.selection.is_one() => output::json(&recipes[0]),
        true => output::json(&json!({ "recipes": recipes })),
        false => {
            output::table_of_recipes(args.selection.is_one(), &["RECIPE", "CELL", "VERSION", "LOCK", "STATE"], rows)
        }
    }
    Ok(exits.into_iter().min().unwrap_or(Exit::Done))
}

/// Adds the recipe's rows, and returns its JSON.
fn plan_recipe(args: &Args, context: &Context, name: &str, rows: &mut Vec<Vec<String>>) -> Result<Value> {
    let loaded = LoadedRecipe::open(&context.host, &context.catalogue, name)?;
    let session = Session::new(&context.host, Options { offline: true, locked: true, ..Options::default() }, &Silence);
    let graph = RecipeGraph::new(&session, loaded.clone(), None).with_tree_digests();
    let (recipe, mut cells) = (&loaded.recipe, Vec::new());
    let state_of = |plan| match was_built(&context.host, &loaded, plan).then_some(&graph) {
        Some(Ok(graph)) => match freshness(graph, plan) {
            Freshness::NeverBuilt => ("unbuilt", Vec::new()),
            Freshness::Built => ("built", Vec::new()),
            Freshness::Stale(reasons) => ("stale", reasons),
        },
        Some(Err(_)) => ("stale", vec!["the source has no digest yet".to_owned()]),
        None => ("unbuilt", Vec::new()),
    };
    let plans = args.selection.cells(&loaded)?;
    // The first cell probes the tools, which the others would all do at once.
    let (first, others) = plans.split_at(plans.len().min(1));
    let states = [first, others].into_iter().flat_map(|plans| parallel::map(plans, |plan| state_of(plan)));
    for (plan, (state, reasons)) in plans.iter().zip(states) {
        let (cell, version) = (&plan.cell, loaded.version(plan)?);
        let locked = loaded.lock.cells.contains_key(&cell.id);
        let why = if reasons.is_empty() { String::new() } else { format!(": {}", reasons.join(", ")) };
        let lock = if locked { "locked" } else { "not yet locked" };
        rows.push(vec![
            recipe.name.clone(),
            cell.id.clone(),
            version.to_string(),
            lock.to_owned(),
            format!("{state}{why}"),
        ]);
        cells.push(json!({
            "id": cell.id, "os": cell.os, "python": cell.python, "torch": cell.torch, "targets": cell.targets,
            "version": version, "locked": locked, "state": state, "reasons": reasons,
        }));
    }
    let (package, torch_pin) = (recipe.package.distribution(), recipe.package.torch_pin);
    Ok(json!({ "recipe": recipe.name, "package": package, "torch_pin": torch_pin, "cells": cells }))
}
