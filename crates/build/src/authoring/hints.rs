//! What a source's files suggest for its recipe.

use std::collections::BTreeSet;

use camino::Utf8Path;
use spokeshave_recipe::requirement_name;

use crate::{resolve::Declared, session::Result};

const COMPILED_ENDINGS: [&str; 8] = ["c", "cc", "cpp", "cxx", "cu", "hip", "pyx", "rs"];
/// Modules that a `setup.py` often imports without declaring them, and their distributions.
const COMMON_IMPORTS: [(&str, &str); 10] = [
    ("Cython", "cython"),
    ("cffi", "cffi"),
    ("ninja", "ninja"),
    ("numpy", "numpy"),
    ("packaging", "packaging"),
    // An entry with a version limit is added even if the package is declared.
    ("pkg_resources", "setuptools<81"),
    ("psutil", "psutil"),
    ("pybind11", "pybind11"),
    ("setuptools_scm", "setuptools-scm"),
    ("torch", "torch"),
];

pub(super) struct Hints {
    pub(super) is_compiled: bool,
    pub(super) declared: Vec<String>,
    /// Imported at the top of `setup.py`, and not declared.
    pub(super) undeclared: Vec<String>,
    /// Switches without which `setup.py` downloads a wheel in place of building one.
    pub(super) force_build: BTreeSet<String>,
}

impl Hints {
    pub(super) fn read(project: &Utf8Path) -> Result<Self> {
        let mut declared = Vec::<String>::new();
        for requirement in Declared::read(project)?.requires {
            // `Declared` adds plain `setuptools` and `wheel` whether or not they are there.
            if !declared.iter().any(|earlier| requirement_name(earlier) == requirement) {
                declared.push(requirement);
            }
        }
        let script = String::from_utf8_lossy(&fs_err::read(project.join("setup.py")).unwrap_or_default()).into_owned();
        let imported: BTreeSet<&str> = script.lines().flat_map(top_level_imports).collect();
        let is_declared =
            |wanted: &str| declared.iter().any(|known| requirement_name(known) == requirement_name(wanted));
        let undeclared = COMMON_IMPORTS
            .iter()
            .filter(|(module, wanted)| imported.contains(module) && (wanted.contains('<') || !is_declared(wanted)));
        let mut paths = walkdir::WalkDir::new(project).into_iter().flatten().map(walkdir::DirEntry::into_path);
        Ok(Self {
            is_compiled: ["meson.build", "CMakeLists.txt"].iter().any(|name| project.join(name).exists())
                || script.contains("ext_modules")
                || script.contains("cffi_modules")
                || paths.any(|path| {
                    path.extension().is_some_and(|ending| COMPILED_ENDINGS.iter().any(|known| ending == *known))
                }),
            undeclared: undeclared.map(|(_, wanted)| (*wanted).to_owned()).collect(),
            force_build: script
                .split(['"', '\''])
                .filter(|word| {
                    word.ends_with("_FORCE_BUILD") && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
                })
                .map(Into::into)
                .collect(),
            declared,
        })
    }

    pub(super) fn needs_torch(&self) -> bool {
        self.declared.iter().chain(&self.undeclared).any(|requirement| requirement_name(requirement) == "torch")
    }
}

/// Indented imports are left out, since they are most often optional.
fn top_level_imports(line: &str) -> Vec<&str> {
    let modules = match (line.strip_prefix("import "), line.strip_prefix("from ")) {
        (Some(list), _) => list.split(',').collect(),
        (_, from) => Vec::from_iter(from),
    };
    modules.into_iter().filter_map(|module| module.trim().split(['.', ' ']).next()).collect()
}
