//! Runs the program under test, and measures time and memory.

use std::time::Instant;

use camino::Utf8PathBuf;
use spokeshave_host::Invocation;

use crate::repository::{Repository, Result};

/// The spokeshave program that is being measured.
pub(super) struct Bench<'a> {
    pub(super) repository: &'a Repository,
    pub(super) program: Utf8PathBuf,
}

impl Bench<'_> {
    pub(super) fn spokeshave(&self) -> Invocation {
        Invocation::new(&self.program, &self.repository.host.env, &self.repository.top)
    }

    /// The peak resident memory of a command, in MB, as the kernel counted it.
    pub(super) fn peak_memory(&self, command: &Invocation) -> Result<u64> {
        let measure = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); \
                       print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 // 10**6)";
        Ok(self
            .repository
            .command("python3")?
            .args(["-c", measure, command.program.as_str()])
            .args(&command.args)
            .read()?
            .parse()?)
    }
}

/// Each command's median time in seconds. The commands alternate, so that load on the machine slows all alike.
pub(super) fn race<const N: usize>(commands: [&Invocation; N], rounds: usize) -> Result<[f64; N]> {
    let mut times = [(); N].map(|()| Vec::new());
    for _ in 0..rounds {
        for (command, times) in commands.iter().zip(&mut times) {
            times.push(timed(command)?.0);
        }
    }
    Ok(times.map(median))
}

pub(super) fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

/// A command's time in seconds, and what it printed.
pub(super) fn timed(command: &Invocation) -> Result<(f64, String)> {
    let started = Instant::now();
    let printed = command.read()?;
    Ok((started.elapsed().as_secs_f64(), printed))
}
