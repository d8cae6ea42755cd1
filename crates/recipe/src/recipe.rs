//! A recipe file as written.

use std::{collections::BTreeMap, fmt, num::NonZeroU32};

use serde::{Deserialize, Serialize};

use crate::{
    Document, List, Os, Problem, PythonVersion, Selector, Source, TargetSet, Template, TorchVersion, Version,
    source::{SourceTable, inner_path},
};

#[derive(Debug, Clone)]
pub struct Recipe {
    /// The file's name without `.toml`.
    pub name: String,
    pub file: Document,
    pub package: Package,
    pub source: Source,
    pub(crate) matrix: Matrix,
    pub build: Build,
    pub verify: Verify,
    pub(crate) overrides: Vec<Override>,
    pub status: BTreeMap<Os, Status>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RecipeFile {
    #[serde(rename = "format")]
    _format: u32,
    package: Package,
    source: SourceTable,
    matrix: Matrix,
    #[serde(default)]
    build: Build,
    #[serde(default)]
    verify: Verify,
    #[serde(default, rename = "override")]
    overrides: List<Override>,
    #[serde(default)]
    status: BTreeMap<Os, Status>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Package {
    pub name: String,
    pub version: Version,
    #[serde(default = "first_revision")]
    pub revision: NonZeroU32,
    pub license: Option<String>,
    pub rename: Option<String>,
    #[serde(default)]
    pub requires: List<String>,
    /// The version's label: a template, or `none`.
    pub label: Option<Template>,
    /// Variables that users must set to run the wheel.
    #[serde(default)]
    pub runtime_env: BTreeMap<String, String>,
}

fn first_revision() -> NonZeroU32 {
    NonZeroU32::MIN
}

impl Package {
    /// The name that the wheel is published under.
    pub fn distribution(&self) -> &str {
        self.rename.as_deref().unwrap_or(&self.name)
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Matrix {
    pub(crate) os: Option<List<Os>>,
    pub(crate) python: List<PythonVersion>,
    #[serde(default)]
    pub(crate) torch: List<TorchVersion>,
    #[serde(default)]
    pub(crate) gfx: List<TargetSet>,
    #[serde(default)]
    pub(crate) sm: List<TargetSet>,
    #[serde(default)]
    pub(crate) exclude: List<Selector>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default, rename_all = "kebab-case")]
pub struct Build {
    pub toolchain: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<crate::HostToolchain>,
    pub method: Method,
    /// `None` takes the source's own build requirements.
    pub requires: Option<List<String>>,
    pub env: BTreeMap<String, Template>,
    /// Commands that run before the wheel is built, each a program and its arguments.
    pub steps: Vec<Vec<Template>>,
    pub config_settings: BTreeMap<String, Template>,
    pub shim: bool,
    pub flags: List<FlagRule>,
    /// The SDK's version, where torch does not decide it.
    pub sdk: Option<Version>,
    pub channel: Option<String>,
    /// Recipes whose wheels are installed for the build, and required by this one.
    pub wheels: List<String>,
}

impl Default for Build {
    fn default() -> Self {
        Self {
            toolchain: "cc".to_owned(),
            host: None,
            method: Method::Pip,
            requires: None,
            env: BTreeMap::new(),
            steps: Vec::new(),
            config_settings: BTreeMap::new(),
            shim: true,
            flags: List::default(),
            sdk: None,
            channel: None,
            wheels: List::default(),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Method {
    #[serde(rename = "pip")]
    Pip,
    #[serde(rename = "setup.py")]
    SetupPy,
}

/// Changes that the compiler shim makes for some files.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FlagRule {
    /// Globs for a compile's source or a link's output, relative to the source's top.
    pub files: List<String>,
    #[serde(default)]
    pub add: List<String>,
    /// Globs for whole arguments.
    #[serde(default)]
    pub remove: List<String>,
    /// Of the cell's targets, the ones that these files are compiled for.
    pub targets: Option<TargetSet>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default, rename_all = "kebab-case")]
pub struct Verify {
    pub imports: List<String>,
    pub requires: List<String>,
    /// Globs, each of which must match a member of the wheel.
    pub members: List<Template>,
    /// For the modules that a glob matches: which of the cell's targets they hold. Others hold all.
    pub targets: BTreeMap<String, TargetSet>,
    /// Globs for outside libraries that modules may need, besides the toolchain's own.
    pub libraries: List<String>,
    /// False for a GPU cell whose kernels are compiled at run time, so that its wheel holds none.
    pub gpu_code: Option<bool>,
    /// A Python script beside the recipe, run when a GPU that the wheel serves is present.
    pub gpu_test: Option<String>,
    /// The imports and the GPU test need large packages, so they run only on request.
    pub opt_in: bool,
}

/// Settings for some cells only. Lists are added to the recipe's, and variables replace the recipe's.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Override {
    pub(crate) when: Selector,
    #[serde(default)]
    pub(crate) patches: List<String>,
    #[serde(default)]
    pub(crate) requires: List<String>,
    #[serde(default)]
    pub(crate) verify_requires: List<String>,
    #[serde(default)]
    pub(crate) env: BTreeMap<String, Template>,
    #[serde(default)]
    pub(crate) steps: Vec<Vec<Template>>,
    #[serde(default)]
    pub(crate) flags: List<FlagRule>,
}

/// How far a recipe has been proven on one system.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Rehearsed,
    Built,
    RanOnGpu,
}

impl fmt::Display for Status {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Rehearsed => "only rehearsed",
            Self::Built => "built from real source",
            Self::RanOnGpu => "built, and run on a GPU",
        })
    }
}

impl Recipe {
    pub fn parse(name: &str, file: Document) -> Result<Self, Problem> {
        // It names folders of the store.
        if name.trim_matches(['.', ' ']).is_empty() {
            return Err(Problem::new(format!("`{}` gives the recipe no name", file.name), "name the file `NAME.toml`"));
        }
        let RecipeFile { mut package, source, matrix, mut build, mut verify, overrides, status, .. } = file.parse()?;
        let source = source.resolve(&file)?;
        for (key, name) in [("name", Some(&mut package.name)), ("rename", package.rename.as_mut())] {
            let Some(name) = name else { continue };
            *name = name.trim().to_owned();
            if !is_distribution_name(name) {
                let help = "use letters, digits, `-`, `_` and `.`";
                return Err(file.problem(&["package", key], format!("`{name}` is not a distribution's name"), help));
            }
        }
        if package.version.is_local() {
            let help = "remove what follows the `+`; the cell's label goes there";
            return Err(file.problem(&["package", "version"], "the version has a label of its own", help));
        }
        build.toolchain = build.toolchain.trim().to_owned();
        verify.gpu_test = verify.gpu_test.map(|path| inner_path(&file, &["verify", "gpu-test"], &path)).transpose()?;
        let mut overrides = overrides.0;
        for patch in overrides.iter_mut().flat_map(|entry| &mut entry.patches.0) {
            *patch = inner_path(&file, &["override"], patch)?;
        }
        let recipe = Self { name: name.to_owned(), file, package, source, matrix, build, verify, overrides, status };
        recipe.check_lists()?;
        Ok(recipe)
    }

    fn check_lists(&self) -> Result<(), Problem> {
        let refuse = |keys: &[&str], message: String, help: &str| Err(self.file.problem(keys, message, help));
        let mut requirements =
            vec![(["package", "requires"], &self.package.requires), (["verify", "requires"], &self.verify.requires)];
        requirements.extend(self.build.requires.iter().map(|list| (["build", "requires"], list)));
        requirements.extend(self.overrides.iter().map(|entry| (["override", "requires"], &entry.requires)));
        requirements
            .extend(self.overrides.iter().map(|entry| (["override", "verify-requires"], &entry.verify_requires)));
        for (keys, list) in requirements {
            // Anything else would be read as an option by the resolver, or as another header in METADATA.
            let starts_with_name = |text: &str| text.trim().starts_with(|c: char| c.is_ascii_alphanumeric());
            if let Some(bad) = list.iter().find(|text| !starts_with_name(text) || text.contains(['\n', '\r', '@'])) {
                return refuse(&keys, format!("{bad:?} is not a requirement on an index"), "write it as `name>=1.0`");
            }
        }
        let is_module = |name: &str| name.split('.').all(|part| !part.is_empty() && part.chars().all(is_word));
        if let Some(bad) = self.verify.imports.iter().find(|name| !is_module(name)) {
            return refuse(&["verify", "imports"], format!("`{bad}` is not a module's name"), "write `package.module`");
        }
        if self.overrides.iter().flat_map(|entry| &entry.steps).chain(&self.build.steps).any(Vec::is_empty) {
            return refuse(&["build", "steps"], "a step is empty".into(), "write a program and its arguments");
        }
        let has_rules = !self.build.flags.is_empty() || self.overrides.iter().any(|entry| !entry.flags.is_empty());
        if has_rules && !self.build.shim {
            return refuse(&["build", "shim"], "`flags` needs the shim, which is off".into(), "remove one of the two");
        }
        if !self.build.config_settings.is_empty() && self.build.method == Method::SetupPy {
            return refuse(&["build", "method"], "`config-settings` needs `pip`".into(), "remove one of the two");
        }
        let rules = self.overrides.iter().flat_map(|entry| entry.flags.iter()).chain(self.build.flags.iter());
        for pattern in rules.flat_map(|rule| rule.files.iter().chain(rule.remove.iter())) {
            if let Err(error) = glob::Pattern::new(pattern) {
                return refuse(&["build", "flags"], format!("`{pattern}` is not a glob: {}", error.msg), "correct it");
            }
        }
        Ok(())
    }
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

pub(crate) fn is_distribution_name(name: &str) -> bool {
    let edge = |c: char| c.is_ascii_alphanumeric();
    name.starts_with(edge) && name.ends_with(edge) && name.chars().all(|c| edge(c) || "-_.".contains(c))
}
