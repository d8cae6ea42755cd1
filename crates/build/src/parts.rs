//! A key's ingredients by name, so that two keys can be compared in words.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use spokeshave_recipe::Sha256;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Parts(BTreeMap<String, Part>);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Part {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    version: String,
    digest: Sha256,
}

impl Parts {
    pub(crate) fn add(&mut self, name: impl Into<String>, value: &impl Serialize) {
        self.add_versioned(name, "", value);
    }

    pub(crate) fn add_versioned(&mut self, name: impl Into<String>, version: &str, value: &impl Serialize) {
        self.0.insert(name.into(), Part { version: version.to_owned(), digest: Sha256::of_json(value) });
    }

    /// What changed comes first, since it is often why something else came or went.
    pub(crate) fn changes_since(&self, earlier: &Self) -> Vec<String> {
        let changed = self.0.iter().filter_map(|(name, now)| {
            let was = earlier.0.get(name).filter(|was| *was != now)?;
            let moved = format!("{name} went from {} to {}", was.version, now.version);
            Some(if was.version == now.version { format!("{name} changed") } else { moved })
        });
        let only = |these: &Self, others: &Self, verb: &str| -> Vec<String> {
            these.0.keys().filter(|name| !others.0.contains_key(*name)).map(|name| format!("{name} {verb}")).collect()
        };
        changed.chain(only(self, earlier, "is new")).chain(only(earlier, self, "is gone")).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_change_has_its_words() {
        let parts = |list: &[(&str, &str, u8)]| {
            let mut parts = Parts::default();
            list.iter().for_each(|(name, version, value)| parts.add_versioned(*name, version, value));
            parts
        };
        let earlier = parts(&[("same", "", 1), ("patch", "", 1), ("gcc", "12", 1), ("old", "", 1)]);
        let now = parts(&[("same", "", 1), ("patch", "", 2), ("gcc", "13", 2), ("fresh", "", 1)]);
        assert_eq!(
            now.changes_since(&earlier),
            ["gcc went from 12 to 13", "patch changed", "fresh is new", "old is gone"]
        );
    }
}
