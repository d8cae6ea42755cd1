//! What one run of the program shares between its cells.

mod error;
mod event;
mod installed;
mod options;
mod outcome;
mod resources;
mod sample;
pub(crate) mod vendored;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Mutex, OnceLock, PoisonError},
};

use camino::Utf8Path;
use spokeshave_digest::{Sha256, key_list};
use spokeshave_host::{CurrentStamps, FileLock, Host, Workspace};
use spokeshave_recipe::{CellLock, CellPlan, Check, Identity, Layout, LockedPackage, Problem, PythonVersion, Rules};
use spokeshave_source::{Fetch, files_with_secrets};
use spokeshave_toolchain::{
    Environment, Interpreter, ProbedToolchain, Request, Toolbox, index_settings_files, index_settings_files_of_python,
};
use spokeshave_verify::secrets;
use spokeshave_wheel::Confidential;

use self::resources::Resources;
pub use self::{
    error::BuildError,
    event::{Event, Outlook, Reporter},
    options::Options,
    outcome::{CellStatus, Delivered, Outcome, Product},
    sample::Sample,
    vendored::{Manifest, Vendored},
};
pub(crate) use self::{
    error::{Result, SharedError, help_of},
    installed::Installed,
};

/// One run of the program: the machine, the options, the listener, and what was learnt of the machine so far.
pub struct Session<'a> {
    pub(crate) host: &'a Host,
    pub(crate) options: Options,
    pub(crate) toolbox: Toolbox,
    pub(crate) reporter: &'a dyn Reporter,
    pub(crate) resources: Resources,
    /// The fingerprints of the wheels that this run has built, which even `--no-cache` may use again.
    built: Mutex<BTreeSet<Sha256>>,
    confidential: OnceLock<Confidential>,
    confidential_in_files: OnceLock<Confidential>,
    toolchains: Mutex<BTreeMap<Sha256, ProbedToolchain>>,
    pub(crate) current_stamps: CurrentStamps,
    /// The toolchains, each with its targets, that have passed the preflight in this run.
    pub(crate) tried_toolchains: Mutex<BTreeSet<Sha256>>,
}

impl<'a> Session<'a> {
    pub fn new(host: &'a Host, options: Options, reporter: &'a dyn Reporter) -> Self {
        let (toolbox, resources) = (Toolbox::new(host, options.offline), Resources::new(options.memory));
        Self {
            host,
            toolbox,
            options,
            reporter,
            resources,
            built: Mutex::default(),
            confidential: OnceLock::new(),
            confidential_in_files: OnceLock::new(),
            toolchains: Mutex::default(),
            current_stamps: CurrentStamps::default(),
            tried_toolchains: Mutex::default(),
        }
    }

    /// This machine's tokens and signing keys.
    pub fn confidential(&self) -> &Confidential {
        self.confidential.get_or_init(|| {
            let mut confidential = self.confidential_at_hand().clone();
            for file in index_settings_files_of_python(self.host) {
                confidential.add(secrets::in_index_settings(&file, file.as_str()));
            }
            confidential
        })
    }

    /// Those that are known without running Python, which takes longer than a whole run with nothing to do.
    /// Nothing new may leave the machine before [`Self::confidential`] has been asked.
    pub(crate) fn confidential_at_hand(&self) -> &Confidential {
        if let Some(all) = self.confidential.get() {
            return all;
        }
        self.confidential_in_files.get_or_init(|| {
            let mut confidential = secrets::confidential(self.host, self.options.signing_key.as_ref());
            let folders = BTreeSet::from_iter(self.host.root.iter().chain([&self.host.cwd]));
            for file in folders.into_iter().flat_map(|folder| files_with_secrets(self.host, folder)) {
                confidential.add(secrets::in_project_file(file.as_str(), |path| Some(path.into())));
            }
            for file in index_settings_files(self.host) {
                confidential.add(secrets::in_index_settings(&file, file.as_str()));
            }
            confidential
        })
    }

    pub(crate) fn remember_built(&self, fingerprint: &Sha256) {
        self.built.lock().unwrap_or_else(PoisonError::into_inner).insert(fingerprint.clone());
    }

    pub(crate) fn has_built(&self, fingerprint: &Sha256) -> bool {
        self.built.lock().unwrap_or_else(PoisonError::into_inner).contains(fingerprint)
    }

    /// Whether the stored wheel with this fingerprint may stand for a build.
    pub(crate) fn may_reuse(&self, fingerprint: &Sha256) -> bool {
        !self.options.no_cache || self.has_built(fingerprint)
    }

    pub(crate) fn stage(&self, subject: &str, doing: &str) {
        self.reporter.report(Event::Stage { subject, doing });
    }

    pub(crate) fn note(&self, text: &str) {
        self.reporter.report(Event::Note(text));
    }

    /// Notes a check's warning, with its next step.
    pub(crate) fn warn_of(&self, cell: &str, check: &Check) {
        let help = check.help.as_deref().map(|help| format!("\n{help}")).unwrap_or_default();
        self.note(&format!("{cell}: warning: {}{help}", check.detail));
    }

    pub(crate) fn downloaded(&self, subject: &str, done: u64, total: Option<u64>) {
        self.reporter.report(Event::Download { subject, done, total });
    }

    /// The stored Python environment that holds exactly these packages.
    pub(crate) fn environment(
        &self,
        rules: &Rules,
        plan: &CellPlan,
        python: &Interpreter,
        packages: &[LockedPackage],
    ) -> Result<Environment> {
        let on_download = |file: &str, done, total| self.downloaded(file, done, total);
        let environment = self.toolbox.environments.get(plan, python, packages, rules, &on_download)?;
        if rules.checks_sdists_requirements {
            let folder = environment.path().join(Layout::site_packages(plan.cell.os));
            installed::check_sdists_requirements(plan, packages, &folder, &python.version)?;
        }
        Ok(environment)
    }

    /// Asks the indexes for a cell's packages.
    pub(crate) fn lock(&self, request: &Request, python: PythonVersion) -> Result<CellLock> {
        let on_download = |file: &str, done, total| self.downloaded(file, done, total);
        Ok(self.toolbox.lock(request, &self.any_python(python)?, &on_download)?)
    }

    pub(crate) fn fetching<T>(&self, subject: &str, work: impl FnOnce(&Fetch) -> Result<T>) -> Result<T> {
        let progress = |done, total| self.downloaded(subject, done, total);
        work(&Fetch { host: self.host, offline: self.options.offline, progress: &progress })
    }

    /// A session with the same options that writes no digest and no lock.
    pub(crate) fn read_only(&self) -> Self {
        Self::new(self.host, Options { read_only: true, ..self.options.clone() }, self.reporter)
    }

    /// Finds a cell's tools, preferring those in `wanted`. Cells with the same needs share one probe.
    pub(crate) fn toolchain(
        &self,
        rules: &Rules,
        plan: &CellPlan,
        lock: &CellLock,
        wanted: &[Identity],
    ) -> Result<ProbedToolchain> {
        let CellPlan { cell, build, platform, sdk, .. } = plan;
        let key =
            key_list![rules.number, cell.os, cell.python, &cell.torch, build, platform, sdk, lock, wanted].digest();
        let known = || self.toolchains.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(found) = known().get(&key) {
            return Ok(found.clone());
        }
        if self.toolbox.conda.must_install(&lock.conda, rules) {
            self.stage(&cell.id, "installing Python and gcc from conda-forge");
        }
        let found = ProbedToolchain::find(&self.toolbox, plan, lock, wanted, rules)?;
        known().insert(key, found.clone());
        Ok(found)
    }

    /// A run takes hours, in which the machine may be upgraded. So each build starts with this.
    pub(crate) fn forget_changed_toolchains(&self) {
        let mut known = self.toolchains.lock().unwrap_or_else(PoisonError::into_inner);
        if known.values().any(ProbedToolchain::may_have_changed) {
            self.toolbox.interpreters.forget();
            known.clear();
        }
    }

    /// An empty folder at the rules' build path. Without mounts there is only one, so never hold two.
    pub(crate) fn workspace(&self, rules: &Rules, plan: &CellPlan) -> Result<(Workspace, Layout)> {
        let root = Utf8Path::new(rules.build_path(plan.cell.os));
        let waiting = || self.stage(&plan.cell.id, &format!("waiting for another build to leave `{root}`"));
        let workspace = Workspace::open(self.host, root, &waiting)?;
        let layout = Layout { os: plan.cell.os, inside: root.to_owned(), outside: workspace.outside().to_owned() };
        Ok((workspace, layout))
    }

    /// Keeps other runs from writing `file` until the lock is dropped.
    pub(crate) fn lock_file(&self, file: &Utf8Path, on_wait: &dyn Fn()) -> Result<FileLock> {
        // In the store, so that the user's folders stay clean.
        let locks = self.host.store.root().join("file-locks");
        fs_err::create_dir_all(&locks)?;
        Ok(FileLock::acquire(&locks.join(Sha256::of(file.as_str()).short(16)), on_wait)?)
    }

    /// The first of these cells that needs no Python to be downloaded, or else the first of all.
    pub fn first_with_python<'p>(&self, plans: &[&'p CellPlan]) -> Result<&'p CellPlan> {
        for plan in plans {
            if self.toolbox.has_python(plan)? {
                return Ok(plan);
            }
        }
        Ok(plans.first().ok_or_else(|| Problem::new("no cell was picked", "widen the filters"))?)
    }

    /// An interpreter for uv's own use, where the series does not matter. `fallback` is downloaded if there is none.
    pub(crate) fn any_python(&self, fallback: PythonVersion) -> Result<Interpreter> {
        match self.toolbox.interpreters.installed(None)? {
            Some(found) => Ok(found),
            None => Ok(self.toolbox.interpreters.find_or_download(fallback)?),
        }
    }
}
