//! Patches that no longer apply.

use std::collections::BTreeMap;

use spokeshave_recipe::CellPlan;

use crate::{BuildError, Pins, Result};

impl Pins<'_> {
    /// The cell without those of its patches that no longer apply, and why each does not.
    pub(super) fn without_stale_patches(&self, plan: &CellPlan) -> Result<(CellPlan, Vec<BuildError>)> {
        let (mut plan, mut stale, patches) = (plan.clone(), Vec::new(), self.project.patches(plan)?);
        if !patches.is_empty() {
            let scratch = self.session.host.store.temp_dir()?;
            self.source()?.checkout(scratch.path())?;
            for patch in patches {
                if let Err(error) = patch.apply(scratch.path()) {
                    plan.source.patches.retain(|name| name != patch.name());
                    stale.push(error.into());
                }
            }
        }
        Ok((plan, stale))
    }

    /// Of all cells, each message once.
    pub(super) fn stale_patches(&self) -> Result<Vec<BuildError>> {
        let lists: BTreeMap<_, _> = self.project.plans.iter().map(|plan| (&plan.source.patches, plan)).collect();
        let mut stale = BTreeMap::new();
        for plan in lists.into_values() {
            stale.extend(self.without_stale_patches(plan)?.1.into_iter().map(|error| (error.to_string(), error)));
        }
        Ok(stale.into_values().collect())
    }
}
