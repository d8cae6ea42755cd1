//! The results of all checks of one wheel.

use spokeshave_recipe::Check;

/// What `verify` found.
pub struct Verification {
    /// The cell that the wheel was judged as.
    pub cell: Option<String>,
    pub checks: Vec<Check>,
}

/// One message for all the checks that a wheel failed.
pub struct Refusal {
    pub what: String,
    pub cure: String,
}

impl Refusal {
    /// `None` when the wheel passed.
    pub fn of(checks: &[Check]) -> Option<Self> {
        let failed: Vec<&Check> = checks.iter().filter(|check| check.has_failed()).collect();
        let faults =
            failed.iter().flat_map(|check| check.detail.lines().map(|fault| format!("\n{}: {fault}", check.name)));
        let what = format!("the wheel failed its checks:{}", faults.collect::<String>());
        let cure = failed.iter().filter_map(|check| check.help.as_deref()).collect::<Vec<_>>().join("\n");
        (!failed.is_empty()).then_some(Self { what, cure })
    }
}
