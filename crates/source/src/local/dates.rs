//! Picks the files of a `path` source whose times tell what is out of date.

use std::collections::{BTreeMap, BTreeSet};

use camino::Utf8Path;

use super::listing::Listing;
use crate::{paths, walk::start_of};

/// Files that share a stem and have only these extensions were all written by hand, as `k.c` and `k.h` are.
const SIDE_BY_SIDE: [&str; 10] = ["c", "cc", "cpp", "cxx", "cu", "cuh", "hip", "h", "hh", "hpp"];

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
    let related = sharing_a_stem(kept.clone());
    let says_so = |path: &str| {
        let start = String::from_utf8_lossy(&start_of(&dir.join(path))).to_lowercase();
        ["generated", "do not edit", "made by"].iter().any(|words| start.contains(words))
    };
    kept.filter(|path| has_makefile || with_template.contains(path) || related.contains(path) || says_so(path))
        .collect()
}

/// Files such as `k.in` and `k.py`, of which one may be made from the other.
fn sharing_a_stem<'a>(files: impl Iterator<Item = &'a str>) -> BTreeSet<&'a str> {
    let mut by_stem = BTreeMap::<&str, Vec<&str>>::new();
    for path in files.filter(|path| !["setup.py", "setup.cfg"].contains(&paths::name(path))) {
        if let Some((stem, _)) = paths::name(path).split_once('.').filter(|(stem, _)| !stem.is_empty()) {
            by_stem.entry(stem).or_default().push(path);
        }
    }
    let is_plain = |path: &&str| Utf8Path::new(path).extension().is_some_and(|end| SIDE_BY_SIDE.contains(&end));
    let name_differs = |group: &Vec<&str>| group.iter().any(|path| paths::name(path) != paths::name(group[0]));
    by_stem.into_values().filter(|group| name_differs(group) && !group.iter().all(is_plain)).flatten().collect()
}
