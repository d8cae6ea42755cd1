//! Runs one compiler within the run's budget, and again if it is killed for memory.

use std::time::Instant;

use super::queue::Queue;
use crate::{
    error::Result,
    protocol::{ErrorSigns, Setback, Settings},
};

/// Commands that run in turn on one ticket.
pub(crate) trait Work {
    /// Runs them from the start, with `may_go_on` as in `Invocation::relay`, and returns the first failing exit code.
    fn attempt(&mut self, after: Option<Setback>, may_go_on: &mut dyn FnMut(u64) -> bool) -> Result<Option<i32>>;
    /// The end of what the last attempt printed.
    fn last_output(&self) -> String;
    /// A compiler that has read its stdin cannot be started again.
    fn can_restart(&self) -> bool;
}

pub(crate) struct Finished {
    /// `None` if a signal ended the compiler.
    pub(crate) code: Option<i32>,
    pub(crate) seconds: f64,
    /// The compiler's peak memory, in bytes.
    pub(crate) peak: u64,
}

/// A quarter above the peak, for growth between two samples and for the build tools that drive the compilers.
fn claim_for(peak: u64) -> u64 {
    peak.saturating_add(peak / 4)
}

pub(crate) fn run(settings: &Settings, work: &mut dyn Work, expected_peak: u64) -> Result<Finished> {
    let (queue, can_restart) = (Queue(&settings.budget), work.can_restart());
    let mut ticket = queue.join(claim_for(expected_peak))?;
    let (mut setback, mut is_alone) = (None, false);
    loop {
        ticket.wait();
        let (started, mut peak, mut gave_way) = (Instant::now(), 0, false);
        let code = work.attempt(setback, &mut |memory| {
            peak = memory.max(peak);
            // A claim that cannot be written means a full disk, which the compiler is about to report.
            let _ = ticket.claim(claim_for(peak));
            gave_way |= can_restart && !ticket.fits();
            !gave_way
        })?;
        if gave_way && code != Some(0) {
            setback = Some(Setback::GaveWay);
        } else if can_restart && !is_alone && was_killed(code, work, &settings.out_of_memory) {
            // Join at the back and claim all memory, so that the others finish first and this one runs alone.
            drop(ticket);
            ticket = queue.join(u64::MAX >> 1)?;
            (setback, is_alone) = (Some(Setback::Killed), true);
        } else {
            return Ok(Finished { code, seconds: started.elapsed().as_secs_f64(), peak });
        }
    }
}

/// The OOM killer ends a child such as cc1plus, not the compiler driver, so look for its message in the output.
/// The negative exit code is Windows' `STATUS_NO_MEMORY`.
fn was_killed(code: Option<i32>, work: &dyn Work, out_of_memory: &[ErrorSigns]) -> bool {
    match code {
        Some(0) => false,
        None | Some(137 | -1_073_741_801) => true,
        Some(_) => work.last_output().lines().any(|line| out_of_memory.iter().any(|signs| signs.matches(line))),
    }
}
