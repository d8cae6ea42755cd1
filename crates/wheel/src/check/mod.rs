//! The checks that need only the wheel's bytes.

mod contents;
mod expectations;
mod gpu_code;
mod leaks;
mod linkage;
mod metadata;
mod pattern;

pub use expectations::{Expectations, RecipeExpectations};
pub use leaks::{Secret, Secrets};
use spokeshave_recipe::Check;

use crate::{Inspection, Wheel, WheelError};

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
        leaks::judge(scans.iter().map(|scan| (scan.name, &scan.leaks)), &expected.secrets),
    ])
}
