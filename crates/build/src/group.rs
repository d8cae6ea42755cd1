//! Cells that differ only in their Python: which of them may start, and the delivery of their wheels.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use camino::Utf8Path;
use spokeshave_recipe::{CellPlan, Problem};
use spokeshave_wheel::WheelName;

use crate::{
    Delivered, Event, Outcome, Pins, Result,
    cell::{Attempt, Made},
    freshness::Latest,
};

/// The wheels that this run has delivered, by file name: their digest and their cell.
pub(crate) type Taken = BTreeMap<String, (String, String)>;

pub(crate) struct Group<'a> {
    pins: &'a Pins<'a>,
    /// Each with whether it was put off already.
    waiting: VecDeque<(&'a CellPlan, bool)>,
    /// Delivered in this order however they finish, so that timing never decides whose abi3 wheel serves whom.
    started: VecDeque<(&'a CellPlan, Option<Attempt>)>,
    /// One cell has been built, and so has left the kernels in the cache for the others.
    is_warm: bool,
    pub(crate) outcomes: Vec<Outcome>,
}

impl<'a> Group<'a> {
    /// Oldest Python first, because an abi3 wheel serves the later ones.
    pub(crate) fn new(pins: &'a Pins<'a>, mut plans: Vec<&'a CellPlan>) -> Self {
        plans.sort_by_key(|plan| plan.cell.python);
        let waiting = plans.into_iter().map(|plan| (plan, false)).collect();
        Self { pins, waiting, started: VecDeque::new(), is_warm: false, outcomes: Vec::new() }
    }

    /// A cell whose Python is not installed goes last: another's wheel may serve it, and then nothing is downloaded.
    pub(crate) fn start_next(&mut self) -> Option<&'a CellPlan> {
        while self.is_warm || self.started.is_empty() {
            let (plan, put_off) = self.waiting.pop_front()?;
            if let Some(shared) = self.serving(plan) {
                self.conclude(plan, Ok(Some(shared)), None);
            } else if !put_off && matches!(self.pins.session.uv.has_python(plan), Ok(false)) {
                self.waiting.push_back((plan, true));
            } else if put_off && !self.started.is_empty() {
                self.waiting.push_front((plan, true));
                break;
            } else {
                self.started.push_back((plan, None));
                return Some(plan);
            }
        }
        None
    }

    pub(crate) fn finish(&mut self, plan: &CellPlan, attempt: Attempt) {
        if let Some((_, slot)) = self.started.iter_mut().find(|(own, _)| own.cell.id == plan.cell.id) {
            *slot = Some(attempt);
        }
    }

    pub(crate) fn deliver_finished(&mut self, out: &Utf8Path, taken: &mut Taken) {
        while let Some((plan, Some(attempt))) = self.started.pop_front_if(|(_, attempt)| attempt.is_some()) {
            let Attempt { result, trace, time } = attempt;
            self.is_warm |= result.as_ref().is_ok_and(|made| made.as_ref().is_none_or(|made| !made.reused));
            let result = match self.serving(plan) {
                Some(shared) => Ok(Some(shared)),
                None => result.and_then(|made| made.map(|made| self.deliver(plan, made, out, taken)).transpose()),
            };
            self.conclude(plan, result, Some((trace, time)));
        }
    }

    fn deliver(&self, plan: &CellPlan, made: Made, out: &Utf8Path, taken: &mut Taken) -> Result<Delivered> {
        let (id, statement) = (&plan.cell.id, &made.kept.statement);
        let (name, sha256) = (statement.wheel_file(), statement.wheel_sha256());
        let (earlier, cell) = taken.entry(name.to_owned()).or_insert_with(|| (sha256.to_owned(), id.clone()));
        if earlier != sha256 {
            // Either may have finished first.
            let (first, second) = (id.min(cell), id.max(cell));
            let message = format!("cells `{first}` and `{second}` both make `{name}`, with other contents");
            let help = "tell them apart with `{python}` in `package.label`, or give them the same settings";
            return Err(Problem::new(message, help).into());
        }
        let wheel = made.kept.deliver(self.pins.session.host, out)?;
        Latest::Built(made.ingredients).write(self.pins, id);
        let needs = made.kept.needs.iter().map(|other| out.join(other.statement.wheel_file())).collect();
        Ok(Delivered { wheel, sha256: sha256.to_owned(), reused: made.reused, same_as: None, needs })
    }

    fn serving(&self, plan: &CellPlan) -> Option<Delivered> {
        self.outcomes.iter().find_map(|outcome| {
            let delivered = outcome.delivered().filter(|delivered| delivered.same_as.is_none())?;
            let name: WheelName = delivered.wheel.file_name()?.parse().ok()?;
            let shared = Delivered { reused: true, same_as: Some(outcome.id.clone()), ..delivered.clone() };
            name.supports_python(plan.cell.python.minor).then_some(shared)
        })
    }

    fn conclude(
        &mut self,
        plan: &CellPlan,
        result: Result<Option<Delivered>>,
        work: Option<(crate::cell::Trace, Duration)>,
    ) {
        if let Ok(Some(Delivered { same_as: Some(other), .. })) = &result {
            Latest::SameAs(other.clone()).write(self.pins, &plan.cell.id);
        }
        let (trace, time) = work.unwrap_or_default();
        let outcome = Outcome { id: plan.cell.id.clone(), result, log: trace.log, units: trace.units, time };
        self.pins.session.reporter.report(Event::Finished(&outcome));
        self.outcomes.push(outcome);
    }
}
