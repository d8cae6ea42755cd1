//! Globs for member and library names.

/// Ignores case, as Windows does. `*` crosses folders.
pub(super) fn matches(glob: &str, name: &str) -> bool {
    let options = glob::MatchOptions { case_sensitive: false, ..glob::MatchOptions::new() };
    glob::Pattern::new(glob).is_ok_and(|pattern| pattern.matches_with(name, options))
}
