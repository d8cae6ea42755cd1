//! Whether a cell is built, and if it no longer is, what changed since it was.

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};
use spokeshave_host::{Host, files};
use spokeshave_recipe::{CellPlan, Origin, Os};

use crate::{Pins, Project, Result, dependencies::Dependency, job::Job, parts::Parts, schedule::apart_from_python};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Freshness {
    /// Not by this store.
    NeverBuilt,
    Built,
    Stale(Vec<String>),
}

/// A fingerprint's parts by name.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ingredients {
    parts: Parts,
}

/// How a cell last got its wheel.
#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) enum Latest {
    Built(Ingredients),
    SameAs(String),
}

impl Latest {
    fn path(host: &Host, project: &Project, id: &str) -> Utf8PathBuf {
        host.store.root().join("latest").join(&project.recipe.name).join(format!("{id}.json"))
    }

    fn read(host: &Host, project: &Project, id: &str) -> Option<Self> {
        serde_json::from_slice(&fs_err::read(Self::path(host, project, id)).ok()?).ok()
    }

    /// Without it, only the explanation is lost.
    pub(crate) fn write(&self, pins: &Pins, id: &str) {
        let (host, project) = (pins.session.host, &pins.project);
        if Self::read(host, project, id).as_ref() != Some(self) {
            let _ = files::write_atomic(Self::path(host, project, id), &serde_json::to_vec(self).unwrap_or_default());
        }
    }
}

impl Ingredients {
    pub(crate) fn of(pins: &Pins, job: &Job) -> Result<Self> {
        let (CellPlan { source, package, build, added_requires, verify, platform, sdk, channel, .. }, lock) =
            (&job.plan, &job.lock);
        let local_tree = matches!(source.origin, Origin::Path { .. }).then(|| pins.source()).transpose()?;
        let mut parts = Parts::default();
        parts.add("the source", &(&source.origin, &source.subdir, local_tree.map(|tree| &tree.tree_sha256)));
        parts.add("the recipe's `[package]`", package);
        parts.add("the recipe's `[build]`", &(build, added_requires));
        parts.add("the recipe's `[verify]`", &(verify, pins.project.gpu_test(&job.plan)?.map(|script| script.text)));
        parts.add("the toolchain file", &(platform, sdk, channel));
        parts.add_versioned("spokeshave", env!("CARGO_PKG_VERSION"), &crate::RULES);
        for patch in &job.patches {
            parts.add(format!("patch `{}`", patch.name()), &patch.sha256());
        }
        for package in lock.build.iter().chain(&lock.verify) {
            parts.add_versioned(format!("package `{}`", package.name), &package.version.to_string(), package);
        }
        for package in &lock.conda {
            parts.add_versioned(format!("conda package `{}`", package.name), &package.version, package);
        }
        for tool in &job.found.identities {
            parts.add_versioned(format!("tool `{}`", tool.name), &tool.version, tool);
        }
        for (name, other) in build.wheels.iter().zip(&job.wheels) {
            parts.add(format!("the wheel of `{name}`"), &other.statement.wheel_sha256());
        }
        Ok(Self { parts })
    }

    /// Since the cell's latest build, if it had one.
    pub(crate) fn changes(&self, pins: &Pins, plan: &CellPlan) -> Option<Vec<String>> {
        match Latest::read(pins.session.host, &pins.project, &plan.cell.id)? {
            Latest::Built(earlier) => Some(self.parts.changes_since(&earlier.parts)),
            Latest::SameAs(_) => None,
        }
    }
}

/// The cell with the lock and tools that are there now, or what it would first have to get.
pub(crate) fn as_it_stands(pins: &Pins, plan: &CellPlan) -> Result<Result<Job, String>> {
    let (uv, host) = (&pins.session.uv, pins.session.host);
    let Some(lock) = pins.project.lock.cells.get(&plan.cell.id) else { return Ok(Err("it is not locked".to_owned())) };
    if uv.must_install(&lock.conda) || !uv.has_python(plan)? {
        return Ok(Err("its Python is not installed".to_owned()));
    }
    let mut job = Job::new(pins, plan, lock.clone())?;
    for (position, other) in Dependency::all(pins, plan)?.iter().enumerate() {
        let locked = lock.wheels.get(position).map(|wheel| &wheel.inputs);
        let theirs = as_it_stands(&other.pins, &other.plan)?.ok().filter(|theirs| Some(&theirs.inputs) == locked);
        match theirs.and_then(|theirs| theirs.kept(host)) {
            Some(kept) => job.wheels.push(kept),
            None => return Ok(Err(format!("the wheel of `{}` is stale", other.pins.project.recipe.name))),
        }
    }
    Ok(Ok(job))
}

/// Whether the store has ever delivered the cell. Only then is the machine worth probing.
pub fn was_built(host: &Host, project: &Project, plan: &CellPlan) -> bool {
    plan.cell.os == Os::NATIVE && Latest::path(host, project, &plan.cell.id).exists()
}

/// Runs the interpreter and the compilers for their versions, and nothing of the recipe's.
pub fn freshness(pins: &Pins, plan: &CellPlan) -> Freshness {
    let latest = |id: &str| Latest::read(pins.session.host, &pins.project, id);
    let server = match latest(&plan.cell.id) {
        Some(Latest::SameAs(id)) => pins.project.plans.iter().find(|other| other.cell.id == id),
        Some(Latest::Built(_)) => Some(plan),
        None => None,
    };
    let Some(server) = server else { return Freshness::NeverBuilt };
    if apart_from_python(&pins.project, server) != apart_from_python(&pins.project, plan) {
        return Freshness::Stale(vec![format!("it no longer has the settings of `{}`", server.cell.id)]);
    }
    judge(pins, server).unwrap_or_else(|error| Freshness::Stale(vec![error.to_string()]))
}

fn judge(pins: &Pins, plan: &CellPlan) -> Result<Freshness> {
    let job = match as_it_stands(pins, plan)? {
        Ok(job) if job.kept(pins.session.host).is_some() => return Ok(Freshness::Built),
        Ok(job) => job,
        Err(lack) => return Ok(Freshness::Stale(vec![lack])),
    };
    let changes = Ingredients::of(pins, &job)?.changes(pins, plan).filter(|changes| !changes.is_empty());
    Ok(Freshness::Stale(changes.unwrap_or_else(|| vec!["the store has no wheel of these inputs".to_owned()])))
}
