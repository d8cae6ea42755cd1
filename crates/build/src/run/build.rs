//! `build`: connects the scheduler to a recipe, the store and the output folder.

use std::{
    collections::BTreeMap,
    sync::{Mutex, PoisonError},
    time::Instant,
};

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::{HostError, Sandbox, files, is_cancelled};
use spokeshave_recipe::{CellPlan, SdkKind};
use spokeshave_shim::protocol::SharedCache;

use super::{
    cell, later_checks, schedule,
    work::{Attempt, CellResult, CellWork, Trace},
};
use crate::{
    catalogue::kernel_groups,
    resolve::{Fingerprint, RecipeGraph},
    session::{BuildError, Delivered, Event, Outcome, Result},
    store::{Delivery, LastBuild, Lookup, StoredWheel, look_up},
};

/// Builds the cells into `out`, and returns their outcomes in the same order. One that fails stops no other.
pub fn build<'a>(graph: &'a RecipeGraph<'a>, plans: &[&'a CellPlan], out: &Utf8Path) -> Result<Vec<Outcome>> {
    let session = graph.session;
    match &session.options.shared_cache {
        Some(_) if !session.resources.is_cache_on(session.host) => {
            return Err(BuildError::missing(
                "a shared cache is asked for, but `SPOKESHAVE_CCACHE` is `off`",
                "unset it",
            ));
        }
        Some(SharedCache::Server(_)) if session.resources.ccache(session.host).is_none() => {
            let what = "a shared cache on a server needs ccache 4.7 or later, and none was found";
            return Err(BuildError::missing(what, "install it, or share a folder"));
        }
        _ => {}
    }
    files::sweep_partial_files(out);
    let groups = kernel_groups(graph.recipe(), plans);
    let work = RecipeBuild { graph, groups: &groups, delivery: Delivery::new(graph, out), sharing: Mutex::default() };
    let outcomes = schedule::run(&work, groups.clone(), session.options.deadline);
    if is_cancelled() {
        return Err(HostError::Cancelled.into());
    }
    let mut outcomes: BTreeMap<_, _> = outcomes.into_iter().map(|outcome| (outcome.id.clone(), outcome)).collect();
    Ok(plans.iter().filter_map(|plan| outcomes.remove(&plan.cell.id)).collect())
}

struct RecipeBuild<'a> {
    graph: &'a RecipeGraph<'a>,
    groups: &'a [Vec<&'a CellPlan>],
    delivery: Delivery<'a>,
    /// What [`Ready::sharing`] held for the delivered wheels, by the cell that built one and the cell that shares it.
    sharing: Mutex<BTreeMap<(String, String), Needs>>,
}

/// The wheels that a shared wheel needs in one more cell, or why that cell cannot use it.
type Needs = Result<Vec<StoredWheel>>;

/// A cell's wheel, checked for every cell of this run that it serves.
struct Ready {
    stored: StoredWheel,
    fingerprint: Fingerprint,
    /// By the id of each other cell that it serves.
    sharing: Vec<(String, Needs)>,
}

impl RecipeBuild<'_> {
    /// The other cells of this run that the wheel of `plan` serves.
    fn served_by(&self, plan: &CellPlan, stored: &StoredWheel) -> Vec<&CellPlan> {
        let group = self.groups.iter().filter(|group| group.iter().any(|own| own.cell == plan.cell)).flatten();
        group.copied().filter(|other| other.cell != plan.cell && stored.serves(other)).collect()
    }

    /// A wheel that fails under any Python that it serves is delivered for none, since its tags promise that Python.
    fn make_ready(
        &self,
        plan: &CellPlan,
        found: CellResult<(StoredWheel, Fingerprint)>,
        trace: &mut Trace,
    ) -> Result<CellResult<Ready>> {
        let (CellResult { wheel: (mut stored, fingerprint), reused }, mut sharing) = (found, Vec::new());
        for other in self.served_by(plan, &stored) {
            // The log and the compiles of another Python's dependencies are not this cell's.
            let mut theirs = Trace::default();
            let mut shared = cell::with_needs_of(self.graph, other, stored.clone(), &mut theirs);
            trace.refused.append(&mut theirs.refused);
            if let Ok(shared) = &mut shared {
                later_checks::run(self.graph, other, shared, trace)?;
                stored.wheel = shared.wheel.clone();
            }
            sharing.push((other.cell.id.clone(), shared.map(|shared| shared.needs)));
        }
        Ok(CellResult { wheel: Ready { stored, fingerprint, sharing }, reused })
    }

    fn paths_of(&self, wheels: &[StoredWheel]) -> Vec<Utf8PathBuf> {
        wheels.iter().map(|other| self.delivery.out.join(other.wheel.statement.wheel_file())).collect()
    }

    fn remember(&self, id: &str, latest: &LastBuild) {
        latest.write(self.graph.session.host, &self.graph.recipe().recipe.name, id);
    }
}

impl CellWork for RecipeBuild<'_> {
    type Wheel = Ready;

    /// Without mounts there is one build folder. Without the shim, or in a second build, there is no common budget.
    fn cells_at_once(&self) -> usize {
        let session = self.graph.session;
        let plans = || self.groups.iter().flatten();
        let shares_budget = plans().all(|plan| plan.build.shim) && !session.options.check_reproducible;
        let side_by_side =
            plans().count() > 1 && shares_budget && session.host.sandbox().is_ok_and(Sandbox::has_mounts);
        if side_by_side { session.resources.cells_at_once(session.host) } else { 1 }
    }

    fn lacks_python(&self, plan: &CellPlan) -> bool {
        matches!(self.graph.session.toolbox.has_python(plan), Ok(false))
    }

    fn find(&self, plan: &CellPlan) -> Option<Attempt<Self::Wheel>> {
        let (started, options) = (Instant::now(), &self.graph.session.options);
        if options.no_cache || options.shard.is_some() {
            return None;
        }
        // An error here shows again in the build, which reports it.
        let Ok(Lookup::Found(stored, fingerprint)) = look_up(self.graph, plan) else { return None };
        let served = self.served_by(plan, &stored);
        let has_checks_due = later_checks::are_due_in_graph(self.graph, plan, &stored)
            || served.iter().any(|other| later_checks::are_due(self.graph, other, &stored));
        if has_checks_due || (!served.is_empty() && !stored.needs.is_empty()) {
            return None;
        }
        let (found, mut trace) = (CellResult { wheel: (*stored, fingerprint), reused: true }, Trace::default());
        Some(Attempt { result: self.make_ready(plan, found, &mut trace).map(Some), trace, time: started.elapsed() })
    }

    fn build(&self, plan: &CellPlan, on_compile: &dyn Fn()) -> Attempt<Self::Wheel> {
        let (started, mut trace) = (Instant::now(), Trace::default());
        let result = match self.graph.session.options.shard {
            Some(shard) => cell::compile_shard(self.graph, plan, shard, &mut trace).map(|()| None),
            None => std::thread::scope(|scope| {
                // This waits for a Python, and the build needs it once its folder is set up.
                scope.spawn(|| self.graph.session.confidential());
                let found = cell::find_or_build(self.graph, plan, &mut trace, on_compile)?;
                self.make_ready(plan, found, &mut trace).map(Some)
            }),
        };
        let withdrawn = trace.refused.iter().try_for_each(|wheel| self.delivery.withdraw(wheel));
        Attempt { result: withdrawn.and(result), trace, time: started.elapsed() }
    }

    /// Only a GPU build is long enough to gain. If its wheel serves this cell too and has no module to import, these
    /// packages are never used. So torch and SDKs are fetched only for a recipe that names its imports or tests.
    fn prepare(&self, plan: &CellPlan) -> bool {
        let is_checked = !(plan.verify.imports.is_empty() && plan.verify.test.is_empty());
        let is_small = plan.cell.torch.is_none() && plan.sdk.as_ref().is_none_or(|sdk| sdk.kind == SdkKind::RocmSystem);
        plan.compiles_kernels()
            && (is_checked || is_small)
            && !self.graph.session.options.skips_runtime_checks(plan)
            && !self.lacks_python(plan)
            && !matches!(look_up(self.graph, plan), Ok(Lookup::Found(..)))
            // An error here shows again in the build, which reports it.
            && cell::install_packages(self.graph, plan).is_ok()
    }

    fn prepared(&self, plan: &CellPlan) {
        self.graph.session.stage(&plan.cell.id, "waiting for the kernels of the first Python");
    }

    fn deliver(&self, plan: &CellPlan, result: CellResult<Self::Wheel>) -> Result<Delivered> {
        let CellResult { wheel: Ready { stored, fingerprint, sharing }, reused } = result;
        let wheel = self.delivery.deliver(&stored)?;
        self.remember(&plan.cell.id, &LastBuild::FromInputs(fingerprint.named_inputs()));
        let sharing = sharing.into_iter().map(|(other, needs)| ((plan.cell.id.clone(), other), needs));
        self.sharing.lock().unwrap_or_else(PoisonError::into_inner).extend(sharing);
        let (sha256, needs) = (stored.wheel.sha256.clone(), self.paths_of(&stored.needs));
        Ok(Delivered { wheel, sha256, reused, same_as: None, needs })
    }

    fn share(&self, plan: &CellPlan, shared: Delivered) -> Result<Delivered> {
        let cells = (shared.same_as.clone().unwrap_or_default(), plan.cell.id.clone());
        let needs = self.sharing.lock().unwrap_or_else(PoisonError::into_inner).remove(&cells);
        let needs = needs.transpose()?.unwrap_or_default();
        needs.iter().try_for_each(|other| self.delivery.deliver(other).map(drop))?;
        Ok(Delivered { needs: self.paths_of(&needs), ..shared })
    }

    fn finished(&self, outcome: &Outcome) {
        if let Some(other) = outcome.delivered().and_then(|delivered| delivered.same_as.clone()) {
            self.remember(&outcome.id, &LastBuild::SameAs(other));
        }
        self.graph.session.reporter.report(Event::Finished(outcome));
    }
}
