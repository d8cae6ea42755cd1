//! A toolchain file: which compilers and SDK a recipe builds with, and where the SDK comes from.

use std::{collections::BTreeMap, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Document, List, Os, Problem, Sha256, TargetSet, Template, Version, VersionSpecifiers};

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Toolchain {
    #[serde(skip)]
    pub file: Document,
    #[serde(rename = "format")]
    _format: u32,
    pub sdk: Option<Sdk>,
    pub conda: Option<Conda>,
    #[serde(default)]
    pub channels: BTreeMap<String, Channel>,
    linux: Option<Platform>,
    windows: Option<Platform>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Backend {
    Cpu,
    Rocm,
    Cuda,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Sdk {
    pub kind: SdkKind,
    /// Used when neither torch nor the recipe decides.
    pub version: Option<Version>,
    /// The SDK's own packages, locked with the recipe's.
    #[serde(default)]
    pub requires: List<Template>,
    /// The vendor's names for groups of targets, which `{family}` gives.
    #[serde(default)]
    pub families: BTreeMap<String, TargetSet>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SdkKind {
    RocmWheels,
    RocmSystem,
    CudaWheels,
}

/// What compiler `conda` takes from conda-forge, as match specifications. The cell's Python joins `requires`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Conda {
    pub requires: List<String>,
    /// Old run-time libraries, whose symbols are the only ones that a module may take from the user's machine.
    pub link_against: List<String>,
    /// The micromamba that installs them.
    pub installer: String,
}

/// A toolchain that supplies another's Python and host compiler on Linux.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum HostToolchain {
    Manylinux,
}

/// A vendor's index, which is searched before the user's own.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Channel {
    pub index: Template,
    /// The address is one page of files, not an index of projects.
    #[serde(default)]
    pub flat: bool,
    /// In place of the SDK's `requires`.
    pub requires: Option<List<Template>>,
    #[serde(default)]
    pub torch_extras: List<Template>,
    /// Variables for resolving and installing from this index.
    #[serde(default)]
    pub env: BTreeMap<String, Template>,
}

/// What a toolchain is on one system.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Platform {
    pub compiler: Compiler,
    /// The MSVC toolsets that may be used.
    pub msvc: Option<VersionSpecifiers>,
    /// In place of `msvc`, for the SDK versions that a key matches.
    #[serde(default)]
    pub msvc_for_sdk: BTreeMap<VersionSpecifiers, VersionSpecifiers>,
    pub windows_sdk: Option<VersionSpecifiers>,
    /// Globs for the toolchain's run-time libraries, which modules may need.
    #[serde(default)]
    pub libraries: List<String>,
    #[serde(default)]
    pub env: BTreeMap<String, Template>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Compiler {
    None,
    Gcc,
    /// gcc, binutils, a sysroot and Python, all from the lock.
    Conda,
    Msvc,
    /// MSVC's headers, libraries and linker, with clang-cl as the compiler.
    ClangCl,
}

/// One part of a machine that decides a wheel's bytes. It names no path, so it holds on another machine.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub name: String,
    pub version: String,
    pub description: String,
    pub digest: Option<Sha256>,
}

impl Identity {
    pub fn new(name: &str, version: &str, description: &str, digest: Option<Sha256>) -> Self {
        Self { name: name.to_owned(), version: version.to_owned(), description: description.to_owned(), digest }
    }
}

impl Toolchain {
    pub fn parse(file: Document) -> Result<Self, Problem> {
        let parsed: Self = file.parse()?;
        Ok(Self { file, ..parsed })
    }

    pub fn platform(&self, os: Os) -> Option<&Platform> {
        match os {
            Os::Linux => self.linux.as_ref(),
            Os::Windows => self.windows.as_ref(),
        }
    }
}

impl SdkKind {
    pub fn backend(self) -> Backend {
        match self {
            Self::RocmWheels | Self::RocmSystem => Backend::Rocm,
            Self::CudaWheels => Backend::Cuda,
        }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Cpu => "CPU",
            Self::Rocm => "ROCm",
            Self::Cuda => "CUDA",
        })
    }
}
