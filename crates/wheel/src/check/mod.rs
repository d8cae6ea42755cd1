//! The checks that need only the wheel's bytes.

mod contents;
mod gpu_code;
mod leaks;
mod linkage;
mod metadata;

use std::collections::BTreeMap;

use camino::Utf8PathBuf;
pub use leaks::{Secret, Secrets};
use pep440_rs::Version;
use spokeshave_recipe::{Cell, Check, TargetSet};

use crate::{Inspection, Wheel, WheelError};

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

/// Runs every check, so that one failure does not hide the next.
pub fn check(wheel: &Wheel, inspection: &Inspection, expected: &Expectations) -> Result<Vec<Check>, WheelError> {
    let recipe = expected.recipe.as_ref();
    let scans = contents::scan(wheel, inspection, &expected.secrets)?;
    Ok(vec![
        contents::structure(wheel)?,
        contents::record(wheel, &scans),
        metadata::agreement(wheel, recipe)?,
        metadata::members(wheel, inspection, recipe),
        gpu_code::targets(wheel, inspection, recipe),
        linkage::libraries(inspection, &expected.libraries),
        linkage::torch_symbols(inspection, &expected.torch),
        linkage::platform(wheel, inspection),
        metadata::licences(wheel, recipe)?,
        metadata::sbom(wheel, recipe),
        leaks::judge(&scans, &expected.secrets),
    ])
}

/// Without regard to case, as Windows finds files. `*` crosses folders.
fn matches(glob: &str, name: &str) -> bool {
    let options = glob::MatchOptions { case_sensitive: false, ..glob::MatchOptions::new() };
    glob::Pattern::new(glob).is_ok_and(|pattern| pattern.matches_with(name, options))
}
