//! Decides whether a cell's lock is current, and writes a new one if it is not.

use std::{
    collections::BTreeMap,
    sync::{Mutex, OnceLock, PoisonError},
};

use spokeshave_recipe::{CellLock, CellPlan, Lock, LockedWheel, Os, Problem, Sha256};
use spokeshave_toolchain::Request;

use super::{backend::ask_for_requirements, requirements::Declared, source_cache::SourceCache};
use crate::{
    build_dir::{BuildInputs, PatchedSource},
    catalogue::LoadedRecipe,
    session::{Result, Session},
};

/// Which cells to lock again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Relock {
    /// Only a cell that has no lock, or whose requirements changed.
    IfStale,
    Always,
    /// Also a cell whose wheel would get another version, so that no published name comes to mean other inputs.
    IfNewVersion,
}

/// Another recipe's cell, whose wheel a build needs.
pub(super) struct NeededWheel {
    pub(super) entry: LockedWheel,
    /// Its inputs digests under earlier releases' built-in files.
    pub(super) earlier_digests: Vec<Sha256>,
}

impl NeededWheel {
    pub(super) fn is_locked_as(&self, locked: &LockedWheel) -> bool {
        (&locked.recipe, &locked.cell) == (&self.entry.recipe, &self.entry.cell)
            && (locked.inputs == self.entry.inputs || self.earlier_digests.contains(&locked.inputs))
    }
}

/// What a source's build requires, learnt once for all cells.
#[derive(Default)]
pub(super) struct KnownRequirements {
    /// By list of patches, since a patch can change the requirements.
    declared: Mutex<BTreeMap<Vec<String>, Declared>>,
    from_backend: OnceLock<Vec<String>>,
}

/// Locks the cells of one recipe.
pub(super) struct Locker<'a> {
    pub(super) session: &'a Session<'a>,
    pub(super) recipe: &'a LoadedRecipe,
    pub(super) source: &'a SourceCache<'a>,
    pub(super) known: &'a KnownRequirements,
}

impl Locker<'_> {
    /// The cell's lock, and whether it had to be written. A lock that fits one of `earlier_plans` is current too.
    pub(super) fn lock(
        &self,
        plan: &CellPlan,
        earlier_plans: &[CellPlan],
        wheels: &[NeededWheel],
        relock: Relock,
    ) -> Result<(CellLock, bool)> {
        let (session, id) = (self.session, &plan.cell.id);
        let declared = self.declared(plan)?;
        let mut request = Request::new(plan, &declared.requires)?;
        let digest = request.digest();
        let earlier_digests =
            || earlier_plans.iter().filter_map(|plan| Some(Request::new(plan, &declared.requires).ok()?.digest()));
        let is_current = |lock: &&CellLock| {
            (lock.request == digest || earlier_digests().any(|earlier| earlier == lock.request))
                && lock.wheels.len() == wheels.len()
                && wheels.iter().zip(&lock.wheels).all(|(needed, locked)| needed.is_locked_as(locked))
        };
        // The file may have gained the cell since it was loaded, as when two cells need one wheel.
        let on_disk: Lock;
        let known = match self.recipe.lock.cells.get(id).filter(is_current) {
            Some(loaded) => Some(loaded),
            None => {
                on_disk = self.recipe.read_lock()?;
                on_disk.cells.get(id)
            }
        };
        let current = known.filter(is_current);
        if let Some(current) = current.filter(|_| relock == Relock::IfStale) {
            return Ok((current.clone(), false));
        }

        let state = if known.is_some() { "is out of date for" } else { "lacks" };
        refuse_if_locked(session, self.recipe, &format!("`{}` {state} cell `{id}`", self.recipe.lock_path()))?;
        if declared.backend_asks_for_more {
            request.build.extend_from_slice(self.ask_backend(plan, &declared)?);
        }
        session.stage(id, "locking");
        let lock = session.toolbox.lock(&request, &session.any_python(plan.cell.python)?)?;
        let wheels = wheels.iter().map(|needed| needed.entry.clone()).collect();
        let lock = CellLock { request: digest.clone(), wheels, ..lock };
        let version = |lock: &CellLock| plan.version(lock.torch().as_ref()).ok();
        if let Some(current) =
            current.filter(|current| relock == Relock::IfNewVersion && version(current) == version(&lock))
        {
            return Ok((current.clone(), false));
        }
        self.save(id, &lock)?;
        let is_new = known != Some(&lock);
        Ok((lock, is_new))
    }

    fn declared(&self, plan: &CellPlan) -> Result<Declared> {
        if plan.build.requires.is_some() {
            return Ok(Declared::default());
        }
        let mut known = self.known.declared.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(declared) = known.get(&plan.source.patches) {
            return Ok(declared.clone());
        }
        let patched = PatchedSource::new(self.session.host, self.source.get()?, &self.recipe.patches(plan)?, plan)?;
        let declared = Declared::read(&patched.project()?)?;
        known.insert(plan.source.patches.clone(), declared.clone());
        Ok(declared)
    }

    /// Asks once, in a cell that can run here, and gives every cell the same answer.
    fn ask_backend(&self, plan: &CellPlan, declared: &Declared) -> Result<&[String]> {
        let Self { session, recipe, .. } = self;
        if let Some(known) = self.known.from_backend.get() {
            return Ok(known);
        }
        let mut answer = Vec::new();
        for plan in std::iter::once(plan).chain(&recipe.plans).filter(|plan| plan.cell.os == Os::NATIVE) {
            if !session.toolbox.has_python(plan)? {
                continue;
            }
            session.stage(&plan.cell.id, "asking the build backend for its requirements");
            let request = Request::new(plan, &declared.requires)?;
            let lock = session.toolbox.lock(&request, &session.any_python(plan.cell.python)?)?;
            let inputs = BuildInputs {
                rules: recipe.rules,
                recipe: &recipe.recipe.name,
                plan,
                toolchain: &session.toolchain(recipe.rules, plan, &lock, &[])?,
                source: self.source.get()?,
                patches: &recipe.patches(plan)?,
                lock: &lock,
                wheels: Vec::new(),
                shard: None,
            };
            answer = ask_for_requirements(session, &inputs, declared)?;
            break;
        }
        Ok(self.known.from_backend.get_or_init(|| answer))
    }

    /// Reads the file again first: another run may have locked other cells meanwhile.
    fn save(&self, id: &str, cell: &CellLock) -> Result<()> {
        let Self { session, recipe, .. } = self;
        if session.options.read_only {
            return Ok(());
        }
        let path = recipe.lock_path();
        let _file_lock = session.lock_file(&recipe.catalogue.root.join(&path), &|| ())?;
        let mut lock = recipe.read_lock()?;
        lock.cells.insert(id.to_owned(), cell.clone());
        lock.cells.retain(|id, _| recipe.plans.iter().any(|plan| plan.cell.id == *id));
        recipe.write(session, &path, lock.to_text().as_bytes())
    }
}

/// `what` says which pin would have to be written.
pub(super) fn refuse_if_locked(session: &Session, recipe: &LoadedRecipe, what: &str) -> Result<()> {
    if !session.options.locked {
        return Ok(());
    }
    let help = format!("run `spokeshave lock --recipe {}`, and commit what it writes", recipe.recipe.name);
    Err(Problem::new(format!("{what}, and `--locked` forbids writing it"), help).into())
}
