use std::collections::BTreeSet;

use serde_json::json;
use spokeshave_build::{
    LoadedRecipe, Options, RecipeGraph, Relock, Session,
    authoring::{Outdated, has_revision, outdated, repin},
};
use spokeshave_recipe::{Move, Problem, Version};

use crate::{
    context::Context,
    failure::{self, Exit, Failure, Result},
    output,
    progress::{Progress, Silence},
    selection::ManyRecipes,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    selection: ManyRecipes,
    /// First move one recipe's pin: to a tag, branch or commit, to an sdist's version, or to an archive's URL.
    /// `latest` moves each recipe that has `source.track`, and locks only those and the ones with `build.wheels`
    #[arg(long, value_name = "REV", conflicts_with = "locked")]
    rev: Option<String>,
    /// Resolve again, even where the lock is current, and say what moved
    #[arg(long, conflicts_with = "locked")]
    upgrade: bool,
    /// Upgrade only cells whose wheel gets a new version by it, as from a new torch or SDK
    #[arg(long, requires = "upgrade")]
    new_versions_only: bool,
    /// Write nothing, and fail if a digest or a lock is missing or out of date
    #[arg(long)]
    locked: bool,
    /// Use no network
    #[arg(long)]
    offline: bool,
}

const LATEST: &str = "latest";

/// What is to be done with one recipe.
enum Step {
    Skip,
    /// With the revision to move to first.
    Lock(Option<String>),
    Follow(Outdated),
}

struct Locked {
    recipe: String,
    id: String,
    is_written: bool,
    packages: usize,
    moves: Vec<Move>,
    version: Version,
    /// The cell's packages changed and its version did not, so its wheel's name may be published already.
    needs_revision: bool,
}

pub(super) fn run(args: &Args, context: &Context) -> Result {
    let names = args.selection.names(context)?;
    let is_latest = args.rev.as_deref() == Some(LATEST);
    if args.rev.is_some() && !is_latest && (args.selection.is_all() || names.len() != 1) {
        let help = "give `--recipe` once, or `--rev latest` for all that have `source.track`";
        return Err(Problem::new("`--rev` moves the pin of one recipe", help).into());
    }
    // All are asked before any pin moves, since recipes may share one and yet have digests and locks of their own.
    let step = |name| if is_latest { toward_latest(args, context, name) } else { Ok(Step::Lock(args.rev.clone())) };
    let steps: Vec<Result<Step>> = names.iter().map(|name| step(name.as_str())).collect();
    let (mut cells, mut failures, mut moved) = (Vec::new(), Vec::new(), Vec::new());
    // All pins move before any recipe is locked, since a lock holds the inputs of the recipes in `build.wheels`.
    let mut prepare = |name: &String, step| match step {
        Step::Skip => Ok(None),
        Step::Lock(revision) => move_pin(args, context, name, revision.as_deref()),
        Step::Follow(found) => {
            moved.push(super::outdated::to_json(name, &found));
            move_pin(args, context, name, Some(found.revision()))
        }
    };
    let prepared: Vec<_> = names.iter().zip(steps).map(|(name, step)| prepare(name, step?)).collect();
    for (name, prepared) in names.iter().zip(prepared) {
        let locked = prepared.and_then(|before| match before {
            Some(version_before) => lock_recipe(args, context, name, &version_before, &mut cells),
            None => Ok(Vec::new()),
        });
        match locked {
            Err(error) if names.len() == 1 || spokeshave_host::is_cancelled() => return Err(error),
            // One recipe whose source is gone must not hold the others back.
            Err(error) => failures.push((name, None, error)),
            Ok(of_cells) => failures.extend(of_cells.into_iter().map(|(id, error)| (name, Some(id), error))),
        }
    }
    // Cells that fail for one reason share one message.
    let mut shown = BTreeSet::new();
    for (name, id, error) in &failures {
        output::say(&format!("{name}{}: failed", id.iter().map(|id| format!(" {id}")).collect::<String>()));
        if shown.insert((name, error.to_string())) {
            failure::print(&**error);
        }
    }
    let status = |cell: &Locked| if cell.is_written { "written" } else { "unchanged" };
    if context.json {
        let cells = cells.iter().map(|cell| {
            json!({ "recipe": cell.recipe, "id": cell.id, "status": status(cell), "packages": cell.packages, "version": cell.version, "moved": cell.moves })
        });
        let errors = failures
            .iter()
            .map(|(name, id, error)| json!({ "recipe": name, "id": id, "error": failure::to_json(&**error) }));
        let mut document =
            json!({ "cells": cells.collect::<Vec<_>>(), "errors": errors.collect::<Vec<_>>(), "recipes": moved });
        // Where scripts find the error of a command that was given one recipe.
        if let (Some((.., error)), [_]) = (failures.first(), names.as_slice()) {
            document["error"] = failure::to_json(&**error);
        }
        output::json(&document);
    } else if !cells.is_empty() || failures.is_empty() {
        let row = |cell: &Locked| {
            vec![cell.recipe.clone(), cell.id.clone(), status(cell).to_owned(), cell.packages.to_string()]
        };
        output::table(&["RECIPE", "CELL", "LOCK", "PACKAGES"], cells.iter().map(row));
        print_moves(&cells);
    }
    Ok(failures.iter().map(|(.., error)| failure::exit(&**error)).min().unwrap_or(Exit::Done))
}

fn toward_latest(args: &Args, context: &Context, name: &str) -> Result<Step> {
    let loaded = LoadedRecipe::open(&context.host, &context.catalogue, name)?;
    let session = Session::new(&context.host, Options { offline: args.offline, ..Options::default() }, &Silence);
    match (loaded.recipe.source.track.as_ref(), args.selection.is_one()) {
        (Some(_), _) if args.selection.cells(&loaded)?.is_empty() => Ok(Step::Skip),
        (Some(_), _) => Ok(outdated(&session, &loaded)?.map_or(Step::Lock(None), Step::Follow)),
        // A repository may have a tag or branch of that name.
        (None, true) if has_revision(&session, &loaded, LATEST)? => Ok(Step::Lock(Some(LATEST.to_owned()))),
        (None, false) if !loaded.recipe.build.wheels.is_empty() && loaded.is_locked() => Ok(Step::Lock(None)),
        (None, _) if args.selection.is_all() => Ok(Step::Skip),
        (None, _) => {
            let help = "add `track = \"main\"` for a branch, or `track = \"latest\"` for the newest release";
            Err(loaded.recipe.text.problem(&["source"], "the recipe does not say what `latest` is", help).into())
        }
    }
}

fn options(args: &Args) -> Options {
    Options { locked: args.locked, offline: args.offline, ..Options::default() }
}

/// Returns the recipe's version before the move, or `None` if no cell of it is picked.
fn move_pin(args: &Args, context: &Context, name: &str, revision: Option<&str>) -> Result<Option<Version>> {
    let loaded = LoadedRecipe::open(&context.host, &context.catalogue, name)?;
    let version = (!args.selection.cells(&loaded)?.is_empty()).then(|| loaded.plans[0].version(None)).transpose()?;
    let Some(revision) = revision.filter(|_| version.is_some()) else { return Ok(version) };
    let progress = Progress::new(&context.host, 1);
    output::unsaved_edits_note(context, &loaded, name).iter().for_each(|note| progress.say(note));
    let stale = repin(&Session::new(&context.host, options(args), &progress), &loaded, revision)?;
    if stale.is_empty() {
        return Ok(version);
    }
    let list: String = stale.iter().map(|error| format!("\n{error}")).collect();
    // An override's patch is stale only in its own cells.
    let is_stale = |patch: &String| list.contains(&format!("`{patch}`"));
    let cell = loaded.plans.iter().find(|plan| plan.source.patches.iter().any(is_stale));
    let only = cell.filter(|_| !loaded.recipe.source.patches.iter().any(is_stale));
    let help = format!(
        "`spokeshave shell {}{}` applies the hunks that fit, for you to mend the rest and save with \
         `spokeshave patch`; then take each stale patch out of `patches`",
        output::recipe_options(context, name),
        only.map_or(String::new(), |plan| format!(" --only {}", plan.cell.id))
    );
    Err(Problem::new(format!("the pin has moved, and patches no longer apply:{list}"), help).into())
}

/// Returns the cells that could not be locked, each with its error. One of those stops no other.
fn lock_recipe(
    args: &Args,
    context: &Context,
    name: &str,
    version_before: &Version,
    cells: &mut Vec<Locked>,
) -> Result<Vec<(String, Failure)>> {
    let loaded = LoadedRecipe::open(&context.host, &context.catalogue, name)?;
    let progress = Progress::new(&context.host, args.selection.cells(&loaded)?.len());
    let session = Session::new(&context.host, options(args), &progress);
    let graph = RecipeGraph::new(&session, loaded, None).with_tree_digests()?;
    let relock = match (args.upgrade, args.new_versions_only) {
        (false, _) => Relock::IfStale,
        (true, false) => Relock::Always,
        (true, true) => Relock::IfNewVersion,
    };
    let mut failures = Vec::new();
    for plan in args.selection.cells(graph.recipe())? {
        let (id, locked) = (&plan.cell.id, graph.lock(plan, relock));
        progress.advance(id);
        let (lock, is_written) = match locked {
            Ok(locked) => locked,
            Err(error) if spokeshave_host::is_cancelled() => return Err(error.into()),
            Err(error) => {
                failures.push((id.clone(), error.into()));
                continue;
            }
        };
        let moves = graph.recipe().lock.cells.get(id).map(|earlier| lock.moves_since(earlier)).unwrap_or_default();
        let version = plan.version(lock.torch().as_ref())?;
        let needs_revision = !moves.is_empty()
            && graph.recipe().plans[0].version(None)? == *version_before
            && version == graph.recipe().version(plan)?;
        let (recipe, packages) = (graph.recipe().recipe.name.clone(), lock.build.len() + lock.verify.len());
        cells.push(Locked { recipe, id: id.clone(), is_written, packages, moves, version, needs_revision });
    }
    Ok(failures)
}

fn print_moves(cells: &[Locked]) {
    let moves: BTreeSet<_> =
        cells.iter().flat_map(|cell| cell.moves.iter().map(|moved| (&cell.recipe, moved))).collect();
    for (recipe, Move { name, from, to }) in moves {
        let [from, to] = [from, to].map(|version| version.as_deref().unwrap_or("none"));
        output::line(&format!("{recipe}: {name} {from} -> {to}"));
    }
    let same_names: BTreeSet<_> = cells.iter().filter(|cell| cell.needs_revision).map(|cell| &cell.recipe).collect();
    for recipe in same_names {
        output::line(&format!("{recipe}: some wheels keep their name; if those are published, raise `revision`"));
    }
}
