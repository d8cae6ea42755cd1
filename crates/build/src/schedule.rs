//! Builds a set of cells side by side, until they are done or the deadline comes. One that fails stops no other.

use std::{
    collections::BTreeMap,
    panic::{self, AssertUnwindSafe},
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use camino::Utf8Path;
use spokeshave_host::{HostError, Pause, Sandbox, files, is_cancelled};
use spokeshave_recipe::{CellPlan, Sha256};

use crate::{
    BuildError, Outcome, Pins, Project, Result,
    cell::{self, Attempt, Trace},
    group::{Group, Taken},
};

/// Builds the cells into `out`, and returns their outcomes in the same order.
pub fn build<'a>(pins: &'a Pins<'a>, plans: &[&'a CellPlan], out: &Utf8Path) -> Result<Vec<Outcome>> {
    let session = pins.session;
    if session.options.shared_cache.is_some() && session.resources.ccache(session.host).is_none() {
        return Err(BuildError::missing("a shared cache needs ccache 4.7 or later, and none was found", "install it"));
    }
    files::sweep_partial_files(out);
    let groups = kernel_groups(&pins.project, plans).into_iter().map(|plans| Group::new(pins, plans)).collect();
    let mut schedule = Schedule { pins, plans, groups, out, taken: Taken::new(), running: 0 };
    schedule.run();
    if is_cancelled() {
        return Err(HostError::Cancelled.into());
    }
    let outcomes = schedule.groups.into_iter().flat_map(|group| group.outcomes);
    let mut outcomes: BTreeMap<String, Outcome> = outcomes.map(|outcome| (outcome.id.clone(), outcome)).collect();
    Ok(plans.iter().filter_map(|plan| outcomes.remove(&plan.cell.id)).collect())
}

/// The cells that share their kernels, each group in the place of its first cell.
pub fn kernel_groups<'a>(project: &Project, plans: &[&'a CellPlan]) -> Vec<Vec<&'a CellPlan>> {
    let (mut places, mut groups) = (BTreeMap::new(), Vec::<Vec<_>>::new());
    for plan in plans {
        let place = *places.entry(apart_from_python(project, plan)).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(*plan);
    }
    groups
}

/// Equal for cells that differ in nothing but their interpreter.
pub(crate) fn apart_from_python(project: &Project, plan: &CellPlan) -> Sha256 {
    let CellPlan { cell, source, build, added_requires, .. } = plan;
    let templates = build.env.values().chain(build.config_settings.values()).chain(build.steps.iter().flatten());
    let named_python = templates.into_iter().any(|template| template.uses("python")).then_some(cell.python);
    let version = project.version(plan).ok();
    Sha256::of_json(&(cell.os, version, named_python, &cell.torch, &cell.targets, source, build, added_requires))
}

struct Schedule<'a, 'b> {
    pins: &'a Pins<'a>,
    plans: &'b [&'a CellPlan],
    groups: Vec<Group<'a>>,
    out: &'b Utf8Path,
    taken: Taken,
    running: usize,
}

impl<'a> Schedule<'a, '_> {
    fn run(&mut self) {
        let (pins, (sender, finished)) = (self.pins, mpsc::channel());
        thread::scope(|scope| {
            let mut pause = None;
            loop {
                if self.running == 0 {
                    pause = None;
                }
                for (group, plan) in self.advance() {
                    let sender = sender.clone();
                    scope.spawn(move || {
                        let attempt = panic::catch_unwind(AssertUnwindSafe(|| cell::find_or_build(pins, plan)));
                        // Nobody listens only after a panic.
                        let _ = sender.send((group, plan, attempt));
                    });
                }
                if self.running == 0 {
                    return;
                }
                let patience = self.time_left().filter(|_| pause.is_none()).unwrap_or(Duration::MAX);
                let Ok((group, plan, attempt)) = finished.recv_timeout(patience) else {
                    pause = Some(Pause::begin());
                    continue;
                };
                let mut attempt: Attempt = attempt.unwrap_or_else(|panicked| panic::resume_unwind(panicked));
                // A stage may report its ended process as any error.
                attempt.result =
                    attempt.result.map_err(|error| if pause.is_some() { BuildError::Deferred } else { error });
                self.groups[group].finish(plan, attempt);
                self.running -= 1;
            }
        });
    }

    /// Delivers what is finished or was built before, and returns the cells to build now, each with its group.
    fn advance(&mut self) -> Vec<(usize, &'a CellPlan)> {
        let mut starting = Vec::new();
        for position in 0..self.groups.len() {
            while !is_cancelled() {
                self.groups[position].deliver_finished(self.out, &mut self.taken);
                let has_room = self.running == 0 || self.running < self.cells_at_once();
                let Some(plan) = has_room.then(|| self.groups[position].start_next()).flatten() else { break };
                let deferred =
                    || Attempt { result: Err(BuildError::Deferred), trace: Trace::default(), time: Duration::ZERO };
                match cell::find(self.pins, plan)
                    .or_else(|| self.time_left().filter(Duration::is_zero).map(|_| deferred()))
                {
                    Some(attempt) => self.groups[position].finish(plan, attempt),
                    None => {
                        starting.push((position, plan));
                        self.running += 1;
                    }
                }
            }
        }
        starting
    }

    /// Without a sandbox there is one build folder. Without the shim, or in a second build, there is no common budget.
    fn cells_at_once(&self) -> usize {
        let session = self.pins.session;
        let shares_budget = self.plans.iter().all(|plan| plan.build.shim) && !session.options.check_reproducible;
        let side_by_side =
            self.plans.len() > 1 && shares_budget && session.sandbox().is_ok_and(|kind| kind != Sandbox::None);
        if side_by_side { session.resources.cells_at_once(session.host) } else { 1 }
    }

    fn time_left(&self) -> Option<Duration> {
        self.pins.session.options.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()))
    }
}
