//! How settings and locks are spelt in digests, and in the resolved cell that provenance records.
//!
//! Locks, provenance and indexes store these digests, so a spelling never changes. Each struct is taken apart in full:
//! a new field does not compile until it is listed here. List it last and through [`if_set`], so that the digests of
//! recipes that do not use it stay the same.

use pep440_rs::VersionSpecifiers;
use spokeshave_digest::{KeyInput, ToKeyInput, key_table};

use crate::{
    backend::Backend,
    cell::Cell,
    cell_plan::CellPlan,
    commit::CommitId,
    list::List,
    lock::{CellLock, CondaPackage, CondaRole, LockedPackage, LockedWheel},
    platform::{Os, PythonVersion},
    settings::{Build, FlagRule, Method, Package, Verify, WheelEdits},
    source::{Origin, Source},
    target::{GpuTarget, TargetSet},
    template::Template,
    toolchain::{Channel, Compiler, Conda, HostToolchain, Identity, Platform, Sdk, SdkKind},
    torch::TorchVersion,
    torch_pin::TorchPin,
};

/// A table entry that is left out when it has no value.
fn if_set(key: &'static str, value: Option<impl ToKeyInput>) -> Option<(&'static str, KeyInput)> {
    value.map(|value| (key, value.into_key_input()))
}

fn optional_text(value: Option<impl std::fmt::Display>) -> Option<KeyInput> {
    value.map(KeyInput::text)
}

/// Without the space that `Display` puts after each comma.
fn range(specifiers: &VersionSpecifiers) -> String {
    specifiers.iter().map(ToString::to_string).collect::<Vec<_>>().join(",")
}

macro_rules! spelt_as_displayed {
    ($($type:ty),+) => {$(
        impl ToKeyInput for $type {
            fn key_input(&self) -> KeyInput {
                KeyInput::text(self)
            }
        }
    )+};
}
spelt_as_displayed!(CommitId, GpuTarget, Os, PythonVersion, Template, TorchVersion);

macro_rules! spelt_as {
    ($type:ident { $($variant:ident => $text:literal),+ }) => {
        impl ToKeyInput for $type {
            fn key_input(&self) -> KeyInput {
                KeyInput::text(match self { $(Self::$variant => $text),+ })
            }
        }
    };
}
spelt_as!(Backend { Cpu => "cpu", Rocm => "rocm", Cuda => "cuda" });
spelt_as!(Compiler { None => "none", Gcc => "gcc", Conda => "conda", Msvc => "msvc", ClangCl => "clang-cl" });
spelt_as!(CondaRole { Requires => "requires", LinkAgainst => "link-against", Installer => "installer" });
spelt_as!(HostToolchain { Manylinux => "manylinux" });
spelt_as!(Method { Pip => "pip", SetupPy => "setup.py" });
spelt_as!(TorchPin { Exact => "exact", Series => "series", Stable => "stable" });
spelt_as!(SdkKind { RocmWheels => "rocm-wheels", RocmSystem => "rocm-system", CudaWheels => "cuda-wheels" });

impl<T: ToKeyInput> ToKeyInput for List<T> {
    fn key_input(&self) -> KeyInput {
        self.0.key_input()
    }
}

impl ToKeyInput for TargetSet {
    fn key_input(&self) -> KeyInput {
        KeyInput::list(self.iter())
    }
}

impl ToKeyInput for CellPlan {
    fn key_input(&self) -> KeyInput {
        // `conda` is left out, because the keys cover the conda packages that were locked from it. `wheel` is
        // in `finishing_key_input`.
        let Self { cell, package, source, build, added_requires, wheel: _, verify, platform, sdk, channel, conda: _ } =
            self;
        key_table![
            "cell" => cell.key_input().named("the cell"),
            "package" => package.key_input().named("the recipe's `[package]`"),
            "source" => source,
            "build" => build.key_input().named("the recipe's `[build]`"),
            "added_requires" => added_requires.key_input().named("the recipe's `[build]`"),
            "verify" => verify.key_input().named("the recipe's `[verify]`"),
            "platform" => platform.key_input().named("the toolchain file"),
            "sdk" => sdk.key_input().named("the toolchain file"),
            "channel" => channel.key_input().named("the toolchain file"),
        ]
    }
}

/// The settings that are spelt apart from the rest of a plan, in an entry named `finishing`.
impl CellPlan {
    /// Stored forms have the entry only if this holds.
    pub fn has_finishing(&self) -> bool {
        !self.package.torch_pin.is_exact() || self.wheel != WheelEdits::default() || !self.verify.test.is_empty()
    }

    pub fn finishing_key_input(&self) -> KeyInput {
        key_table![
            "torch-pin" => self.package.torch_pin.key_input().named("the recipe's `[package]`"),
            "wheel" => self.wheel.key_input().named("the recipe's `[wheel]`"),
            "test" => self.verify.test.key_input().named("the recipe's `[verify]`"),
        ]
    }
}

impl ToKeyInput for WheelEdits {
    fn key_input(&self) -> KeyInput {
        let Self { exclude, strip, tag, steps } = self;
        key_table!["exclude" => exclude, "strip" => strip, "tag" => tag, "steps" => steps]
    }
}

impl ToKeyInput for Cell {
    fn key_input(&self) -> KeyInput {
        let Self { id, os, python, torch, targets } = self;
        key_table!["id" => id, "os" => os, "python" => python, "torch" => torch, "targets" => targets]
    }
}

impl ToKeyInput for Package {
    fn key_input(&self) -> KeyInput {
        // `torch_pin` is in `CellPlan::finishing_key_input`.
        let Self { name, version, revision, license, rename, requires, label, runtime_env, torch_pin: _ } = self;
        key_table![
            "name" => name, "version" => KeyInput::text(version), "revision" => revision.get(), "license" => license,
            "rename" => rename, "requires" => requires, "label" => label, "runtime-env" => runtime_env,
        ]
    }
}

impl ToKeyInput for Source {
    fn key_input(&self) -> KeyInput {
        // `track` reaches no wheel, and `commit_date` only through the label, which holds its value.
        let Self { origin, subdir, patches, track: _, commit_date: _ } = self;
        key_table![
            "origin" => origin.key_input().named("the source"),
            "subdir" => subdir.key_input().named("the source"),
            "patches" => KeyInput::list(patches.iter().map(|name| name.key_input().named(format!("patch `{name}`")))),
        ]
    }
}

impl ToKeyInput for Origin {
    fn key_input(&self) -> KeyInput {
        match self {
            Self::Git { url, commit, tree_sha256, submodules } => key_table![
                "git" => key_table!["url" => url, "commit" => commit, "tree-sha256" => tree_sha256, "submodules" => submodules]
            ],
            Self::Archive { url, sha256, commit } => {
                key_table!["archive" => key_table!["url" => url, "sha256" => sha256, "commit" => commit]]
            }
            Self::Pypi { name, version, sha256 } => {
                key_table!["pypi" => key_table!["name" => name, "version" => KeyInput::text(version), "sha256" => sha256]]
            }
            Self::Path { path } => key_table!["path" => key_table!["path" => path]],
        }
    }
}

impl ToKeyInput for Build {
    fn key_input(&self) -> KeyInput {
        // `extra_requires` and `sdk_components` are spelt in the plan's `added_requires`.
        let Self {
            toolchain,
            host,
            method,
            requires,
            extra_requires: _,
            env,
            steps,
            config_settings,
            shim,
            flags,
            sdk,
            sdk_components: _,
            channel,
            wheels,
        } = self;
        // A list of one is the same as its item, as it is to pip.
        let setting = |items: &[Template]| if let [only] = items { only.key_input() } else { items.key_input() };
        let entries = [
            Some(("toolchain", toolchain.key_input())),
            if_set("host", *host),
            Some(("method", method.key_input())),
            Some(("requires", requires.key_input())),
            Some(("env", env.key_input())),
            Some(("steps", steps.key_input())),
            Some((
                "config-settings",
                KeyInput::table(config_settings.iter().map(|(key, items)| (key.clone(), setting(items)))),
            )),
            Some(("shim", shim.key_input())),
            Some(("flags", flags.key_input())),
            Some(("sdk", optional_text(sdk.as_ref()).key_input())),
            Some(("channel", channel.key_input())),
            Some(("wheels", wheels.key_input())),
        ];
        KeyInput::fields(entries.into_iter().flatten())
    }
}

impl ToKeyInput for FlagRule {
    fn key_input(&self) -> KeyInput {
        let Self { files, add, remove, targets } = self;
        key_table!["files" => files, "add" => add, "remove" => remove, "targets" => targets]
    }
}

impl ToKeyInput for Verify {
    fn key_input(&self) -> KeyInput {
        // `test` is in `CellPlan::finishing_key_input`.
        let Self { imports, requires, members, targets, libraries, gpu_code, gpu_test, opt_in, test: _ } = self;
        key_table![
            "imports" => imports, "requires" => requires, "members" => members, "targets" => targets,
            "libraries" => libraries, "gpu-code" => gpu_code, "gpu-test" => gpu_test, "opt-in" => opt_in,
        ]
    }
}

impl ToKeyInput for Platform {
    fn key_input(&self) -> KeyInput {
        let Self { compiler, msvc, msvc_for_sdk, windows_sdk, libraries, env } = self;
        key_table![
            "compiler" => compiler,
            "msvc" => msvc.as_ref().map(range),
            "msvc-for-sdk" => KeyInput::table(msvc_for_sdk.iter().map(|(sdks, toolsets)| (range(sdks), range(toolsets)))),
            "windows-sdk" => windows_sdk.as_ref().map(range),
            "libraries" => libraries,
            "env" => env,
        ]
    }
}

impl ToKeyInput for Sdk {
    fn key_input(&self) -> KeyInput {
        let Self { kind, version, requires, families } = self;
        let version = optional_text(version.as_ref());
        key_table!["kind" => kind, "version" => version, "requires" => requires, "families" => families]
    }
}

impl ToKeyInput for Channel {
    fn key_input(&self) -> KeyInput {
        let Self { index, flat, requires, torch_extras, env } = self;
        key_table!["index" => index, "flat" => flat, "requires" => requires, "torch-extras" => torch_extras, "env" => env]
    }
}

impl ToKeyInput for Conda {
    fn key_input(&self) -> KeyInput {
        let Self { requires, link_against, installer } = self;
        key_table!["requires" => requires, "link-against" => link_against, "installer" => installer]
    }
}

impl ToKeyInput for CellLock {
    fn key_input(&self) -> KeyInput {
        let Self { request, build, verify, wheels, conda } = self;
        let lists = [
            if_set("wheels", Some(wheels).filter(|wheels| !wheels.is_empty())),
            if_set("conda", Some(conda).filter(|conda| !conda.is_empty())),
        ];
        let request = request.key_input().named("the list of requirements");
        key_table!["request" => request, "build" => build, "verify" => verify; lists.into_iter().flatten()]
    }
}

impl ToKeyInput for LockedPackage {
    fn key_input(&self) -> KeyInput {
        let Self { name, version, file, sha256 } = self;
        key_table!["name" => name, "version" => KeyInput::text(version), "file" => file, "sha256" => sha256]
            .versioned(format!("package `{name}`"), version)
    }
}

impl ToKeyInput for CondaPackage {
    fn key_input(&self) -> KeyInput {
        let Self { name, version, file, sha256, role } = self;
        key_table!["name" => name, "version" => version, "file" => file, "sha256" => sha256, "role" => role]
            .versioned(format!("conda package `{name}`"), version)
    }
}

impl ToKeyInput for LockedWheel {
    fn key_input(&self) -> KeyInput {
        let Self { recipe, cell, inputs } = self;
        key_table!["recipe" => recipe, "cell" => cell, "inputs" => inputs].named(format!("the wheel of `{recipe}`"))
    }
}

impl ToKeyInput for Identity {
    fn key_input(&self) -> KeyInput {
        let Self { name, version, description, digest } = self;
        key_table!["name" => name, "version" => version, "description" => description, "digest" => digest]
            .versioned(format!("tool `{name}`"), version)
    }
}
