//! What a sample of a build has found.

use serde::Serialize;

/// The size of a build, and what it would lack.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Sample {
    /// The source files that the whole build compiles. One that is compiled twice counts twice.
    pub files: usize,
    /// How many of them the sample has compiled, or found in the cache.
    pub compiled: usize,
    /// The whole build on this machine, with an empty cache. `None` if the sample failed.
    pub estimated_seconds: Option<f64>,
    /// The same, now that the sample's objects are cached.
    pub remaining_seconds: Option<f64>,
    /// The bytes that its compilers take together, at most.
    pub peak_memory: Option<u64>,
    /// A sentence for each expected module and target that the wheel would not have.
    pub lacks: Vec<String>,
    pub warnings: Vec<String>,
}
