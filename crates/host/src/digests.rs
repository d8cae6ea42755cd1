//! Digests of many files, taken again only where the file system says that a file has changed.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::Metadata;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use camino::Utf8PathBuf;
use spokeshave_digest::Sha256;

use crate::{HostError, cancel, files, sys};

/// What the file system says of a file's contents. No program can set the change time back.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Stamp {
    size: u64,
    pub(crate) modified: Duration,
    pub(crate) changed: Duration,
}

impl Stamp {
    pub(crate) fn of(file: &Metadata) -> Self {
        let since_1970 = |time: Option<SystemTime>| time.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        Self {
            size: file.len(),
            modified: since_1970(file.modified().ok()).unwrap_or_default(),
            changed: since_1970(sys::change_time(file)).unwrap_or_default(),
        }
    }
}

impl fmt::Display for Stamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}-{}", self.size, self.modified.as_nanos(), self.changed.as_nanos())
    }
}

/// The digests that are known, each with its file's stamp at that time.
#[derive(Default)]
pub struct Digests(pub(crate) BTreeMap<Utf8PathBuf, (String, Sha256)>);

impl Digests {
    /// The digest of each file, in the same order. New and changed files are read on all cores.
    pub fn of(&mut self, paths: &[Utf8PathBuf]) -> Result<Vec<Sha256>, HostError> {
        let next = AtomicUsize::new(0);
        let work = || {
            let mut taken = Vec::new();
            while let Some(path) = paths.get(next.fetch_add(1, Ordering::Relaxed)) {
                cancel::check()?;
                let stamp = Stamp::of(&fs_err::metadata(path)?).to_string();
                if self.0.get(path).is_none_or(|(known, _)| *known != stamp) {
                    taken.push((path.clone(), (stamp, files::digest_file(path)?)));
                }
            }
            Ok::<_, HostError>(taken)
        };
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let taken: Vec<_> = std::thread::scope(|scope| {
            let workers = Vec::from_iter((0..cores).map(|_| scope.spawn(work)));
            let joined = workers.into_iter().map(|worker| worker.join());
            joined.map(|ended| ended.unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
        });
        for part in taken {
            self.0.extend(part?);
        }
        Ok(paths.iter().map(|path| self.0[path].1.clone()).collect())
    }
}
