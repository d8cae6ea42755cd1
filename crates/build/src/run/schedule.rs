//! Builds groups of cells side by side, until they are done or the deadline comes.

#[cfg(test)]
mod tests;

use std::{
    panic::{self, AssertUnwindSafe},
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use spokeshave_host::{Pause, is_cancelled};
use spokeshave_recipe::CellPlan;

use super::{
    group::Group,
    work::{Attempt, CellWork, Trace},
};
use crate::session::{BuildError, Outcome};

/// Returns the outcomes group by group. After Ctrl-C, cells that had not started have none.
pub(super) fn run<W: CellWork>(work: &W, groups: Vec<Vec<&CellPlan>>, deadline: Option<Instant>) -> Vec<Outcome> {
    let groups = groups.into_iter().map(|plans| Group::new(work, plans)).collect();
    let mut schedule = Schedule { work, groups, deadline, running: 0 };
    schedule.run();
    schedule.groups.into_iter().flat_map(|group| group.outcomes).collect()
}

/// What a thread tells the scheduler of a group.
enum Report<'a, W> {
    Compiling,
    /// With the cell, if it has got its packages.
    Prepared(Option<&'a CellPlan>),
    Built(&'a CellPlan, thread::Result<Attempt<W>>),
}

struct Schedule<'a, W: CellWork> {
    work: &'a W,
    groups: Vec<Group<'a, W>>,
    deadline: Option<Instant>,
    running: usize,
}

impl<'a, W: CellWork> Schedule<'a, W> {
    fn run(&mut self) {
        let (work, (sender, reports)) = (self.work, mpsc::channel());
        thread::scope(|scope| {
            // Set at the deadline. It ends the running builds' processes, and lets none start until it is dropped.
            let mut pause = None;
            loop {
                if self.running == 0 {
                    pause = None;
                }
                for (group, plan) in self.advance() {
                    let sender = sender.clone();
                    scope.spawn(move || {
                        // The receiver is gone only if another cell has panicked.
                        let report = |report| drop(sender.send((group, report)));
                        let build = || work.build(plan, &|| report(Report::Compiling));
                        report(Report::Built(plan, panic::catch_unwind(AssertUnwindSafe(build))));
                    });
                }
                for (group, plan) in self.cells_to_prepare() {
                    let sender = sender.clone();
                    scope.spawn(move || {
                        // The cell's build does the same work, and so meets any panic again.
                        let is_ready = panic::catch_unwind(AssertUnwindSafe(|| work.prepare(plan))).unwrap_or(false);
                        let _ = sender.send((group, Report::Prepared(is_ready.then_some(plan))));
                    });
                }
                if self.running == 0 {
                    return;
                }
                let timeout = self.time_left().filter(|_| pause.is_none()).unwrap_or(Duration::MAX);
                let Ok((group, report)) = reports.recv_timeout(timeout) else {
                    pause = Some(Pause::begin());
                    continue;
                };
                self.take_in(group, report, pause.is_some());
            }
        });
    }

    fn take_in(&mut self, group: usize, report: Report<W::Wheel>, is_past_deadline: bool) {
        let group = &mut self.groups[group];
        match report {
            Report::Compiling => return group.note_compiling(),
            Report::Prepared(plan) => group.note_prepared(plan),
            Report::Built(plan, attempt) => {
                let mut attempt = attempt.unwrap_or_else(|panicked| panic::resume_unwind(panicked));
                // A stage whose process the deadline ended may report that as any error.
                attempt.result =
                    attempt.result.map_err(|error| if is_past_deadline { BuildError::Deferred } else { error });
                group.finish(plan, attempt);
            }
        }
        self.running -= 1;
    }

    /// Fills the room that builds leave. With a deadline, the waiting cells may never start, so none is prepared.
    fn cells_to_prepare(&mut self) -> Vec<(usize, &'a CellPlan)> {
        if self.running == 0 || self.deadline.is_some() || is_cancelled() {
            return Vec::new();
        }
        let room = self.work.cells_at_once().saturating_sub(self.running);
        let groups = self.groups.iter_mut().enumerate();
        let cells = Vec::from_iter(groups.filter_map(|(at, group)| Some((at, group.prepare_next()?))).take(room));
        self.running += cells.len();
        cells
    }

    /// Delivers what is finished or was built before, and returns the cells to build now, each with its group.
    fn advance(&mut self) -> Vec<(usize, &'a CellPlan)> {
        let mut starting = Vec::new();
        for position in 0..self.groups.len() {
            while !is_cancelled() {
                self.groups[position].deliver_finished();
                let has_room = self.running == 0 || self.running < self.work.cells_at_once();
                let Some(plan) = has_room.then(|| self.groups[position].start_next()).flatten() else { break };
                let deferred =
                    || Attempt { result: Err(BuildError::Deferred), trace: Trace::default(), time: Duration::ZERO };
                match self.work.find(plan).or_else(|| self.time_left().filter(Duration::is_zero).map(|_| deferred())) {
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

    fn time_left(&self) -> Option<Duration> {
        self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()))
    }
}
