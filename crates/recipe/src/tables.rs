//! Three tables as they are written. [`Package`], [`Build`] and [`Verify`] are released, so they cannot gain later keys.

use std::{collections::BTreeMap, num::NonZeroU32};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Build, FlagRule, List, Method, Package, TargetSet, Template, TorchPin, Verify, Version, settings::first_revision,
};

/// The `[package]` table: what the source builds, and how its wheel is named.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
#[schemars(rename = "Package")]
pub(crate) struct PackageTable {
    /// The distribution that the source builds. The build fails if the wheel disagrees
    name: String,
    /// The version that the source builds, without a `+label`
    #[schemars(with = "String")]
    version: Version,
    /// The packaging's revision, `1` by default. Raise it when the same version gets new bytes
    #[serde(default = "first_revision")]
    revision: NonZeroU32,
    /// An SPDX expression for the SBOM. With it, a source that has no licence file fails the build
    license: Option<String>,
    /// Another distribution name for the wheel. Import names do not change
    rename: Option<String>,
    /// Added to `Requires-Dist`, replacing upstream's entries for the same distributions outside extras
    #[serde(default)]
    requires: List<String>,
    /// A template for the version's label, or `"none"`. By default it names the SDK, torch, targets and revision
    label: Option<Template>,
    /// A table of variables that users must set. It is copied into the wheel's record
    #[serde(default)]
    runtime_env: BTreeMap<String, String>,
    /// Which torches the wheel serves: `"exact"`, the default, `"series"` or `"stable"`
    #[serde(default)]
    torch_pin: TorchPin,
}

impl PackageTable {
    pub(crate) fn split(self) -> (Package, TorchPin) {
        let Self { name, version, revision, license, rename, requires, label, runtime_env, torch_pin } = self;
        (Package { name, version, revision, license, rename, requires, label, runtime_env }, torch_pin)
    }
}

/// The `[verify]` table: what the checks expect of a wheel.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default, rename_all = "kebab-case")]
#[schemars(rename = "Verify")]
pub(crate) struct VerifyTable {
    /// Modules that must import
    imports: List<String>,
    /// Packages that those imports need. They are locked, and kept out of the build's environment
    requires: List<String>,
    /// Globs, with placeholders. Each must match a member of the wheel
    members: List<Template>,
    /// A table from a module's glob to the targets, of the cell's, that it holds. Other GPU modules hold all
    targets: BTreeMap<String, TargetSet>,
    /// Globs for outside libraries that modules may need, besides the toolchain's
    libraries: List<String>,
    /// `false` for a GPU cell whose kernels are compiled at run time
    gpu_code: Option<bool>,
    /// A Python script beside the recipe, run when a matching GPU is present. The last line that it prints is recorded
    gpu_test: Option<String>,
    /// `true` runs the imports and the tests only with `--all-checks`
    opt_in: bool,
    /// A command that tests the installed wheel, and sees no GPU: `["pytest", "{src}/tests"]`
    test: Vec<Template>,
}

impl VerifyTable {
    pub(crate) fn split(self) -> (Verify, Vec<Template>) {
        let Self { imports, requires, members, targets, libraries, gpu_code, gpu_test, opt_in, test } = self;
        (Verify { imports, requires, members, targets, libraries, gpu_code, gpu_test, opt_in }, test)
    }
}

/// The `[build]` table: how a cell is built.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default, rename_all = "kebab-case")]
#[schemars(rename = "Build")]
pub(crate) struct BuildTable {
    /// A toolchain's name, `"cc"` by default
    toolchain: String,
    /// `"manylinux"` takes Python and the host compiler of Linux cells from conda-forge
    #[serde(skip_serializing_if = "Option::is_none")]
    host: Option<crate::HostToolchain>,
    /// `"pip"`, the default, has the source's build backend make the wheel, as `pip wheel` does; `"setup.py"` runs `setup.py bdist_wheel`
    method: Method,
    /// Build requirements, in place of those that the source declares
    requires: Option<List<String>>,
    /// Build requirements that are added to `requires`, or else to the source's own
    extra_requires: List<String>,
    /// Variables for the build. They win over the toolchain's
    env: BTreeMap<String, Template>,
    /// Commands to run first, in the project's folder, without a shell: `[["cmake", "-S", "{src}", "-B", "b"]]`
    steps: Vec<Vec<Template>>,
    /// A table for the build backend, as pip's `--config-settings`; a list gives its key once for each item. Only for method `pip`
    #[serde(serialize_with = "crate::config_settings::write", deserialize_with = "crate::config_settings::read")]
    #[schemars(with = "BTreeMap<String, List<Template>>")]
    config_settings: BTreeMap<String, Template>,
    /// `false` turns off the compiler shim, and rules out `flags`
    shim: bool,
    /// Flag rules
    flags: List<FlagRule>,
    /// The version of the SDK to fetch. By default torch decides, or else the toolchain
    #[schemars(with = "Option<String>")]
    sdk: Option<Version>,
    /// More parts of the SDK to lock, as extras of its package: `["cublas"]`
    sdk_components: List<String>,
    /// Which of the toolchain's indexes to use. The default is `"stable"`, if there is one
    channel: Option<String>,
    /// Other recipes. The cell of each that fits is locked by its inputs digest, built, installed for the build,
    /// delivered too, and required at its exact version
    wheels: List<String>,
}

impl Default for BuildTable {
    fn default() -> Self {
        let Build { toolchain, host, method, requires, env, steps, config_settings, shim, flags, sdk, channel, wheels } =
            Build::default();
        Self {
            toolchain,
            host,
            method,
            requires,
            env,
            steps,
            config_settings,
            shim,
            flags,
            sdk,
            channel,
            wheels,
            sdk_components: List::default(),
            extra_requires: List::default(),
        }
    }
}

impl BuildTable {
    /// The settings that a cell's plan holds as they are, the SDK's components, and the extra requirements.
    pub(crate) fn split(self) -> (Build, List<String>, List<String>) {
        let Self {
            toolchain,
            host,
            method,
            requires,
            env,
            steps,
            config_settings,
            shim,
            flags,
            sdk,
            channel,
            wheels,
            sdk_components,
            extra_requires,
        } = self;
        (
            Build { toolchain, host, method, requires, env, steps, config_settings, shim, flags, sdk, channel, wheels },
            sdk_components,
            extra_requires,
        )
    }
}
