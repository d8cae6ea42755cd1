//! Temporary folders. Each has a lock file beside it, so that a later run can remove those of killed runs.

use std::hash::{BuildHasher, RandomState};
use std::io;

use camino::{Utf8Path, Utf8PathBuf};

use crate::{FileLock, files};

/// A folder under the store, removed on drop.
#[derive(Debug)]
pub struct TempFolder {
    path: Utf8PathBuf,
    pub(crate) lock: FileLock,
}

impl TempFolder {
    pub fn path(&self) -> &Utf8Path {
        &self.path
    }

    pub(crate) fn create(parent: &Utf8Path) -> io::Result<Self> {
        loop {
            // Short, for the sake of Windows' path limit.
            let path = parent.join(format!("{:010x}", RandomState::new().hash_one(()) >> 24));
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

    /// Removes the folders whose owners are gone. Failures are ignored.
    pub(crate) fn sweep(parent: &Utf8Path) {
        for entry in parent.read_dir_utf8().into_iter().flatten().flatten() {
            if entry.path().extension() == Some("lock")
                && let Ok(Some(lock)) = FileLock::try_acquire(entry.path())
            {
                drop(Self { path: entry.path().with_extension(""), lock });
            }
        }
    }
}

impl Drop for TempFolder {
    fn drop(&mut self) {
        if files::remove_tree(&self.path).is_ok() {
            let _ = fs_err::remove_file(self.path.with_extension("lock"));
        }
    }
}
