//! What became of a cell.

use std::time::Duration;

use camino::Utf8PathBuf;
use spokeshave_shim::protocol::CompileReport;

use super::error::{BuildError, Result};

/// What `build` reports for one cell.
pub struct Outcome {
    pub id: String,
    /// `None` for a shard, which makes no wheel.
    pub result: Result<Option<Delivered>>,
    pub log: Option<Utf8PathBuf>,
    /// The objects that this run made or took from the cache, even if the cell then failed.
    pub units: Vec<CompileReport>,
    pub time: Duration,
}

/// A wheel in the output folder.
#[derive(Debug, Clone)]
pub struct Delivered {
    pub wheel: Utf8PathBuf,
    pub sha256: String,
    /// The wheel came from the store or from another cell.
    pub reused: bool,
    /// The cell whose build also serves this one.
    pub same_as: Option<String>,
    /// The wheels of `build.wheels`, delivered beside it.
    pub needs: Vec<Utf8PathBuf>,
}

impl Outcome {
    pub fn delivered(&self) -> Option<&Delivered> {
        self.result.as_ref().ok()?.as_ref()
    }

    pub fn status(&self) -> &'static str {
        match &self.result {
            Ok(Some(delivered)) if delivered.reused => "cached",
            Ok(Some(_)) => "built",
            Ok(None) => "sharded",
            Err(BuildError::Deferred) => "deferred",
            Err(_) => "failed",
        }
    }
}
