//! Packages' files in the store, at `packages/KEY/NAME`.
//!
//! We download the large ones ourselves, because uv neither resumes a download nor tells us of its progress. A file
//! keeps its path and its times, so uv unpacks it once for all environments.

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_digest::{Sha256, key_list};
use spokeshave_host::{Host, files, redact};
use spokeshave_recipe::LockedPackage;

use crate::error::{Result, ToolchainError};

const KIND: &str = "packages";
/// The folder that holds the digest of each file that came from an index without digests, by its address.
const ADDRESSES: &str = "addresses";

/// Gets a file's name, its bytes so far, and its size if that is known.
pub type OnDownload<'a> = &'a dyn Fn(&str, u64, Option<u64>);

/// The store's package files.
pub(super) struct PackageFiles<'a> {
    pub(super) host: &'a Host,
    pub(super) on_download: OnDownload<'a>,
}

fn key(name: &str, sha256: &Sha256) -> String {
    key_list![name, sha256].digest().short(24).to_owned()
}

impl PackageFiles<'_> {
    /// The locked file, if it is in the store or among the vendored inputs.
    pub(super) fn find(&self, package: &LockedPackage) -> Result<Option<Utf8PathBuf>> {
        if let Some(file) = self.stored(&package.file, &package.sha256) {
            return Ok(Some(file));
        }
        let Some(blob) = self.host.store.find_blob(&package.sha256)? else { return Ok(None) };
        self.keep(&package.file, &package.sha256, |file| Ok(files::link_or_copy(&blob, file)?)).map(Some)
    }

    fn stored(&self, name: &str, sha256: &Sha256) -> Option<Utf8PathBuf> {
        let file = self.host.store.entry(KIND, &key(name, sha256))?.join(name);
        files::digest_file(&file).is_ok_and(|found| found == *sha256).then_some(file)
    }

    /// Downloads a locked file, unless another cell or run has done so meanwhile.
    pub(super) fn download(&self, package: &LockedPackage, address: &str) -> Result<Utf8PathBuf> {
        self.keep(&package.file, &package.sha256, |file| {
            let progress = |done, total| (self.on_download)(&package.file, done, total);
            let blob = self.host.download_pinned(address, &package.sha256, &progress)?;
            if *blob.digest() == package.sha256 {
                return Ok(files::rename(blob.path(), file)?);
            }
            let what = format!("`{}` has the digest {}, but {} is locked", package.file, blob.digest(), package.sha256);
            Err(ToolchainError::mismatch(what, "the index serves other bytes: find out why before locking again"))
        })
    }

    /// The digest of a file whose index names none. It is downloaded unless the store has that version of it.
    pub(super) fn digest_at(&self, name: &str, address: &str) -> Result<Sha256> {
        let (store, remote) = (&self.host.store, self.host.remote_file(address));
        // Without a size, nothing would show that the file has changed.
        let note = remote.map(|remote| key_list![redact(address), remote.size, remote.version].digest());
        let _alone = note.as_ref().map(|note| store.lock(ADDRESSES, note.short(32))).transpose()?;
        let note = note.map(|note| store.root().join(ADDRESSES).join(note.short(32)));
        let known = note.as_ref().and_then(|note| fs_err::read_to_string(note).ok()?.parse::<Sha256>().ok());
        if let Some(known) = known.filter(|known| self.stored(name, known).is_some()) {
            return Ok(known);
        }
        let blob = self.host.download(address, &|done, total| (self.on_download)(name, done, total))?;
        self.keep(name, blob.digest(), |file| Ok(files::rename(blob.path(), file)?))?;
        note.iter().try_for_each(|note| files::write_atomic(note, blob.digest().as_str().as_bytes()))?;
        Ok(blob.digest().clone())
    }

    /// Fails if files of these sizes cannot fit twice: as they are downloaded, and unpacked.
    pub(super) fn check_room(&self, sizes: impl Iterator<Item = u64>) -> Result<()> {
        let (store, needed) = (self.host.store.root(), sizes.fold(0, u64::saturating_add).saturating_mul(2));
        match files::free_space(store).filter(|free| *free < needed) {
            Some(free) => Err(ToolchainError::missing(
                format!(
                    "the packages need at least {} MiB, and {} MiB are free at `{store}`",
                    needed >> 20,
                    free >> 20
                ),
                "free some space (`spokeshave cache --prune SIZE`), or point `SPOKESHAVE_HOME` at a larger disk",
            )),
            None => Ok(()),
        }
    }

    fn keep(&self, name: &str, sha256: &Sha256, put: impl FnOnce(&Utf8Path) -> Result<()>) -> Result<Utf8PathBuf> {
        // The name is an index's or a lock's, and must not lead out of the folder.
        if name.contains(['/', '\\', ':']) || name.starts_with('.') {
            return Err(ToolchainError::mismatch(format!("{name:?} is not a package's file name"), "check the index"));
        }
        let is_whole = |entry: &Utf8Path| files::digest_file(entry.join(name)).is_ok_and(|found| found == *sha256);
        let entry = self.host.store.checked_entry(KIND, &key(name, sha256), is_whole, |entry| put(&entry.join(name)));
        Ok(entry?.join(name))
    }
}
