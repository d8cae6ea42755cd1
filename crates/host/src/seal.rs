//! Entries that are too large to hash on each use: a seal lists their files' names, sizes and times.

use std::time::UNIX_EPOCH;

use camino::{Utf8Path, Utf8PathBuf};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use crate::{HostError, Store};

const SEAL: &str = "seal";

impl Store {
    /// A [`Store::checked_entry`] that is damaged once a file in it has come, gone or changed.
    pub fn sealed_entry<E: From<HostError>>(
        &self,
        kind: &str,
        key: &str,
        make: impl FnOnce(&Utf8Path, bool) -> Result<(), E>,
    ) -> Result<Utf8PathBuf, E> {
        self.checked_entry(kind, key, is_whole, |folder, was_damaged| {
            make(folder, was_damaged)?;
            Ok(fs_err::write(folder.join(SEAL), listing(folder)).map_err(HostError::from)?)
        })
    }
}

fn is_whole(entry: &Utf8Path) -> bool {
    fs_err::read_to_string(entry.join(SEAL)).is_ok_and(|seal| seal == listing(entry))
}

/// Without bytecode, which Python adds as it likes. Times are whole seconds, which survive a CI cache's archive.
fn listing(entry: &Utf8Path) -> String {
    let mut hasher = Sha256::new();
    let walk = WalkDir::new(entry).sort_by_file_name().into_iter();
    for found in walk.filter_entry(|found| found.file_name() != "__pycache__").flatten() {
        let Ok(name) = found.path().strip_prefix(entry) else { continue };
        if name == SEAL {
            continue;
        }
        // Not the walk's own answer: Windows lists stale sizes for hard links.
        let file = found.file_type().is_file().then(|| std::fs::metadata(found.path()).ok()).flatten();
        let time = file.as_ref().and_then(|file| file.modified().ok()?.duration_since(UNIX_EPOCH).ok());
        hasher.update(format!("{name:?} {:?} {:?}\n", file.map(|file| file.len()), time.map(|time| time.as_secs())));
    }
    hex::encode(hasher.finalize())
}
