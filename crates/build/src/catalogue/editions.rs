//! A recipe's cells as earlier releases planned them.
//!
//! Shipped toolchain files and GPU families are inputs of a cell, and an upgrade may change them. A lock or a published
//! wheel from before the upgrade must stay current, so its digest is also compared with those of the earlier plans.

use std::collections::BTreeMap;

use spokeshave_recipe::{CellPlan, Document, Recipe, Rules};

use super::{files::Catalogue, planning::plan_cells, recipe::LoadedRecipe};

/// By cell id. It is empty while no shipped file and no family has changed.
#[derive(Default)]
pub(crate) struct EarlierPlans(BTreeMap<String, Vec<CellPlan>>);

impl EarlierPlans {
    pub(crate) fn new(loaded: &LoadedRecipe) -> Self {
        Self::among(loaded, Catalogue::shipped_versions)
    }

    /// `shipped` gives every shipped version of the toolchain file at a path.
    pub(crate) fn among(loaded: &LoadedRecipe, shipped: impl Fn(&str) -> Vec<Document>) -> Self {
        // Each list starts with today's.
        let mut rule_sets = vec![loaded.rules];
        rule_sets.extend(Rules::ALL.iter().filter(|rules| rules.gpu_families != loaded.rules.gpu_families));
        let versions = |today: &Document| {
            let mut others = shipped(&today.name);
            // A file that the user wrote has no earlier versions: a change to it is a change of inputs.
            let is_shipped = others.contains(today);
            others.retain(|other| is_shipped && other != today);
            others.dedup();
            [vec![today.clone()], others].concat()
        };
        let toolchains = versions(&loaded.toolchain.file);
        let hosts: Vec<_> =
            loaded.host_file.as_ref().map_or(vec![None], |file| versions(file).into_iter().map(Some).collect());

        let pairs = || toolchains.iter().flat_map(|toolchain| hosts.iter().map(move |host| (toolchain, host)));
        let editions =
            rule_sets.iter().flat_map(|rules| pairs().map(move |(toolchain, host)| (rules, toolchain, host)));
        let mut earlier = Self::default();
        for (rules, toolchain, host) in editions.skip(1) {
            // An edition that cannot plan this recipe never built it.
            let recipe = Recipe::parse(rules, &loaded.recipe.name, loaded.recipe.text.clone());
            let planned = recipe.and_then(|recipe| plan_cells(rules, &recipe, toolchain.clone(), host.clone()));
            for plan in planned.into_iter().flat_map(|(_, plans)| plans) {
                earlier.0.entry(plan.cell.id.clone()).or_default().push(plan);
            }
        }
        earlier
    }

    pub(crate) fn of(&self, plan: &CellPlan) -> &[CellPlan] {
        self.0.get(&plan.cell.id).map_or(&[], Vec::as_slice)
    }
}
