//! Temporary folders. Each has a lock file beside it, so that a later run can remove those of killed runs.

use std::hash::{BuildHasher, RandomState};
use std::io;

use camino::{Utf8Path, Utf8PathBuf};

use crate::{FileLock, files};

/// In hexadecimal digits. Short, for the sake of Windows' path limit.
const NAME_LENGTH: usize = 10;

/// Starts the name of a folder that is among the user's files.
const STAGING_PREFIX: &str = ".spokeshave-";

/// A folder that is removed on drop.
#[derive(Debug)]
pub struct TempFolder {
    path: Utf8PathBuf,
    pub(crate) lock: FileLock,
}

impl TempFolder {
    pub fn path(&self) -> &Utf8Path {
        &self.path
    }

    /// The folder and its lock file, in the order of their removal.
    pub(crate) fn paths(&self) -> Vec<Utf8PathBuf> {
        vec![self.path.clone(), self.path.with_extension("lock")]
    }

    /// A hidden folder in one of the user's, for what is then renamed into place there. Removes those of killed runs.
    pub fn staging_in(parent: &Utf8Path) -> io::Result<Self> {
        Self::sweep_named(parent, &|name| {
            name.trim_end_matches(".lock").strip_prefix(STAGING_PREFIX).is_some_and(is_random_part)
        });
        Self::with_prefix(parent, STAGING_PREFIX)
    }

    pub(crate) fn create(parent: &Utf8Path) -> io::Result<Self> {
        Self::with_prefix(parent, "")
    }

    fn with_prefix(parent: &Utf8Path, prefix: &str) -> io::Result<Self> {
        loop {
            let path = parent.join(format!("{prefix}{:0NAME_LENGTH$x}", RandomState::new().hash_one(()) >> 24));
            // The lock comes first, so that no sweep finds the folder unguarded.
            if !path.exists()
                && let Some(lock) = FileLock::try_acquire(&path.with_extension("lock"))?
            {
                let folder = Self { path, lock };
                fs_err::create_dir(&folder.path)?;
                return Ok(folder);
            }
        }
    }

    /// Removes the store's folders whose owners are gone. Failures are ignored.
    ///
    /// A folder without a lock has no owner either: a killed run's child made it again, after an earlier sweep.
    pub(crate) fn sweep(parent: &Utf8Path) {
        // The store may be in a folder whose `tmp` the user has files in, so only our own names count.
        Self::sweep_named(parent, &|name| is_random_part(name) || name.ends_with(".lock"));
    }

    fn sweep_named(parent: &Utf8Path, is_ours: &dyn Fn(&str) -> bool) {
        for entry in parent.read_dir_utf8().into_iter().flatten().flatten() {
            if is_ours(entry.file_name())
                && let Ok(Some(lock)) = FileLock::try_acquire(&entry.path().with_extension("lock"))
            {
                drop(Self { path: entry.path().with_extension(""), lock });
            }
        }
    }
}

fn is_random_part(name: &str) -> bool {
    name.len() == NAME_LENGTH && name.bytes().all(|digit| digit.is_ascii_hexdigit())
}

impl Drop for TempFolder {
    fn drop(&mut self) {
        if files::remove_tree(&self.path).is_ok() {
            let _ = fs_err::remove_file(self.path.with_extension("lock"));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sweep_takes_a_folder_without_a_lock_and_spares_the_others() {
        let (_guard, parent) = files::tests::scratch();
        let in_use = TempFolder::create(&parent).unwrap();
        ["0123456789/e", "notes"].iter().for_each(|folder| fs_err::create_dir_all(parent.join(folder)).unwrap());
        TempFolder::sweep(&parent);
        assert!(in_use.path().is_dir() && parent.join("notes").is_dir());
        assert_eq!(parent.read_dir().unwrap().count(), 3, "those two, and the lock");
    }
}
