//! A source's entry in the store: `manifest.json`, its digest in `manifest.sha256`, and `objects/SHA256`.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use spokeshave_digest::Sha256;
use spokeshave_host::{Host, files};

use crate::tree::{Destination, Node, Tree};
use crate::{FileOrder, Patch, Patched, PathSet, SourceError, checkout, lfs, walk};

/// A source in the store. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Fetched {
    pub commit: Option<String>,
    /// The commit of each fetched submodule, by path.
    pub submodules: BTreeMap<String, String>,
    /// The products of earlier builds that a `path` source's folder has too. A folder's path ends in `/`.
    pub left_out: Vec<String>,
    /// The untracked files such as `.env`, which must stay out of a wheel.
    pub private: Vec<String>,
    /// Empty unless this is a `path` source.
    pub order: FileOrder,
    commit_time: Option<i64>,
    tree_digest: Sha256,
    pub(crate) tree: Arc<Tree>,
    objects: Utf8PathBuf,
    /// Every cell asks, and the answer takes a look at every file.
    has_lfs_pointers: Arc<OnceLock<bool>>,
}

/// What `manifest.json` holds.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub(crate) tree: Tree,
    pub(crate) commit: Option<String>,
    pub(crate) submodules: BTreeMap<String, String>,
    pub(crate) commit_time: Option<i64>,
}

impl Manifest {
    pub(crate) fn save(&self, entry: &Utf8Path) -> std::io::Result<()> {
        let json = serde_json::to_vec(self)?;
        fs_err::write(entry.join("manifest.sha256"), Sha256::of(&json).as_str())?;
        fs_err::write(entry.join("manifest.json"), json)
    }
}

impl Fetched {
    /// Covers the path, contents and executable bit of every file, and the target of every link.
    pub fn tree_digest(&self) -> &Sha256 {
        &self.tree_digest
    }

    /// In seconds since 1970. `None` unless the source was fetched with git.
    pub fn commit_time(&self) -> Option<i64> {
        self.commit_time
    }

    /// Writes a private copy into `dest`, which is absent or empty, and checks each file's digest on the way.
    ///
    /// Modes are 644 and 755. On Windows, links become copies.
    pub fn checkout(&self, dest: &Utf8Path) -> Result<(), SourceError> {
        checkout::write(&self.tree, &self.objects, dest, cfg!(windows))
    }

    /// Each file's path in the source, and where the store keeps its bytes, which callers must not change.
    pub fn files(&self) -> impl Iterator<Item = (&str, Utf8PathBuf)> {
        self.tree.nodes.iter().filter_map(|(path, node)| match node {
            Node::File { sha256, .. } => Some((path.as_str(), self.objects.join(sha256.as_str()))),
            Node::Link { .. } | Node::Folder => None,
        })
    }

    /// [`Self::files`], and also each link to a file in the source, with the contents of the file that it points to.
    pub fn files_and_links(&self) -> impl Iterator<Item = (&str, Utf8PathBuf)> {
        let links = self.tree.nodes.iter().filter(|(_, node)| matches!(node, Node::Link { .. }));
        self.files().chain(links.filter_map(|(path, _)| {
            let Destination::Inside(target) = self.tree.follow(path) else { return None };
            let Node::File { sha256, .. } = self.tree.nodes.get(&target)? else { return None };
            Some((path.as_str(), self.objects.join(sha256.as_str())))
        }))
    }

    /// With these, [`crate::FileChoice::Recorded`] finds the same files in any copy of a `path` source.
    pub fn paths(&self) -> PathSet {
        PathSet::of(&self.tree)
    }

    /// The files that [`Fetched::order`] makes later than the rest, as if patches had written them.
    pub fn later_files(&self) -> Patched {
        self.order.as_patches(&self.tree)
    }

    /// Fails if a file is a Git LFS pointer once the patches are applied, since a build would pack it in the file's place.
    pub fn refuse_lfs_pointers(&self, host: &Host, patches: &[Patch]) -> Result<(), SourceError> {
        let has_pointers = self.has_lfs_pointers.get_or_init(|| self.files().any(|(_, file)| lfs::is_pointer(&file)));
        if !has_pointers && !patches.iter().any(|patch| lfs::is_mentioned_in(patch.text())) {
            return Ok(());
        }
        let scratch = host.store.temp_dir()?;
        let top = scratch.path().join("s");
        self.checkout(&top)?;
        for patch in patches {
            patch.apply(&top)?;
        }
        let mut paths = walk::list(&top, &mut |path, is_dir| Ok(is_dir || lfs::is_pointer(&top.join(path))))?;
        paths.sort();
        if paths.is_empty() { Ok(()) } else { Err(SourceError::Lfs { paths }) }
    }

    /// Writes a tar file that gives the same tree when it is fetched as an archive.
    pub fn write_tar(&self, file: &Utf8Path) -> Result<(), SourceError> {
        crate::export::write_tar(&self.tree, &self.objects, file)
    }

    pub(crate) fn load(entry: &Utf8Path) -> Option<Self> {
        let json = fs_err::read(entry.join("manifest.json")).ok()?;
        if fs_err::read_to_string(entry.join("manifest.sha256")).ok()? != Sha256::of(&json).as_str() {
            return None;
        }
        let Manifest { tree, commit, submodules, commit_time } = serde_json::from_slice(&json).ok()?;
        let tree_digest = tree.digest();
        Some(Self {
            left_out: Vec::new(),
            private: Vec::new(),
            order: FileOrder::default(),
            tree_digest,
            commit,
            submodules,
            commit_time,
            tree: Arc::new(tree),
            objects: entry.join("objects"),
            has_lfs_pointers: Arc::default(),
        })
    }

    pub(crate) fn is_intact(&self) -> bool {
        self.tree.nodes.values().all(|node| match node {
            Node::File { sha256, .. } => {
                files::digest_file(self.objects.join(sha256.as_str())).is_ok_and(|found| found == *sha256)
            }
            Node::Link { .. } | Node::Folder => true,
        })
    }
}
