//! Builds a set of cells. One that fails stops no other, and cells whose wheel is the same share one build.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use camino::{Utf8Path, Utf8PathBuf};
use serde::Serialize;
use spokeshave_host::{HostError, is_cancelled};
use spokeshave_recipe::{CellPlan, Problem, Sha256};
use spokeshave_wheel::WheelName;

use crate::{
    BuildError, Event, Pins, Relock, Result, dependencies::Dependency, dist::Kept, job::Job, log::Log, pipeline,
};

pub struct Outcome {
    pub id: String,
    pub result: Result<Delivered>,
    pub log: Option<Utf8PathBuf>,
    pub time: Duration,
}

#[derive(Debug, Clone)]
pub struct Delivered {
    pub wheel: Utf8PathBuf,
    pub sha256: String,
    /// The wheel came from the store or from another cell.
    pub reused: bool,
    /// The cell whose build also serves this one.
    pub same_as: Option<String>,
    /// The wheels of `build.wheels`, delivered beside it.
    pub needs: Vec<Utf8PathBuf>,
    pub compiles: Compiles,
}

#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Compiles {
    pub run: usize,
    pub cached: usize,
}

/// The wheels that this run has delivered, by file name: their digest and their cell.
pub(crate) type Taken = BTreeMap<String, (String, String)>;

/// Builds the cells into `out`, and returns their outcomes in the same order.
pub fn build(pins: &Pins, plans: &[&CellPlan], out: &Utf8Path) -> Result<Vec<Outcome>> {
    let mut groups: BTreeMap<Sha256, Vec<&CellPlan>> = BTreeMap::new();
    let mut order = Vec::new();
    for plan in plans {
        let key = apart_from_python(pins, plan);
        if !groups.contains_key(&key) {
            order.push(key.clone());
        }
        groups.entry(key).or_default().push(plan);
    }
    let mut outcomes = BTreeMap::new();
    let mut taken = BTreeMap::new();
    for group in order.iter().filter_map(|key| groups.remove(key)) {
        outcomes.extend(
            build_group(pins, group, out, &mut taken)?.into_iter().map(|outcome| (outcome.id.clone(), outcome)),
        );
    }
    Ok(plans.iter().filter_map(|plan| outcomes.remove(&plan.cell.id)).collect())
}

/// Equal for cells that differ in nothing but their interpreter.
fn apart_from_python(pins: &Pins, plan: &CellPlan) -> Sha256 {
    let CellPlan { cell, source, build, added_requires, .. } = plan;
    let templates = build.env.values().chain(build.config_settings.values()).chain(build.steps.iter().flatten());
    let named_python = templates.into_iter().any(|template| template.uses("python")).then_some(cell.python);
    Sha256::of_json(&(
        pins.project.version(plan).ok(),
        named_python,
        &cell.torch,
        &cell.targets,
        source,
        build,
        added_requires,
    ))
}

/// Oldest Python first, because an abi3 wheel serves the later ones. A cell whose Python is not installed goes last:
/// another cell's wheel may serve it, and then nothing is downloaded.
fn build_group(pins: &Pins, mut group: Vec<&CellPlan>, out: &Utf8Path, taken: &mut Taken) -> Result<Vec<Outcome>> {
    group.sort_by_key(|plan| plan.cell.python);
    let mut queue: std::collections::VecDeque<_> = group.into_iter().map(|plan| (plan, false)).collect();
    let mut outcomes: Vec<Outcome> = Vec::new();
    while let Some((plan, put_off)) = queue.pop_front() {
        let (started, id, uv) = (Instant::now(), &plan.cell.id, &pins.session.uv);
        let mut log = None;
        let result = match serving(&outcomes, plan) {
            Some(shared) => Ok(shared),
            None => match uv.has_python(plan) {
                Ok(true) => build_cell(pins, plan, out, taken, &mut log),
                // A wrong digest or a stale patch is not worth a download, or a second message.
                Ok(false) if put_off => pins
                    .patched_source(plan)
                    .and_then(|_| Ok(uv.python(plan.cell.python)?))
                    .and_then(|_| build_cell(pins, plan, out, taken, &mut log)),
                Ok(false) => {
                    queue.push_back((plan, true));
                    continue;
                }
                Err(error) => Err(error.into()),
            },
        };
        if is_cancelled() {
            return Err(HostError::Cancelled.into());
        }
        let outcome = Outcome { id: id.clone(), result, log, time: started.elapsed() };
        pins.session.reporter.report(Event::Finished(&outcome));
        outcomes.push(outcome);
    }
    Ok(outcomes)
}

fn serving(earlier: &[Outcome], plan: &CellPlan) -> Option<Delivered> {
    earlier.iter().find_map(|outcome| {
        let delivered = outcome.result.as_ref().ok().filter(|delivered| delivered.same_as.is_none())?;
        let name: WheelName = delivered.wheel.file_name()?.parse().ok()?;
        let same_as = Some(outcome.id.clone());
        let shared = Delivered { reused: true, same_as, compiles: Compiles::default(), ..delivered.clone() };
        name.supports_python(plan.cell.python.minor).then_some(shared)
    })
}

pub(crate) fn build_cell(
    pins: &Pins,
    plan: &CellPlan,
    out: &Utf8Path,
    taken: &mut Taken,
    log_path: &mut Option<Utf8PathBuf>,
) -> Result<Delivered> {
    let (kept, compiled) = find_or_build(pins, plan, out, log_path)?;
    let (name, sha256) = (kept.statement.wheel_file(), kept.statement.wheel_sha256());
    let (earlier, cell) = taken.entry(name.to_owned()).or_insert_with(|| (sha256.to_owned(), plan.cell.id.clone()));
    if earlier != sha256 {
        let message = format!("cells `{cell}` and `{}` both make `{name}`, with other contents", plan.cell.id);
        return Err(Problem::new(
            message,
            "tell them apart with `{python}` in `package.label`, or give them the same settings",
        )
        .into());
    }
    Ok(Delivered {
        wheel: kept.deliver(pins.session.host, out)?,
        sha256: kept.statement.wheel_sha256().to_owned(),
        reused: compiled.is_none(),
        same_as: None,
        needs: kept.statement.inputs().wheels.iter().map(|other| out.join(other.wheel_file())).collect(),
        compiles: Compiles { run: compiled.unwrap_or(0), cached: 0 },
    })
}

/// The cell's wheel in the store, and the number of compiles if it had to be built.
fn find_or_build(
    pins: &Pins,
    plan: &CellPlan,
    out: &Utf8Path,
    log_path: &mut Option<Utf8PathBuf>,
) -> Result<(Kept, Option<usize>)> {
    let session = pins.session;
    let kept = |job: &Job| Kept::find(session.host, &job.fingerprint()).filter(|_| !session.options.no_cache);

    // A wheel made from this very lock proves that the lock is current, so the source need not be opened.
    let written = pins.project.lock.cells.get(&plan.cell.id).filter(|_| plan.build.wheels.is_empty());
    let known = written.map(|lock| Job::new(pins, plan, lock.clone())).transpose()?;
    if let Some(kept) = known.as_ref().and_then(kept) {
        return Ok((kept, None));
    }
    pins.source()?;
    let (lock, _) = pins.lock(plan, Relock::IfStale)?;
    let mut job = match known.filter(|job| job.lock == lock) {
        Some(job) => job,
        None => Job::new(pins, plan, lock)?,
    };
    // Their users need these wheels too, so they are delivered.
    for other in Dependency::all(pins, plan)? {
        let (kept, _) = find_or_build(&other.pins, &other.plan, out, log_path)?;
        kept.deliver(session.host, out)?;
        job.wheels.push(kept);
    }
    if let Some(kept) = kept(&job) {
        return Ok((kept, None));
    }

    let mut log =
        Log::create(log_path.insert(Log::path(session.host, &pins.project.recipe.name, &plan.cell.id)).clone())?;
    let folder = session.host.store.temp_dir()?;
    let built = pipeline::run(pins, &job, &mut log, folder.path()).and_then(|mut product| {
        if session.options.check_reproducible {
            let first = folder.path().join(product.statement.wheel_file());
            product.statement.add_check(crate::reproduce::check(pins, &job, &first, &mut log)?);
        }
        Ok(product)
    });
    let product = built.inspect_err(|error: &BuildError| {
        // The error itself is returned, so a log that cannot take it loses nothing.
        let _ = log.line(&format!("failed: {error}"));
    })?;
    Ok((Kept::keep(session.host, folder.path(), &product.statement)?, Some(product.compiles)))
}
