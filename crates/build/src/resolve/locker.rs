//! Decides whether a cell's lock is current, and writes a new one if it is not.

use std::{
    collections::BTreeMap,
    sync::{Mutex, OnceLock, PoisonError},
};

use spokeshave_digest::Sha256;
use spokeshave_host::redact;
use spokeshave_recipe::{
    CellLock, CellPlan, Compiler, Lock, LockedWheel, Origin, Os, Problem, TargetSet, requirement_name,
};
use spokeshave_toolchain::Request;

use super::{
    backend::ask_for_requirements,
    feasibility::{self, Stated},
    kept_locks,
    requirements::Declared,
    source_cache::SourceCache,
};
use crate::{
    build_dir::{BuildInputs, PatchedSource, Scope},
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
    declared: Mutex<BTreeMap<Vec<String>, (Declared, Stated)>>,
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
        feasibility::of_plan(self.recipe, plan)?;
        let (declared, stated) = self.read_source(plan)?;
        stated.admits(self.recipe, plan)?;
        let mut request = Request::new(plan, &declared.requires)?;
        let digest = request.digest();
        let earlier_digests =
            || earlier_plans.iter().filter_map(|plan| Some(Request::new(plan, &declared.requires).ok()?.digest()));
        let is_current = |lock: &&CellLock| {
            (lock.request == digest || earlier_digests().any(|earlier| earlier == lock.request))
                && self.recipe.can_use(plan, lock)
                && lock.wheels.len() == wheels.len()
                && wheels.iter().zip(&lock.wheels).all(|(needed, locked)| needed.is_locked_as(locked))
        };
        let needed = || wheels.iter().map(|needed| needed.entry.clone()).collect();
        let loaded = self.recipe.lock.cells.get(id).filter(is_current);
        // Two who lock one cell at once could get different answers, and one would build with a lock that is not saved.
        let entry = self.recipe.catalogue.root.join(self.recipe.lock_path()).join(id);
        let _alone = loaded.is_none().then(|| session.lock_file(&entry, &|| ())).transpose()?;
        if let Some(kept) = kept_locks::find(session, self.recipe, plan, &digest) {
            return Ok((CellLock { wheels: needed(), ..kept }, false));
        }
        // The file may have gained the cell since it was loaded, as when two cells need one wheel.
        let on_disk: Lock;
        let known = match loaded {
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
        self.refuse_other_indexes(&declared)?;
        if declared.backend_asks_for_more {
            request.build.extend_from_slice(self.ask_backend(plan, &declared)?);
        }
        session.stage(id, "locking");
        let lock = session.lock(&request, plan.cell.python)?;
        feasibility::of_lock(self.recipe, plan, &lock)?;
        let lock = CellLock { request: digest.clone(), wheels: needed(), ..lock };
        let version = |lock: &CellLock| plan.version(lock.torch().as_ref()).ok();
        if let Some(current) =
            current.filter(|current| relock == Relock::IfNewVersion && version(current) == version(&lock))
        {
            return Ok((current.clone(), false));
        }
        self.save(plan, &lock)?;
        let is_new = known != Some(&lock);
        Ok((lock, is_new))
    }

    /// A name that the project takes from an index of its own may be private, and on any other index a stranger's.
    fn refuse_other_indexes(&self, declared: &Declared) -> Result<()> {
        // The matrix decides where torch comes from.
        let mut assigned = declared.assigned.iter().filter(|(name, _)| name != "torch");
        let Some((name, index)) = assigned.find(|(_, index)| !self.session.toolbox.uv.searches(index)) else {
            return Ok(());
        };
        let message = format!(
            "the project takes `{name}` from `{}`, which is not one of your indexes",
            redact(index).escape_debug()
        );
        let help = "add that index to `UV_INDEX`; or, to use your own indexes, list `build.requires` in the recipe";
        Err(Problem::new(message, help).into())
    }

    /// A recipe that lists its own requirements is locked without a download of its source.
    fn read_source(&self, plan: &CellPlan) -> Result<(Declared, Stated)> {
        if plan.build.requires.is_some() && !matches!(plan.source.origin, Origin::Path { .. }) {
            return Ok(Default::default());
        }
        let mut known = self.known.declared.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(found) = known.get(&plan.source.patches) {
            return Ok(found.clone());
        }
        let patched = PatchedSource::new(self.session.host, self.source.get()?, &self.recipe.patches(plan)?, plan)?;
        let project = patched.project()?;
        let declared = plan.build.requires.is_none().then(|| Declared::read(&project)).transpose()?;
        let found = (declared.unwrap_or_default(), Stated::read(&project, plan));
        Ok(known.entry(plan.source.patches.clone()).or_insert(found).clone())
    }

    /// Asks once, and gives every cell the same answer. A Python is downloaded for it if none of the matrix is there.
    fn ask_backend(&self, plan: &CellPlan, declared: &Declared) -> Result<&[String]> {
        let Self { session, recipe, .. } = self;
        if let Some(known) = self.known.from_backend.get() {
            return Ok(known);
        }
        let mut plans: Vec<CellPlan> = recipe.plans.iter().filter(|plan| plan.cell.os == Os::NATIVE).cloned().collect();
        if plans.is_empty() {
            plans.push(on_this_system(plan));
        }
        let plan = session.first_with_python(&Vec::from_iter(&plans))?;
        session.stage(&plan.cell.id, "asking the build backend for its requirements");
        let requires =
            declared.requires.iter().filter(|line| plan.cell.torch.is_some() || requirement_name(line) != "torch");
        let request = Request::new(plan, &Vec::from_iter(requires.cloned()))?;
        let lock = session.lock(&request, plan.cell.python)?;
        let inputs = BuildInputs {
            rules: recipe.rules,
            recipe: &recipe.recipe.name,
            plan,
            toolchain: &session.toolchain(recipe.rules, plan, &lock, &[])?,
            source: self.source.get()?,
            patches: &recipe.patches(plan)?,
            lock: &lock,
            wheels: Vec::new(),
            scope: Scope::Whole,
        };
        let answer = ask_for_requirements(session, &inputs, declared)?;
        Ok(self.known.from_backend.get_or_init(|| answer))
    }

    /// Reads the file again first: another run may have locked other cells meanwhile.
    fn save(&self, plan: &CellPlan, cell: &CellLock) -> Result<()> {
        let Self { session, recipe, .. } = self;
        if !recipe.is_writable(session) {
            return kept_locks::keep(session, recipe, plan, cell);
        }
        let path = recipe.lock_path();
        let _file_lock = session.lock_file(&recipe.catalogue.root.join(&path), &|| ())?;
        let mut lock = recipe.read_lock()?;
        lock.cells.insert(plan.cell.id.clone(), cell.clone());
        lock.cells.retain(|id, _| recipe.plans.iter().any(|plan| plan.cell.id == *id));
        recipe.write(session, &path, lock.to_text().as_bytes())
    }
}

/// A cell of another system without its compiler, SDK and torch, which is enough to put a question to its backend.
fn on_this_system(plan: &CellPlan) -> CellPlan {
    let mut plan = CellPlan { sdk: None, channel: None, added_requires: Vec::new(), ..plan.clone() };
    (plan.cell.os, plan.cell.torch, plan.cell.targets) = (Os::NATIVE, None, TargetSet::default());
    plan.platform.compiler = Compiler::None;
    plan.platform.env.clear();
    plan.build.env.clear();
    plan.verify.requires.0.clear();
    plan
}

/// `what` says which pin would have to be written.
pub(super) fn refuse_if_locked(session: &Session, recipe: &LoadedRecipe, what: &str) -> Result<()> {
    if !session.options.locked {
        return Ok(());
    }
    let help = format!("run `spokeshave lock --recipe {}`, and commit what it writes", recipe.recipe.name);
    Err(Problem::new(format!("{what}, and `--locked` forbids writing it"), help).into())
}
