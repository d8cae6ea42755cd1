//! What a folder, a bucket and a GitHub repository each provide.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::{Candidate, Result};

/// Text by its path below the index's top.
pub(crate) type Pages = BTreeMap<String, String>;

/// The manifest's version, for a conditional write: a digest, ETag or commit. `None` if there is no manifest.
pub(crate) type State = Option<String>;

/// A place that holds an index's files: a folder, a bucket or a GitHub repository.
pub(super) trait Storage {
    /// The manifest's bytes, if there is one.
    fn load(&self) -> Result<(Option<Vec<u8>>, State)>;

    /// Stores a wheel with the files beside it, and returns its address.
    fn upload(&self, candidate: &Candidate) -> Result<String>;

    /// Writes the manifest, if given, and each stale page. Returns false if the index is no longer in `state`.
    fn commit(&self, state: &State, manifest: Option<&[u8]>, pages: &Pages) -> Result<bool>;

    /// The size from which a file is refused, and what to call the limit in a message.
    fn limit(&self) -> Option<(u64, &'static str)> {
        None
    }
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
