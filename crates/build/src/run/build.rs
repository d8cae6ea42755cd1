//! `build`: connects the scheduler to a recipe, the store and the output folder.

use std::{
    collections::BTreeMap,
    sync::{Mutex, PoisonError},
    time::Instant,
};

use camino::Utf8Path;
use spokeshave_host::{HostError, Sandbox, files, is_cancelled};
use spokeshave_recipe::{CellPlan, Problem, Sha256};
use spokeshave_shim::protocol::SharedCache;

use super::{
    cell, schedule,
    work::{Attempt, CellResult, CellWork, Trace},
};
use crate::{
    catalogue::kernel_groups,
    resolve::{Fingerprint, RecipeGraph},
    session::{BuildError, Delivered, Event, Outcome, Result},
    store::{LastBuild, Lookup, StoredWheel, look_up},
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
    let work = RecipeBuild { graph, plans, out, delivered: Mutex::default() };
    let outcomes = schedule::run(&work, kernel_groups(graph.recipe(), plans), session.options.deadline);
    if is_cancelled() {
        return Err(HostError::Cancelled.into());
    }
    let mut outcomes: BTreeMap<_, _> = outcomes.into_iter().map(|outcome| (outcome.id.clone(), outcome)).collect();
    Ok(plans.iter().filter_map(|plan| outcomes.remove(&plan.cell.id)).collect())
}

struct RecipeBuild<'a> {
    graph: &'a RecipeGraph<'a>,
    plans: &'a [&'a CellPlan],
    out: &'a Utf8Path,
    /// The digest and the cell of each wheel that this run has delivered, by file name.
    delivered: Mutex<BTreeMap<String, (Sha256, String)>>,
}

impl RecipeBuild<'_> {
    fn refuse_name_clash(&self, id: &String, name: &str, sha256: &Sha256) -> Result<()> {
        let mut delivered = self.delivered.lock().unwrap_or_else(PoisonError::into_inner);
        let (earlier, other) = delivered.entry(name.to_owned()).or_insert_with(|| (sha256.clone(), id.clone()));
        if earlier == sha256 {
            return Ok(());
        }
        // Sorted, since either may have finished first.
        let (first, second) = (id.min(other), id.max(other));
        let message = format!("cells `{first}` and `{second}` both make `{name}`, with other contents");
        let help = "tell them apart with `{python}` in `package.label`, or give them the same settings";
        Err(Problem::new(message, help).into())
    }

    fn remember(&self, id: &str, latest: &LastBuild) {
        latest.write(self.graph.session.host, &self.graph.recipe().recipe.name, id);
    }
}

impl CellWork for RecipeBuild<'_> {
    type Wheel = (StoredWheel, Fingerprint);

    /// Without a sandbox there is one build folder. Without the shim, or in a second build, there is no common budget.
    fn cells_at_once(&self) -> usize {
        let session = self.graph.session;
        let shares_budget = self.plans.iter().all(|plan| plan.build.shim) && !session.options.check_reproducible;
        let side_by_side =
            self.plans.len() > 1 && shares_budget && session.sandbox().is_ok_and(|kind| kind != Sandbox::None);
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
        let result = CellResult { wheel: (*stored, fingerprint), reused: true };
        Some(Attempt { result: Ok(Some(result)), trace: Trace::default(), time: started.elapsed() })
    }

    fn build(&self, plan: &CellPlan) -> Attempt<Self::Wheel> {
        let (started, mut trace) = (Instant::now(), Trace::default());
        let result = match self.graph.session.options.shard {
            Some(shard) => cell::compile_shard(self.graph, plan, shard, &mut trace).map(|()| None),
            None => cell::find_or_build(self.graph, plan, &mut trace).map(Some),
        };
        Attempt { result, trace, time: started.elapsed() }
    }

    fn deliver(&self, plan: &CellPlan, result: CellResult<Self::Wheel>) -> Result<Delivered> {
        let CellResult { wheel: (stored, fingerprint), reused } = result;
        let sha256 = &stored.wheel.sha256;
        self.refuse_name_clash(&plan.cell.id, stored.wheel.statement.wheel_file(), sha256)?;
        let wheel = stored.deliver(self.graph.session, self.out)?;
        self.remember(&plan.cell.id, &LastBuild::FromInputs(fingerprint.named_inputs()));
        let needs = stored.needs.iter().map(|other| self.out.join(other.wheel.statement.wheel_file())).collect();
        Ok(Delivered { wheel, sha256: sha256.to_string(), reused, same_as: None, needs })
    }

    fn finished(&self, outcome: &Outcome) {
        if let Some(other) = outcome.delivered().and_then(|delivered| delivered.same_as.clone()) {
            self.remember(&outcome.id, &LastBuild::SameAs(other));
        }
        self.graph.session.reporter.report(Event::Finished(outcome));
    }
}
