//! Finds the patches that no longer apply.

use std::collections::BTreeMap;

use spokeshave_recipe::CellPlan;

use crate::{
    build_dir::PatchedSource,
    resolve::RecipeGraph,
    session::{BuildError, Result},
};

/// A cell's source with those of its patches that still apply.
pub(super) struct TriedPatches {
    /// The cell without the stale patches.
    pub(super) plan: CellPlan,
    pub(super) source: PatchedSource,
    /// Why each stale patch does not apply.
    pub(super) stale: Vec<BuildError>,
}

impl TriedPatches {
    pub(super) fn of(graph: &RecipeGraph, plan: &CellPlan) -> Result<Self> {
        let patches = graph.recipe().patches(plan)?;
        let source = PatchedSource::unpatched(graph.session.host, graph.source.get()?, plan)?;
        let (mut plan, mut stale) = (plan.clone(), Vec::new());
        for patch in patches {
            if let Err(error) = patch.apply(&source.top) {
                plan.source.patches.retain(|name| name != patch.name());
                stale.push(error.into());
            }
        }
        Ok(Self { plan, source, stale })
    }
}

/// The stale patches of all cells, each message once. `stale` are those of `tried`, whose patches are not tried again.
pub(super) fn in_all_cells(
    graph: &RecipeGraph,
    tried: &CellPlan,
    mut stale: Vec<BuildError>,
) -> Result<Vec<BuildError>> {
    let mut lists: BTreeMap<_, _> = graph.recipe().plans.iter().map(|plan| (&plan.source.patches, plan)).collect();
    lists.retain(|patches, _| **patches != tried.source.patches && !patches.is_empty());
    for plan in lists.into_values() {
        stale.extend(TriedPatches::of(graph, plan)?.stale);
    }
    let by_message: BTreeMap<_, _> = stale.into_iter().map(|error| (error.to_string(), error)).collect();
    Ok(by_message.into_values().collect())
}
