//! Edits `Requires-Dist` as text. A parser would respell or refuse some requirements, and so change wheels' bytes.

use crate::Headers;
use crate::name::{canonical, is_name_char};

const FIELD: &str = "Requires-Dist";

/// Appends requirements, dropping upstream's on the same distributions. Extras neither replace nor are replaced.
pub(super) fn add(metadata: &mut Headers, added: &[String]) {
    if added.is_empty() {
        return;
    }
    let added: Vec<&str> = added.iter().map(|requirement| requirement.trim()).collect();
    let replaces = |new: &str, old: &str| {
        new == old || (canonical(split(new).0) == canonical(split(old).0) && !is_extra(new) && !is_extra(old))
    };
    let upstream = metadata.get_all(FIELD).filter(|old| !added.iter().any(|new| replaces(new, old)));
    let all: Vec<String> = upstream.chain(added.iter().copied()).map(str::to_owned).collect();
    metadata.set(FIELD, all);
}

/// Follows a rename in extras such as `all = ["self[a,b]"]`, which would otherwise install the original package.
pub(super) fn rename(metadata: &mut Headers, old: &str, new: &str) {
    let follow = |requirement: &str| match split(requirement) {
        (name, rest) if canonical(name) == old => format!("{new}{rest}"),
        _ => requirement.to_owned(),
    };
    let all: Vec<String> = metadata.get_all(FIELD).map(follow).collect();
    metadata.set(FIELD, all);
}

/// The distribution's name and the rest.
fn split(requirement: &str) -> (&str, &str) {
    requirement.split_at(requirement.find(|c| !is_name_char(c)).unwrap_or(requirement.len()))
}

fn is_extra(requirement: &str) -> bool {
    let marker = requirement.split_once(';').map_or("", |(_, marker)| marker);
    let mut unquoted = marker.split(['"', '\'']).step_by(2);
    unquoted.any(|text| text.split(|c| !is_name_char(c)).any(|word| word == "extra"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(upstream: &[&str], added: &[&str], expected: &[&str]) {
        let mut metadata = Headers::parse("Name: a\n");
        metadata.set(FIELD, upstream);
        let added: Vec<String> = added.iter().map(ToString::to_string).collect();
        for _ in 0..2 {
            add(&mut metadata, &added);
            assert_eq!(metadata.get_all(FIELD).collect::<Vec<_>>(), expected);
        }
    }

    #[test]
    fn replaces_the_same_distribution_only() {
        check(&["Torch (>=2)", "torchvision"], &["torch==2.11.0"], &["torchvision", "torch==2.11.0"]);
        check(&["a.b; os_name == 'extra'"], &["A_B>1"], &["A_B>1"]);
    }

    #[test]
    fn leaves_extras_alone() {
        check(&["torch;extra=='gpu'"], &["torch==2"], &["torch;extra=='gpu'", "torch==2"]);
        check(&["a"], &["a>1; 'x' == extra"], &["a", "a>1; 'x' == extra"]);
    }

    #[test]
    fn added_requirements_do_not_replace_each_other() {
        let added = ["a==1; os_name == 'nt'", "a==2; os_name != 'nt'"];
        check(&["a"], &added, &added);
    }
}
