//! Lines of wheels: those that serve the same users, so that the newest takes the place of the others.

use std::{
    collections::{BTreeMap, BTreeSet},
    num::NonZeroUsize,
};

use spokeshave_recipe::{Os, Version};
use spokeshave_wheel::WheelName;

use crate::{Entry, Manifest};

/// What the wheels of one line have in common.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Line<'a> {
    name: &'a str,
    recipe: &'a str,
    os: Option<Os>,
    python_and_abi: Option<(String, String)>,
    torch: Option<String>,
    sdk: Option<String>,
    targets: String,
}

impl Entry {
    pub(crate) fn line(&self) -> Line<'_> {
        Line {
            name: &self.name,
            recipe: &self.recipe,
            os: self.os,
            python_and_abi: self.file.parse().ok().map(|name: WheelName| (name.python, name.abi)),
            torch: self.torch_label().map(|torch| without_nightly(&torch)),
            sdk: self.sdk.as_ref().map(|sdk| format!("{} {}", sdk.backend, without_nightly(&sdk.version))),
            targets: self.targets.to_string(),
        }
    }
}

/// All nightlies of one release count as one, or each night would start a line that is never retired.
fn without_nightly(version: &str) -> String {
    match version.parse::<Version>() {
        Ok(nightly) if nightly.any_prerelease() => format!("{} nightly", nightly.only_release()),
        // Some of AMD's labels hold a date in place of the SDK's version.
        _ if version.len() == 8 && version.bytes().all(|byte| byte.is_ascii_digit()) => "nightly".to_owned(),
        _ => version.to_owned(),
    }
}

impl Manifest {
    /// The files that are older than the newest `keep` versions of their line, and that no other wheel needs.
    ///
    /// Yanked wheels do not count towards `keep`, so bad nights never push out the last good one.
    pub(crate) fn beyond(&self, keep: NonZeroUsize) -> BTreeSet<String> {
        let mut lines: BTreeMap<Line, BTreeSet<_>> = BTreeMap::new();
        for entry in self.wheels.iter().filter(|entry| entry.yanked.is_none()) {
            lines.entry(entry.line()).or_default().insert(&entry.version);
        }
        let oldest_kept = |entry: &Entry| lines.get(&entry.line())?.iter().rev().nth(keep.get() - 1).copied();
        let (old, kept): (Vec<&Entry>, Vec<&Entry>) =
            self.wheels.iter().partition(|entry| oldest_kept(entry).is_some_and(|oldest| entry.version < *oldest));
        let needed: BTreeSet<&String> =
            kept.into_iter().flat_map(|entry| self.with_all_needs(entry)).map(|entry| &entry.file).collect();
        old.into_iter().map(|entry| &entry.file).filter(|file| !needed.contains(file)).cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn nightlies_share_a_line_that_their_release_is_not_in() {
        let lines = ["2.15.0.dev20260801", "2.15.0a0", "2.15.0", "2.15.stable", "20260801"].map(super::without_nightly);
        assert_eq!(lines, ["2.15.0 nightly", "2.15.0 nightly", "2.15.0", "2.15.stable", "nightly"]);
    }
}
