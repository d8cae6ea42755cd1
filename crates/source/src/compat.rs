//! Names of release 0.1.0, kept so that programs written against it still compile.
#![allow(deprecated)]

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_digest::Sha256;
use spokeshave_host::redact;

use crate::{Fetch, Fetched, Patch, PinnedSource, SourceError, local};

#[deprecated(note = "use `PinnedSource`")]
#[derive(Clone, PartialEq, Eq)]
pub enum Pin {
    Git { url: String, commit: String, tree_sha256: Option<String>, submodules: Option<Vec<String>> },
    Archive { url: String, sha256: String, commit: Option<String> },
    Path { dir: Utf8PathBuf, exclude: Vec<Utf8PathBuf> },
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

impl Fetch<'_> {
    #[deprecated(note = "use `Fetch::source`")]
    pub fn fetch(&self, pin: &Pin) -> Result<Fetched, SourceError> {
        match pin.clone() {
            Pin::Git { url, commit, tree_sha256: expected, submodules } => {
                let (shown, tree_sha256) = (redact(&url), expected.as_deref().and_then(|text| parse(text).ok()));
                let malformed = expected.filter(|_| tree_sha256.is_none());
                let fetched = self.source(&PinnedSource::Git { url, commit, tree_sha256, submodules })?;
                // A placeholder in place of the digest is a mismatch, whose error gives the actual digest.
                let Some(expected) = malformed else { return Ok(fetched) };
                let commit = fetched.commit.unwrap_or_default();
                Err(SourceError::TreeDigest { url: shown, commit, expected, actual: fetched.tree_sha256 })
            }
            Pin::Archive { url, sha256, commit } => {
                self.source(&PinnedSource::Archive { url, sha256: parse(&sha256)?, commit })
            }
            Pin::Path { dir, exclude } => self.source(&PinnedSource::Path { dir, exclude }),
        }
    }

    #[deprecated(note = "use `Fetch::download_archive`")]
    pub fn archive_digest(&self, url: &str) -> Result<String, SourceError> {
        Ok(self.download_archive(url)?.to_string())
    }

    #[deprecated(note = "use `Fetch::stored_archive`")]
    pub fn archive_file(&self, url: &str, sha256: &str) -> Result<Utf8PathBuf, SourceError> {
        self.stored_archive(url, &parse(sha256)?)
    }
}

fn parse(text: &str) -> Result<Sha256, SourceError> {
    let parsed = text.parse().ok().filter(|_| text.len() == 64);
    parsed.ok_or_else(|| SourceError::BadPin { key: "sha256", value: text.to_owned(), digits: 64 })
}

impl Patch {
    #[deprecated(note = "use `Patch::digest`")]
    pub fn sha256(&self) -> String {
        self.digest().to_string()
    }
}

/// The tree digest of all that is in a folder but `.git`. Only tests need it, to compare a checkout with its source.
///
/// Windows has no executable bits, and a checkout there has no links, so there it can differ from the source's own.
#[deprecated(note = "use `Fetched::tree_digest`")]
pub fn tree_digest(dir: &Utf8Path) -> Result<String, SourceError> {
    Ok(local::scan(dir, &mut |_, _| Ok(true))?.digest().to_string())
}
