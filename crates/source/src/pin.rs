//! What to fetch.

use spokeshave_digest::Sha256;
use spokeshave_host::redact;

use crate::LocalFolder;

/// A source named by its commit or digest, or a local folder to take a snapshot of.
#[derive(Clone, PartialEq, Eq)]
pub enum PinnedSource {
    Git {
        url: String,
        commit: String,
        tree_sha256: Option<Sha256>,
        /// `None` is all of them, recursively. A list is just those paths, and the submodules that hold them.
        submodules: Option<Vec<String>>,
    },
    Archive {
        /// Not looked at if the store has the archive.
        url: String,
        sha256: Sha256,
        /// Checked against the one that `git archive` records.
        commit: Option<String>,
    },
    Path(LocalFolder),
}

/// Without credentials.
impl std::fmt::Debug for PinnedSource {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Git { url, commit, .. } => write!(f, "git {} {commit}", redact(url)),
            Self::Archive { url, sha256, .. } => write!(f, "archive {} {sha256}", redact(url)),
            Self::Path(folder) => write!(f, "path {}", folder.dir),
        }
    }
}
