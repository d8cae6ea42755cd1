//! The checks that need only the wheel's bytes.

mod confidential;
mod contents;
mod expectations;
mod findings;
mod gpu_code;
mod leaks;
mod libraries;
mod metadata;
mod pattern;
mod platform;
mod python_abi;
mod shipped;
mod torch_symbols;

pub use confidential::{Confidential, KeyId, SECRETS_CHECK, SECRETS_CURE, Secret};
pub use expectations::{Expectations, RecipeExpectations};
pub use leaks::{Secrets, has_token_prefix};
use spokeshave_recipe::Check;
pub use torch_symbols::{STABLE_CHECK, check_stable};

use self::{findings::Maker, shipped::Shipped};
use crate::{Inspection, Wheel, WheelError};

/// Runs every check, so that one failure does not hide the next.
pub fn check(wheel: &Wheel, inspection: &Inspection, expected: &Expectations) -> Result<Vec<Check>, WheelError> {
    run(wheel, inspection, expected, Maker::Spokeshave)
}

/// [`check`] for a wheel that another tool made. Flaws that stop nobody from using it are only warnings.
pub fn check_foreign(
    wheel: &Wheel,
    inspection: &Inspection,
    expected: &Expectations,
) -> Result<Vec<Check>, WheelError> {
    run(wheel, inspection, expected, Maker::Other)
}

fn run(
    wheel: &Wheel,
    inspection: &Inspection,
    expected: &Expectations,
    maker: Maker,
) -> Result<Vec<Check>, WheelError> {
    let (name, headers, recipe) = (wheel.name(), wheel.metadata()?, expected.recipe.as_ref());
    let shipped = Shipped::of(name, inspection);
    let scans = contents::scan(wheel, inspection, &expected.secrets)?;
    Ok(vec![
        contents::structure(wheel)?,
        contents::record(wheel, &scans, maker),
        metadata::agreement(wheel, &headers, recipe, maker)?,
        metadata::members(wheel, inspection, recipe),
        gpu_code::targets(wheel, inspection, recipe),
        libraries::needed(&shipped, &headers, &expected.libraries, maker),
        torch_symbols::check(inspection, &expected.torch),
        platform::tag(name, inspection, &shipped, maker),
        platform::library_versions(name, &shipped, maker),
        python_abi::check(wheel, &headers, &shipped, maker),
        platform::stack(&shipped),
        metadata::licences(wheel, &headers, recipe, maker),
        metadata::sbom(wheel, recipe),
        leaks::judge(scans.iter().map(|scan| (scan.name, &scan.leaks)), &expected.secrets, maker),
        confidential::judge(scans.iter().map(|scan| (scan.name, &scan.secrets))),
    ])
}
