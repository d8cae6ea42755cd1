//! Detects changes in store entries that are too large to hash on each use, by their files' names, sizes and times.

use std::time::UNIX_EPOCH;

use camino::Utf8Path;
use spokeshave_digest::{Hasher, Sha256};
use walkdir::WalkDir;

/// Holds the digest of the entry's listing. Existing stores use this name.
const FILE: &str = "seal";

pub(crate) fn record(entry: &Utf8Path) -> std::io::Result<()> {
    fs_err::write(entry.join(FILE), listing(entry).as_str())
}

pub(crate) fn is_unchanged(entry: &Utf8Path) -> bool {
    fs_err::read_to_string(entry.join(FILE)).is_ok_and(|recorded| recorded == listing(entry).as_str())
}

/// Skips `__pycache__`, which any import may write. Times are whole seconds, since CI caches drop fractions.
fn listing(entry: &Utf8Path) -> Sha256 {
    let mut hasher = Hasher::default();
    let walk = WalkDir::new(entry).sort_by_file_name().into_iter();
    for found in walk.filter_entry(|found| found.file_name() != "__pycache__").flatten() {
        let Ok(name) = found.path().strip_prefix(entry) else { continue };
        if name == FILE {
            continue;
        }
        // Ask the file itself: on Windows a folder's listing has stale sizes for hard links.
        let file = found.file_type().is_file().then(|| std::fs::metadata(found.path()).ok()).flatten();
        let time = file.as_ref().and_then(|file| file.modified().ok()?.duration_since(UNIX_EPOCH).ok());
        hasher.update(format!("{name:?} {:?} {:?}\n", file.map(|file| file.len()), time.map(|time| time.as_secs())));
    }
    hasher.finish()
}
