//! What a wheel is checked against.

use std::collections::BTreeMap;

use camino::Utf8PathBuf;
use pep440_rs::Version;
use spokeshave_recipe::{Cell, TargetSet};

use super::leaks::Secrets;

/// All that the checks know besides the wheel itself.
#[derive(Debug, Clone)]
pub struct Expectations {
    /// `None` for a wheel that is checked against nothing but itself.
    pub recipe: Option<RecipeExpectations>,
    /// Globs for outside libraries that modules may need, besides the system's own.
    pub libraries: Vec<String>,
    /// The `lib` folder of the torch that the wheel must work with, and what to call it; or why there is none.
    pub torch: Result<(Utf8PathBuf, String), String>,
    pub secrets: Secrets,
}

/// What the recipe and its cell say that the wheel must be and hold.
#[derive(Debug, Clone)]
pub struct RecipeExpectations {
    pub distribution: String,
    pub version: Version,
    pub cell: Cell,
    /// Requirements that METADATA must hold as they are.
    pub requires: Vec<String>,
    pub members: Vec<String>,
    pub module_targets: BTreeMap<String, TargetSet>,
    /// False for a GPU cell whose kernels are compiled at run time.
    pub gpu_code: bool,
    pub license: Option<String>,
}
