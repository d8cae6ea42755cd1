//! Each compile's last peak memory, time and cache key. They set its next memory claim, feed a sample's estimate, and
//! explain a miss.

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};
use spokeshave_digest::{CacheKey, key_list};

use crate::{protocol::Settings, rewrite::Call};

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct LastCompile {
    /// In bytes.
    pub(crate) peak: u64,
    pub(crate) seconds: f64,
    /// Empty for a call that no cache could keep.
    pub(crate) key: CacheKey,
}

/// The file that holds one compile's [`LastCompile`].
pub(crate) struct History(Utf8PathBuf);

impl History {
    /// All Pythons of a recipe share it, and all cells that compile for the same `targets`.
    pub(crate) fn of(settings: &Settings, call: &Call, targets: &str) -> Self {
        let name = key_list![targets, &settings.torch, &call.sources, &call.output].digest();
        Self(settings.history.join(name.short(20)))
    }

    pub(crate) fn read(&self) -> Option<LastCompile> {
        serde_json::from_slice(&fs_err::read(&self.0).ok()?).ok()
    }

    /// Errors are ignored: without a history, the next compile's memory is just guessed.
    pub(crate) fn write(&self, now: &LastCompile) {
        let _ = fs_err::write(&self.0, serde_json::to_vec(now).unwrap_or_default());
    }
}
