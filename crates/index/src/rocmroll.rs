//! An entry for ROCmRoll's `package-profiles.json`, which hands its address to pip as it is.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use spokeshave_recipe::{Backend, GpuTarget};

use crate::{Entry, Manifest};

/// ROCmRoll knows nothing of Python or torch, so all that the entry can rule out is the other GPUs.
pub fn rocmroll_entry(manifest: &Manifest, entry: &Entry, address: &str) -> Value {
    let spell = |target: &GpuTarget| target.family().map(|family| format!("{}X", &family[..family.len() - 1]));
    let served: BTreeSet<String> = entry.gpus.iter().filter_map(spell).collect();
    let others = GpuTarget::all_cards().filter(|card| card.backend() == Backend::Rocm && !entry.gpus.contains(card));
    // ROCmRoll names most GPUs by family and some one by one, so both spellings are listed.
    let names = others
        .flat_map(|card| spell(&card).filter(|family| !served.contains(family)).into_iter().chain([card.to_string()]));
    let skipped: BTreeSet<String> = names.filter(|_| !entry.targets.is_empty()).collect();
    let mut fields = json!({
        "name": entry.name, "source": "url", "url": format!("{address}#sha256={}", entry.sha256), "required": false,
        "skipArchitectures": skipped,
    });
    if !entry.needs.is_empty() {
        fields["dependsOn"] = entry.needs.iter().filter_map(|file| Some(manifest.get(file)?.name.as_str())).collect();
    }
    fields
}
