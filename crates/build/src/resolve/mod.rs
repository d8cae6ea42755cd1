//! From a cell's plan to a [`ResolvedCell`]: its source, lock, tools and keys. Nothing here builds a wheel.

mod backend;
mod cell;
pub(crate) mod feasibility;
mod fingerprint;
mod fitting;
pub(crate) mod git_pins;
mod graph;
mod kept_locks;
mod locker;
mod pinned;
mod recorded;
mod requirements;
pub(crate) mod secrets;
mod source_cache;
#[cfg(test)]
mod tests;
mod vendor;

pub(crate) use backend::ask_for_metadata;
pub(crate) use cell::{BuiltWheel, ResolvedCell};
pub(crate) use fingerprint::{ExtraChecks, Fingerprint};
pub use fitting::fit_recipe;
pub use graph::RecipeGraph;
pub use locker::Relock;
pub(crate) use recorded::{RecordedCell, announce};
pub(crate) use requirements::Declared;
pub use vendor::{vendor_cells, vendor_wheel};
