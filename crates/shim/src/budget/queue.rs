//! The queue in which all of a run's compiles wait for cores and memory.
//!
//! It is a folder, which works through any sandbox. Position N is the locked file `N.lock`, so a killed shim gives its
//! position up. Empty files `N.MIB` name the memory that it claims. A compile may run while it fits into the budget
//! together with all that are ahead of it. So the oldest always runs, and small compiles never starve a large one.

use std::{collections::BTreeMap, thread, time::Duration};

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::FileLock;

use crate::{error::Result, protocol::Budget};

const MIB: u64 = 1 << 20;
const PAUSE: Duration = Duration::from_millis(15);

/// The queue of one run's budget.
#[derive(Clone, Copy)]
pub(crate) struct Queue<'a>(pub(crate) &'a Budget);

/// A position in the queue, held until it is dropped.
pub(crate) struct Ticket<'a> {
    queue: Queue<'a>,
    number: u64,
    /// In MiB, ascending. The last one counts.
    claims: Vec<u64>,
    _held: FileLock,
}

impl<'a> Queue<'a> {
    pub(crate) fn join(self, claim: u64) -> Result<Ticket<'a>> {
        let _numbering = FileLock::acquire(&self.0.queue.join("numbering"), &|| ())?;
        let number = self.claims().last_key_value().map_or(0, |(last, _)| last + 1);
        let held = FileLock::acquire(&self.file(number, "lock"), &|| ())?;
        let mut ticket = Ticket { queue: self, number, claims: Vec::new(), _held: held };
        ticket.claim(claim)?;
        Ok(ticket)
    }

    fn file(&self, number: u64, ending: impl std::fmt::Display) -> Utf8PathBuf {
        self.0.queue.join(format!("{number}.{ending}"))
    }

    fn files(&self) -> impl Iterator<Item = (u64, Utf8PathBuf)> {
        let entries = self.0.queue.read_dir_utf8().into_iter().flatten().flatten();
        entries.filter_map(|entry| Some((entry.path().file_stem()?.parse().ok()?, entry.into_path())))
    }

    /// In MiB, by position.
    fn claims(&self) -> BTreeMap<u64, u64> {
        let mut claims = BTreeMap::new();
        for (number, file) in self.files() {
            let claim = claims.entry(number).or_insert(0);
            *claim = file.extension().and_then(|ending| ending.parse().ok()).unwrap_or(0).max(*claim);
        }
        claims
    }

    fn drop_if_dead(&self, number: u64) {
        if let Ok(Some(_held)) = FileLock::try_acquire(&self.file(number, "lock")) {
            self.files().filter(|(own, _)| *own == number).for_each(|(_, file)| remove(&file));
        }
    }
}

impl Ticket<'_> {
    /// Claims only grow, and in steps, so that a compile writes few files. The smallest claim is one step, so
    /// that a position without a claim is known not to be running.
    pub(crate) fn claim(&mut self, bytes: u64) -> Result<()> {
        let wanted = bytes.div_ceil(32 * MIB).max(1) * 32;
        if self.claims.last().is_none_or(|last| *last < wanted) {
            fs_err::write(self.queue.file(self.number, wanted), "")?;
            self.claims.push(wanted);
        }
        Ok(())
    }

    fn fits(&self) -> bool {
        self.fits_with(self.queue.0.jobs)
    }

    /// Whether a running compile may go on. Cores are not counted, because `drop_if_dead` makes a finished compile's
    /// lock file again for a moment, which looks like one more job.
    pub(crate) fn fits_in_memory(&self) -> bool {
        self.fits_with(usize::MAX)
    }

    fn fits_with(&self, jobs: usize) -> bool {
        let ahead = self.ahead();
        let memory = ahead.values().chain(self.claims.last()).fold(0, |sum: u64, claim| sum.saturating_add(*claim));
        let is_oldest = ahead.values().all(|claim| *claim == 0);
        ahead.len() < jobs.max(1) && (is_oldest || memory <= self.queue.0.memory / MIB)
    }

    pub(crate) fn wait(&self) {
        while !self.fits() {
            let ahead = self.ahead();
            // Shims far back poll less often, or hundreds of them would take a whole core.
            thread::sleep(PAUSE * (1 + ahead.len().saturating_sub(self.queue.0.jobs).min(60) as u32));
            ahead.keys().take(self.queue.0.jobs).for_each(|number| self.queue.drop_if_dead(*number));
        }
    }

    fn ahead(&self) -> BTreeMap<u64, u64> {
        let mut claims = self.queue.claims();
        claims.retain(|number, _| *number < self.number);
        claims
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        self.claims.iter().for_each(|claim| remove(&self.queue.file(self.number, claim)));
        remove(&self.queue.file(self.number, "lock"));
    }
}

/// A file that cannot be removed looks like a dead shim's, and the next waiting shim removes it.
fn remove(file: &Utf8Path) {
    let _ = fs_err::remove_file(file);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn budget(folder: &tempfile::TempDir, jobs: usize) -> Budget {
        Budget { queue: Utf8Path::from_path(folder.path()).unwrap().to_owned(), jobs, memory: 1024 * MIB }
    }

    #[test]
    fn compiles_run_in_order_while_they_fit() {
        let folder = tempfile::tempdir().unwrap();
        let budget = budget(&folder, 3);
        let queue = Queue(&budget);
        let [mut first, second, large, small] = [256, 256, 4096, 32].map(|mib| queue.join(mib * MIB).unwrap());
        assert_eq!([&first, &second, &large, &small].map(Ticket::fits), [true, true, false, false]);
        first.claim(900 * MIB).unwrap();
        assert_eq!([&first, &second].map(Ticket::fits), [true, false], "the younger one gives way");
        drop((first, second));
        assert_eq!([&large, &small].map(Ticket::fits), [true, false], "one above the budget runs alone");
    }

    #[test]
    fn jobs_are_counted_and_a_dead_shim_loses_its_place() {
        let folder = tempfile::tempdir().unwrap();
        let budget = budget(&folder, 1);
        let queue = Queue(&budget);
        fs_err::write(queue.file(7, 32), "").unwrap();
        let ticket = queue.join(MIB).unwrap();
        assert!(!ticket.fits());
        ticket.wait();
        assert_eq!(queue.claims().into_keys().collect::<Vec<_>>(), [8]);
    }
}
