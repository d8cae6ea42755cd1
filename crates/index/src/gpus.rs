//! The cards that an entry lists as able to run its wheel.

use spokeshave_recipe::{GpuTarget, TargetSet};
use spokeshave_wheel::{Code, Inspection};

const NEWER: [&str; 7] = ["gfx1154", "gfx1170", "gfx1171", "gfx1172", "gfx1310", "sm_101", "sm_107"];

pub(crate) fn of_wheel(targets: &TargetSet, inspection: &Inspection) -> Vec<GpuTarget> {
    GpuTarget::all_cards().filter(|card| is_meant_for(targets, card) && inspection.serves(card)).collect()
}

/// Releases before 0.3.0 left the [`NEWER`] cards out of the list of a wheel that only happens to run on them.
pub(crate) fn as_read(targets: &TargetSet, cards: &[GpuTarget]) -> Vec<GpuTarget> {
    let was_left_out = |card: &GpuTarget| !cards.is_empty() && is_newer(card) && is_meant_for(targets, card);
    GpuTarget::all_cards().filter(|card| cards.contains(card) || was_left_out(card)).collect()
}

fn is_newer(card: &GpuTarget) -> bool {
    NEWER.contains(&card.to_string().as_str())
}

/// Whether machine code for one of the targets runs on the card.
pub(crate) fn is_meant_for(targets: &TargetSet, card: &GpuTarget) -> bool {
    targets.iter().any(|target| Code::from(target.clone()).runs_on(&card.clone().into()))
}
