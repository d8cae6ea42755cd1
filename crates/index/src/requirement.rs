//! The versions that a line of `Requires-Dist` allows.

use spokeshave_recipe::{VersionSpecifiers, requirement_name};

/// `None` if it names none. Its marker is passed over.
pub(crate) fn range_of(requirement: &str) -> Option<VersionSpecifiers> {
    let head = requirement.split(';').next()?;
    head[head.find(['<', '>', '=', '~', '!'])?..].trim().trim_end_matches(')').parse().ok()
}

/// The ranges of torch that hold on every system.
pub(crate) fn torch_ranges(requires: &[String]) -> impl Iterator<Item = VersionSpecifiers> {
    let of_torch = requires.iter().filter(|line| requirement_name(line) == "torch" && !line.contains(';'));
    of_torch.filter_map(|line| range_of(line))
}
