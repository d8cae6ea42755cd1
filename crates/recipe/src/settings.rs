//! The tables of a recipe file. Their doc comments become the manual's tables of keys.

use std::{collections::BTreeMap, num::NonZeroU32};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{List, Os, PythonVersion, TargetSet, Template, TorchVersion, Version, condition::Condition};

/// What the source builds, and how its wheel is named: the `[package]` table, whose keys the manual describes.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Package {
    pub name: String,
    #[schemars(with = "String")]
    pub version: Version,
    #[serde(default = "first_revision")]
    pub revision: NonZeroU32,
    pub license: Option<String>,
    pub rename: Option<String>,
    #[serde(default)]
    pub requires: List<String>,
    pub label: Option<Template>,
    #[serde(default)]
    pub runtime_env: BTreeMap<String, String>,
}

pub(crate) fn first_revision() -> NonZeroU32 {
    NonZeroU32::MIN
}

impl Package {
    /// The name that the wheel is published under.
    pub fn distribution(&self) -> &str {
        self.rename.as_deref().unwrap_or(&self.name)
    }

    /// Why `license` is no SPDX expression. It is only a warning, because release 0.1.0 accepted any text.
    pub fn license_warning(&self) -> Option<String> {
        let license = self.license.as_ref()?;
        let mode = spdx::ParseMode { allow_deprecated: true, ..spdx::ParseMode::STRICT };
        let reason = spdx::Expression::parse_mode(license, mode).err()?.reason;
        Some(format!(
            "`package.license` is {license:?}, which is not an SPDX expression ({reason}), so readers of the SBOM may \
             refuse it; write an identifier such as `BSD-3-Clause`"
        ))
    }
}

/// The `[matrix]` table: the axes whose combinations are the cells.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Matrix {
    /// `"linux"`, `"windows"`. By default, every system that the toolchain has
    pub(crate) os: Option<List<Os>>,
    /// CPython series from `"3.8"` on, in quotes
    pub(crate) python: List<PythonVersion>,
    /// `"2.13.0"`, `"2.13.0+rocm10.0.0"`, or a series such as `"2.14.*"`, which the lock resolves
    #[serde(default)]
    pub(crate) torch: List<TorchVersion>,
    /// AMD targets such as `"gfx1201"`, or the families `gfx101x`, `gfx103x`, `gfx110x`, `gfx115x`, `gfx120x`
    #[serde(default)]
    pub(crate) gfx: List<TargetSet>,
    /// NVIDIA targets: `90`, `9.0` or `"sm_90"`, with suffix `a` from 90 or `f` from 100
    #[serde(default)]
    pub(crate) sm: List<TargetSet>,
    /// Selectors for cells to drop
    #[serde(default)]
    pub(crate) exclude: List<Condition>,
    /// A selector for all that the source can be built for. `build --for` refuses any other cell
    #[serde(default)]
    pub(crate) supports: Condition,
}

/// How a cell is built: the `[build]` table, whose keys the manual describes.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default, rename_all = "kebab-case")]
pub struct Build {
    pub toolchain: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<crate::HostToolchain>,
    pub method: Method,
    pub requires: Option<List<String>>,
    pub env: BTreeMap<String, Template>,
    pub steps: Vec<Vec<Template>>,
    #[serde(serialize_with = "crate::config_settings::write", deserialize_with = "crate::config_settings::read")]
    #[schemars(with = "BTreeMap<String, List<Template>>")]
    pub config_settings: BTreeMap<String, Template>,
    pub shim: bool,
    pub flags: List<FlagRule>,
    #[schemars(with = "Option<String>")]
    pub sdk: Option<Version>,
    pub channel: Option<String>,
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

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Method {
    #[serde(rename = "pip")]
    Pip,
    #[serde(rename = "setup.py")]
    SetupPy,
}

/// Changes that the compiler shim makes for some files.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FlagRule {
    /// Globs for a compile's source or a link's output, from the source's top. `*` also matches `/`
    pub files: List<String>,
    /// Arguments to put last
    #[serde(default)]
    pub add: List<String>,
    /// Globs for whole arguments to drop. An option with a separate value is matched as `OPTION VALUE`
    #[serde(default)]
    pub remove: List<String>,
    /// Compile these files only for the cell's targets that are also listed here; if none is, for the listed ones
    pub targets: Option<TargetSet>,
}

/// What the checks expect of a wheel: the `[verify]` table, whose keys the manual describes.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default, rename_all = "kebab-case")]
pub struct Verify {
    pub imports: List<String>,
    pub requires: List<String>,
    pub members: List<Template>,
    pub targets: BTreeMap<String, TargetSet>,
    pub libraries: List<String>,
    pub gpu_code: Option<bool>,
    pub gpu_test: Option<String>,
    pub opt_in: bool,
}

/// Settings for some cells only. Lists are added to the recipe's, and variables replace the recipe's.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Override {
    /// A selector for the cells that get these settings
    pub(crate) when: Condition,
    /// Applied after `source.patches`
    #[serde(default)]
    pub(crate) patches: List<String>,
    /// Added to the build's requirements
    #[serde(default)]
    pub(crate) requires: List<String>,
    /// Added to `verify.requires`
    #[serde(default)]
    pub(crate) verify_requires: List<String>,
    /// Added to `build.env`, replacing variables of the same name
    #[serde(default)]
    pub(crate) env: BTreeMap<String, Template>,
    /// Added to `build.config-settings`, replacing keys of the same name
    #[serde(default, deserialize_with = "crate::config_settings::read")]
    #[schemars(with = "BTreeMap<String, List<Template>>")]
    pub(crate) config_settings: BTreeMap<String, Template>,
    /// Run after `wheel.steps`
    #[serde(default)]
    pub(crate) wheel_steps: Vec<Vec<Template>>,
    /// Run after `build.steps`
    #[serde(default)]
    pub(crate) steps: Vec<Vec<Template>>,
    /// Applied after `build.flags`
    #[serde(default)]
    pub(crate) flags: List<FlagRule>,
}
