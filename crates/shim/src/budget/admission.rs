//! Runs one compiler within the run's budget, and again if it is killed for memory.

use std::time::Instant;

use spokeshave_host::{Invocation, Output};

use super::queue::Queue;
use crate::{
    error::Result,
    protocol::{ErrorSigns, Setback, Settings},
};

pub(crate) struct Finished {
    pub(crate) output: Output,
    pub(crate) seconds: f64,
    /// The compiler's peak memory, in bytes.
    pub(crate) peak: u64,
}

/// A quarter above the peak, for growth between two samples and for the build tools that drive the compilers.
fn claim_for(peak: u64) -> u64 {
    peak.saturating_add(peak / 4)
}

pub(crate) fn run(
    settings: &Settings,
    compiler: &Invocation,
    expected_peak: u64,
    on_start: &dyn Fn(Option<Setback>) -> Result<()>,
) -> Result<Finished> {
    let queue = Queue(&settings.budget);
    let mut ticket = queue.join(claim_for(expected_peak))?;
    let (mut setback, mut is_alone) = (None, false);
    loop {
        ticket.wait();
        on_start(setback)?;
        let (started, mut peak, mut gave_way) = (Instant::now(), 0, false);
        let output = compiler.watched(&mut |memory| {
            peak = memory.max(peak);
            // A claim that cannot be written means a full disk, which the compiler is about to report.
            let _ = ticket.claim(claim_for(peak));
            gave_way = !ticket.fits();
            !gave_way
        })?;
        if gave_way && !output.success() {
            setback = Some(Setback::GaveWay);
        } else if was_killed(&output, &settings.out_of_memory) && !is_alone {
            // Join at the back and claim all memory, so that the others finish first and this one runs alone.
            drop(ticket);
            ticket = queue.join(u64::MAX >> 1)?;
            (setback, is_alone) = (Some(Setback::Killed), true);
        } else {
            return Ok(Finished { output, seconds: started.elapsed().as_secs_f64(), peak });
        }
    }
}

/// The OOM killer ends a child such as cc1plus, not the compiler driver, so look for its message in stderr.
/// The negative exit code is Windows' `STATUS_NO_MEMORY`.
fn was_killed(output: &Output, out_of_memory: &[ErrorSigns]) -> bool {
    match output.code {
        Some(0) => false,
        None | Some(137 | -1_073_741_801) => true,
        Some(_) => {
            let text = output.stderr_text() + &output.stdout_text();
            text.lines().any(|line| out_of_memory.iter().any(|signs| signs.matches(line)))
        }
    }
}
