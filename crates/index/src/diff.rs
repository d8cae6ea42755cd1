//! What came, went and changed between two states of an index, and why.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::{Entry, Index, fit::spell_sdk};

/// One wheel that differs between two indexes.
#[derive(Debug, Serialize)]
pub struct WheelChange {
    pub file: String,
    /// `came`, `went` or `changed`.
    pub change: &'static str,
    /// Never empty.
    pub why: Vec<String>,
}

/// By file name.
pub fn diff(before: &Index, after: &Index) -> Vec<WheelChange> {
    let files: BTreeSet<&String> =
        [before, after].iter().flat_map(|index| &index.manifest.wheels).map(|entry| &entry.file).collect();
    let compare = |file: &String| {
        let (change, why) = match (before.manifest.get(file), after.manifest.get(file)) {
            (Some(old), Some(new)) => ("changed", [of_listing(old, new), of_build(old, new)].concat()),
            (None, Some(new)) => ("came", arrival(before, new)),
            (old, None) => ("went", vec![departure(after, old?)]),
        };
        (!why.is_empty()).then(|| WheelChange { file: file.clone(), change, why })
    };
    files.into_iter().filter_map(compare).collect()
}

/// How a new wheel differs from the newest earlier one of its line, or else from the most alike of its package.
fn arrival(before: &Index, new: &Entry) -> Vec<String> {
    if before.manifest.retired.contains_key(&new.file) {
        return vec!["listed again after it was retired".to_owned()];
    }
    let namesakes = before.manifest.wheels.iter().filter(|old| old.name == new.name);
    let closeness = |old: &&Entry| {
        let distance = if old.line() == new.line() { 0 } else { 1 + of_build(old, new).len() };
        (std::cmp::Reverse(distance), old.version.clone())
    };
    let why = match namesakes.max_by_key(closeness) {
        Some(old) => Some(of_build(old, new))
            .filter(|why| !why.is_empty())
            .unwrap_or_else(|| vec![format!("version {} -> {}", old.version, new.version)]),
        None => vec!["a new package".to_owned()],
    };
    why.into_iter().chain(new.is_foreign().then(|| "built elsewhere".to_owned())).collect()
}

fn departure(after: &Index, old: &Entry) -> String {
    let line = old.line();
    let newest = after
        .manifest
        .wheels
        .iter()
        .filter(|new| new.name == old.name && new.line() == line)
        .map(|new| &new.version)
        .max();
    let how = if after.manifest.retired.contains_key(&old.file) { "retired" } else { "not in the second index" };
    newest.map_or(how.to_owned(), |newest| format!("{how}; the newest of its line is {newest}"))
}

fn of_listing(old: &Entry, new: &Entry) -> Vec<String> {
    let yank = new.yanked.as_ref().map_or("no longer yanked".to_owned(), |reason| format!("yanked: {reason}"));
    let changes = [
        (old.sha256 != new.sha256, format!("other bytes: {} -> {}", old.sha256.short(12), new.sha256.short(12))),
        (old.yanked != new.yanked, yank.trim_end_matches(": ").to_owned()),
        (old.signed != new.signed, if new.signed { "signed" } else { "no longer signed" }.to_owned()),
        (old.sha256 == new.sha256 && old.provenance_sha256 != new.provenance_sha256, "another provenance".to_owned()),
    ];
    changes.into_iter().filter_map(|(applies, text)| applies.then_some(text)).collect()
}

fn of_build(old: &Entry, new: &Entry) -> Vec<String> {
    let (old, new) = (facts(old), facts(new));
    let names: BTreeSet<&&str> = old.keys().chain(new.keys()).collect();
    let spell = |value: Option<&String>| value.map_or("none", String::as_str).to_owned();
    let changed = names.into_iter().filter(|name| old.get(*name) != new.get(*name));
    changed.map(|name| format!("{name} {} -> {}", spell(old.get(name)), spell(new.get(name)))).collect()
}

/// What the manifest knows of a wheel's build, by name.
fn facts(entry: &Entry) -> BTreeMap<&str, String> {
    let Entry { origin, .. } = entry;
    let known = [
        ("version", Some(entry.version.clone().without_local().to_string())),
        ("revision", entry.revision().map(|revision| revision.to_string())),
        ("recipe", Some(entry.recipe.clone())),
        ("tags", entry.file.trim_end_matches(".whl").splitn(3, '-').last().map(str::to_owned)),
        ("torch", entry.torch_served()),
        ("SDK", entry.sdk.as_ref().map(spell_sdk)),
        ("targets", Some(entry.targets.to_string())),
        ("source", origin.source.clone()),
        ("commit", origin.commit.as_ref().map(|commit| commit.chars().take(12).collect())),
        ("patches", Some(origin.patches.join(", "))),
        ("toolchain", Some(origin.toolchain.clone())),
        ("needs", Some(entry.needs.join(", "))),
        ("rules", (!entry.is_foreign()).then(|| origin.rules.to_string())),
    ];
    let tools = origin.tools.iter().map(|(name, version)| (name.as_str(), Some(version.clone())));
    tools.chain(known).filter_map(|(name, value)| Some((name, value.filter(|value| !value.is_empty())?))).collect()
}
