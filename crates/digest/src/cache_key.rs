//! A key's inputs by name, so that two keys can be compared in words.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    key_input::{KeyInput, ToKeyInput},
    sha256::Sha256,
};

/// The digest of each named input. It is small enough to store, and explains a later miss.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CacheKey(BTreeMap<String, Part>);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Part {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    version: String,
    digest: Sha256,
}

impl CacheKey {
    /// The named inputs of a list. Inputs that share a name become one.
    pub fn of(input: &KeyInput) -> Self {
        let mut parts = BTreeMap::<String, Part>::new();
        input.for_each_named(&mut |name, version, input| {
            let digest = match parts.get(name) {
                Some(earlier) => crate::key_list![&earlier.digest, input].digest(),
                None => input.digest(),
            };
            parts.insert(name.to_owned(), Part { version: version.to_owned(), digest });
        });
        Self(parts)
    }

    pub fn add(&mut self, name: impl Into<String>, value: impl ToKeyInput) {
        self.0.insert(name.into(), Part { version: String::new(), digest: value.into_key_input().digest() });
    }

    /// The inputs of both keys, whose names must differ.
    pub fn joined(mut self, other: &Self) -> Self {
        self.0.extend(other.0.clone());
        self
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn digest(&self) -> Sha256 {
        KeyInput::table(self.0.iter().map(|(name, part)| (name, crate::key_table!["digest" => &part.digest]))).digest()
    }

    /// Changed inputs come first, since one is often the reason why another is new or gone.
    pub fn changes_since(&self, earlier: &Self) -> Vec<String> {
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

    fn key(list: &[(&str, &str, u32)]) -> CacheKey {
        let named = list.iter().map(|(name, version, value)| value.key_input().versioned(*name, version));
        CacheKey::of(&KeyInput::list(named))
    }

    #[test]
    fn each_kind_of_change_has_its_words() {
        let earlier = key(&[("same", "", 1), ("patch", "", 1), ("gcc", "12", 1), ("old", "", 1)]);
        let now = key(&[("same", "", 1), ("patch", "", 2), ("gcc", "13", 2), ("fresh", "", 1)]);
        assert_eq!(
            now.changes_since(&earlier),
            ["gcc went from 12 to 13", "patch changed", "fresh is new", "old is gone"]
        );
    }

    #[test]
    fn either_of_two_inputs_with_one_name_is_noticed() {
        let pair = |first, second| key(&[("file", "", first), ("file", "", second)]);
        assert_eq!(pair(2, 1).changes_since(&pair(1, 1)), ["file changed"]);
        assert_eq!(pair(1, 2).changes_since(&pair(1, 1)), ["file changed"]);
    }
}
