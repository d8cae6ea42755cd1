//! `select` with no name.

use serde_json::{Value, json};
use spokeshave_index::{Entry, Inventory, Offer};

use super::{Chooser, describe};
use crate::{
    failure::{Exit, Result},
    output,
};

impl Chooser<'_> {
    pub(super) fn list(&self) -> Result {
        let inventory = Inventory::of(&self.index.manifest, self.environment);
        if self.environment.gpu.is_none() && self.index.manifest.wheels.iter().any(|entry| !entry.targets.is_empty()) {
            output::say("note: no GPU was found, so no wheel that needs one is listed; name the card with `--gpu`");
        }
        let installed = |entry: &Entry| self.environment.installed(&entry.name).map(|version| version.to_string());
        if self.wants_json() {
            let fitting = |entry: &&Entry| -> Result<Value> {
                let mut document = describe(&Offer::listed(self.index, entry)?);
                document["installed"] = json!(installed(entry));
                Ok(document)
            };
            let fitting = inventory.fitting.iter().map(fitting).collect::<Result<Vec<_>>>()?;
            let outgrown = &inventory.no_longer_fitting;
            output::json(
                &json!({ "environment": self.environment, "fitting": fitting, "no_longer_fitting": outgrown }),
            );
            return Ok(Exit::Done);
        }
        let row = |entry: &&Entry| {
            let same_or_other =
                |own: String| if own == entry.version.to_string() { "the same".to_owned() } else { own };
            let version = format!("{}{}", entry.version, if entry.is_foreign() { ", built elsewhere" } else { "" });
            vec![entry.name.clone(), version, installed(entry).map(same_or_other).unwrap_or_default()]
        };
        match inventory.fitting.is_empty() {
            true => output::line(
                "No wheel of this index fits. Give a package's name to learn why, and `--build` to build it.",
            ),
            false => output::table(&["FITS", "VERSION", "INSTALLED"], inventory.fitting.iter().map(row)),
        }
        for wheel in &inventory.no_longer_fitting {
            let reasons = wheel.reasons.join("\n  ");
            output::line(&format!("\n{} {} is installed, but no longer fits:\n  {reasons}", wheel.name, wheel.version));
        }
        Ok(Exit::Done)
    }
}
