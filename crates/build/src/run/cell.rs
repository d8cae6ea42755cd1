//! One cell's wheel: from the store, or else built and put there. The wheels that it needs come first.

use spokeshave_host::FileLock;
use spokeshave_recipe::{CellPlan, Problem};
use spokeshave_shim::protocol::Shard;
use spokeshave_wheel::WheelName;

use super::{
    later_checks, survey,
    work::{CellResult, Trace},
};
use crate::{
    build_dir::{Log, PatchedSource},
    catalogue::settings_apart_from_python,
    resolve::{ExtraChecks, Fingerprint, RecipeGraph, Relock, ResolvedCell, secrets},
    session::{Result, Session},
    stages::{self, Checkpoint, runtime_checks},
    store::{LastBuild, StoredWheel, of_older_python},
};

pub(super) fn find_or_build(
    graph: &RecipeGraph,
    plan: &CellPlan,
    trace: &mut Trace,
    on_compile: &dyn Fn(),
) -> Result<CellResult<(StoredWheel, Fingerprint)>> {
    let (session, host) = (graph.session, graph.session.host);
    let (cell, needs) = resolve_for_build(graph, plan, trace)?;
    let _cell_lock = lock_cell(session, &cell)?;
    let fingerprint = cell.fingerprint();
    let found = StoredWheel::find(session, &fingerprint, &needs);
    if let Some(mut stored) = found.filter(|stored| session.may_reuse(&stored.wheel.statement.conditions().fingerprint))
    {
        check_stored(graph, plan, &mut stored, trace)?;
        return Ok(CellResult { wheel: (stored, fingerprint), reused: true });
    }
    let latest = LastBuild::read(host, cell.recipe_name(), cell.id());
    let mut changes = latest.map(|latest| latest.changes_to(&fingerprint.named_inputs())).unwrap_or_default();
    changes.extend(StoredWheel::change_of_machine(host, &fingerprint, ExtraChecks::asked(&session.options)));
    if !changes.is_empty() {
        session.stage(cell.id(), &format!("stale: {}", changes.join(", ")));
    }
    let mut stored = logged(session, &cell, trace, |log| {
        let folder = host.store.temp_dir()?;
        StoredWheel::insert(session, stages::build_wheel(session, &cell, log, folder.path(), on_compile)?, needs)
    })?;
    // If it cannot be removed, it only takes room.
    let _ = Checkpoint::of(&host.store, &cell).discard();
    session.remember_built(&stored.wheel.statement.conditions().fingerprint);
    if stored.has_failed() {
        check_stored(graph, plan, &mut stored, trace)?;
    }
    Ok(CellResult { wheel: (stored, fingerprint), reused: false })
}

/// Locks the cell and stores the environment of its checks, which has all the packages of its build too.
pub(super) fn install_packages(graph: &RecipeGraph, plan: &CellPlan) -> Result<()> {
    let (session, rules) = (graph.session, graph.recipe().rules);
    survey::check(graph, plan)?;
    let (lock, _) = graph.lock(plan, Relock::IfStale)?;
    let python = session.toolchain(rules, plan, &lock, &[])?.python;
    session.stage(&plan.cell.id, "installing the locked packages");
    runtime_checks::environment(session, rules, plan, &lock, &python).map(drop)
}

/// Runs the checks that are due. A failure under another Python counts for as long as the matrix has that cell.
fn check_stored(graph: &RecipeGraph, plan: &CellPlan, stored: &mut StoredWheel, trace: &mut Trace) -> Result<()> {
    later_checks::run(graph, plan, stored, trace)?;
    let settings = |plan| settings_apart_from_python(graph.recipe(), plan);
    for name in later_checks::failed_under_others(plan, stored) {
        let shares = |other: &&CellPlan| later_checks::name_for(other) == name;
        match graph.recipe().plans.iter().filter(shares).find(|other| settings(other) == settings(plan)) {
            Some(other) => {
                let mut shared = with_needs_of(graph, other, stored.clone(), trace)?;
                later_checks::run(graph, other, &mut shared, trace)?;
                stored.wheel = shared.wheel;
            }
            None => stored.amend(graph.session, |statement| statement.remove_check(&name))?,
        }
    }
    Ok(())
}

/// The wheels that the cell needs are still built whole.
pub(super) fn compile_shard(graph: &RecipeGraph, plan: &CellPlan, shard: Shard, trace: &mut Trace) -> Result<()> {
    let (session, (cell, _)) = (graph.session, resolve_for_build(graph, plan, trace)?);
    let _cell_lock = lock_cell(session, &cell)?;
    logged(session, &cell, trace, |log| stages::compile_shard(session, &cell, shard, log))
}

/// Also refuses a source with a Git LFS pointer. `shell` and `new` take one, so that a patch can be made to remove it.
pub(super) fn resolve_for_build(
    graph: &RecipeGraph,
    plan: &CellPlan,
    trace: &mut Trace,
) -> Result<(ResolvedCell, Vec<StoredWheel>)> {
    graph.session.forget_changed_toolchains();
    secrets::refuse_in_recipe(graph.session, graph.recipe(), plan, graph.source.secrets()?)?;
    survey::check(graph, plan)?;
    graph.source.get()?.refuse_lfs_pointers(graph.session.host, &graph.recipe().patches(plan)?)?;
    resolve_surveyed(graph, plan, trace)
}

/// Locks the cell, builds the wheels of `build.wheels`, and returns those too. Cheap faults are found first.
pub(crate) fn resolve_with_dependencies(
    graph: &RecipeGraph,
    plan: &CellPlan,
    trace: &mut Trace,
) -> Result<(ResolvedCell, Vec<StoredWheel>)> {
    survey::check(graph, plan)?;
    resolve_surveyed(graph, plan, trace)
}

fn resolve_surveyed(
    graph: &RecipeGraph,
    plan: &CellPlan,
    trace: &mut Trace,
) -> Result<(ResolvedCell, Vec<StoredWheel>)> {
    let (session, recipe, source) = (graph.session, graph.recipe(), graph.source.get()?);
    if !session.toolbox.has_python(plan)? {
        // Try the patches first: a stale one should not cost the download of a Python.
        PatchedSource::new(session.host, source, &recipe.patches(plan)?, plan)?;
        // And the Python first, since locking may download torch.
        session.toolbox.interpreters.find_or_download(plan.cell.python)?;
    }
    let (lock, _) = graph.lock(plan, Relock::IfStale)?;
    // A missing compiler or file should not cost the build of another recipe.
    session.toolchain(recipe.rules, plan, &lock, &[])?;
    graph.pinned_inputs(plan, lock.clone())?;
    let needs = needed_wheels(graph, plan, trace)?;
    let mut cell = graph.resolve(plan, lock, needs.iter().map(|stored| stored.wheel.clone()).collect())?;
    cell.wheels_at_any_depth = needs.iter().flat_map(StoredWheel::with_needs).map(|wheel| wheel.path.clone()).collect();
    Ok((cell, needs))
}

fn needed_wheels(graph: &RecipeGraph, plan: &CellPlan, trace: &mut Trace) -> Result<Vec<StoredWheel>> {
    let mut needs = Vec::new();
    for (other, theirs) in graph.dependencies_of(plan)? {
        needs.push(match of_older_python(other, theirs) {
            Some(shared) => {
                let mut shared = with_needs_of(other, theirs, shared, trace)?;
                check_stored(other, theirs, &mut shared, trace).map(|()| shared)?
            }
            None => find_or_build(other, theirs, trace, &|| ())?.wheel.0,
        });
    }
    Ok(needs)
}

/// Another cell's wheel, with the wheels that it needs under the Python of `plan`. Those are built if need be.
pub(super) fn with_needs_of(
    graph: &RecipeGraph,
    plan: &CellPlan,
    shared: StoredWheel,
    trace: &mut Trace,
) -> Result<StoredWheel> {
    later_checks::check_python_is_allowed(plan, &shared)?;
    let needs = needed_wheels(graph, plan, trace)?;
    let version =
        |stored: &StoredWheel| stored.wheel.statement.wheel_file().parse().ok().map(|name: WheelName| name.version);
    if let Some((required, own)) =
        shared.needs.iter().zip(&needs).find(|(required, own)| version(required) != version(own))
    {
        let [wheel, required, own] = [&shared, required, own].map(|stored| stored.wheel.statement.wheel_file());
        let message =
            format!("`{wheel}` requires the version of `{required}`, but cell `{}` needs `{own}`", plan.cell.id);
        return Err(
            Problem::new(message, "put `{python}` in the `package.label` of both recipes, or of neither").into()
        );
    }
    Ok(StoredWheel { needs, ..shared })
}

/// Waits until no other run is building this cell, whose log they would share.
pub(super) fn lock_cell(session: &Session, cell: &ResolvedCell) -> Result<FileLock> {
    let log = Log::path(session.host, cell.recipe_name(), cell.id());
    session.lock_file(&log, &|| session.stage(cell.id(), "waiting for another build of this cell"))
}

pub(super) fn logged<T>(
    session: &Session,
    cell: &ResolvedCell,
    trace: &mut Trace,
    work: impl FnOnce(&mut Log) -> Result<T>,
) -> Result<T> {
    let mut log = Log::create(Log::path(session.host, cell.recipe_name(), cell.id()))?;
    let result = work(&mut log).inspect_err(|error| {
        // The error itself is returned, so a log that cannot take it loses nothing.
        let _ = log.line(&format!("failed: {error}"));
    });
    (trace.log, trace.compiles) = (Some(log.path), log.compiles);
    result
}
