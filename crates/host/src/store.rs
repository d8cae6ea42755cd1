//! The store: `blobs/SHA256` files, `KIND/KEY` folders, `locks/` and `tmp/`. Each entry arrives by one rename, so it
//! is complete, and any number of runs may share it.

use std::sync::{Arc, Once, OnceLock};
use std::time::SystemTime;

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_digest::Sha256;

use crate::{Digests, FileLock, HostError, TempFolder, cancel, files, seal};

/// The folder of downloads and cached results that all runs of one user share.
#[derive(Clone, Debug)]
pub struct Store {
    root: Utf8PathBuf,
    fallback: Option<Utf8PathBuf>,
    swept: Arc<Once>,
    /// A shared lock, taken at first use, that makes `prune` wait for this run.
    in_use: Arc<OnceLock<Option<FileLock>>>,
}

/// A downloaded file that is not yet in the store. Dropping it removes it.
#[derive(Debug)]
pub struct Blob {
    digest: Sha256,
    path: Utf8PathBuf,
    _folder: TempFolder,
}

impl Blob {
    pub(crate) fn new(digest: Sha256, path: Utf8PathBuf, folder: TempFolder) -> Self {
        Self { digest, path, _folder: folder }
    }

    pub fn digest(&self) -> &Sha256 {
        &self.digest
    }

    pub fn path(&self) -> &Utf8Path {
        &self.path
    }
}

impl Store {
    /// A store at an absolute path. Creates nothing.
    pub fn new(root: impl Into<Utf8PathBuf>) -> Self {
        Self { root: root.into(), fallback: None, swept: Arc::new(Once::new()), in_use: Arc::default() }
    }

    pub fn root(&self) -> &Utf8Path {
        &self.root
    }

    /// Lets [`Store::find_blob`] also find files at `folder/SHA256/NAME`, which it never changes.
    pub fn fall_back_on(&mut self, folder: Utf8PathBuf) {
        self.fallback = Some(folder);
    }

    fn fallback_blob(&self, sha256: &Sha256) -> Result<Option<Utf8PathBuf>, HostError> {
        let entries = self.fallback.iter().filter_map(|folder| folder.join(sha256.as_str()).read_dir_utf8().ok());
        let Some(path) = entries.flatten().flatten().map(camino::Utf8DirEntry::into_path).find(|path| path.is_file())
        else {
            return Ok(None);
        };
        if files::digest_file(&path)? == *sha256 { Ok(Some(path)) } else { Err(HostError::DamagedInput { path }) }
    }

    /// The file with this digest, hashed afresh. A damaged one is removed and reported absent.
    pub fn find_blob(&self, sha256: &Sha256) -> Result<Option<Utf8PathBuf>, HostError> {
        let path = self.root.join("blobs").join(sha256.as_str());
        if !self.used(&path) || !path.is_file() {
            return self.fallback_blob(sha256);
        }
        if files::digest_file(&path)? == *sha256 {
            return Ok(Some(path));
        }
        files::remove_tree(&path)?;
        self.fallback_blob(sha256)
    }

    /// Moves a download into the store, named by its digest.
    pub fn keep_blob(&self, blob: Blob) -> Result<Utf8PathBuf, HostError> {
        let path = self.root.join("blobs").join(blob.digest.as_str());
        files::create_parent(&path)?;
        // Windows may refuse to replace a copy that another run is reading.
        if let Err(error) = files::rename(blob.path(), &path) {
            return self.find_blob(&blob.digest)?.ok_or(error.into());
        }
        Ok(path)
    }

    /// A new folder on the store's disk. The first call also sweeps away those of killed runs.
    pub fn temp_dir(&self) -> Result<TempFolder, HostError> {
        let parent = self.root.join("tmp");
        self.hold();
        self.swept.call_once(|| TempFolder::sweep(&parent));
        TempFolder::create(&parent).map_err(|source| self.unusable(source))
    }

    /// A finished folder. `kind` and `key` are plain file names.
    pub fn entry(&self, kind: &str, key: &str) -> Option<Utf8PathBuf> {
        Some(self.root.join(kind).join(key)).filter(|path| self.used(path) && path.is_dir())
    }

    /// The finished folder, which `make` fills if there is none. `make` gets an empty folder at another path, and
    /// others who want the same entry wait for it.
    pub fn entry_or_make<E: From<HostError>>(
        &self,
        kind: &str,
        key: &str,
        make: impl FnOnce(&Utf8Path) -> Result<(), E>,
    ) -> Result<Utf8PathBuf, E> {
        if let Some(path) = self.entry(kind, key) {
            return Ok(path);
        }
        let _lock = self.lock(kind, key)?;
        if let Some(path) = self.entry(kind, key) {
            return Ok(path);
        }
        let temp = self.temp_dir()?;
        make(temp.path())?;
        let path = self.root.join(kind).join(key);
        files::create_parent(&path).and_then(|()| files::rename(temp.path(), &path)).map_err(HostError::from)?;
        Ok(path)
    }

    /// Like [`Store::entry_or_make`], but an entry that fails `is_whole` is made again.
    pub fn checked_entry<E: From<HostError>>(
        &self,
        kind: &str,
        key: &str,
        is_whole: impl Fn(&Utf8Path) -> bool,
        make: impl FnOnce(&Utf8Path) -> Result<(), E>,
    ) -> Result<Utf8PathBuf, E> {
        if let Some(whole) = self.entry(kind, key).filter(|entry| is_whole(entry)) {
            return Ok(whole);
        }
        // Without this, two runs that both saw damage could discard each other's repair.
        let _repairing = self.lock("repairs", &format!("{kind}-{key}"))?;
        if self.entry(kind, key).is_some_and(|entry| !is_whole(&entry)) {
            self.discard(kind, key)?;
        }
        self.entry_or_make(kind, key, make)
    }

    /// A [`Store::checked_entry`] that counts as damaged once anything in it is added, removed or changed.
    ///
    /// `make` may take digests of its files through the [`Digests`], so that they are not read twice.
    pub fn sealed_entry<E: From<HostError>>(
        &self,
        kind: &str,
        key: &str,
        make: impl FnOnce(&Utf8Path, &mut Digests) -> Result<(), E>,
    ) -> Result<Utf8PathBuf, E> {
        // An entry that cannot be read is made again, but not one whose check was interrupted.
        let is_whole = |entry: &Utf8Path| matches!(seal::first_change(entry), Ok(None) | Err(HostError::Cancelled));
        let entry = self.checked_entry(kind, key, is_whole, |folder| {
            let mut digests = Digests::default();
            make(folder, &mut digests)?;
            Ok::<_, E>(seal::record(folder, &mut digests)?)
        })?;
        cancel::check()?;
        Ok(entry)
    }

    /// The first path of a [`Store::sealed_entry`] that has changed since it was made.
    pub fn first_change(&self, kind: &str, key: &str) -> Result<Option<Utf8PathBuf>, HostError> {
        self.entry(kind, key).map_or(Ok(None), |entry| seal::first_change(&entry))
    }

    /// Removes an entry in one step. Absent is fine.
    pub fn discard(&self, kind: &str, key: &str) -> Result<(), HostError> {
        let _lock = self.lock(kind, key)?;
        if let Some(path) = self.entry(kind, key) {
            files::rename(path, self.temp_dir()?.path().join("discarded"))?;
        }
        Ok(())
    }

    /// Whether `path` exists. If so, blocks pruning for this run and sets its mtime, by which `prune` orders entries.
    fn used(&self, path: &Utf8Path) -> bool {
        if path.exists() {
            self.hold();
            let _ = files::set_mtime(path, SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs());
        }
        path.exists()
    }

    /// A failure is harmless: `prune` needs the same lock, and would fail too.
    fn hold(&self) {
        self.in_use.get_or_init(|| FileLock::share(&self.use_lock()).ok());
    }

    pub(crate) fn use_lock(&self) -> Utf8PathBuf {
        self.root.join("locks/store")
    }

    /// Keeps other runs and threads from making this entry.
    pub fn lock(&self, kind: &str, key: &str) -> Result<FileLock, HostError> {
        FileLock::acquire(&self.root.join("locks").join(kind).join(key), &|| {}).map_err(|error| match error {
            HostError::Io(source) => self.unusable(source),
            other => other,
        })
    }

    fn unusable(&self, source: std::io::Error) -> HostError {
        HostError::StoreUnusable { root: self.root.clone(), source }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;
    use crate::files::tests::scratch;

    #[test]
    fn racing_threads_make_an_entry_once() {
        let (_guard, dir) = scratch();
        let (store, made) = (Store::new(dir), AtomicUsize::new(0));
        let make = |dir: &Utf8Path| {
            made.fetch_add(1, Ordering::SeqCst);
            files::write_atomic(dir.join("f"), b"x")
        };
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| assert!(store.entry_or_make("kind", "key", make).unwrap().join("f").is_file()));
            }
        });
        assert_eq!(made.into_inner(), 1);
        store.discard("kind", "key").unwrap();
        assert_eq!(store.entry("kind", "key"), None);
    }

    #[test]
    fn a_failed_make_leaves_nothing() {
        let (_guard, dir) = scratch();
        let store = Store::new(&dir);
        assert!(store.entry_or_make("kind", "key", |_| Err(HostError::Cancelled)).is_err());
        assert_eq!(store.entry("kind", "key"), None);
        assert_eq!(dir.join("tmp").read_dir().unwrap().count(), 0);
    }

    #[test]
    fn a_later_run_sweeps_dead_temp_folders_and_spares_live_ones() {
        let (_guard, dir) = scratch();
        let live = Store::new(&dir).temp_dir().unwrap();
        files::write_atomic(dir.join("tmp/dead/f"), b"").unwrap();
        files::write_atomic(dir.join("tmp/dead.lock"), b"").unwrap();
        Store::new(&dir).temp_dir().unwrap();
        assert!(live.path().is_dir());
        assert_eq!(dir.join("tmp").read_dir().unwrap().count(), 2);
    }

    #[test]
    fn a_damaged_blob_is_removed_but_no_other_file() {
        let (_guard, dir) = scratch();
        let (store, sha256) = (Store::new(&dir), Sha256::of(b"good"));
        let path = dir.join("blobs").join(sha256.as_str());
        files::write_atomic(&path, b"good").unwrap();
        assert_eq!(store.find_blob(&sha256).unwrap(), Some(path.clone()));
        files::write_atomic(&path, b"bad").unwrap();
        files::write_atomic(dir.join("other"), b"").unwrap();
        assert_eq!(store.find_blob(&sha256).unwrap(), None);
        assert!(!path.exists() && dir.join("other").exists());
    }
}
