//! Says when the part of the machine that a build sees has changed, so that no wheel of the earlier state is reused.

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_digest::{Hasher, Sha256};
use walkdir::WalkDir;

use super::system;
use crate::digests::Stamp;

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
/// Below `/usr/lib`, this many levels take in the libraries and the files of pkg-config.
const LEVELS_OF_LIBRARIES: usize = 2;
/// Other programs' private files, which a build's own Python does not import.
const NO_INPUTS: [&str; 6] = ["__pycache__", "site-packages", "dist-packages", "node_modules", "man", "doc"];

/// A digest of the names and stamps in each of the system's folders, by folder.
pub fn system_state() -> BTreeMap<Utf8PathBuf, Sha256> {
    if !cfg!(target_os = "linux") {
        return BTreeMap::new();
    }
    let mut state = BTreeMap::new();
    let real = system::system_folders().into_iter().filter_map(|folder| folder.canonicalize_utf8().ok());
    for folder in std::collections::BTreeSet::from_iter(real) {
        let (name, is_of_packages) = (folder.file_name().unwrap_or_default(), folder.parent() == Some("/usr".into()));
        let is_covered = folder.ancestors().any(|outer| state.contains_key(outer) && outer.starts_with("/usr/local"));
        let levels = match name {
            _ if is_covered || (is_of_packages && LEFT_TO_PACKAGES.contains(&name)) => continue,
            _ if is_of_packages && name.starts_with("lib") => 1,
            _ if folder.starts_with("/usr/lib") => LEVELS_OF_LIBRARIES,
            _ => usize::MAX,
        };
        state.insert(folder.clone(), stamps(&folder, levels, &NO_INPUTS));
    }
    let databases = PACKAGE_DATABASES.into_iter().map(Utf8Path::new).filter(|database| database.exists());
    state.extend(databases.map(|database| (database.to_owned(), stamps(database, 1, &[]))));
    state
}

/// A digest of the names and stamps of all that is in a folder.
pub fn folder_state(folder: &Utf8Path) -> Sha256 {
    stamps(folder, usize::MAX, &NO_INPUTS[..1])
}

fn stamps(folder: &Utf8Path, levels: usize, skipped: &[&str]) -> Sha256 {
    let mut hasher = Hasher::default();
    let walk = WalkDir::new(folder).max_depth(levels).sort_by_file_name().into_iter();
    for found in walk.filter_entry(|found| skipped.iter().all(|name| found.file_name() != *name)).flatten() {
        hasher.update(found.path().as_os_str().as_encoded_bytes());
        // A folder's own time moves with files that come and go. A link counts as the file that it leads to.
        let file = match found.file_type() {
            kind if kind.is_dir() => None,
            kind if kind.is_symlink() => std::fs::metadata(found.path()).ok().filter(|target| !target.is_dir()),
            _ => found.metadata().ok(),
        };
        if let Some(file) = file {
            hasher.update(Stamp::of(&file).to_string());
        }
    }
    hasher.finish()
}
