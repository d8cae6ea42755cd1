//! Finds the pages that need writing without reading them all.

use std::collections::BTreeMap;

use spokeshave_digest::Sha256;

use super::storage::{Pages, SIMPLE, deepest_first};

/// The digest of each page as last written, for destinations where reading them all would be slow.
pub(super) struct Ledger(BTreeMap<String, Sha256>);

impl Ledger {
    pub(super) const FILE: &str = "pages.json";

    /// A missing or damaged ledger is empty, so every page is written again.
    pub(super) fn parse(bytes: Option<&[u8]>) -> Self {
        Self(bytes.and_then(|bytes| serde_json::from_slice(bytes).ok()).unwrap_or_default())
    }

    pub(super) fn stale<'p>(&self, pages: &'p Pages) -> Vec<(&'p str, &'p str)> {
        let stale = pages.iter().filter(|(path, text)| self.0.get(*path) != Some(&Sha256::of(text)));
        let mut stale: Vec<(&str, &str)> = stale.map(|(path, text)| (path.as_str(), text.as_str())).collect();
        deepest_first(&mut stale);
        stale
    }

    /// The installers' pages that were written, and that `pages` no longer has.
    pub(super) fn ended(&self, pages: &Pages) -> Vec<&str> {
        let is_for_installers = |path: &&String| path.split('/').next() == Some(SIMPLE) && !path.contains("..");
        self.0.keys().filter(is_for_installers).filter(|path| !pages.contains_key(*path)).map(String::as_str).collect()
    }

    pub(super) fn text_for(pages: &Pages) -> String {
        let digests: BTreeMap<_, _> = pages.iter().map(|(path, text)| (path, Sha256::of(text))).collect();
        serde_json::json!(digests).to_string()
    }
}
