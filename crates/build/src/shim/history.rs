//! What each compile took last time and what it was made from, which sizes the next one and explains its miss.

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};
use spokeshave_recipe::Sha256;

use super::{Settings, rewrite::Call};
use crate::parts::Parts;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Earlier {
    pub(super) peak: u64,
    /// Empty for a call that no cache could keep.
    pub(super) parts: Parts,
}

pub(super) struct History(Utf8PathBuf);

impl History {
    /// One for all Pythons.
    pub(super) fn of(settings: &Settings, call: &Call) -> Self {
        let name = Sha256::of_json(&(&settings.targets, &settings.torch, &call.sources, &call.output));
        Self(settings.history.join(&name.as_str()[..20]))
    }

    pub(super) fn read(&self) -> Option<Earlier> {
        serde_json::from_slice(&fs_err::read(&self.0).ok()?).ok()
    }

    /// A file that is lost or torn reads as none, which costs only a guess.
    pub(super) fn write(&self, now: &Earlier) {
        let _ = fs_err::write(&self.0, serde_json::to_vec(now).unwrap_or_default());
    }
}
