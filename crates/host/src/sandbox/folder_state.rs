//! Sums over what is in folders of the machine's, which tell a later run whether a build would find the same there.

use std::collections::BTreeMap;
use std::fs::{DirEntry, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use camino::{Utf8Path, Utf8PathBuf};

use super::system;
use crate::{digests::Stamp, parallel};

/// Other programs' private files, which a build's own Python does not import.
pub(super) const OF_OTHER_PROGRAMS: [&str; 6] =
    ["__pycache__", "site-packages", "dist-packages", "node_modules", "man", "doc"];

/// A sum for each folder.
pub type FolderStates = BTreeMap<Utf8PathBuf, u64>;

/// The names and stamps of all that is in a folder, or of one file.
pub fn folder_state(folder: &Utf8Path) -> FolderStates {
    with_stamps([folder.to_owned()], &OF_OTHER_PROGRAMS[..1])
}

/// The same for the software in an installation prefix, which is what a sandbox shows of it.
pub fn installation_state(prefix: &Utf8Path) -> FolderStates {
    with_stamps(system::software_in(prefix), &OF_OTHER_PROGRAMS)
}

fn with_stamps(tops: impl IntoIterator<Item = Utf8PathBuf>, skipped: &[&str]) -> FolderStates {
    // A folder's own time also moves with files that come and go. A link counts as the file that it leads to.
    let stamp_of =
        |found: std::io::Result<Metadata>| found.ok().filter(|found| !found.is_dir()).map(|file| Stamp::of(&file));
    let term = |entry: &DirEntry| {
        let is_link = entry.file_type().is_ok_and(|kind| kind.is_symlink());
        hash((entry.path(), stamp_of(if is_link { entry.path().metadata() } else { entry.metadata() })))
    };
    let state = |top: Utf8PathBuf| {
        let (sum, _) = walk(top.as_ref(), usize::MAX, skipped, &term);
        let own = hash(stamp_of(top.metadata()));
        (top, sum.wrapping_add(own))
    };
    tops.into_iter().map(state).collect()
}

/// The sum of `term` over the entries of so many levels, and each folder that was read with its stamp before that.
pub(super) fn walk(
    top: &Path,
    levels: usize,
    skipped: &[&str],
    term: &(dyn Fn(&DirEntry) -> u64 + Sync),
) -> (u64, Vec<(PathBuf, u64)>) {
    let (mut sum, mut read, mut level) = (0_u64, Vec::new(), vec![top.to_owned()]);
    for _ in 0..levels {
        let found = parallel::map(&level, |folder| {
            let (stamp, mut sum, mut below) = (stamp_at(folder), 0_u64, Vec::new());
            for entry in folder.read_dir().into_iter().flatten().flatten() {
                let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
                if !(is_folder && skipped.iter().any(|name| entry.file_name() == *name)) {
                    sum = sum.wrapping_add(term(&entry));
                    below.extend(is_folder.then(|| entry.path()));
                }
            }
            ((folder.clone(), stamp), sum, below)
        });
        level.clear();
        for (folder, part, below) in found {
            read.push(folder);
            sum = sum.wrapping_add(part);
            level.extend(below);
        }
        if level.is_empty() {
            break;
        }
    }
    (sum, read)
}

/// A number that moves with any change of the file, or of a folder's list of entries.
pub(super) fn stamp_at(path: &Path) -> u64 {
    hash(path.metadata().ok().map(|found| Stamp::of(&found)))
}

pub(super) fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
