//! The line in which all of a run's compiles wait for cores and memory.
//!
//! It is a folder, which works through any sandbox. A place in line is a locked file `N.lock`, so a shim that is killed
//! gives it up, and empty files `N.MIB` name the memory that it claims. A compile may run while it fits into the budget
//! together with all before it. So the oldest always runs, and a large one is never starved by small ones.

use std::{collections::BTreeMap, thread, time::Duration};

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use spokeshave_host::FileLock;

use crate::Result;

const MIB: u64 = 1 << 20;
const PAUSE: Duration = Duration::from_millis(15);

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Queue {
    pub(crate) folder: Utf8PathBuf,
    pub(crate) jobs: usize,
    /// In bytes.
    pub(crate) memory: u64,
}

pub(super) struct Ticket<'a> {
    queue: &'a Queue,
    number: u64,
    /// In MiB, ascending. The last one counts.
    claims: Vec<u64>,
    _held: FileLock,
}

impl Queue {
    pub(super) fn join(&self, claim: u64) -> Result<Ticket<'_>> {
        let _turn = FileLock::acquire(&self.folder.join("turn"), &|| ())?;
        let number = self.claims().last_key_value().map_or(0, |(last, _)| last + 1);
        let held = FileLock::acquire(&self.file(number, "lock"), &|| ())?;
        let mut ticket = Ticket { queue: self, number, claims: Vec::new(), _held: held };
        ticket.claim(claim)?;
        Ok(ticket)
    }

    fn file(&self, number: u64, ending: impl std::fmt::Display) -> Utf8PathBuf {
        self.folder.join(format!("{number}.{ending}"))
    }

    fn files(&self) -> impl Iterator<Item = (u64, Utf8PathBuf)> {
        let entries = self.folder.read_dir_utf8().into_iter().flatten().flatten();
        entries.filter_map(|entry| Some((entry.path().file_stem()?.parse().ok()?, entry.into_path())))
    }

    /// In MiB, by place in line.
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
    /// Claims only grow, and in steps, so that a compile writes few files.
    pub(super) fn claim(&mut self, bytes: u64) -> Result<()> {
        let wanted = bytes.div_ceil(32 * MIB) * 32;
        if self.claims.last().is_none_or(|last| *last < wanted) {
            fs_err::write(self.queue.file(self.number, wanted), "")?;
            self.claims.push(wanted);
        }
        Ok(())
    }

    pub(super) fn fits(&self) -> bool {
        let ahead = self.ahead();
        let memory = ahead.values().chain(self.claims.last()).fold(0, |sum: u64, claim| sum.saturating_add(*claim));
        ahead.is_empty() || (ahead.len() < self.queue.jobs && memory <= self.queue.memory / MIB)
    }

    pub(super) fn wait(&self) {
        while !self.fits() {
            let ahead = self.ahead();
            // Those far back look seldom, or hundreds of waiting shims would take a core.
            thread::sleep(PAUSE * (1 + ahead.len().saturating_sub(self.queue.jobs).min(60) as u32));
            ahead.keys().take(self.queue.jobs).for_each(|number| self.queue.drop_if_dead(*number));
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

/// What stays is taken for a dead shim's, and removed by the next in line.
fn remove(file: &Utf8Path) {
    let _ = fs_err::remove_file(file);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn queue(folder: &tempfile::TempDir, jobs: usize) -> Queue {
        Queue { folder: Utf8Path::from_path(folder.path()).unwrap().to_owned(), jobs, memory: 1024 * MIB }
    }

    #[test]
    fn compiles_run_in_order_while_they_fit() {
        let folder = tempfile::tempdir().unwrap();
        let queue = queue(&folder, 3);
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
        let queue = queue(&folder, 1);
        fs_err::write(queue.file(7, 32), "").unwrap();
        let ticket = queue.join(MIB).unwrap();
        assert!(!ticket.fits());
        ticket.wait();
        assert_eq!(queue.claims().into_keys().collect::<Vec<_>>(), [8]);
    }
}
