//! The files of `.dist-info` while they are being rewritten.

use std::collections::BTreeMap;

use crate::Member;

/// Files of `.dist-info` that backends write with the platform's line ends.
pub(super) const GENERATED_TEXT: [&str; 5] =
    ["dependency_links.txt", "entry_points.txt", "namespace_packages.txt", "top_level.txt", "zip-safe"];
/// RECORD is written afresh, which voids its signatures.
pub(super) const STALE: [&str; 3] = ["RECORD", "RECORD.jws", "RECORD.p7s"];

pub(super) enum Contents<'a> {
    Copied(&'a Member),
    Written(Vec<u8>),
}

pub(super) type Files<'a> = BTreeMap<String, Contents<'a>>;

/// Whether a path inside `.dist-info` names a file that normalising itself writes or drops.
pub(super) fn is_reserved(path: &str) -> bool {
    matches!(path, "METADATA" | "WHEEL") || STALE.contains(&path) || GENERATED_TEXT.contains(&path)
}
