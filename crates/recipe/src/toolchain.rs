//! A toolchain file: which compilers and SDK a recipe builds with, and where the SDK comes from.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use spokeshave_digest::Sha256;

use crate::{Backend, Document, List, Os, Problem, Rules, TargetSet, Template, Version, VersionSpecifiers, parse};

/// A toolchain file: the compilers and the SDK that a recipe builds with.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
#[schemars(title = "spokeshave toolchain")]
pub struct Toolchain {
    #[serde(skip)]
    pub file: Document,
    /// The number of the file format: `1`
    #[serde(rename = "format")]
    _format: u32,
    /// The GPU SDK
    pub sdk: Option<Sdk>,
    /// What compiler `conda` takes from conda-forge
    pub conda: Option<Conda>,
    /// On Linux, the versions of CUDA whose compiler comes from conda-forge
    pub(crate) conda_sdk: Option<CondaSdk>,
    /// Vendors' indexes, by name
    #[serde(default)]
    pub channels: BTreeMap<String, Channel>,
    /// For `build --for`: the channels that may hold an installed torch. The first entry that matches it counts
    #[serde(default)]
    pub(crate) find_torch: List<FindTorch>,
    /// The toolchain on Linux. Leave it out if there is none
    linux: Option<Platform>,
    /// The toolchain on Windows. Leave it out if there is none
    windows: Option<Platform>,
}

/// The `[sdk]` table: a GPU SDK, and the packages that it comes in.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Sdk {
    /// `"rocm-wheels"`, `"rocm-system"` or `"cuda-wheels"`
    pub kind: SdkKind,
    /// The version for a cell that has neither torch nor `build.sdk`
    #[schemars(with = "Option<String>")]
    pub version: Option<Version>,
    /// The SDK's packages, which join each cell's lock. `build.sdk-components` are extras of the first
    #[serde(default)]
    pub requires: List<Template>,
    /// A table from a vendor's family name to its targets, for `{family}`
    #[serde(default)]
    pub families: BTreeMap<String, TargetSet>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum SdkKind {
    RocmWheels,
    RocmSystem,
    CudaWheels,
}

/// What compiler `conda` takes from conda-forge, as match specifications. The cell's Python joins `requires`.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Conda {
    /// Match specifications of gcc, g++, binutils and the sysroot. The cell's Python is added
    pub requires: List<String>,
    /// Packages with the old `libstdc++` and `libgcc_s` that modules are linked against
    pub link_against: List<String>,
    /// The micromamba to lock, a release that comes as `.tar.bz2`
    pub installer: String,
}

/// The `[conda-sdk]` table: versions of CUDA whose wheels hold no nvcc. Their cells get compiler `conda`.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct CondaSdk {
    /// The range of CUDA versions
    #[schemars(with = "String")]
    pub(crate) versions: VersionSpecifiers,
    /// The range of torch releases whose build without a label has one of them
    #[schemars(with = "String")]
    pub(crate) torch: VersionSpecifiers,
    /// Replaces `sdk.requires`. The CUDA runtime that it locks decides nvcc's version
    pub(crate) requires: List<Template>,
    /// Replaces `[conda]`. Its `requires` must name nvcc
    pub(crate) conda: Conda,
}

/// A toolchain that supplies another's Python and host compiler on Linux.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum HostToolchain {
    Manylinux,
}

/// A vendor's index, which is searched before the user's own.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Channel {
    /// A vendor's index, searched before yours
    pub index: Template,
    /// `true` if the address is a single page of files
    #[serde(default)]
    pub flat: bool,
    /// Replaces `sdk.requires`
    pub requires: Option<List<Template>>,
    /// Extras to ask of torch
    #[serde(default)]
    pub torch_extras: List<Template>,
    /// Variables for resolving and installing from this index
    #[serde(default)]
    pub env: BTreeMap<String, Template>,
}

/// Where a vendor publishes some builds of torch.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct FindTorch {
    /// Globs for torch's whole version, such as `"*+rocm*a2*"`
    pub(crate) versions: List<String>,
    /// The one system that this entry is for
    pub(crate) os: Option<Os>,
    /// The channels to search, in order
    pub(crate) channels: List<String>,
}

/// What a toolchain is on one system.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Platform {
    /// `"none"`; on Linux `"gcc"` or `"conda"`; on Windows `"msvc"` or `"clang-cl"`
    pub compiler: Compiler,
    /// The MSVC toolsets that may be used, as a version range
    #[schemars(with = "Option<String>")]
    pub msvc: Option<VersionSpecifiers>,
    /// A table from a range of SDK versions to the range that replaces `msvc`
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, String>")]
    pub msvc_for_sdk: BTreeMap<VersionSpecifiers, VersionSpecifiers>,
    /// The Windows SDKs that may be used, as a version range
    #[schemars(with = "Option<String>")]
    pub windows_sdk: Option<VersionSpecifiers>,
    /// Globs for the run-time libraries that modules may need
    #[serde(default)]
    pub libraries: List<String>,
    /// Variables for the build
    #[serde(default)]
    pub env: BTreeMap<String, Template>,
}

/// The compiler of host code.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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

/// A tool that decides a wheel's bytes, such as Python or a compiler. It names no path, so machines can be compared.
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
    /// Reads GPU family names as `rules` define them.
    pub fn parse(rules: &Rules, file: Document) -> Result<Self, Problem> {
        let parsed: Self = parse::parse_under(std::slice::from_ref(&file), rules)?;
        let toolchain = Self { file, ..parsed };
        toolchain.check_find_torch()?;
        Ok(toolchain)
    }

    fn check_find_torch(&self) -> Result<(), Problem> {
        let refuse = |message: String, help: String| Err(self.file.problem(&["find-torch"], message, help));
        for entry in self.find_torch.iter() {
            if let Some(bad) = entry.versions.iter().find(|text| glob::Pattern::new(text).is_err()) {
                return refuse(format!("`{bad}` is not a glob"), "use `*`, `?` and `[...]`".to_owned());
            }
            if let Some(unknown) = entry.channels.iter().find(|name| !self.channels.contains_key(*name)) {
                let help = crate::nearest(unknown, self.channels.keys().map(String::as_str));
                return refuse(format!("there is no channel `{unknown}`"), help);
            }
        }
        Ok(())
    }

    /// All that [`Toolchain::parse`] would refuse, and not just the first.
    pub fn faults(file: &Document) -> Vec<Problem> {
        let faults = parse::faults::<Self>(std::slice::from_ref(file));
        if faults.is_empty() { Vec::from_iter(Self::parse(Rules::NEWEST, file.clone()).err()) } else { faults }
    }

    pub fn schema() -> schemars::Schema {
        crate::text_value::schema::<Self>()
    }

    pub fn platform(&self, os: Os) -> Option<&Platform> {
        match os {
            Os::Linux => self.linux.as_ref(),
            Os::Windows => self.windows.as_ref(),
        }
    }
}

impl Sdk {
    /// The package whose extras are the SDK's components.
    pub(crate) fn package(&self) -> Option<String> {
        self.requires.first().map(|requirement| crate::requirement_name(&requirement.to_string()))
    }
}

impl Conda {
    pub fn has_nvcc(&self) -> bool {
        self.requires.iter().any(|spec| spec.starts_with("cuda-nvcc"))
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
