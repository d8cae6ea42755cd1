//! What one call's lookups have found on disk. Its passes mostly read the same headers, so those are digested once.

use std::{
    collections::BTreeMap,
    sync::{Mutex, PoisonError},
};

use spokeshave_digest::{CacheKey, Sha256};

use super::inputs::{Inputs, Survey};

/// The state of the files in each list of inputs, by the list's digest. A file may have changed since its state was
/// taken, so these states serve to find objects, never to store them.
#[derive(Default)]
pub(crate) struct Lookups(Mutex<BTreeMap<Sha256, Option<CacheKey>>>);

impl Lookups {
    /// `None` if no cached object can match these inputs.
    pub(super) fn state(&self, survey: &mut Survey, inputs: &Inputs) -> Option<CacheKey> {
        let digest = inputs.digest();
        let mut states = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        states.entry(digest).or_insert_with(|| survey.state(inputs).ok()).clone()
    }
}
