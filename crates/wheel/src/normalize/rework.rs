//! A copy of a backend's wheel with members left out or replaced, or with other tags.

use std::collections::{BTreeMap, BTreeSet};

use camino::Utf8PathBuf;

/// What [`rework`](super::rework) changes. Members go by their names in the wheel, and are outside `.dist-info`.
#[derive(Debug, Clone, Default)]
pub struct Rework {
    pub left_out: BTreeSet<String>,
    /// The file that holds each member's new contents.
    pub replaced: BTreeMap<String, Utf8PathBuf>,
    /// The Python tag and the ABI tag.
    pub tag: Option<(String, String)>,
}
