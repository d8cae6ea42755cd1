//! What became of each translation unit of a build.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Unit {
    /// Relative to the source's top.
    pub file: String,
    pub seconds: f64,
    /// The compiler's peak, in bytes. 0 when it did not run, or was too quick to measure.
    pub memory: u64,
    /// The object's size, where the call made just one.
    pub size: Option<u64>,
    /// Why it was compiled. `None` when the cache had it.
    pub miss: Option<String>,
}

impl Unit {
    /// The miss of a file that was compiled before from the very same inputs.
    pub const WOULD_HIT: &str = "ccache would have had it";
}

#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Compiles {
    pub run: usize,
    pub cached: usize,
}

impl Compiles {
    pub fn count(units: &[Unit]) -> Self {
        let run = units.iter().filter(|unit| unit.miss.is_some()).count();
        Self { run, cached: units.len() - run }
    }
}
