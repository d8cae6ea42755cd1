//! The tables of a recipe file. Their doc comments become the manual's tables of keys.

use std::{collections::BTreeMap, num::NonZeroU32};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{List, Os, PythonVersion, Selector, TargetSet, Template, TorchPin, TorchVersion, Version};

/// The `[package]` table: what the source builds, and how its wheel is named.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Package {
    /// The distribution that the source builds. The build fails if the wheel disagrees
    pub name: String,
    /// The version that the source builds, without a `+label`
    #[schemars(with = "String")]
    pub version: Version,
    /// The packaging's revision, `1` by default. Raise it when the same version gets new bytes
    #[serde(default = "first_revision")]
    pub revision: NonZeroU32,
    /// An SPDX expression for the SBOM. With it, a source that has no licence file fails the build
    pub license: Option<String>,
    /// Another distribution name for the wheel. Import names do not change
    pub rename: Option<String>,
    /// Added to `Requires-Dist`, replacing upstream's entries for the same distributions outside extras
    #[serde(default)]
    pub requires: List<String>,
    /// A template for the version's label, or `"none"`. By default it names the SDK, torch, targets and revision
    pub label: Option<Template>,
    /// A table of variables that users must set. It is copied into the wheel's record
    #[serde(default)]
    pub runtime_env: BTreeMap<String, String>,
    /// Which torches the wheel serves: `"exact"`, the default, `"series"` or `"stable"`
    #[serde(default)]
    pub torch_pin: TorchPin,
}

fn first_revision() -> NonZeroU32 {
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
    pub(crate) exclude: List<Selector>,
    /// A selector for all that the source can be built for. `build --for` refuses any other cell
    #[serde(default)]
    pub(crate) supports: Selector,
}

/// The `[build]` table: how a cell is built.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default, rename_all = "kebab-case")]
pub struct Build {
    /// A toolchain's name, `"cc"` by default
    pub toolchain: String,
    /// `"manylinux"` takes Python and the host compiler of Linux cells from conda-forge
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<crate::HostToolchain>,
    /// `"pip"`, the default, has the source's build backend make the wheel, as `pip wheel` does; `"setup.py"` runs `setup.py bdist_wheel`
    pub method: Method,
    /// Build requirements, in place of those that the source declares
    pub requires: Option<List<String>>,
    /// Build requirements that are added to `requires`, or else to the source's own
    pub extra_requires: List<String>,
    /// Variables for the build. They win over the toolchain's
    pub env: BTreeMap<String, Template>,
    /// Commands to run first, in the project's folder, without a shell: `[["cmake", "-S", "{src}", "-B", "b"]]`
    pub steps: Vec<Vec<Template>>,
    /// A table for the build backend, as pip's `--config-settings`; a list gives its key once for each item. Only for method `pip`
    pub config_settings: BTreeMap<String, List<Template>>,
    /// `false` turns off the compiler shim, and rules out `flags`
    pub shim: bool,
    /// Flag rules
    pub flags: List<FlagRule>,
    /// The version of the SDK to fetch. By default torch decides, or else the toolchain
    #[schemars(with = "Option<String>")]
    pub sdk: Option<Version>,
    /// More parts of the SDK to lock, as extras of its package: `["cublas"]`
    pub sdk_components: List<String>,
    /// Which of the toolchain's indexes to use. The default is `"stable"`, if there is one
    pub channel: Option<String>,
    /// Other recipes. The cell of each that fits is locked by its inputs digest, built, installed for the build,
    /// delivered too, and required at its exact version
    pub wheels: List<String>,
}

impl Default for Build {
    fn default() -> Self {
        Self {
            toolchain: "cc".to_owned(),
            host: None,
            method: Method::Pip,
            requires: None,
            extra_requires: List::default(),
            env: BTreeMap::new(),
            steps: Vec::new(),
            config_settings: BTreeMap::new(),
            shim: true,
            flags: List::default(),
            sdk: None,
            sdk_components: List::default(),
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

/// The `[wheel]` table: changes to the backend's wheel, before it is checked.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default, rename_all = "kebab-case")]
pub struct WheelEdits {
    /// Globs for members to leave out. `*` also matches `/`, and `.dist-info` always stays
    pub exclude: List<String>,
    /// `true` removes debug information and unneeded symbols from Linux modules, and leaves out `.pdb` files
    pub strip: bool,
    /// The Python and ABI tags, such as `"py3-none"` or `"cp310-abi3"`. The checks refuse one that the modules do not earn
    pub tag: Option<String>,
    /// Commands to run last, as `build.steps` are. Each edits `{wheel}`, or writes a new wheel into the folder `{wheel-out}`
    pub steps: Vec<Vec<Template>>,
}

/// The `[verify]` table: what the checks expect of a wheel.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default, rename_all = "kebab-case")]
pub struct Verify {
    /// Modules that must import
    pub imports: List<String>,
    /// Packages that those imports need. They are locked, and kept out of the build's environment
    pub requires: List<String>,
    /// Globs, with placeholders. Each must match a member of the wheel
    pub members: List<Template>,
    /// A table from a module's glob to the targets, of the cell's, that it holds. Other GPU modules hold all
    pub targets: BTreeMap<String, TargetSet>,
    /// Globs for outside libraries that modules may need, besides the toolchain's
    pub libraries: List<String>,
    /// `false` for a GPU cell whose kernels are compiled at run time
    pub gpu_code: Option<bool>,
    /// A Python script beside the recipe, run when a matching GPU is present. The last line that it prints is recorded
    pub gpu_test: Option<String>,
    /// `true` runs the imports and the tests only with `--all-checks`
    pub opt_in: bool,
    /// A command that tests the installed wheel, and sees no GPU: `["pytest", "{src}/tests"]`
    pub test: Vec<Template>,
}

/// Settings for some cells only. Lists are added to the recipe's, and variables replace the recipe's.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Override {
    /// A selector for the cells that get these settings
    pub(crate) when: Selector,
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
    #[serde(default)]
    pub(crate) config_settings: BTreeMap<String, List<Template>>,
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
