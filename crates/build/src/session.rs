//! What one run of the program shares between its cells.

use std::{
    collections::BTreeMap,
    sync::{Mutex, PoisonError},
    time::Instant,
};

use spokeshave_host::{Host, Sandbox, Workspace};
use spokeshave_recipe::{CellLock, CellPlan, Identity, Os, PythonVersion, Sha256};
use spokeshave_source::Fetch;
use spokeshave_toolchain::{Found, Interpreter, Layout, Uv};

use crate::{Event, Reporter, Result, resources::Resources};

#[derive(Debug, Clone, Default)]
pub struct Options {
    /// Refuse to write a lock or a digest.
    pub locked: bool,
    pub offline: bool,
    /// Reuse no wheel and no object.
    pub no_cache: bool,
    /// Also run the checks that a recipe marks as opt-in.
    pub all_checks: bool,
    /// Work out a missing digest or lock, but write it nowhere.
    pub read_only: bool,
    /// Build each cell twice, and fail it if the bytes differ.
    pub check_reproducible: bool,
    /// When reproducing, go on with other tools than the recorded ones.
    pub any_toolchain: bool,
    /// What the vendored inputs hold, whose files the host's store already falls back on.
    pub vendored: Option<crate::Manifest>,
    /// Bytes for all compiles together. `None` takes what is available.
    pub memory: Option<u64>,
    pub shared_cache: Option<crate::SharedCache>,
    /// Make no wheel, and only this part of the objects.
    pub shard: Option<crate::Shard>,
    /// When to stop building.
    pub deadline: Option<Instant>,
    /// `None` takes the best one that works here.
    pub sandbox: Option<Sandbox>,
}

pub struct Session<'a> {
    pub(crate) host: &'a Host,
    pub(crate) options: Options,
    pub(crate) uv: Uv,
    pub(crate) reporter: &'a dyn Reporter,
    pub(crate) resources: Resources,
    sandbox: Mutex<Option<Sandbox>>,
    toolchains: Mutex<BTreeMap<Sha256, Found>>,
}

impl<'a> Session<'a> {
    pub fn new(host: &'a Host, options: Options, reporter: &'a dyn Reporter) -> Self {
        let (uv, resources) = (Uv::new(host, options.offline), Resources::new(options.memory));
        Self { host, uv, options, reporter, resources, sandbox: Mutex::default(), toolchains: Mutex::default() }
    }

    pub(crate) fn stage(&self, subject: &str, doing: &str) {
        self.reporter.report(Event::Stage { subject, doing });
    }

    pub(crate) fn note(&self, text: &str) {
        self.reporter.report(Event::Note(text));
    }

    pub(crate) fn fetching<T>(&self, subject: &str, work: impl FnOnce(&Fetch) -> Result<T>) -> Result<T> {
        let progress = |done, total| self.reporter.report(Event::Download { subject, done, total });
        work(&Fetch { host: self.host, offline: self.options.offline, progress: &progress })
    }

    /// One with the same options that writes no digest and no lock.
    pub(crate) fn read_only(&self) -> Self {
        Self::new(self.host, Options { read_only: true, ..self.options.clone() }, self.reporter)
    }

    pub(crate) fn sandbox(&self) -> Result<Sandbox> {
        let mut known = self.sandbox.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = *known {
            return Ok(known);
        }
        let sandbox = match self.options.sandbox {
            Some(chosen) => chosen.trial(self.host).map(|()| chosen)?,
            None => Sandbox::detect(self.host),
        };
        if self.options.sandbox.is_none() && sandbox == Sandbox::None && Os::NATIVE == Os::Linux {
            self.note("neither bubblewrap nor `unshare` works here, so builds run without a sandbox");
        }
        Ok(*known.insert(sandbox))
    }

    /// Probes the machine once for all cells that ask the same of it.
    pub(crate) fn toolchain(&self, plan: &CellPlan, lock: &CellLock, wanted: &[Identity]) -> Result<Found> {
        let CellPlan { cell, build, platform, sdk, .. } = plan;
        let key = Sha256::of_json(&(cell.os, cell.python, &cell.torch, build, platform, sdk, lock, wanted));
        let known = || self.toolchains.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(found) = known().get(&key) {
            return Ok(found.clone());
        }
        let found = Found::probe(&self.uv, plan, lock, wanted)?;
        known().insert(key, found.clone());
        Ok(found)
    }

    /// An empty folder at the canonical path. Without a sandbox there is only one, so never hold two.
    pub(crate) fn workspace(&self, plan: &CellPlan) -> Result<(Workspace, Layout)> {
        let root = Layout::canonical_root(plan.cell.os);
        let waiting = || self.stage(&plan.cell.id, &format!("waiting for another build to leave `{root}`"));
        let workspace = Workspace::open(self.host, self.sandbox()?, root, &waiting)?;
        let layout = Layout { os: plan.cell.os, inside: root.to_owned(), outside: workspace.outside().to_owned() };
        Ok((workspace, layout))
    }

    /// An interpreter for uv's own use, where the series does not matter. `fallback` is downloaded if there is none.
    pub(crate) fn any_python(&self, fallback: PythonVersion) -> Result<Interpreter> {
        match self.uv.installed_python(None)? {
            Some(found) => Ok(found),
            None => Ok(self.uv.python(fallback)?),
        }
    }
}
