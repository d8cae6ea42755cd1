//! Runs one compiler within the run's budget, and again if it is killed for memory.

use std::time::Instant;

use super::queue::Queue;
use crate::{
    error::Result,
    protocol::{Budget, ErrorSigns, Setback},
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

pub(crate) fn run(
    budget: &Budget,
    out_of_memory: &[ErrorSigns],
    work: &mut dyn Work,
    expected_peak: u64,
) -> Result<Finished> {
    let (queue, can_restart) = (Queue(budget), work.can_restart());
    let mut ticket = queue.join(claim_for(expected_peak))?;
    let (mut setback, mut is_alone) = (None, false);
    loop {
        ticket.wait();
        let (started, mut peak, mut gave_way) = (Instant::now(), 0, false);
        let code = work.attempt(setback, &mut |memory| {
            peak = memory.max(peak);
            // A claim that cannot be written means a full disk, which the compiler is about to report.
            let _ = ticket.claim(claim_for(peak));
            gave_way |= can_restart && !ticket.fits_in_memory();
            !gave_way
        })?;
        if gave_way && code != Some(0) {
            setback = Some(Setback::GaveWay);
        } else if can_restart && !is_alone && was_killed(code, work, out_of_memory) {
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

#[cfg(test)]
mod tests {
    use camino::Utf8Path;

    use super::*;

    /// A stand-in for a compiler, during whose run a file appears in the queue.
    struct Watched<'a> {
        file: &'a Utf8Path,
        may_go_on: Option<bool>,
    }

    impl Work for Watched<'_> {
        fn attempt(&mut self, _: Option<Setback>, may_go_on: &mut dyn FnMut(u64) -> bool) -> Result<Option<i32>> {
            fs_err::write(self.file, "")?;
            self.may_go_on = Some(may_go_on(1 << 20));
            Ok(Some(0))
        }

        fn last_output(&self) -> String {
            String::new()
        }

        fn can_restart(&self) -> bool {
            true
        }
    }

    #[test]
    fn a_running_compile_gives_way_for_memory_and_never_for_a_core() {
        // A waiting shim that tries the lock of a finished compile makes its file again for a moment.
        for (appears, peak, may_go_on) in
            [("7.lock", 1 << 20, true), ("7.lock", 4 << 30, true), ("7.1024", 1 << 20, false)]
        {
            let folder = tempfile::tempdir().unwrap();
            let queue = Utf8Path::from_path(folder.path()).unwrap();
            fs_err::write(queue.join("7.32"), "").unwrap();
            let mut work = Watched { file: &queue.join(appears), may_go_on: None };
            run(&Budget { queue: queue.to_owned(), jobs: 1, memory: 1 << 30 }, &[], &mut work, peak).unwrap();
            assert_eq!(work.may_go_on, Some(may_go_on), "{appears}, {peak}");
        }
    }
}
