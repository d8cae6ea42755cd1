//! The order of work within a group of cells that differ only in their Python.

use std::{collections::VecDeque, time::Duration};

use spokeshave_recipe::CellPlan;
use spokeshave_wheel::WheelName;

use super::work::{Attempt, CellWork, Trace};
use crate::session::{Delivered, Outcome, Product, Result};

/// One cell is built first, alone, so that the others find its kernels in the cache, or share its wheel.
pub(super) struct Group<'a, W: CellWork> {
    work: &'a W,
    /// Each with whether it was already moved to the back for lack of a Python.
    waiting: VecDeque<(&'a CellPlan, bool)>,
    /// Delivered in this order however they finish, so that timing never decides which abi3 wheel is shared.
    started: VecDeque<(&'a CellPlan, Option<Attempt<W::Wheel>>)>,
    has_cached_kernels: bool,
    /// The waiting cells whose packages are still to be fetched while the first cell compiles.
    unprepared: VecDeque<&'a CellPlan>,
    is_preparing: bool,
    pub(super) outcomes: Vec<Outcome>,
}

impl<'a, W: CellWork> Group<'a, W> {
    /// Oldest Python first, because an abi3 wheel serves the later ones.
    pub(super) fn new(work: &'a W, mut plans: Vec<&'a CellPlan>) -> Self {
        plans.sort_by_key(|plan| plan.cell.python);
        let waiting = plans.into_iter().map(|plan| (plan, false)).collect();
        Self {
            work,
            waiting,
            started: VecDeque::new(),
            has_cached_kernels: false,
            unprepared: VecDeque::new(),
            is_preparing: false,
            outcomes: Vec::new(),
        }
    }

    /// A cell whose Python is not installed goes last: another's wheel may serve it, and then nothing is downloaded.
    pub(super) fn start_next(&mut self) -> Option<&'a CellPlan> {
        while self.has_cached_kernels || self.started.is_empty() {
            let (plan, was_put_off) = self.waiting.pop_front()?;
            if let Some(shared) = self.wheel_serving(plan) {
                self.conclude(
                    plan,
                    self.work.share(plan, shared).map(Product::Wheel),
                    Trace::default(),
                    Duration::ZERO,
                );
            } else if !was_put_off && self.work.lacks_python(plan) {
                self.waiting.push_back((plan, true));
            } else if was_put_off && !self.started.is_empty() {
                self.waiting.push_front((plan, true));
                break;
            } else {
                self.started.push_back((plan, None));
                return Some(plan);
            }
        }
        None
    }

    /// From now on the first cell needs no network, so the others' downloads cannot delay it.
    pub(super) fn note_compiling(&mut self) {
        if !self.has_cached_kernels {
            self.unprepared = self.waiting.iter().map(|(plan, _)| *plan).collect();
        }
    }

    /// One at a time, so that the first cell keeps most of the machine.
    pub(super) fn prepare_next(&mut self) -> Option<&'a CellPlan> {
        let plan = self.unprepared.pop_front_if(|_| !self.is_preparing)?;
        self.is_preparing = true;
        Some(plan)
    }

    pub(super) fn note_prepared(&mut self, ready: Option<&CellPlan>) {
        self.is_preparing = false;
        if let Some(plan) = ready.filter(|plan| self.waiting.iter().any(|(own, _)| own.cell.id == plan.cell.id)) {
            self.work.prepared(plan);
        }
    }

    pub(super) fn finish(&mut self, plan: &CellPlan, attempt: Attempt<W::Wheel>) {
        self.unprepared.clear();
        if let Some((_, slot)) = self.started.iter_mut().find(|(own, _)| own.cell.id == plan.cell.id) {
            *slot = Some(attempt);
        }
    }

    pub(super) fn deliver_finished(&mut self) {
        while let Some((plan, Some(attempt))) = self.started.pop_front_if(|(_, attempt)| attempt.is_some()) {
            let Attempt { result, trace, time } = attempt;
            self.has_cached_kernels |= result.as_ref().is_ok_and(|own| own.as_ref().is_none_or(|own| !own.reused));
            let result = match self.wheel_serving(plan) {
                Some(shared) => self.work.share(plan, shared).map(Product::Wheel),
                None => result.and_then(|own| match own {
                    Some(own) => self.work.deliver(plan, own).map(Product::Wheel),
                    None => Ok(Product::Shard),
                }),
            };
            self.conclude(plan, result, trace, time);
        }
    }

    /// A delivered wheel whose tags cover this cell's Python too.
    fn wheel_serving(&self, plan: &CellPlan) -> Option<Delivered> {
        self.outcomes.iter().find_map(|outcome| {
            let delivered = outcome.delivered().filter(|delivered| delivered.same_as.is_none())?;
            let name: WheelName = delivered.wheel.file_name()?.parse().ok()?;
            let shared = Delivered { reused: true, same_as: Some(outcome.id.clone()), ..delivered.clone() };
            name.supports_python(plan.cell.python.minor).then_some(shared)
        })
    }

    fn conclude(&mut self, plan: &CellPlan, result: Result<Product>, trace: Trace, time: Duration) {
        let outcome =
            Outcome { id: plan.cell.id.clone(), result, sample: None, log: trace.log, units: trace.compiles, time };
        self.work.finished(&outcome);
        self.outcomes.push(outcome);
    }
}
