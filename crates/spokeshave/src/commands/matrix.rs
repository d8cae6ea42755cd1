use std::{collections::BTreeSet, num::NonZeroUsize};

use serde_json::{Value, json};
use spokeshave_build::{LoadedRecipe, Options, RecipeGraph, Session, kernel_groups};
use spokeshave_digest::key_list;
use spokeshave_index::{Coverage, Entry, Index, Manifest, PublishedVersion};
use spokeshave_recipe::{CellPlan, Origin, Os, Track};
use spokeshave_shim::protocol::Shard;

use crate::{
    context::Context,
    failure::{Exit, Result},
    jobs::{self, Job},
    output,
    progress::Silence,
    selection::ManyRecipes,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    selection: ManyRecipes,
    /// `github` is one line for `strategy.matrix`
    #[arg(long, value_enum, default_value = "json")]
    format: Format,
    /// Leave out cells whose inputs are published in this index
    #[arg(long, value_name = "INDEX")]
    missing_from: Option<String>,
    /// Leave out cells that have no lock yet
    #[arg(long)]
    skip_unlocked: bool,
    /// Print the jobs for `build --compile-shard` instead: this many for each
    #[arg(long, value_name = "N")]
    shards: Option<NonZeroUsize>,
    /// Join jobs until there are no more than this
    #[arg(long, value_name = "N", default_value = "256")]
    max_jobs: NonZeroUsize,
    /// The runner for Linux cells
    #[arg(long, value_name = "LABEL", default_value = "ubuntu-24.04")]
    linux_runner: String,
    /// The runner for Windows cells
    #[arg(long, value_name = "LABEL", default_value = "windows-2022")]
    windows_runner: String,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Github,
    Json,
}

pub(super) fn run(args: &Args, context: &Context) -> Result {
    let say = output::say;
    let index = args.missing_from.as_ref().map(|place| Index::open(&context.host, place, &say)).transpose()?;
    let mut sets = Vec::new();
    for name in args.selection.names(context)? {
        sets.extend(sets_to_build(args, context, &name, index.as_ref())?);
    }
    let count = args.shards.map_or(1, NonZeroUsize::get);
    let mut rows = Vec::new();
    for job in jobs::pack(&sets, args.max_jobs.get() / count)? {
        rows.extend((1..=count).map(|number| to_json(args, &job, args.shards.map(|_| Shard { number, count }))));
    }
    match args.format {
        Format::Github => output::line(&json!({ "include": rows }).to_string()),
        Format::Json => output::json(&json!({ "jobs": rows })),
    }
    Ok(Exit::Done)
}

fn sets_to_build(args: &Args, context: &Context, name: &str, published: Option<&Index>) -> Result<Vec<Job>> {
    let loaded = LoadedRecipe::open(&context.host, &context.catalogue, name)?;
    let session = Session::new(&context.host, Options { offline: true, locked: true, ..Options::default() }, &Silence);
    // This fails only for a git source without its tree digest, and no wheel of such a recipe can be published.
    let graph = RecipeGraph::new(&session, loaded.clone(), None).with_tree_digests().ok();
    let mut left_out = BTreeSet::new();
    if let Some((graph, index)) = graph.as_ref().zip(published) {
        for group in kernel_groups(&loaded, &loaded.plans.iter().collect::<Vec<_>>()) {
            left_out.extend(published_cells(graph, &group, &group, &index.manifest)?);
            left_out.extend(retired_cells(&loaded, &group, index)?);
        }
    }
    let mut cells = args.selection.cells(&loaded)?;
    cells.retain(|plan| !left_out.contains(&plan.cell.id));
    let is_locked = |plan: &&CellPlan| graph.is_some() && loaded.lock.cells.contains_key(&plan.cell.id);
    if args.skip_unlocked && !cells.iter().all(is_locked) {
        output::say(&format!("note: `{name}` has cells that are not locked, which are left out"));
        cells.retain(is_locked);
    }
    let job = |group: Vec<&CellPlan>| Job {
        recipe: name.to_owned(),
        os: group[0].cell.os,
        cells: group.iter().map(|plan| plan.cell.clone()).collect(),
    };
    Ok(kernel_groups(&loaded, &cells).into_iter().map(job).collect())
}

/// The index has newer wheels of these cells, and would retire theirs again after each build.
fn retired_cells(loaded: &LoadedRecipe, group: &[&CellPlan], index: &Index) -> Result<Vec<String>> {
    let (distribution, version, mut ids) = (group[0].package.distribution(), loaded.version(group[0])?, Vec::new());
    for CellPlan { cell, .. } in group {
        if let Some(file) = index.retired_wheel(distribution, &version, cell) {
            output::say(&format!("note: `{file}` is retired from the index, so cell `{}` is left out", cell.id));
            ids.push(cell.id.clone());
        }
    }
    Ok(ids)
}

/// Those of `wanted`, which are cells of `group`, that the index has all wheels for.
fn published_cells(
    graph: &RecipeGraph,
    group: &[&CellPlan],
    wanted: &[&CellPlan],
    manifest: &Manifest,
) -> Result<Vec<String>> {
    let (distribution, version) = (group[0].package.distribution(), graph.recipe().version(group[0])?);
    let Some(wheels) = PublishedVersion::find(manifest, distribution, &version) else { return Ok(Vec::new()) };
    let digests = group
        .iter()
        .map(|plan| graph.inputs_digests(plan).map(|digests| wheels.counting(digests)))
        .collect::<std::result::Result<Vec<_>, _>>()?
        .concat();
    let (mut published, mut builders) = (Vec::new(), Vec::new());
    for plan @ CellPlan { cell, .. } in wanted {
        let wheel = wheels.wheel_for(cell, &digests);
        match wheels.coverage(cell, &digests) {
            Coverage::Published if are_needs_published(graph, plan, manifest)? => {
                wheel.iter().for_each(|wheel| note_if_untried(plan, wheel));
                published.push(cell.id.clone());
            }
            // Without the cell that built a shared wheel, the job would give that wheel's name other bytes.
            Coverage::Published => builders.extend(wheel.map(|wheel| &wheel.cell)),
            _ if wheels.holder_of_name(cell).is_some_and(|wheel| would_clash(graph, plan, wheel)) => {
                published.push(cell.id.clone());
            }
            Coverage::OtherInputs(Entry { file, .. }) => {
                output::say(&format!(
                    "note: `{file}` is published from other inputs; unless its bytes stay the same, raise `revision`"
                ));
            }
            _ => {}
        }
    }
    published.retain(|id| !builders.contains(&id));
    Ok(published)
}

/// Whether a tracked source or a series' torch has moved, and the cell's wheel would still take this published name.
/// `publish` would refuse that wheel, and all others in its folder. Prints a note if so.
fn would_clash(graph: &RecipeGraph, plan: &CellPlan, wheel: &Entry) -> bool {
    let (loaded @ LoadedRecipe { recipe, .. }, file) = (graph.recipe(), &wheel.file);
    let has_moved = |(other, needed): &(&RecipeGraph, &CellPlan)| {
        let is_needed = |version| wheel.needs.iter().any(|need| need.contains(&format!("-{version}-")));
        other.recipe().recipe.source.track.is_some() && !other.recipe().version(needed).is_ok_and(is_needed)
    };
    let reason = match (recipe.source.track.as_ref(), &plan.source.origin) {
        _ if wheel.recipe != recipe.name => return false,
        (Some(Track::Branch(_)), Origin::Git { commit, .. }) if wheel.origin.commit != Some(commit.to_string()) => {
            "is of another commit; put `{commit-date}` in `package.label`, or raise `revision`"
        }
        _ if graph.dependencies_of(plan).is_ok_and(|needs| needs.iter().any(has_moved)) => {
            "needs an earlier wheel of `build.wheels`; raise `revision`"
        }
        _ if !recipe.package.torch_pin.is_exact() && loaded.plans.iter().all(|plan| plan.cell.id != wheel.cell) => {
            "serves its torch already; raise `revision` to build it again"
        }
        _ => return false,
    };
    output::say(&format!("note: cell `{}` is left out: the published `{file}` {reason}", plan.cell.id));
    true
}

/// No job is made of this: its wheel would be the published one, so the next run would make the job again.
fn note_if_untried(plan: &CellPlan, wheel: &Entry) {
    let python = plan.cell.python;
    let was_tried = wheel.cell == plan.cell.id || wheel.origin.checks.contains_key(&format!("python-{python}"));
    if !was_tried && !plan.verify.imports.is_empty() {
        output::say(&format!(
            "note: `{}` was published before its imports were tried under Python {python}; \
             `spokeshave build` tries them",
            wheel.file
        ));
    }
}

/// A pure or abi3 wheel serves cells that it was not built in, and each has its own cells of `build.wheels`.
fn are_needs_published(graph: &RecipeGraph, plan: &CellPlan, manifest: &Manifest) -> Result<bool> {
    // `build` says what is wrong with those recipes.
    let Ok(needs) = graph.dependencies_of(plan) else { return Ok(false) };
    for (other, needed) in needs {
        let (recipe, id) = (other.recipe(), &needed.cell.id);
        let groups = kernel_groups(recipe, &recipe.plans.iter().collect::<Vec<_>>());
        let group = groups.into_iter().find(|group| group.iter().any(|plan| plan.cell.id == *id));
        if !published_cells(other, &group.unwrap_or(vec![needed]), &[needed], manifest)?.contains(id) {
            return Ok(false);
        }
    }
    Ok(true)
}

fn to_json(args: &Args, job: &Job, shard: Option<Shard>) -> Value {
    let ids: Vec<&str> = job.cells.iter().map(|cell| cell.id.as_str()).collect();
    // The cache's name leaves the Python out, so that a job with fewer cells left still finds its last run's objects.
    let first = &job.cells[0];
    let kernels = first.id.replace(&format!("-{}", first.python.tag()), "");
    let more = if ids.len() > 1 { format!(" and {} more", ids.len() - 1) } else { String::new() };
    let key = |what: &[&str]| key_list![&job.recipe, what].digest().short(12).to_owned();
    json!({
        "name": format!("{} {}{more}{}", job.recipe, first.id, shard.map(|shard| format!(", shard {shard}")).unwrap_or_default()),
        "recipe": job.recipe,
        "os": job.os,
        "runner": if job.os == Os::Windows { &args.windows_runner } else { &args.linux_runner },
        "cells": ids,
        "only": ids.join(","),
        "key": key(&ids),
        "cache": key(&[&kernels]),
        "shard": shard.map(|shard| shard.to_string()),
    })
}
