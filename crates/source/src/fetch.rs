//! From a pin to a checked tree in the store, at `sources/KEY`: `manifest.json` and `objects/SHA256`.

use std::collections::BTreeMap;
use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use spokeshave_host::{Host, files, redact};

use crate::intake::Intake;
use crate::tree::{Node, Tree};
use crate::{SourceError, archive, checkout, git, local};

const KIND: &str = "sources";
/// Part of every key. Raise it when an entry's layout or meaning changes.
const LAYOUT: u32 = 1;

/// A source that cannot change under us, or a folder to take a snapshot of.
#[derive(Clone, PartialEq, Eq)]
pub enum Pin {
    Git {
        url: String,
        commit: String,
        tree_sha256: Option<String>,
        /// `None` is all of them, recursively. A list is just those paths, and the submodules that hold them.
        submodules: Option<Vec<String>>,
    },
    Archive {
        /// Not looked at if the store has the archive.
        url: String,
        sha256: String,
        /// Checked against the one that `git archive` records.
        commit: Option<String>,
    },
    Path {
        dir: Utf8PathBuf,
        /// Absolute paths to leave out.
        exclude: Vec<Utf8PathBuf>,
    },
}

/// Without credentials.
impl std::fmt::Debug for Pin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Git { url, commit, .. } => write!(f, "git {} {commit}", redact(url)),
            Self::Archive { url, sha256, .. } => write!(f, "archive {} {sha256}", redact(url)),
            Self::Path { dir, .. } => write!(f, "path {dir}"),
        }
    }
}

/// How to fetch. `offline` still allows `file://` URLs and local repositories.
pub struct Fetch<'a> {
    pub host: &'a Host,
    pub offline: bool,
    /// Gets an archive's bytes so far, and its size if known.
    pub progress: &'a dyn Fn(u64, Option<u64>),
}

/// A source in the store. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Fetched {
    pub tree_sha256: String,
    pub commit: Option<String>,
    /// The commit of each fetched submodule, by path.
    pub submodules: BTreeMap<String, String>,
    tree: Arc<Tree>,
    objects: Utf8PathBuf,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub(crate) tree: Tree,
    pub(crate) commit: Option<String>,
    pub(crate) submodules: BTreeMap<String, String>,
}

impl Fetch<'_> {
    /// Checks the pin's digests, and fetches only what the store lacks or holds damaged.
    pub fn fetch(&self, pin: &Pin) -> Result<Fetched, SourceError> {
        match pin {
            Pin::Git { url, commit, tree_sha256, submodules } => {
                self.git(url, commit, tree_sha256.as_deref(), submodules.as_deref())
            }
            Pin::Archive { url, sha256, commit } => self.archive(url, sha256, commit.as_deref()),
            Pin::Path { dir, exclude } => self.path(dir, exclude),
        }
    }

    fn git(
        &self,
        url: &str,
        commit: &str,
        digest: Option<&str>,
        submodules: Option<&[String]>,
    ) -> Result<Fetched, SourceError> {
        let commit = hex_pin("commit", commit, 40)?;
        let selection = git::Selection::new(submodules)?;
        let origin = format!("`{}` at `{commit}`", redact(url));
        // The commit names the contents, so every mirror shares one entry.
        let fetched = self.stored(&format!("git {commit} {}", selection.key()), |objects| {
            git::read(self, url, &commit, &selection, &mut Intake::new(&origin, Some(objects)))
        })?;
        match digest {
            Some(expected) if !expected.eq_ignore_ascii_case(&fetched.tree_sha256) => Err(SourceError::TreeDigest {
                url: redact(url),
                commit,
                expected: expected.to_owned(),
                actual: fetched.tree_sha256,
            }),
            _ => Ok(fetched),
        }
    }

    fn archive(&self, url: &str, sha256: &str, commit: Option<&str>) -> Result<Fetched, SourceError> {
        let sha256 = hex_pin("sha256", sha256, 64)?;
        let origin = format!("the archive `{}`", if url.is_empty() { sha256.clone() } else { redact(url) });
        let fetched = self.stored(&format!("archive {sha256}"), |objects| {
            let blob = self.blob(url, &sha256, &origin)?;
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

    /// The digest of an archive that has no pin yet. The store keeps the file.
    pub fn archive_digest(&self, url: &str) -> Result<String, SourceError> {
        if self.offline && !url.starts_with("file:") {
            return Err(SourceError::Offline { origin: format!("the archive `{}`", redact(url)) });
        }
        let blob = self.host.download(url, self.progress)?;
        let sha256 = blob.sha256.clone();
        self.host.store.keep_blob(blob)?;
        Ok(sha256)
    }

    /// The commit that a tag or branch names. A full commit id is itself.
    pub fn commit_of(&self, url: &str, revision: &str) -> Result<String, SourceError> {
        hex_pin("commit", revision, 40).or_else(|_| git::commit_of(self, url, revision))
    }

    /// The archive itself, checked.
    pub fn archive_file(&self, url: &str, sha256: &str) -> Result<Utf8PathBuf, SourceError> {
        self.blob(url, sha256, &format!("the archive `{}`", redact(url)))
    }

    fn blob(&self, url: &str, sha256: &str, origin: &str) -> Result<Utf8PathBuf, SourceError> {
        if let Some(path) = self.host.store.blob(sha256)? {
            return Ok(path);
        }
        if self.offline && !url.starts_with("file:") {
            return Err(SourceError::Offline { origin: origin.to_owned() });
        }
        let blob = self.host.download(url, self.progress)?;
        if blob.sha256 != sha256 {
            return Err(SourceError::ArchiveDigest {
                url: redact(url),
                expected: sha256.to_owned(),
                actual: blob.sha256,
            });
        }
        Ok(self.host.store.keep_blob(blob)?)
    }

    fn path(&self, dir: &Utf8Path, exclude: &[Utf8PathBuf]) -> Result<Fetched, SourceError> {
        let exclude = [exclude, &[self.host.store.root().to_owned()]].concat();
        let tree = local::scan_project(dir, &exclude)?;
        self.stored(&format!("path {}", tree.digest()), |objects| {
            local::copy_contents(dir, &tree, objects)?;
            Ok(Manifest { tree, ..Manifest::default() })
        })
    }

    /// The entry for `identity`. If it is absent or damaged, `make` fills a folder with contents and lists them.
    fn stored(
        &self,
        identity: &str,
        make: impl FnOnce(&Utf8Path) -> Result<Manifest, SourceError>,
    ) -> Result<Fetched, SourceError> {
        let store = &self.host.store;
        let key = files::sha256_bytes(format!("{LAYOUT} {identity}").as_bytes());
        let is_whole = |entry: &Utf8Path| Fetched::load(entry).is_some_and(|fetched| fetched.is_intact());
        let entry = store.checked_entry(KIND, &key, is_whole, |entry, _| {
            fs_err::create_dir(entry.join("objects"))?;
            let json = serde_json::to_string(&make(&entry.join("objects"))?).map_err(std::io::Error::other)?;
            fs_err::write(entry.join("manifest.sha256"), files::sha256_bytes(json.as_bytes()))?;
            Ok::<_, SourceError>(fs_err::write(entry.join("manifest.json"), json)?)
        })?;
        Fetched::load(&entry).ok_or_else(|| SourceError::Damaged { path: entry.into_string() })
    }
}

impl Fetched {
    /// Writes a private copy into `dest`, which is absent or empty, and checks each file's digest on the way.
    ///
    /// Modes are 644 and 755. On Windows, links become copies.
    pub fn checkout(&self, dest: &Utf8Path) -> Result<(), SourceError> {
        checkout::write(&self.tree, &self.objects, dest, cfg!(windows))
    }

    /// Writes a tar file that gives the same tree when it is fetched as an archive.
    pub fn write_tar(&self, file: &Utf8Path) -> Result<(), SourceError> {
        crate::export::write_tar(&self.tree, &self.objects, file)
    }

    fn load(entry: &Utf8Path) -> Option<Self> {
        let json = fs_err::read(entry.join("manifest.json")).ok()?;
        if fs_err::read_to_string(entry.join("manifest.sha256")).ok()? != files::sha256_bytes(&json) {
            return None;
        }
        let Manifest { tree, commit, submodules } = serde_json::from_slice(&json).ok()?;
        Some(Self {
            tree_sha256: tree.digest(),
            commit,
            submodules,
            tree: Arc::new(tree),
            objects: entry.join("objects"),
        })
    }

    fn is_intact(&self) -> bool {
        self.tree.nodes.values().all(|node| match node {
            Node::File { sha256, .. } => {
                files::sha256_file(self.objects.join(sha256)).is_ok_and(|found| found == *sha256)
            }
            Node::Link { .. } | Node::Folder => true,
        })
    }
}

fn hex_pin(key: &'static str, value: &str, digits: usize) -> Result<String, SourceError> {
    if value.len() != digits || !value.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Err(SourceError::BadPin { key, value: value.to_owned(), digits });
    }
    Ok(value.to_ascii_lowercase())
}
