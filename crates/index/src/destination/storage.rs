//! What a folder, a bucket and a GitHub repository each provide.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use spokeshave_digest::Sha256;

use crate::{Candidate, Result};

/// The folder that has one for each wheel, in an index that holds its own files.
pub(super) const FILES: &str = "files";

/// The folder of the pages that installers read.
pub(super) const SIMPLE: &str = "simple";

/// Text by its path below the index's top.
pub(crate) type Pages = BTreeMap<String, String>;

/// The manifest's version, for a conditional write: a digest, ETag or commit. `None` if there is no manifest.
pub(crate) type State = Option<String>;

/// What is stored under a name.
#[derive(PartialEq)]
pub(crate) enum Found {
    Nothing,
    Digest(Sha256),
    /// A file whose digest the service does not tell.
    Unknown,
}

impl Found {
    /// Whether it is surely not the file with this digest.
    pub(crate) fn differs_from(&self, sha256: &Sha256) -> bool {
        match self {
            Self::Nothing => true,
            Self::Digest(own) => own != sha256,
            Self::Unknown => false,
        }
    }
}

/// A place that holds an index's files: a folder, a bucket or a GitHub repository.
///
/// A *shelf* holds a wheel and the files beside it: a folder below the top, or a release.
pub(super) trait Storage {
    /// The manifest's bytes, if there is one.
    fn load(&self) -> Result<(Option<Vec<u8>>, State)>;

    /// `None` for an address that `publish` did not write.
    fn shelf_of(&self, url: &str, wheel: &str) -> Option<String> {
        let folder = url.strip_suffix(&encode(wheel))?.strip_suffix('/')?;
        let id = folder.strip_prefix(FILES)?.strip_prefix('/')?;
        id.bytes().all(|digit| digit.is_ascii_hexdigit()).then(|| folder.to_owned())
    }

    fn find(&self, shelf: &str, name: &str) -> Result<Found>;

    /// For the small files beside a wheel.
    fn read(&self, shelf: &str, name: &str) -> Result<Option<Vec<u8>>>;

    /// Stores each wheel with the files beside it, and returns their addresses in order.
    fn upload(&self, candidates: &[&Candidate]) -> Result<Vec<String>>;

    /// A name that is not there is passed over. Returns false if the shelf cannot be changed.
    fn delete(&self, shelf: &str, names: &[String]) -> Result<bool>;

    /// Writes the manifest, if given, and each stale page, and removes or empties those below [`SIMPLE`] that `pages` lacks.
    /// Returns false if the index is no longer in `state`.
    fn commit(&self, state: &State, manifest: Option<&[u8]>, pages: &Pages) -> Result<bool>;

    /// The size from which a file is refused, and what to call the limit in a message.
    fn limit(&self) -> Option<(u64, &'static str)> {
        None
    }

    /// Takes the user's word that nobody else publishes meanwhile.
    fn assume_sole_publisher(&mut self) {}
}

pub(super) fn address_in_files(candidate: &Candidate) -> String {
    format!("{}/{}", candidate.folder(), encode(&candidate.entry.file))
}

/// Percent-encodes a file name. Some servers read a raw `+` as a space.
pub(super) fn encode(name: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(name, RESERVED).to_string()
}

/// Orders pages for writing, so that no page links to one that is not there yet.
pub(super) fn deepest_first(pages: &mut [(&str, &str)]) {
    pages.sort_by_key(|(path, _)| (std::cmp::Reverse(path.matches('/').count()), *path == "index.html"));
}
