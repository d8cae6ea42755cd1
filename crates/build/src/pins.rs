//! Pins a project's inputs: fetches its source, and writes the digest and locks that are missing.

use std::{
    collections::BTreeMap,
    sync::{Mutex, OnceLock, PoisonError},
};

use camino::Utf8PathBuf;
use spokeshave_host::TempFolder;
use spokeshave_recipe::{CellLock, CellPlan, Origin, Os, Problem};
use spokeshave_source::Fetched;
use spokeshave_toolchain::Request;

use crate::{
    BuildError, Project, Result, Session,
    dependencies::Dependency,
    error::SharedError,
    job::Job,
    requirements::{self, Declared},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Relock {
    /// Only a cell that has no lock, or whose requirements changed.
    IfStale,
    Always,
    /// Also a cell whose wheel would get another version, so that no published name comes to mean other inputs.
    IfNewVersion,
}

pub struct Pins<'a> {
    pub(crate) session: &'a Session<'a>,
    pub project: Project,
    /// The recipes that led here through `build.wheels`.
    pub(crate) needed_by: Vec<String>,
    /// Folders of ours that a local source must not take in.
    pub(crate) own_folders: Vec<Utf8PathBuf>,
    source: OnceLock<Result<Fetched, SharedError>>,
    /// By list of patches, since a patch can change the requirements.
    declared: Mutex<BTreeMap<Vec<String>, Declared>>,
    asked_for_by_backend: OnceLock<Vec<String>>,
}

impl<'a> Pins<'a> {
    /// Writes a git source's tree digest into the recipe, if it lacks one.
    pub fn new(session: &'a Session<'a>, project: Project, out: Option<Utf8PathBuf>) -> Result<Self> {
        let root = &project.catalogue.root;
        let mut own_folders =
            vec![session.host.store.root().to_owned(), root.join("dist"), root.join(project.lock_path())];
        own_folders.extend(out);
        let mut pins = Self::unfetched(session, project, own_folders);
        if matches!(pins.project.recipe.source.origin, Origin::Git { tree_sha256: None, .. }) {
            pins.may_write("the recipe has no `tree-sha256`")?;
            let file = pins.project.recipe.file.with("source", "tree-sha256", Some(&pins.source()?.tree_sha256))?;
            pins.write(&file.name, &file.text)?;
            if !session.options.read_only {
                session.note(&format!("wrote `tree-sha256` into `{}`", file.name));
            }
            pins.project = Project::from_file(pins.project.catalogue, file)?;
        }
        Ok(pins)
    }

    /// A recipe whose wheel another needs is always built whole.
    pub(crate) fn shard(&self) -> Option<crate::Shard> {
        self.session.options.shard.filter(|_| self.needed_by.is_empty())
    }

    /// The source, fetched and checked on first use.
    pub fn source(&self) -> Result<&Fetched> {
        let fetched = self.source.get_or_init(|| self.fetch().map_err(BuildError::share));
        fetched.as_ref().map_err(|error| BuildError::Shared(error.clone()))
    }

    /// The same project and source, for a session with other options.
    pub(crate) fn in_session<'b>(&self, session: &'b Session<'b>) -> Pins<'b> {
        Pins { source: self.source.clone(), ..Pins::unfetched(session, self.project.clone(), self.own_folders.clone()) }
    }

    fn unfetched(session: &'a Session<'a>, project: Project, own_folders: Vec<Utf8PathBuf>) -> Self {
        let (source, asked_for_by_backend, declared) = (OnceLock::new(), OnceLock::new(), Mutex::default());
        Self { session, project, needed_by: Vec::new(), own_folders, source, declared, asked_for_by_backend }
    }

    /// The cell's lock, and whether it had to be written.
    pub fn lock(&self, plan: &CellPlan, relock: Relock) -> Result<(CellLock, bool)> {
        let id = &plan.cell.id;
        if let Some(statement) = self.project.recorded() {
            // As it was, even if this release would ask for something else.
            return Ok((statement.inputs().lock.clone(), false));
        }
        let declared = self.declared(plan)?;
        let mut request = Request::new(plan, &declared.requires)?;
        let digest = request.digest();
        let wheels = Dependency::all(self, plan)?.iter().map(Dependency::lock).collect::<Result<Vec<_>>>()?;
        let known = self.project.lock.cells.get(id);
        let current = known.filter(|lock| lock.request == digest && lock.wheels == wheels);
        if let Some(current) = current.filter(|_| relock == Relock::IfStale) {
            return Ok((current.clone(), false));
        }
        let state = if known.is_some() { "is out of date for" } else { "lacks" };
        self.may_write(&format!("`{}` {state} cell `{id}`", self.project.lock_path()))?;
        if declared.backend_asks_for_more {
            request.build.extend_from_slice(self.ask_backend(plan, &declared)?);
        }
        self.session.stage(id, "locking");
        let lock = self.session.uv.lock(&request, &self.session.any_python(plan.cell.python)?)?;
        let lock = CellLock { request: digest, wheels, ..lock };
        let version = |lock: &CellLock| plan.version(lock.torch().as_ref()).ok();
        if let Some(current) =
            current.filter(|current| relock == Relock::IfNewVersion && version(current) == version(&lock))
        {
            return Ok((current.clone(), false));
        }
        self.save(id, &lock)?;
        Ok((lock.clone(), known != Some(&lock)))
    }

    /// The first of these cells, of which there is at least one, that needs no Python to be downloaded.
    pub fn first_with_python<'p>(&self, plans: &[&'p CellPlan]) -> Result<&'p CellPlan> {
        for plan in plans {
            if self.session.uv.has_python(plan)? {
                return Ok(plan);
            }
        }
        Ok(plans.first().ok_or_else(|| Problem::new("no cell was picked", "widen the filters"))?)
    }

    /// A scratch copy of the cell's patched source, and the project's folder in it.
    pub(crate) fn patched_source(&self, plan: &CellPlan) -> Result<(TempFolder, Utf8PathBuf)> {
        let scratch = self.session.host.store.temp_dir()?;
        let folder =
            crate::site::lay_source(self.source()?, &self.project.patches(plan)?, plan, &scratch.path().join("s"))?;
        Ok((scratch, folder))
    }

    pub(crate) fn declared(&self, plan: &CellPlan) -> Result<Declared> {
        if plan.build.requires.is_some() {
            return Ok(Declared::default());
        }
        let mut known = self.declared.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(declared) = known.get(&plan.source.patches) {
            return Ok(declared.clone());
        }
        let (_scratch, folder) = self.patched_source(plan)?;
        let declared = Declared::read(&folder)?;
        known.insert(plan.source.patches.clone(), declared.clone());
        Ok(declared)
    }

    /// Asks once, in a cell that can run here, and gives every cell the same answer.
    fn ask_backend(&self, plan: &CellPlan, declared: &Declared) -> Result<&[String]> {
        if let Some(known) = self.asked_for_by_backend.get() {
            return Ok(known);
        }
        let mut answer = Vec::new();
        for plan in std::iter::once(plan).chain(&self.project.plans).filter(|plan| plan.cell.os == Os::NATIVE) {
            if !self.session.uv.has_python(plan)? {
                continue;
            }
            self.session.stage(&plan.cell.id, "asking the build backend for its requirements");
            let lock = self
                .session
                .uv
                .lock(&Request::new(plan, &declared.requires)?, &self.session.any_python(plan.cell.python)?)?;
            answer = requirements::ask_backend(self, &Job::new(self, plan, lock)?, declared)?;
            break;
        }
        Ok(self.asked_for_by_backend.get_or_init(|| answer))
    }

    /// Reads the file again first: another run may have locked other cells meanwhile.
    fn save(&self, id: &str, cell: &CellLock) -> Result<()> {
        let path = self.project.lock_path();
        let _turn = crate::dist::take_turn(self.session.host, &self.project.catalogue.root.join(&path), &|| ())?;
        let mut lock = self.project.read_lock()?;
        lock.cells.insert(id.to_owned(), cell.clone());
        lock.cells.retain(|id, _| self.project.plans.iter().any(|plan| plan.cell.id == *id));
        self.write(&path, &lock.to_text())
    }

    fn may_write(&self, what: &str) -> Result<()> {
        if !self.session.options.locked {
            return Ok(());
        }
        let help = format!("run `spokeshave lock --recipe {}`, and commit what it writes", self.project.recipe.name);
        Err(Problem::new(format!("{what}, and `--locked` forbids writing it"), help).into())
    }

    fn write(&self, path: &str, text: &str) -> Result<()> {
        if self.session.options.read_only {
            return Ok(());
        }
        self.project.write(self.session, path, text.as_bytes())
    }
}
