//! One cell's wheel: from the store, or else built and put there.

use std::time::{Duration, Instant};

use camino::Utf8PathBuf;
use spokeshave_host::FileLock;
use spokeshave_recipe::CellPlan;

use crate::{
    Pins, Relock, Result, Unit,
    compile::Compilation,
    dependencies::Dependency,
    dist::{Kept, take_turn},
    freshness::{self, Ingredients},
    job::Job,
    log::Log,
    pipeline,
    site::Site,
};

pub(crate) struct Attempt {
    /// `None` for a shard, which makes no wheel.
    pub(crate) result: Result<Option<Made>>,
    pub(crate) trace: Trace,
    pub(crate) time: Duration,
}

/// What a build leaves, whether or not it succeeds.
#[derive(Default)]
pub(crate) struct Trace {
    pub(crate) log: Option<Utf8PathBuf>,
    pub(crate) units: Vec<Unit>,
}

pub(crate) struct Made {
    pub(crate) kept: Kept,
    pub(crate) ingredients: Ingredients,
    pub(crate) reused: bool,
}

/// The wheel of a cell that has nothing to do. Nothing is fetched or installed.
pub(crate) fn find(pins: &Pins, plan: &CellPlan) -> Option<Attempt> {
    let started = Instant::now();
    if pins.session.options.no_cache || pins.shard().is_some() {
        return None;
    }
    // Any fault shows again in the build. A wheel made from this very lock proves that the lock is current.
    let job = freshness::as_it_stands(pins, plan).ok()?.ok()?;
    let made =
        Made { kept: job.kept(pins.session.host)?, ingredients: Ingredients::of(pins, &job).ok()?, reused: true };
    Some(Attempt { result: Ok(Some(made)), trace: Trace::default(), time: started.elapsed() })
}

pub(crate) fn find_or_build(pins: &Pins, plan: &CellPlan) -> Attempt {
    let (started, mut trace) = (Instant::now(), Trace::default());
    let result = match pins.shard() {
        Some(_) => fill_shard(pins, plan, &mut trace).map(|()| None),
        None => make(pins, plan, &mut trace).map(Some),
    };
    Attempt { result, trace, time: started.elapsed() }
}

pub(crate) fn make(pins: &Pins, plan: &CellPlan, trace: &mut Trace) -> Result<Made> {
    let (session, (job, _turn)) = (pins.session, prepare(pins, plan, trace)?);
    let ingredients = Ingredients::of(pins, &job)?;
    if let Some(kept) = job.kept(session.host).filter(|_| !session.options.no_cache) {
        return Ok(Made { kept, ingredients, reused: true });
    }
    if let Some(changes) = ingredients.changes(pins, plan).filter(|changes| !changes.is_empty()) {
        session.stage(&plan.cell.id, &format!("stale: {}", changes.join(", ")));
    }
    let built = logged(pins, plan, trace, |log| build(pins, &job, log))?;
    Ok(Made { kept: Kept { needs: job.wheels, ..built }, ingredients, reused: false })
}

fn fill_shard(pins: &Pins, plan: &CellPlan, trace: &mut Trace) -> Result<()> {
    let (job, _turn) = prepare(pins, plan, trace)?;
    logged(pins, plan, trace, |log| Compilation::new(pins.session, &job, &Site::open(pins, &job)?, log).fill_shard())
}

/// Resolves every input, and waits until no other run is at this cell.
fn prepare(pins: &Pins, plan: &CellPlan, trace: &mut Trace) -> Result<(Job, FileLock)> {
    let (session, id) = (pins.session, &plan.cell.id);
    pins.source()?;
    if !session.uv.has_python(plan)? {
        // A stale patch is not worth a download, or a second message.
        pins.patched_source(plan)?;
    }
    let job = resolve(pins, plan, trace)?;
    let log = Log::path(session.host, &pins.project.recipe.name, id);
    Ok((job, take_turn(session.host, &log, &|| session.stage(id, "waiting for another build of this cell"))?))
}

/// Locks the cell, finds its tools, and builds the wheels that it needs.
pub(crate) fn resolve(pins: &Pins, plan: &CellPlan, trace: &mut Trace) -> Result<Job> {
    let (lock, _) = pins.lock(plan, Relock::IfStale)?;
    let mut job = Job::new(pins, plan, lock)?;
    for other in Dependency::all(pins, plan)? {
        job.wheels.push(make(&other.pins, &other.plan, trace)?.kept);
    }
    Ok(job)
}

fn logged<T>(pins: &Pins, plan: &CellPlan, trace: &mut Trace, work: impl FnOnce(&mut Log) -> Result<T>) -> Result<T> {
    let mut log = Log::create(Log::path(pins.session.host, &pins.project.recipe.name, &plan.cell.id))?;
    let result = work(&mut log).inspect_err(|error| {
        // The error itself is returned, so a log that cannot take it loses nothing.
        let _ = log.line(&format!("failed: {error}"));
    });
    *trace = Trace { log: Some(log.path), units: log.units };
    result
}

fn build(pins: &Pins, job: &Job, log: &mut Log) -> Result<Kept> {
    let host = pins.session.host;
    let folder = host.store.temp_dir()?;
    let mut statement = pipeline::run(pins, job, log, folder.path())?;
    if pins.session.options.check_reproducible {
        let first = folder.path().join(statement.wheel_file());
        statement.add_check(crate::reproduce::check(pins, job, &first, log)?);
    }
    Kept::keep(host, folder.path(), &statement)
}
