//! What became of a cell.

use std::{fmt, time::Duration};

use camino::Utf8PathBuf;
use spokeshave_digest::Sha256;
use spokeshave_shim::protocol::CompileReport;

use super::{
    error::{BuildError, Result},
    sample::Sample,
};

/// What `build` reports for one cell.
pub struct Outcome {
    pub id: String,
    pub result: Result<Product>,
    /// What `--sample` found if the build script ran to its end, even if the cell then failed.
    pub sample: Option<Sample>,
    pub log: Option<Utf8PathBuf>,
    /// The objects that this run made or took from the cache, even if the cell then failed.
    pub units: Vec<CompileReport>,
    pub time: Duration,
}

/// What a cell that succeeded has made.
pub enum Product {
    Wheel(Delivered),
    /// Its part of the objects, in the shared cache.
    Shard,
    /// A few objects, and the [`Outcome::sample`].
    Sample,
}

/// A wheel in the output folder.
#[derive(Debug, Clone)]
pub struct Delivered {
    pub wheel: Utf8PathBuf,
    pub sha256: Sha256,
    /// The wheel came from the store or from another cell.
    pub reused: bool,
    /// The cell whose build also serves this one.
    pub same_as: Option<String>,
    /// The wheels of `build.wheels`, delivered beside it.
    pub needs: Vec<Utf8PathBuf>,
}

/// The word that reports give a cell.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CellStatus {
    Built,
    Cached,
    Sharded,
    Sampled,
    Deferred,
    Failed,
}

impl Outcome {
    pub fn delivered(&self) -> Option<&Delivered> {
        match &self.result {
            Ok(Product::Wheel(delivered)) => Some(delivered),
            _ => None,
        }
    }

    pub fn status(&self) -> CellStatus {
        match &self.result {
            Ok(Product::Wheel(delivered)) if delivered.reused => CellStatus::Cached,
            Ok(Product::Wheel(_)) => CellStatus::Built,
            Ok(Product::Shard) => CellStatus::Sharded,
            Ok(Product::Sample) => CellStatus::Sampled,
            Err(BuildError::Deferred) => CellStatus::Deferred,
            Err(_) => CellStatus::Failed,
        }
    }
}

impl fmt::Display for CellStatus {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Built => "built",
            Self::Cached => "cached",
            Self::Sharded => "sharded",
            Self::Sampled => "sampled",
            Self::Deferred => "deferred",
            Self::Failed => "failed",
        })
    }
}
