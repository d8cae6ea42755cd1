//! Changes an index's manifest in one step, and brings its pages into line.

use std::time::Duration;

use crate::{Destination, IndexError, Result, manifest::ManifestFile, page, simple};

/// A failed conditional write means that another publisher succeeded, so retries always make progress.
const ROUNDS: u32 = 60;

/// Calls `change` on the newest manifest until no other publisher comes between. `change` says whether it changed
/// anything. When this returns, no page lists what the returned manifest does not.
pub(crate) fn update(
    destination: &Destination,
    mut change: impl FnMut(&mut ManifestFile) -> Result<bool>,
) -> Result<ManifestFile> {
    for round in 1..=ROUNDS {
        let (mut file, state) = destination.load()?;
        let is_new = change(&mut file)?;
        if is_new {
            file.manifest.serial += 1;
            file.upload_times.stamp(file.manifest.wheels.iter().map(|entry| &entry.file));
        }
        let pages = simple::pages(&file).into_iter().chain(page::pages(&file)).chain(file.signers.pages()).collect();
        if destination.commit(&state, is_new.then(|| file.to_json()).as_deref(), &pages)? {
            return Ok(file);
        }
        (destination.say)("another publisher came first; merging");
        spokeshave_host::sleep(Duration::from_millis(u64::from(round * 20 + std::process::id() % 97)))?;
    }
    Err(IndexError::unavailable(format!("the index changed under us {ROUNDS} times"), "publish again; nothing is lost"))
}
