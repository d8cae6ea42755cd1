//! What a recipe must hold beyond the types of its values.

use crate::{
    Problem, RecipeText,
    requirement::{is_distribution_name, is_requirement},
    settings::{Build, Method, Override, Package, Verify, WheelEdits},
};

pub(crate) fn settings(
    file: &RecipeText,
    package: &Package,
    build: &Build,
    verify: &Verify,
    overrides: &[Override],
) -> Vec<Problem> {
    let mut problems = self::package(file, package);
    let mut requirements =
        vec![(["package", "requires"], &package.requires), (["verify", "requires"], &verify.requires)];
    requirements.extend(build.requires.iter().map(|list| (["build", "requires"], list)));
    requirements.extend(overrides.iter().map(|entry| (["override", "requires"], &entry.requires)));
    requirements.extend(overrides.iter().map(|entry| (["override", "verify-requires"], &entry.verify_requires)));
    let unfit = requirements.iter().flat_map(|(keys, list)| self::requirements(file, keys, list));
    problems.extend(unfit.take(crate::MOST_FAULTS));
    let mut refuse = |keys: &[&str], message: &str, help: &str| {
        if problems.len() < crate::MOST_FAULTS {
            problems.push(file.problem(keys, message, help));
        }
    };
    for bad in verify.imports.iter().filter(|name| !is_module(name)) {
        refuse(&["verify", "imports"], &format!("`{bad}` is not a module's name"), "write `package.module`");
    }
    if overrides.iter().flat_map(|entry| &entry.steps).chain(&build.steps).any(Vec::is_empty) {
        refuse(&["build", "steps"], "a step is empty", "write a program and its arguments");
    }
    if overrides.iter().flat_map(|entry| &entry.wheel_steps).any(Vec::is_empty) {
        refuse(&["override"], "a step is empty", "write a program and its arguments");
    }
    let variables = overrides.iter().flat_map(|entry| entry.env.keys()).chain(build.env.keys());
    for bad in variables.filter(|name| name.is_empty() || name.contains(|c: char| c == '=' || c.is_control())) {
        refuse(&["build", "env"], &format!("{bad:?} is not a variable's name"), "write `NAME = \"value\"`");
    }
    let rules: Vec<_> = overrides.iter().flat_map(|entry| entry.flags.iter()).chain(build.flags.iter()).collect();
    if !rules.is_empty() && !build.shim {
        refuse(&["build", "shim"], "`flags` needs the shim, which is off", "remove one of the two");
    }
    let has_settings =
        !build.config_settings.is_empty() || overrides.iter().any(|entry| !entry.config_settings.is_empty());
    if has_settings && build.method == Method::SetupPy {
        refuse(&["build", "method"], "`config-settings` needs `pip`", "remove one of the two");
    }
    let of_flags = rules.iter().flat_map(|rule| rule.files.iter().chain(rule.remove.iter()));
    let globs = (of_flags.map(|glob| (["build", "flags"], glob.clone())))
        .chain(verify.members.iter().map(|glob| (["verify", "members"], glob.to_string())))
        .chain(verify.libraries.iter().map(|glob| (["verify", "libraries"], glob.clone())))
        .chain(verify.targets.keys().map(|glob| (["verify", "targets"], glob.clone())));
    for (keys, pattern) in globs {
        if let Some((message, help)) = glob_fault(&pattern) {
            refuse(&keys, &message, help);
        }
    }
    problems
}

pub(crate) fn requirements(file: &RecipeText, keys: &[&str], list: &[String]) -> Vec<Problem> {
    let refuse =
        |bad| file.problem(keys, format!("{bad:?} is not a requirement on an index"), "write it as `name>=1.0`");
    list.iter().filter(|text| !is_requirement(text)).take(crate::MOST_FAULTS).map(refuse).collect()
}

pub(crate) fn wheel(file: &RecipeText, wheel: &WheelEdits) -> Vec<Problem> {
    let mut problems = Vec::new();
    let mut refuse = |key: &str, message: &str, help: &str| problems.push(file.problem(&["wheel", key], message, help));
    for (message, help) in wheel.exclude.iter().filter_map(|glob| glob_fault(glob)).take(crate::MOST_FAULTS) {
        refuse("exclude", &message, help);
    }
    let is_tag = |part: &str| !part.is_empty() && part.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit());
    let is_pair = |tag: &&String| tag.split('-').count() == 2 && tag.split(['-', '.']).all(is_tag);
    if let Some(tag) = wheel.tag.as_ref().filter(|tag| !is_pair(tag)) {
        let help = "write it as `py3-none` or `cp310-abi3`; the platform's tag is worked out from the modules";
        refuse("tag", &format!("`{tag}` is not a Python tag with an ABI tag"), help);
    }
    if wheel.steps.iter().any(Vec::is_empty) {
        refuse("steps", "a step is empty", "write a program and its arguments");
    }
    problems
}

pub(crate) fn package(file: &RecipeText, package: &Package) -> Vec<Problem> {
    let mut problems = Vec::new();
    let mut refuse = |keys: &[&str], message: &str, help: &str| problems.push(file.problem(keys, message, help));
    for (key, name) in [("name", Some(&package.name)), ("rename", package.rename.as_ref())] {
        if let Some(name) = name.filter(|name| !is_distribution_name(name)) {
            let help = "use letters, digits, `-`, `_` and `.`";
            refuse(&["package", key], &format!("`{name}` is not a distribution's name"), help);
        }
    }
    if package.version.is_local() {
        let help = "remove what follows the `+`; the cell's label goes there";
        refuse(&["package", "version"], "the version has a label of its own", help);
    }
    problems
}

/// The message and the help for a malformed glob.
fn glob_fault(pattern: &str) -> Option<(String, &'static str)> {
    let error = glob::Pattern::new(pattern).err()?;
    Some((format!("`{pattern}` is not a glob: {}", error.msg), "correct it; `*` also matches `/`"))
}

fn is_module(name: &str) -> bool {
    name.split('.').all(|part| !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || c == '_'))
}
