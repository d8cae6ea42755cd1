//! For each SDK, torch and single GPU, the wheels that run there.
//!
//! A wheel's own group goes by its whole list of targets, so one user's wheels can be in several groups.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
};

use spokeshave_recipe::{Backend, GpuTarget, TorchPin};

use crate::{Entry, Manifest, Sdk, describe::group_name};

/// Keeps these names apart from that of a wheel's own group for the same single target.
const PREFIX: &str = "for-";

/// By the folder below `simple/`. There is one for each card that a wheel with an SDK names, with that wheel's torch and
/// with every other torch of the index that it runs beside.
pub(crate) fn card_groups(manifest: &Manifest) -> BTreeMap<String, Vec<&Entry>> {
    let with_sdk = manifest.wheels.iter().filter_map(|entry| Some((entry.sdk.as_ref()?, entry)));
    let setups: BTreeMap<_, _> = with_sdk
        .filter(|(sdk, _)| sdk.backend != Backend::Cpu)
        .map(|(sdk, example)| (group_name(Some(sdk), example.torch_label().as_deref(), None), (sdk, example)))
        .collect();
    let mut groups = BTreeMap::new();
    for (sdk, example) in setups.into_values() {
        let torch = example.torch_label();
        let running: Vec<&Entry> = manifest.wheels.iter().filter(|entry| runs_beside(entry, sdk, example)).collect();
        for card in GpuTarget::all_cards().filter(|card| card.backend() == sdk.backend) {
            if running.iter().any(|entry| entry.gpus.contains(&card)) {
                let own =
                    running.iter().copied().filter(|entry| entry.targets.is_empty() || entry.gpus.contains(&card));
                let name = group_name(Some(sdk), torch.as_deref(), Some(&card.to_string().replace('_', "")));
                groups.insert(format!("{PREFIX}{name}"), own.collect());
            }
        }
    }
    groups
}

/// pip takes the highest version, and a label has the targets before the revision. So where a card's index has a later
/// revision that sorts lower, the earlier one is shown as yanked: pip then takes it only if it is named.
pub(crate) fn yank_superseded(files: &mut [Cow<Entry>]) {
    let release_and_tags =
        |entry: &Entry| (entry.version.clone().without_local(), entry.file.splitn(3, '-').last().map(str::to_owned));
    let usable = files.iter().filter(|entry| entry.yanked.is_none());
    let in_order: BTreeSet<_> = usable
        .map(|entry| ((entry.commit_date(), entry.revision()), entry.version.clone(), release_and_tags(entry)))
        .collect();
    let latest: BTreeMap<_, _> = in_order.into_iter().map(|(_, version, key)| (key, version)).collect();
    for entry in files.iter_mut().filter(|entry| entry.yanked.is_none()) {
        if let Some(version) = latest.get(&release_and_tags(entry)).filter(|version| **version < entry.version) {
            entry.to_mut().yanked = Some(format!("{version} is a later revision for this card"));
        }
    }
}

/// Whether `entry` runs with `sdk`, and with every torch that `example` is for.
fn runs_beside(entry: &Entry, sdk: &Sdk, example: &Entry) -> bool {
    match (entry.torch.as_ref().zip(entry.torch_pin()), &example.torch) {
        (None, _) => entry.runs_with(sdk),
        // A torch is built for one exact SDK.
        (Some((_, TorchPin::Exact)), _) => {
            entry.torch_label() == example.torch_label() && entry.sdk.as_ref().is_none_or(|own| own == sdk)
        }
        (Some((own, pin)), Some(torch)) => {
            // A foreign wheel may name only the major version, which says too little for a series.
            let is_known =
                pin == TorchPin::Stable || sdk.version.contains('.') || entry.sdk.as_ref().is_none_or(|own| own == sdk);
            Some(pin) >= example.torch_pin() && pin.serves(own, torch) && entry.runs_with(sdk) && is_known
        }
        (Some(_), None) => false,
    }
}
