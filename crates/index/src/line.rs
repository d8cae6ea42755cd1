//! Lines of wheels: those that serve the same users, so that the newest takes the place of the others.

use std::{
    collections::{BTreeMap, BTreeSet},
    num::NonZeroUsize,
};

use spokeshave_recipe::{Os, Version, requirement_name};
use spokeshave_wheel::WheelName;

use crate::{Entry, Manifest, requirement::range_of};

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
    /// What else may tell foreign wheels' users apart: the platform tag, and the label's words, such as `cxx11abiTRUE`.
    variant: Option<String>,
}

impl Entry {
    pub(crate) fn line(&self) -> Line<'_> {
        let name: Option<WheelName> = self.file.parse().ok();
        let words = || self.label().replace(|c: char| c.is_ascii_digit(), "");
        Line {
            variant: name.as_ref().filter(|_| self.is_foreign()).map(|name| format!("{} {}", name.platform, words())),
            name: &self.name,
            recipe: &self.recipe,
            os: self.os,
            python_and_abi: name.map(|name| (name.python, name.abi)),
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
    pub(crate) fn beyond(&self, keep: NonZeroUsize) -> BTreeSet<String> {
        let mut lines: BTreeMap<Line, Vec<&Entry>> = BTreeMap::new();
        self.wheels.iter().for_each(|entry| lines.entry(entry.line()).or_default().push(entry));
        let mut waiting: Vec<&Entry> = lines.values().flat_map(|line| newest(line, keep)).collect();
        let (mut kept, mut asked) = (BTreeSet::new(), BTreeSet::new());
        while let Some(entry) = waiting.pop() {
            if !kept.insert(&entry.file) {
                continue;
            }
            waiting.extend(self.with_all_needs(entry));
            for requirement in entry.requires.iter().filter(|requirement| asked.insert(*requirement)) {
                let (name, Some(range)) = (requirement_name(requirement), range_of(requirement)) else { continue };
                for line in lines.values().filter(|line| line[0].name == name) {
                    let allowed = line.iter().copied().filter(|other| range.contains(&other.version));
                    waiting.extend(allowed.max_by_key(|other| (other.yanked.is_none(), &other.version)));
                }
            }
        }
        self.wheels.iter().map(|entry| &entry.file).filter(|file| !kept.contains(file)).cloned().collect()
    }
}

/// Yanked wheels do not count towards `keep`, so bad nights never push out the last good one. Nor do pre-releases push
/// out the last release, which is what pip installs.
fn newest<'a>(line: &[&'a Entry], keep: NonZeroUsize) -> Vec<&'a Entry> {
    let usable: BTreeSet<&Version> =
        line.iter().filter(|entry| entry.yanked.is_none()).map(|entry| &entry.version).collect();
    let oldest = usable.iter().rev().nth(keep.get() - 1).copied();
    let release = usable.into_iter().rfind(|version| !version.any_prerelease());
    let stays = |entry: &&Entry| Some(&entry.version) >= oldest || Some(&entry.version) == release;
    line.iter().copied().filter(stays).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn nightlies_share_a_line_that_their_release_is_not_in() {
        let lines = ["2.15.0.dev20260801", "2.15.0a0", "2.15.0", "2.15.stable", "20260801"].map(super::without_nightly);
        assert_eq!(lines, ["2.15.0 nightly", "2.15.0 nightly", "2.15.0", "2.15.stable", "nightly"]);
    }
}
