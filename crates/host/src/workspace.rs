//! A build's folder at the build path, which is the same on every machine.
//!
//! With a sandbox that has mounts it is a private one. Otherwise it is a real folder, and a lock admits one build at a
//! time.

use camino::{Utf8Path, Utf8PathBuf};

use crate::files::LargeFile;
use crate::{Enclosure, FileLock, Host, HostError, Invocation, files, sys};

/// Each large file costs every command a mount. Smaller files than these many are copied.
const MOST_MOUNTED_FILES: usize = 200;

/// An empty folder that commands see at the build path. Removed on drop.
#[derive(Debug)]
pub struct Workspace {
    /// What else commands see.
    pub enclosure: Enclosure,
    canonical: Utf8PathBuf,
    outside: Utf8PathBuf,
    /// Held while the folder is really at the build path.
    claim: Option<FileLock>,
    mounted: Vec<LargeFile>,
    /// On Windows, the handles that keep files from being written.
    guards: Vec<std::fs::File>,
}

impl Workspace {
    /// `on_wait` is called once if another run has the build path, which happens only without mounts.
    pub fn open(host: &Host, canonical: &Utf8Path, on_wait: &dyn Fn()) -> Result<Self, HostError> {
        check_ours_are_outside(host, canonical)?;
        let mut enclosure = host.enclosure()?;
        let (outside, claim) = if enclosure.sandbox().has_mounts() {
            let folder = enclosure.temp.path().join("work");
            fs_err::create_dir(&folder)?;
            enclosure.mount_folder(&folder, canonical);
            (folder, None)
        } else {
            let lock = claim(canonical, on_wait).map_err(|error| match error {
                HostError::Io(error) => taken(canonical, &error.to_string()),
                other => other,
            })?;
            enclosure.allow_writes(canonical)?;
            (canonical.to_owned(), Some(lock))
        };
        Ok(Self { enclosure, canonical: canonical.to_owned(), outside, claim, mounted: Vec::new(), guards: Vec::new() })
    }

    /// Finds what would stop [`Workspace::open`], without waiting for another build or changing anything.
    pub fn check_path(host: &Host, canonical: &Utf8Path) -> Result<(), HostError> {
        check_ours_are_outside(host, canonical)?;
        if host.sandbox()?.has_mounts() {
            return Ok(());
        }
        // A running build has made the folder itself, and may be half way through removing it.
        match FileLock::try_acquire(&sys::lock_beside(canonical)) {
            Ok(Some(_alone)) => check_is_a_leftover(canonical),
            Ok(None) => Ok(()),
            Err(error) => Err(taken(canonical, &error.to_string())),
        }
    }

    /// Where we read and write the folder.
    pub fn outside(&self) -> &Utf8Path {
        &self.outside
    }

    /// Where wrapped commands see the folder: the build path.
    pub fn inside(&self) -> &Utf8Path {
        &self.canonical
    }

    /// `path`, which is in [`Workspace::outside`], for reading or writing after a command has run. We are outside the
    /// sandbox, so a link that the command left on the way would lead us to the user's files.
    pub fn own(&self, path: Utf8PathBuf) -> Result<Utf8PathBuf, HostError> {
        match files::first_link(&self.outside, self.below(&path)) {
            Some(link) => Err(HostError::PlantedLink { path: self.canonical.join(self.below(&link)) }),
            None => Ok(path),
        }
    }

    fn below<'p>(&self, path: &'p Utf8Path) -> &'p Utf8Path {
        path.strip_prefix(&self.outside).unwrap_or(path)
    }

    /// Gives commands the large files of the trees that were cloned into the folder, so that none can be written through.
    ///
    /// The largest are mounted read-only, Windows holds them open, and the others are copied. Files that were removed
    /// or replaced are passed over, and those of an earlier call are held no longer.
    pub fn supply(&mut self, large: &[LargeFile]) -> Result<(), HostError> {
        let mut large = large.to_vec();
        large.sort_by(|one, other| (one.size, &one.clone).cmp(&(other.size, &other.clone)));
        let mounted = if self.claim.is_none() { MOST_MOUNTED_FILES } else { 0 };
        self.mounted = large.split_off(large.len().saturating_sub(mounted));
        self.guards.clear();
        for file in large {
            crate::cancel::check()?;
            match sys::forbid_writes(file.clone.as_ref()) {
                Some(guard) => self.guards.push(guard),
                None if self.awaits(&file) => files::copy_file_with_time(&file.stored, &file.clone)?,
                None => {}
            }
        }
        Ok(())
    }

    /// Whether what stands for a large file is still in its place.
    fn awaits(&self, file: &LargeFile) -> bool {
        let found = self.own(file.clone.clone()).ok().and_then(|clone| clone.metadata().ok());
        found.is_some_and(|found| found.is_file() && found.len() == if cfg!(windows) { file.size } else { 0 })
    }

    /// Makes a command run inside. Its paths are inside paths.
    pub fn wrap(&self, command: Invocation) -> Invocation {
        self.enter(command, false)
    }

    /// [`Workspace::wrap`] with the machine's GPUs, for tests.
    pub fn wrap_with_gpus(&self, command: Invocation) -> Invocation {
        self.enter(command, true)
    }

    fn enter(&self, command: Invocation, has_gpus: bool) -> Invocation {
        let awaited = self.mounted.iter().filter(|file| self.awaits(file));
        let files = awaited.map(|file| (file.stored.clone(), self.canonical.join(self.below(&file.clone))));
        let command = self.enclosure.enter(command, &Vec::from_iter(files), has_gpus);
        let (temp, real) = (&self.enclosure.temp, self.claim.as_ref().map(|_| self.canonical.clone()));
        // If we are killed, the next run must not delete the folder while our children still use it.
        command.supervised(real.into_iter().chain(temp.paths()).collect(), self.claim.as_ref().unwrap_or(&temp.lock))
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        self.guards.clear();
        if self.claim.is_some() {
            // If removal fails, the next run tries again or reports the folder.
            if files::remove_tree(&self.canonical).is_ok()
                && let Some(marker) = sys::marker(&self.canonical)
            {
                let _ = fs_err::remove_file(marker);
            }
        }
    }
}

/// Anything below the build path would be hidden by the mount, or deleted as a leftover.
fn check_ours_are_outside(host: &Host, canonical: &Utf8Path) -> Result<(), HostError> {
    let ours = [("the store", host.store.root()), ("the current folder", &host.cwd), ("this program", &host.exe)];
    match ours.iter().find(|(_, path)| path.starts_with(canonical)) {
        Some((what, _)) => Err(taken(canonical, &format!("{what} is inside it"))),
        None => Ok(()),
    }
}

/// Whatever is at the build path must be a folder that one of our builds left.
fn check_is_a_leftover(canonical: &Utf8Path) -> Result<(), HostError> {
    match canonical.symlink_metadata() {
        Ok(found) if found.is_symlink() => Err(taken(canonical, "it is a symlink")),
        Ok(found) if !found.is_dir() => Err(taken(canonical, "it is not a folder")),
        Ok(found) if !sys::is_ours(&found) => Err(taken(canonical, "it belongs to another user")),
        Ok(_) if sys::marker(canonical).is_some_and(|marker| !marker.exists()) => {
            Err(taken(canonical, "a folder is there that no build made"))
        }
        _ => Ok(()),
    }
}

/// Takes the lock, then makes the real folder afresh. The lock is beside it so that every user and store shares it.
fn claim(canonical: &Utf8Path, on_wait: &dyn Fn()) -> Result<FileLock, HostError> {
    let lock = FileLock::acquire(&sys::lock_beside(canonical), on_wait)?;
    check_is_a_leftover(canonical)?;
    files::remove_tree(canonical)?;
    if let Some(marker) = sys::marker(canonical).filter(|marker| !marker.exists()) {
        fs_err::write(marker, "")?;
    }
    // Fails if anything has appeared there since we looked.
    fs_err::create_dir(canonical)?;
    Ok(lock)
}

fn taken(path: &Utf8Path, reason: &str) -> HostError {
    HostError::WorkspaceTaken { path: path.to_owned(), reason: reason.to_owned() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_is_written_through_a_large_file() {
        let (_guard, dir) = files::tests::scratch();
        let (stored, bytes) = (dir.join("stored"), vec![1; 4 << 20]);
        files::write_atomic(stored.join("large"), &bytes).unwrap();
        let policy = crate::Policy::new(Some(crate::Sandbox::None), Vec::new(), Vec::new());
        let host = Host { store: crate::Store::new(dir.join("store")), policy, ..Host::capture().unwrap() };
        let mut workspace = Workspace::open(&host, &dir.join("build"), &|| {}).unwrap();
        let large = files::copy_tree_but_large_files(&stored, workspace.outside()).unwrap();
        workspace.supply(&large).unwrap();
        assert!(fs_err::read(&large[0].clone).unwrap() == bytes);
        assert_eq!(fs_err::write(&large[0].clone, "edited").is_err(), cfg!(windows));
        assert!(fs_err::read(stored.join("large")).unwrap() == bytes);
        drop(workspace);
        assert!(!dir.join("build").exists());
    }

    #[test]
    #[cfg(windows)]
    fn only_a_folder_that_a_build_left_is_cleared() {
        let (_guard, dir) = files::tests::scratch();
        files::write_atomic(dir.join("theirs/work"), b"").unwrap();
        assert!(matches!(claim(&dir.join("theirs"), &|| {}), Err(HostError::WorkspaceTaken { .. })));
        assert!(dir.join("theirs/work").exists());

        drop(claim(&dir.join("ours"), &|| {}).unwrap());
        files::write_atomic(dir.join("ours/leftover"), b"").unwrap();
        claim(&dir.join("ours"), &|| {}).unwrap();
        assert!(!dir.join("ours/leftover").exists());
    }
}
