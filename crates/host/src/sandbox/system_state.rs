//! Which files the system offers a build. [`FilesRead`](super::FilesRead) has the contents of those that one took.
//!
//! Every run pays for this, even one with nothing to do. So as in git, folders are read again only once their stamps move.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::DirEntry;
use std::path::PathBuf;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::folder_state::{FolderStates, OF_OTHER_PROGRAMS, hash, stamp_at, walk};
use super::system;
use crate::{Store, files};

/// A package manager rewrites its database with every file that it installs, wherever that is.
pub(super) const PACKAGE_DATABASES: [&str; 5] = [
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
const SEARCHED_BY_TOOLS: [(&str, &str); 5] = [
    ("/usr/lib", "gcc clang llvm* rocm* nvidia-cuda-toolkit cmake pkgconfig"),
    ("/usr/lib64", "clang llvm* rocm* cmake pkgconfig"),
    ("/usr/libexec", "gcc"),
    ("/usr/share", "pkgconfig cmake aclocal"),
    ("/etc", "alternatives"),
];

/// The system's or a Python's folders of programs, headers and libraries, as they are now.
#[derive(Default, Serialize, Deserialize)]
pub struct SystemState {
    /// A sum over the names and links below each top folder.
    names: FolderStates,
    /// Every folder that those sums cover, with its stamp.
    pub(super) folders: Vec<(PathBuf, u64)>,
}

impl SystemState {
    pub fn read(store: &Store) -> Self {
        if !cfg!(target_os = "linux") {
            return Self::default();
        }
        Self::of_tops(tops(), &store.root().join("probes/system"))
    }

    /// For a Python that is installed apart from the system: all that a sandbox shows of it, and Windows' `libs`.
    pub fn of_python(store: &Store, prefix: &Utf8Path) -> Self {
        let folders = system::software_in(prefix).into_iter().chain(system::entries(prefix, "libs"));
        let tops = folders.filter_map(|folder| Some((files::canonicalize(folder).ok()?, usize::MAX))).collect();
        Self::of_tops(tops, &store.root().join(format!("probes/prefix-{:x}", hash(prefix))))
    }

    /// `file` keeps the state for the next run.
    fn of_tops(tops: BTreeMap<Utf8PathBuf, usize>, file: &Utf8Path) -> Self {
        let known = fs_err::read(file).ok().and_then(|text| serde_json::from_slice::<Self>(&text).ok());
        let is_current = |known: &Self| {
            known.names.keys().eq(tops.keys()) && known.folders.iter().all(|(folder, stamp)| stamp_at(folder) == *stamp)
        };
        if let Some(known) = known.filter(is_current) {
            return known;
        }
        let name = |entry: &DirEntry| {
            let is_link = entry.file_type().is_ok_and(|kind| kind.is_symlink());
            hash((entry.path(), is_link.then(|| entry.path().read_link().ok())))
        };
        let mut state = Self::default();
        for (top, levels) in tops {
            let (sum, folders) = walk(top.as_ref(), levels, &OF_OTHER_PROGRAMS, &name);
            state.names.insert(top, sum);
            state.folders.extend(folders);
        }
        // If it cannot be kept, the next run reads the folders again.
        let _ = files::create_parent(file).and_then(|()| {
            files::write_unsynced(file, &mut |to| std::io::Write::write_all(to, &serde_json::to_vec(&state)?))
        });
        state
    }

    /// A sum for each top folder, and for the package manager's database, which stands for all other folders.
    pub fn sums(&self) -> FolderStates {
        let databases = PACKAGE_DATABASES.map(Utf8Path::new).into_iter().filter(|database| database.exists());
        self.names.clone().into_iter().chain(databases.map(|path| (path.to_owned(), stamp_at(path.as_ref())))).collect()
    }
}

/// Each top folder, with the number of levels that count below it.
fn tops() -> BTreeMap<Utf8PathBuf, usize> {
    let mut tops = BTreeMap::<Utf8PathBuf, usize>::new();
    let real = system::system_folders().into_iter().filter_map(|path| path.canonicalize_utf8().ok());
    for folder in BTreeSet::from_iter(real) {
        let (name, is_of_packages) = (folder.file_name().unwrap_or_default(), folder.parent() == Some("/usr".into()));
        let is_covered = folder.ancestors().any(|outer| tops.get(outer) == Some(&usize::MAX));
        let levels = match name {
            _ if is_covered || (is_of_packages && LEFT_TO_PACKAGES.contains(&name)) => continue,
            _ if is_of_packages && name.starts_with("lib") => 1,
            _ if folder.starts_with("/usr/lib") => LEVELS_OF_LIBRARIES,
            _ => usize::MAX,
        };
        tops.insert(folder, levels);
    }
    let searched = SEARCHED_BY_TOOLS.into_iter().flat_map(|(folder, names)| system::entries(folder.into(), names));
    tops.extend(searched.map(|folder| (folder, usize::MAX)));
    tops
}
