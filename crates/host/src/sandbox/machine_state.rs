//! Says when the part of the machine that a build sees has changed, so that no wheel of the earlier state is reused.
//!
//! Every run pays for this, even one with nothing to do. So only stamps are read, on all cores, in no fixed order.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use camino::{Utf8Path, Utf8PathBuf};

use super::system;
use crate::{digests::Stamp, parallel};

/// A package manager rewrites its database with every file that it installs, wherever that is.
const PACKAGE_DATABASES: [&str; 5] = [
    "/var/lib/dpkg/status",
    "/var/lib/rpm/rpmdb.sqlite",
    "/var/lib/rpm/Packages",
    "/var/lib/pacman/local",
    "/lib/apk/db/installed",
];
/// In a package manager's prefix, these hold most of the files, and people do not edit them.
const LEFT_TO_PACKAGES: [&str; 2] = ["share", "libexec"];
/// Below a package manager's folder of libraries, this many levels take in the files of pkg-config.
const LEVELS_OF_LIBRARIES: usize = 2;
/// In the folders that are otherwise left to packages, compilers, pkg-config and CMake look in these.
const SEARCHED_BY_TOOLS: [(&str, &str); 4] = [
    ("/usr/lib", "gcc clang llvm* rocm* nvidia-cuda-toolkit cmake pkgconfig"),
    ("/usr/lib64", "clang llvm* rocm* cmake pkgconfig"),
    ("/usr/libexec", "gcc"),
    ("/usr/share", "pkgconfig cmake aclocal"),
];
/// Other programs' private files, which a build's own Python does not import.
const OF_OTHER_PROGRAMS: [&str; 6] = ["__pycache__", "site-packages", "dist-packages", "node_modules", "man", "doc"];

/// A sum over the names and stamps of the files in each folder, by folder.
pub type FolderStates = BTreeMap<Utf8PathBuf, u64>;

/// The state of the system's folders.
pub fn system_state() -> FolderStates {
    if !cfg!(target_os = "linux") {
        return FolderStates::new();
    }
    let mut levels = BTreeMap::<Utf8PathBuf, usize>::new();
    for folder in BTreeSet::from_iter(system::system_folders().iter().filter_map(|path| path.canonicalize_utf8().ok()))
    {
        let (name, is_of_packages) = (folder.file_name().unwrap_or_default(), folder.parent() == Some("/usr".into()));
        let is_covered = folder.ancestors().any(|outer| levels.get(outer) == Some(&usize::MAX));
        let depth = match name {
            _ if is_covered || (is_of_packages && LEFT_TO_PACKAGES.contains(&name)) => continue,
            _ if is_of_packages && name.starts_with("lib") => 1,
            _ if folder.starts_with("/usr/lib") => LEVELS_OF_LIBRARIES,
            _ => usize::MAX,
        };
        levels.insert(folder, depth);
    }
    let searched = SEARCHED_BY_TOOLS.into_iter().flat_map(|(folder, names)| system::entries(folder.into(), names));
    levels.extend(searched.map(|folder| (folder, usize::MAX)));
    let mut states = walk(levels, &OF_OTHER_PROGRAMS);
    for database in PACKAGE_DATABASES.map(Utf8Path::new) {
        let stamp = database.metadata().map(|found| Stamp::of(&found));
        states.extend(stamp.ok().map(|stamp| (database.to_owned(), term(database.as_ref(), Some(stamp)))));
    }
    states
}

/// The state of all that is in each of these folders, or files.
pub fn folder_states(folders: impl IntoIterator<Item = Utf8PathBuf>) -> FolderStates {
    walk(folders.into_iter().map(|folder| (folder, usize::MAX)).collect(), &OF_OTHER_PROGRAMS[..1])
}

/// The state of the software in an installation prefix, which is what a sandbox shows of it.
pub fn installation_state(prefix: &Utf8Path) -> FolderStates {
    walk(system::software_in(prefix).into_iter().map(|folder| (folder, usize::MAX)).collect(), &OF_OTHER_PROGRAMS)
}

/// `tops` has the number of levels to look at below each.
fn walk(tops: BTreeMap<Utf8PathBuf, usize>, skipped: &[&str]) -> FolderStates {
    let start = |top: &Utf8Path| AtomicU64::new(term(top.as_ref(), stamp_of(top.metadata())));
    let sums = Vec::from_iter(tops.keys().map(|top| start(top)));
    let mut level =
        Vec::from_iter(tops.iter().zip(&sums).map(|((top, levels), sum)| (PathBuf::from(top), *levels, sum)));
    while !level.is_empty() {
        let below = parallel::map(&level, |(folder, levels, sum)| {
            let mut below = Vec::new();
            for entry in folder.read_dir().into_iter().flatten().flatten() {
                let (path, Ok(kind)) = (entry.path(), entry.file_type()) else { continue };
                // A link counts as the file that it leads to.
                let stamp = match kind {
                    _ if kind.is_dir() && skipped.iter().any(|name| path.ends_with(name)) => continue,
                    _ if kind.is_dir() => None,
                    _ if kind.is_symlink() => stamp_of(path.metadata()),
                    _ => stamp_of(entry.metadata()),
                };
                sum.fetch_add(term(&path, stamp), Ordering::Relaxed);
                below.extend((kind.is_dir() && *levels > 1).then(|| (path, levels - 1, *sum)));
            }
            below
        });
        level = below.concat();
    }
    tops.into_keys().zip(sums.iter().map(|sum| sum.load(Ordering::Relaxed))).collect()
}

/// A folder has no stamp, since its time also moves with files that come and go.
fn stamp_of(found: std::io::Result<std::fs::Metadata>) -> Option<Stamp> {
    found.ok().filter(|found| !found.is_dir()).map(|file| Stamp::of(&file))
}

fn term(path: &Path, stamp: Option<Stamp>) -> u64 {
    let mut hasher = DefaultHasher::new();
    (path.as_os_str(), stamp).hash(&mut hasher);
    hasher.finish()
}
