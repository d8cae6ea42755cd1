//! Runs one compiler within the run's budget, and again if it is killed for memory.

use std::time::Instant;

use spokeshave_host::{Invocation, Output};

use super::queue::Queue;
use crate::{Result, signatures};

pub(super) struct Finished {
    pub(super) output: Output,
    pub(super) seconds: f64,
    /// The most bytes that it held.
    pub(super) peak: u64,
}

#[derive(Debug, Clone, Copy, serde::Serialize, serde::Deserialize)]
pub enum Setback {
    /// It grew, or an older compile did, until the two no longer fitted.
    GaveWay,
    Killed,
}

/// A quarter more, for growth between two looks and for the programs that drive the compilers.
fn claim_for(peak: u64) -> u64 {
    peak.saturating_add(peak / 4)
}

pub(super) fn run(
    queue: &Queue,
    compiler: &Invocation,
    expected_peak: u64,
    on_start: &dyn Fn(Option<Setback>) -> Result<()>,
) -> Result<Finished> {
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
        } else if was_killed(&output) && !is_alone {
            // From the end of the line, so that the others finish first and none has to give way.
            drop(ticket);
            ticket = queue.join(u64::MAX >> 1)?;
            (setback, is_alone) = (Some(Setback::Killed), true);
        } else {
            return Ok(Finished { output, seconds: started.elapsed().as_secs_f64(), peak });
        }
    }
}

/// A driver outlives the pass that the kernel picks, and then only its words tell. Windows' code is `STATUS_NO_MEMORY`.
fn was_killed(output: &Output) -> bool {
    match output.code {
        Some(0) => false,
        None | Some(137 | -1_073_741_801) => true,
        Some(_) => signatures::says_out_of_memory(&(output.stderr_text() + &output.stdout_text())),
    }
}
