//! What became of each translation unit of a build.

use serde::{Deserialize, Serialize};

/// The cost of compiling one source file, or of taking its object from the cache.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CompileReport {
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

/// Why a compile was started again.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum Setback {
    /// The shim stopped it, because it and the older compiles had outgrown the memory budget.
    GaveWay,
    /// The system killed it for lack of memory.
    Killed,
}

/// How many source files were compiled, and how many came from the cache.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Compiles {
    pub run: usize,
    pub cached: usize,
}

impl Compiles {
    pub fn count(reports: &[CompileReport]) -> Self {
        let run = reports.iter().filter(|report| report.miss.is_some()).count();
        Self { run, cached: reports.len() - run }
    }
}
