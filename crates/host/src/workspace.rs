//! A build's folder at the build path, which is the same on every machine.
//!
//! With a sandbox it is a private mount. Without one it is a real folder, and a lock admits one build at a time.

use camino::{Utf8Path, Utf8PathBuf};

use crate::bubblewrap::Devices;
use crate::mounts::Mounts;
use crate::process::Input;
use crate::{FileLock, Host, HostError, Invocation, Sandbox, files, sys};

/// Each file that bubblewrap protects costs every command a mount. Smaller files than these many are copied.
const MOST_MOUNTED_FILES: usize = 200;

/// An empty folder that commands see at the build path. Removed on drop.
#[derive(Debug)]
pub struct Workspace {
    canonical: Utf8PathBuf,
    place: Place,
    /// On Windows, the handles that keep files from being written.
    guards: Vec<std::fs::File>,
}

#[derive(Debug)]
enum Place {
    Mounted(Box<Mounts>),
    Real(FileLock),
}

impl Workspace {
    /// `on_wait` is called once if another run has the build path, which happens only without a sandbox.
    pub fn open(host: &Host, sandbox: Sandbox, canonical: &Utf8Path, on_wait: &dyn Fn()) -> Result<Self, HostError> {
        check_ours_are_outside(host, canonical)?;
        let place = match Mounts::prepare(host, sandbox, canonical)? {
            Some(mounts) => Place::Mounted(Box::new(mounts)),
            None => Place::Real(claim(canonical, on_wait).map_err(|error| match error {
                HostError::Io(error) => taken(canonical, &error.to_string()),
                other => other,
            })?),
        };
        Ok(Self { canonical: canonical.to_owned(), place, guards: Vec::new() })
    }

    /// Finds what would stop [`Workspace::open`], without waiting for another build or changing anything.
    pub fn check_path(host: &Host, sandbox: Sandbox, canonical: &Utf8Path) -> Result<(), HostError> {
        check_ours_are_outside(host, canonical)?;
        if sandbox != Sandbox::None {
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
        match &self.place {
            Place::Mounted(mounts) => &mounts.folder,
            Place::Real(_) => &self.canonical,
        }
    }

    /// Where wrapped commands see the folder: the build path.
    pub fn inside(&self) -> &Utf8Path {
        &self.canonical
    }

    /// Lets wrapped commands write to another folder, such as a compile cache. Makes it if need be.
    pub fn allow_writes(&mut self, dir: &Utf8Path) -> Result<(), HostError> {
        fs_err::create_dir_all(dir)?;
        if let Place::Mounted(mounts) = &mut self.place {
            mounts.writable.push(files::canonicalize(dir)?);
        }
        Ok(())
    }

    /// Keeps commands from writing through these hard links in the folder, to the files that they share with the store.
    ///
    /// bubblewrap mounts them read-only, Windows holds them open, and elsewhere they are replaced with copies. Files
    /// that are gone are passed over, and those of an earlier call are protected no longer.
    pub fn protect(&mut self, links: &[Utf8PathBuf]) -> Result<(), HostError> {
        let size =
            |link: &Utf8PathBuf| link.symlink_metadata().ok().filter(|found| found.is_file()).map(|found| found.len());
        let mut links: Vec<_> = links.iter().filter_map(|link| Some((size(link)?, link.clone()))).collect();
        links.sort();
        if let Place::Mounted(mounts) = &mut self.place
            && mounts.is_bubblewrap()
        {
            let largest = links.split_off(links.len().saturating_sub(MOST_MOUNTED_FILES));
            mounts.protected = largest.into_iter().map(|(_, link)| link).collect();
        }
        self.guards.clear();
        for (_, link) in links {
            crate::cancel::check()?;
            match sys::forbid_writes(link.as_ref()) {
                Some(guard) => self.guards.push(guard),
                None if sys::has_other_links(&link.metadata()?) => files::unshare_file(&link)?,
                None => {}
            }
        }
        Ok(())
    }

    /// Leaves wrapped commands the machine's network, for a cache that is on it.
    pub fn allow_network(&mut self) {
        if let Place::Mounted(mounts) = &mut self.place {
            mounts.has_network = true;
        }
    }

    /// Makes a command run inside; with a sandbox, it has no network. Its paths are inside paths.
    pub fn wrap(&self, command: Invocation) -> Invocation {
        self.enter(command, Devices::Minimal)
    }

    /// [`Workspace::wrap`] with the host's `/dev`, for tests that need the GPU.
    pub fn wrap_with_devices(&self, command: Invocation) -> Invocation {
        self.enter(command, Devices::Host)
    }

    fn enter(&self, mut command: Invocation, devices: Devices) -> Invocation {
        // Both sandboxes set it, and a build must see the same environment without them.
        if cfg!(unix) {
            command.env.set("PWD", command.cwd.as_str());
        }
        let (mut command, lock, leftovers) = match &self.place {
            Place::Mounted(mounts) => (mounts.wrap(command, devices), &mounts.temp.lock, mounts.temp.paths()),
            Place::Real(lock) => (command, lock, vec![self.canonical.clone()]),
        };
        // A command with an input of its own is the user's shell, whose edits must outlive us.
        if !matches!(command.input, Input::Nothing) {
            return command;
        }
        command.supervised = Some(leftovers);
        // If we are killed, the next run must not delete the folder while our children still use it.
        command.holding(lock)
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        self.guards.clear();
        if matches!(self.place, Place::Real(_)) {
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
    fn nothing_is_written_through_a_protected_link() {
        let (_guard, dir) = files::tests::scratch();
        let (stored, bytes) = (dir.join("stored"), vec![1; 4 << 20]);
        files::write_atomic(stored.join("large"), &bytes).unwrap();
        let host = Host { store: crate::Store::new(dir.join("store")), ..Host::capture().unwrap() };
        let mut workspace = Workspace::open(&host, Sandbox::None, &dir.join("build"), &|| {}).unwrap();
        let links = files::copy_tree_linking_large_files(&stored, workspace.outside()).unwrap();
        workspace.protect(&links).unwrap();
        assert_eq!(fs_err::write(&links[0], "edited").is_err(), cfg!(windows));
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
