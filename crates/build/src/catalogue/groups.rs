//! Groups of cells that differ only in their Python, and so compile the same GPU kernels.

use std::collections::BTreeMap;

use spokeshave_digest::{KeyInput, Sha256, key_list};
use spokeshave_recipe::CellPlan;

use super::recipe::LoadedRecipe;

/// The groups are in the order of their first cells.
pub fn kernel_groups<'a>(recipe: &LoadedRecipe, plans: &[&'a CellPlan]) -> Vec<Vec<&'a CellPlan>> {
    let (mut places, mut groups) = (BTreeMap::new(), Vec::<Vec<_>>::new());
    for plan in plans {
        let place = *places.entry(settings_apart_from_python(recipe, plan)).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(*plan);
    }
    groups
}

/// Equal for cells that differ in nothing but their interpreter.
pub(crate) fn settings_apart_from_python(recipe: &LoadedRecipe, plan: &CellPlan) -> Sha256 {
    let CellPlan { cell, source, build, added_requires, wheel, .. } = plan;
    let named_python = plan
        .build_templates()
        .chain(wheel.steps.iter().flatten())
        .any(|template| template.uses("python"))
        .then_some(cell.python);
    let version = recipe.version(plan).ok().map(KeyInput::text);
    key_list![cell.os, version, named_python, &cell.torch, &cell.targets, source, build, added_requires, wheel].digest()
}
