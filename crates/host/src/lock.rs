//! File locks.

use std::fs::{File, TryLockError};
use std::io;
use std::sync::Arc;

use camino::Utf8Path;

use crate::files::{create_parent, naming};
use crate::{HostError, cancel, sys};

/// A lock between threads and processes, held until it is dropped or its process ends.
#[derive(Debug)]
pub struct FileLock {
    pub(crate) file: Arc<File>,
}

type Take = fn(&File) -> Result<(), TryLockError>;

impl FileLock {
    /// Waits for the lock, making its file and folder if need be. `on_wait` is called once if someone else has it.
    pub fn acquire(path: &Utf8Path, on_wait: &dyn Fn()) -> Result<Self, HostError> {
        Self::wait(path, File::try_lock, on_wait)
    }

    /// Waits for a shared lock, which blocks only exclusive ones.
    pub(crate) fn share(path: &Utf8Path) -> Result<Self, HostError> {
        Self::wait(path, File::try_lock_shared, &|| {})
    }

    /// Takes the lock if it is free.
    pub fn try_acquire(path: &Utf8Path) -> io::Result<Option<Self>> {
        Self::attempt(path, File::try_lock)
    }

    fn wait(path: &Utf8Path, take: Take, on_wait: &dyn Fn()) -> Result<Self, HostError> {
        cancel::check()?;
        if let Some(lock) = Self::attempt(path, take)? {
            return Ok(lock);
        }
        on_wait();
        loop {
            cancel::sleep(cancel::POLL)?;
            if let Some(lock) = Self::attempt(path, take)? {
                return Ok(lock);
            }
        }
    }

    fn attempt(path: &Utf8Path, take: Take) -> io::Result<Option<Self>> {
        create_parent(path)?;
        loop {
            let file = sys::open_lock(path).map_err(naming("open the lock", path))?;
            match take(&file) {
                Ok(()) if sys::is_still_at(&file, path) => return Ok(Some(Self { file: Arc::new(file) })),
                // The previous holder deleted the file, so this lock would block nobody. Open the path again.
                Ok(()) => {}
                Err(TryLockError::WouldBlock) => return Ok(None),
                Err(TryLockError::Error(error)) => return Err(naming("lock", path)(error)),
            }
        }
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        // Closing is not enough: a child that inherited the file and still runs would hold the lock.
        let _ = self.file.unlock();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;
    use crate::files::tests::scratch;

    #[test]
    #[cfg(unix)]
    fn a_file_that_its_holder_removes_while_we_open_it_is_made_again() {
        let (_guard, dir) = scratch();
        let take_and_remove = || {
            for _ in 0..20_000 {
                if let Some(_held) = FileLock::try_acquire(&dir.join("lock")).unwrap() {
                    std::fs::remove_file(dir.join("lock")).unwrap();
                }
            }
        };
        std::thread::scope(|scope| [(); 3].map(|()| scope.spawn(take_and_remove)).len());
    }

    #[test]
    fn a_second_taker_is_told_and_waits() {
        let (_guard, dir) = scratch();
        let path = dir.join("new/lock");
        let first = FileLock::acquire(&path, &|| panic!("nobody has it")).unwrap();
        let (waiting, told) = mpsc::channel();
        let second = std::thread::spawn(move || FileLock::acquire(&path, &|| waiting.send(()).unwrap()));
        told.recv().unwrap();
        assert!(!second.is_finished());
        drop(first);
        assert!(second.join().unwrap().is_ok());
    }
}
