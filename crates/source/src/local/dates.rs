//! Picks the files of a `path` source whose times tell what is out of date.

use std::collections::BTreeSet;

use camino::Utf8Path;

use super::listing::Listing;
use crate::{paths, walk::start_of};

/// The files among `kept` whose times tell something: those that differ from the commit.
///
/// Without a commit that would be all of them, and no two copies of a folder would be alike. So there it takes a sign
/// that something is generated. A wrong sign costs nothing, since the build's own tools decide what to make again.
pub(super) fn telling<'a>(dir: &Utf8Path, listing: &Listing, kept: &[&'a str]) -> Vec<&'a str> {
    let kept = kept.iter().copied();
    if listing.has_commit {
        return kept.filter(|path| !listing.as_committed.contains(*path)).collect();
    }
    let has_makefile = kept.clone().any(paths::is_makefile);
    let with_template: BTreeSet<&str> = kept.clone().filter_map(|path| Some(path.rsplit_once('.')?.0)).collect();
    let says_so = |path: &str| {
        let start = String::from_utf8_lossy(&start_of(&dir.join(path))).to_lowercase();
        ["generated", "do not edit", "made by"].iter().any(|words| start.contains(words))
    };
    kept.filter(|path| has_makefile || with_template.contains(path) || says_so(path)).collect()
}
