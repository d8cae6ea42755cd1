//! From a pinned source to a checked tree in the store, at `sources/KEY`.

use std::{cell::Cell, collections::BTreeMap};

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_digest::Sha256;
use spokeshave_host::{Host, redact};

use crate::fetched::Manifest;
use crate::intake::Intake;
use crate::local::Snapshot;
use crate::tree::Tree;
use crate::{Fetched, LocalFolder, PinnedSource, SourceError, archive, git, local};

const KIND: &str = "sources";
/// Part of every key. Raise it when an entry's layout or meaning changes.
const LAYOUT: u32 = 1;

/// Fetches sources into the store. `offline` still allows `file://` URLs and local repositories.
pub struct Fetch<'a> {
    pub host: &'a Host,
    pub offline: bool,
    /// Gets an archive's bytes so far, and its size if known.
    pub progress: &'a dyn Fn(u64, Option<u64>),
}

impl Fetch<'_> {
    /// Checks the pin's digests, and fetches only what the store lacks or holds damaged.
    pub fn source(&self, pin: &PinnedSource) -> Result<Fetched, SourceError> {
        match pin {
            PinnedSource::Git { url, commit, tree_sha256, submodules } => {
                self.git(url, commit, tree_sha256.as_ref(), submodules.as_deref())
            }
            PinnedSource::Archive { url, sha256, commit } => self.archive(url, sha256, commit.as_deref()),
            PinnedSource::Path(folder) => self.path(folder),
        }
    }

    /// Whether the store has this commit, so that git is not needed for it.
    pub fn has_commit(&self, commit: &str, submodules: Option<&[String]>) -> Result<bool, SourceError> {
        let key = key_of(&git_identity(&commit_id(commit)?, &git::Selection::new(submodules)?));
        Ok(self.host.store.entry(KIND, key.as_str()).is_some())
    }

    fn git(
        &self,
        url: &str,
        commit: &str,
        digest: Option<&Sha256>,
        submodules: Option<&[String]>,
    ) -> Result<Fetched, SourceError> {
        let commit = commit_id(commit)?;
        let selection = git::Selection::new(submodules)?;
        let origin = format!("`{}` at `{commit}`", redact(url));
        // The commit names the contents, so every mirror shares one entry.
        let fetched = self.stored(&git_identity(&commit, &selection), |objects| {
            git::read(self.network(), url, &commit, &selection, &mut Intake::new(&origin, Some(objects)))
                .map(|(manifest, _)| manifest)
        })?;
        match digest {
            Some(expected) if expected != fetched.tree_digest() => Err(SourceError::TreeDigest {
                url: redact(url),
                commit,
                expected: expected.to_string(),
                actual: fetched.tree_digest().to_string(),
            }),
            _ => Ok(fetched),
        }
    }

    /// The submodules that `git clone --recursive` would fetch, if `update = none` makes it skip any.
    ///
    /// The source is left in the store, as a pin with that answer asks for it.
    pub fn submodules_if_some_are_skipped(&self, url: &str, commit: &str) -> Result<Option<Vec<String>>, SourceError> {
        let (commit, scratch) = (commit_id(commit)?, self.host.store.temp_dir()?);
        let (origin, read) = (format!("`{}` at `{commit}`", redact(url)), scratch.path().join("objects"));
        fs_err::create_dir(&read)?;
        let intake = &mut Intake::new(&origin, Some(&read));
        let (manifest, has_skipped) = git::read(self.network(), url, &commit, &git::Selection::as_git(), intake)?;
        let listed = has_skipped.then(|| Vec::from_iter(manifest.submodules.keys().cloned()));
        self.stored(&git_identity(&commit, &git::Selection::new(listed.as_deref())?), |objects| {
            fs_err::remove_dir(objects)?;
            spokeshave_host::files::rename(&read, objects)?;
            Ok(manifest)
        })?;
        Ok(listed)
    }

    fn archive(&self, url: &str, sha256: &Sha256, commit: Option<&str>) -> Result<Fetched, SourceError> {
        let origin = format!("the archive `{}`", if url.is_empty() { sha256.to_string() } else { redact(url) });
        let fetched = self.stored(&format!("archive {sha256}"), |objects| {
            let blob = self.blob(url, sha256, &origin)?;
            let (tree, commit) = archive::read(&blob, &mut Intake::new(&origin, Some(objects)))?;
            Ok(Manifest { tree, commit, ..Manifest::default() })
        })?;
        match commit {
            Some(expected) if fetched.commit != Some(expected.to_ascii_lowercase()) => {
                Err(SourceError::ArchiveCommit { origin, expected: expected.to_owned(), actual: fetched.commit })
            }
            _ => Ok(fetched),
        }
    }

    /// Downloads an archive that has no pin yet into the store, and returns its digest.
    pub fn download_archive(&self, url: &str) -> Result<Sha256, SourceError> {
        self.check_online(url, &format!("the archive `{}`", redact(url)))?;
        let blob = self.host.download(url, self.progress)?;
        let sha256 = blob.digest().clone();
        self.host.store.keep_blob(blob)?;
        Ok(sha256)
    }

    /// The commit that a tag or branch names. A full commit id is returned as it is.
    pub fn commit_of(&self, url: &str, revision: &str) -> Result<String, SourceError> {
        commit_id(revision).or_else(|_| git::commit_of(self.network(), url, revision))
    }

    /// Each tag's commit.
    pub fn tags(&self, url: &str) -> Result<BTreeMap<String, String>, SourceError> {
        git::tags(self.network(), url)
    }

    /// [`Fetched::commit_time`], for a source that lacks it.
    pub fn commit_time(&self, url: &str, commit: &str) -> Result<i64, SourceError> {
        git::commit_time(self.network(), url, &commit_id(commit)?)
    }

    /// The archive's file in the store, downloaded if need be, and checked.
    pub fn stored_archive(&self, url: &str, sha256: &Sha256) -> Result<Utf8PathBuf, SourceError> {
        self.blob(url, sha256, &format!("the archive `{}`", redact(url)))
    }

    fn blob(&self, url: &str, sha256: &Sha256, origin: &str) -> Result<Utf8PathBuf, SourceError> {
        if let Some(path) = self.host.store.find_blob(sha256)? {
            return Ok(path);
        }
        self.check_online(url, origin)?;
        let blob = self.host.download_pinned(url, sha256, self.progress)?;
        if blob.digest() != sha256 {
            let (expected, actual) = (sha256.to_string(), blob.digest().to_string());
            return Err(SourceError::ArchiveDigest { url: redact(url), expected, actual });
        }
        Ok(self.host.store.keep_blob(blob)?)
    }

    fn check_online(&self, url: &str, origin: &str) -> Result<(), SourceError> {
        if self.offline && !url.starts_with("file:") {
            return Err(SourceError::Offline { origin: origin.to_owned() });
        }
        Ok(())
    }

    fn network(&self) -> git::Network<'_> {
        git::Network { host: self.host, offline: self.offline }
    }

    fn path(&self, folder: &LocalFolder) -> Result<Fetched, SourceError> {
        let nothing = Tree::default();
        let mut snapshot = Snapshot::new(self.host, folder, &nothing);
        let tree = snapshot.take()?;
        let order = snapshot.order(&tree);
        let mut fetched = self.stored(&format!("path {}", tree.digest()), |objects| {
            local::copy_contents(&folder.dir, &tree, objects)?;
            Ok(Manifest { tree, ..Manifest::default() })
        })?;
        (fetched.left_out, fetched.order) = (snapshot.products, order);
        Ok(fetched)
    }

    /// The tree digest of a folder, of which nothing is stored. `known` is a snapshot of it with another choice of files.
    pub fn tree_digest(&self, folder: &LocalFolder, known: &Fetched) -> Result<Sha256, SourceError> {
        Ok(Snapshot::new(self.host, folder, &known.tree).take()?.digest())
    }

    /// The first file in a snapshot of `folder` that git ignores.
    pub fn first_ignored(&self, folder: &LocalFolder, snapshot: &Fetched) -> Result<Option<String>, SourceError> {
        Snapshot::new(self.host, folder, &snapshot.tree).first_ignored(&snapshot.tree)
    }

    /// The untracked files in a snapshot of `folder` that are named like `.env`.
    pub fn private_files(&self, folder: &LocalFolder, snapshot: &Fetched) -> Result<Vec<String>, SourceError> {
        Snapshot::new(self.host, folder, &snapshot.tree).private_files(&snapshot.tree)
    }

    /// The entry for `identity`. If it is absent or damaged, `make` fills a folder with contents and lists them.
    fn stored(
        &self,
        identity: &str,
        make: impl FnOnce(&Utf8Path) -> Result<Manifest, SourceError>,
    ) -> Result<Fetched, SourceError> {
        let key = key_of(identity);
        // The check of an existing entry loads its manifest, which can be large, so the result is reused.
        let checked = Cell::new(None);
        let is_whole = |entry: &Utf8Path| {
            let fetched = Fetched::load(entry).filter(Fetched::is_intact);
            let is_whole = fetched.is_some();
            checked.set(fetched);
            is_whole
        };
        let entry = self.host.store.checked_entry(KIND, key.as_str(), is_whole, |entry| {
            fs_err::create_dir(entry.join("objects"))?;
            Ok::<_, SourceError>(make(&entry.join("objects"))?.save(entry)?)
        })?;
        checked
            .take()
            .or_else(|| Fetched::load(&entry))
            .ok_or_else(|| SourceError::Damaged { path: entry.into_string() })
    }
}

fn key_of(identity: &str) -> Sha256 {
    Sha256::of(format!("{LAYOUT} {identity}"))
}

fn git_identity(commit: &str, selection: &git::Selection) -> String {
    format!("git {commit} {}", selection.key())
}

fn commit_id(text: &str) -> Result<String, SourceError> {
    const DIGITS: usize = 40;
    if text.len() != DIGITS || !text.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Err(SourceError::BadPin { key: "commit", value: text.to_owned(), digits: DIGITS });
    }
    Ok(text.to_ascii_lowercase())
}
