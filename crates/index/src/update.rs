//! Changes an index's manifest in one step, and brings its pages into line.

use std::time::Duration;

use crate::{Destination, IndexError, Manifest, Result, page, simple};

/// A failed conditional write means that another publisher succeeded, so retries always make progress.
const ROUNDS: u32 = 60;

/// Calls `change` on the newest manifest until no other publisher comes between. `change` says whether it changed
/// anything. When this returns, no page lists what the returned manifest does not.
pub(crate) fn update(
    destination: &Destination,
    mut change: impl FnMut(&mut Manifest) -> Result<bool>,
) -> Result<Manifest> {
    for round in 1..=ROUNDS {
        let (mut manifest, state) = destination.load()?;
        let is_new = change(&mut manifest)?;
        if is_new {
            manifest.serial += 1;
            manifest.upload_times.stamp(manifest.wheels.iter().map(|entry| &entry.file));
        }
        let pages = simple::pages(&manifest)
            .into_iter()
            .chain(page::pages(&manifest))
            .chain(manifest.signers.pages())
            .collect();
        if destination.commit(&state, is_new.then(|| manifest.to_json()).as_deref(), &pages)? {
            return Ok(manifest);
        }
        (destination.say)("another publisher came first; merging");
        spokeshave_host::sleep(Duration::from_millis(u64::from(round * 20 + std::process::id() % 97)))?;
    }
    Err(IndexError::unavailable(format!("the index changed under us {ROUNDS} times"), "publish again; nothing is lost"))
}
