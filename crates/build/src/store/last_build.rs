//! How each cell last got its wheel. It only explains a rebuild, and never decides one.

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};
use spokeshave_digest::CacheKey;
use spokeshave_host::{Host, files};

/// A small file in the store, one for each cell.
#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) enum LastBuild {
    /// It was built from these inputs.
    FromInputs(CacheKey),
    /// The wheel of this other cell serves it.
    SameAs(String),
}

impl LastBuild {
    pub(super) fn path(host: &Host, recipe: &str, cell: &str) -> Utf8PathBuf {
        host.store.root().join("latest").join(recipe).join(format!("{cell}.json"))
    }

    pub(crate) fn read(host: &Host, recipe: &str, cell: &str) -> Option<Self> {
        serde_json::from_slice(&fs_err::read(Self::path(host, recipe, cell)).ok()?).ok()
    }

    /// Errors are ignored, since only the explanation is lost.
    pub(crate) fn write(&self, host: &Host, recipe: &str, cell: &str) {
        if Self::read(host, recipe, cell).as_ref() != Some(self) {
            let _ = files::write_atomic(Self::path(host, recipe, cell), &serde_json::to_vec(self).unwrap_or_default());
        }
    }

    /// Which of the inputs have changed since then.
    pub(crate) fn changes_to(&self, now: &CacheKey) -> Vec<String> {
        match self {
            Self::FromInputs(earlier) => now.changes_since(earlier),
            Self::SameAs(_) => Vec::new(),
        }
    }
}
