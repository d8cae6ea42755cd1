//! Distribution names and requirements. A requirement is only read here: wheels hold it as its author wrote it.

use pep508_rs::{Requirement, VerbatimUrl};

pub fn is_distribution_name(name: &str) -> bool {
    let edge = |c: char| c.is_ascii_alphanumeric();
    name.starts_with(edge) && name.ends_with(edge) && name.chars().all(is_name_char)
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || "-_.".contains(c)
}

/// A distribution's name as indexes compare it: lower case, with each run of `-_.` as one `-`.
pub fn normalize_name(name: &str) -> String {
    let parts: Vec<&str> = name.split(['-', '_', '.']).filter(|part| !part.is_empty()).collect();
    parts.join("-").to_ascii_lowercase()
}

/// The normalised name of the distribution that a requirement such as `Torch[a]>=2` asks for.
///
/// The rest is not parsed, because sources hold specifiers such as `>=1.8.*` that only installers forgive.
pub fn requirement_name(requirement: &str) -> String {
    let mut parts = requirement.trim().split(|c| !is_name_char(c));
    normalize_name(parts.next().unwrap_or_default())
}

/// Whether the text is one line that asks an index for a package. A resolver would read anything else as an option,
/// and METADATA as another header. Markers are left to installers, which may know newer ones.
pub fn is_requirement(text: &str) -> bool {
    let before_marker = text.split(';').next().unwrap_or_default();
    // pep508_rs panics on a name or an extra that ends in `-`, `_` or `.`.
    let before_version = before_marker.split(['<', '>', '=', '!', '~', '(']).next().unwrap_or_default();
    let mut names = before_version.split(|c| !is_name_char(c)).filter(|name| !name.is_empty());
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && names.all(is_distribution_name)
        && !text.contains(|c: char| c.is_control() || c == '@')
        && before_marker.parse::<Requirement<VerbatimUrl>>().is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_requirement_names_a_package_on_an_index() {
        let accepted = [
            "a",
            "A.b_c-d ",
            "torch[x, y] (>=2, <3)",
            "torch==2.13.0+rocm7.2",
            "a~=1.0;os_name=='nt'",
            "a==1.*; 'gpu' in extras",
        ];
        assert_eq!(accepted.map(is_requirement), [true; 6]);
        let refused = ["", "-e .", " a", "a b", "a>>1", "a[x", "a @ file:///x", "a\nName: b", "./a", "a-", "a=1"];
        assert_eq!(refused.map(is_requirement), [false; 11]);
    }

    #[test]
    fn every_short_text_gets_an_answer() {
        let pieces = ["", "a", "-", "[", "]", ",", ">=1", "(", " "];
        let longer =
            |texts: Vec<String>| texts.iter().flat_map(|text| pieces.map(|piece| format!("{text}{piece}"))).collect();
        let texts: Vec<String> = (0..5).fold(vec!["a".to_owned()], |texts, _| longer(texts));
        let accepted: Vec<&String> = texts.iter().filter(|text| is_requirement(text)).collect();
        assert!(accepted.iter().any(|text| *text == "a[a]>=1"));
        assert!(!accepted.iter().any(|text| text.contains("-]") || text.contains("->")));
    }
}
