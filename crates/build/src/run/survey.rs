//! Looks at the machine before anything large is downloaded, and lists all that a cell lacks at once.

use camino::Utf8Path;
use spokeshave_host::{HostError, Workspace, is_cancelled};
use spokeshave_recipe::{CellPlan, Origin};
use spokeshave_toolchain::missing_tools;

use crate::{
    resolve::RecipeGraph,
    session::{BuildError, Result, help_of},
    stages::room,
    store::LastBuild,
};

/// Fails if this machine can build none of the cells. Call it before a git source is fetched for its tree digest.
pub fn check_machine(graph: &RecipeGraph, plans: &[&CellPlan]) -> Result<()> {
    let mut first = None;
    for plan in plans {
        let Err(error) = check(graph, plan) else { return Ok(()) };
        first.get_or_insert(error);
    }
    first.map_or(Ok(()), Err)
}

pub(super) fn check(graph: &RecipeGraph, plan: &CellPlan) -> Result<()> {
    let mut lacks = lacks(graph, plan);
    if is_cancelled() {
        return Err(HostError::Cancelled.into());
    }
    if lacks.len() < 2 {
        return lacks.pop().map_or(Ok(()), Err);
    }
    let numbered = |text: &dyn Fn(&BuildError) -> String| -> Vec<String> {
        lacks.iter().zip(1..).map(|(lack, number)| format!("{number}. {}", text(lack))).collect()
    };
    let what = format!("this machine lacks {} things:\n{}", lacks.len(), numbered(&ToString::to_string).join("\n"));
    Err(BuildError::missing(what, numbered(&|lack| help_of(lack)).join("\n")))
}

/// What stands in the way of the cell, and of the cells whose wheels it needs.
pub(crate) fn lacks(graph: &RecipeGraph, plan: &CellPlan) -> Vec<BuildError> {
    let (session, rules) = (graph.session, graph.recipe().rules);
    let tools = missing_tools(&session.toolbox, plan, graph.known_lock(plan).as_ref(), rules);
    let mut found: Vec<BuildError> = tools.into_iter().map(Into::into).collect();
    found.extend(check_git(graph, plan).err());

    let (store, build_path) = (session.host.store.root(), Utf8Path::new(rules.build_path(plan.cell.os)));
    let sandbox = session.host.sandbox().map_err(|error| found.push(error.into())).ok();
    found.extend(sandbox.and_then(|_| Workspace::check_path(session.host, build_path).err()).map(Into::into));
    // A cell that was built before may only need delivering. If it compiles again, the preflight checks the disk.
    if plan.compiles_kernels() && LastBuild::read(session.host, &graph.recipe().recipe.name, &plan.cell.id).is_none() {
        // With mounts, the build's folder is in the store.
        let mut folders =
            [store].into_iter().chain(sandbox.is_some_and(|sandbox| !sandbox.has_mounts()).then_some(build_path));
        found.extend(folders.find_map(|folder| room::check_disk(folder).err()));
    }
    for (other, theirs) in graph.dependencies_of(plan).unwrap_or_default() {
        let is_new = |lack: &BuildError| found.iter().all(|known| known.to_string() != lack.to_string());
        found.extend(Vec::from_iter(lacks(other, theirs).into_iter().filter(is_new)));
    }
    found
}

fn check_git(graph: &RecipeGraph, plan: &CellPlan) -> Result<()> {
    let Origin::Git { commit, tree_sha256, submodules, .. } = &plan.source.origin else { return Ok(()) };
    let session = graph.session;
    let vendored = session.options.vendored.as_ref().zip(tree_sha256.as_ref());
    if session.host.env.which("git").is_some()
        || vendored.is_some_and(|(vendored, tree)| vendored.trees.contains_key(tree))
        || session.fetching("", |fetch| Ok(fetch.has_commit(&commit.to_string(), submodules.as_deref())?))?
    {
        return Ok(());
    }
    Err(BuildError::missing("`git` is not on PATH, and the source is a git repository", "install git"))
}
