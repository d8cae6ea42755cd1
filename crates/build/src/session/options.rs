//! The choices of one run.

use std::time::Instant;

use spokeshave_provenance::PrivateKey;
use spokeshave_recipe::CellPlan;
use spokeshave_shim::protocol::{Shard, SharedCache};

use super::vendored::Manifest;

/// The command line's choices. None of them changes a wheel's bytes, apart from `any_toolchain`.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// Refuse to write a lock or a digest.
    pub locked: bool,
    pub offline: bool,
    /// Reuse no wheel and no object.
    pub no_cache: bool,
    /// Also run the checks that a recipe marks as opt-in.
    pub all_checks: bool,
    /// Work out a missing digest or lock, but write it nowhere.
    pub read_only: bool,
    /// Build each cell twice, and fail it if the bytes differ.
    pub check_reproducible: bool,
    /// When reproducing, go on with other tools than the recorded ones.
    pub any_toolchain: bool,
    /// The manifest of vendored inputs. [`Vendored::open`](super::Vendored::open) has made their files available.
    pub vendored: Option<Manifest>,
    /// Bytes for all compiles together. `None` takes what is available.
    pub memory: Option<u64>,
    pub shared_cache: Option<SharedCache>,
    /// Make no wheel, and only this part of the objects.
    pub shard: Option<Shard>,
    /// Signs each wheel's provenance as the wheel is delivered.
    pub signing_key: Option<PrivateKey>,
    /// When to stop building.
    pub deadline: Option<Instant>,
}

impl Options {
    /// Whether the recipe makes its imports and GPU test opt-in, and they were not asked for.
    pub(crate) fn skips_runtime_checks(&self, plan: &CellPlan) -> bool {
        plan.verify.opt_in && !self.all_checks
    }
}
