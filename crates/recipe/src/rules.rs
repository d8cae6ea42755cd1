//! What a recipe must hold beyond the types of its values.

use crate::{Method, Problem, Recipe};

impl Recipe {
    pub(crate) fn broken_rules(&self) -> Vec<Problem> {
        let Self { package, build, verify, overrides, .. } = self;
        let mut problems = Vec::new();
        let mut refuse = |keys: &[&str], message: &str, help: &str| {
            if problems.len() < crate::MOST_FAULTS {
                problems.push(self.file.problem(keys, message, help));
            }
        };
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
        let mut requirements =
            vec![(["package", "requires"], &package.requires), (["verify", "requires"], &verify.requires)];
        requirements.extend(build.requires.iter().map(|list| (["build", "requires"], list)));
        requirements.extend(overrides.iter().map(|entry| (["override", "requires"], &entry.requires)));
        requirements.extend(overrides.iter().map(|entry| (["override", "verify-requires"], &entry.verify_requires)));
        for (keys, list) in requirements {
            for bad in list.iter().filter(|text| !is_requirement(text)) {
                refuse(&keys, &format!("{bad:?} is not a requirement on an index"), "write it as `name>=1.0`");
            }
        }
        for bad in verify.imports.iter().filter(|name| !is_module(name)) {
            refuse(&["verify", "imports"], &format!("`{bad}` is not a module's name"), "write `package.module`");
        }
        if overrides.iter().flat_map(|entry| &entry.steps).chain(&build.steps).any(Vec::is_empty) {
            refuse(&["build", "steps"], "a step is empty", "write a program and its arguments");
        }
        let variables = overrides.iter().flat_map(|entry| entry.env.keys()).chain(build.env.keys());
        for bad in variables.filter(|name| name.is_empty() || name.contains(|c: char| c == '=' || c.is_control())) {
            refuse(&["build", "env"], &format!("{bad:?} is not a variable's name"), "write `NAME = \"value\"`");
        }
        let rules: Vec<_> = overrides.iter().flat_map(|entry| entry.flags.iter()).chain(build.flags.iter()).collect();
        if !rules.is_empty() && !build.shim {
            refuse(&["build", "shim"], "`flags` needs the shim, which is off", "remove one of the two");
        }
        if !build.config_settings.is_empty() && build.method == Method::SetupPy {
            refuse(&["build", "method"], "`config-settings` needs `pip`", "remove one of the two");
        }
        for pattern in rules.iter().flat_map(|rule| rule.files.iter().chain(rule.remove.iter())) {
            if let Err(error) = glob::Pattern::new(pattern) {
                refuse(&["build", "flags"], &format!("`{pattern}` is not a glob: {}", error.msg), "correct it");
            }
        }
        problems
    }
}

/// Anything else would be read as an option by the resolver, or as another header in METADATA.
fn is_requirement(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric()) && !text.contains(['\n', '\r', '@'])
}

fn is_module(name: &str) -> bool {
    name.split('.').all(|part| !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || c == '_'))
}

pub fn is_distribution_name(name: &str) -> bool {
    let edge = |c: char| c.is_ascii_alphanumeric();
    name.starts_with(edge) && name.ends_with(edge) && name.chars().all(|c| edge(c) || "-_.".contains(c))
}
