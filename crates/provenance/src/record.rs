//! The record inside a wheel. It holds only what is the same on every rebuild.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use spokeshave_digest::Sha256;
use spokeshave_recipe::{CellPlan, Identity, Origin, Rules, TargetSet, TorchPin, TorchVersion};

/// `spokeshave.json` in a wheel's `.dist-info`. It is part of the wheel's bytes, so it changes only with the rules.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Record {
    pub format: u32,
    pub source: SourceRecord,
    pub patches: Vec<PatchDigest>,
    /// Absent from a pure-Python wheel, which is the same for every system and Python.
    pub cell: Option<String>,
    pub torch: Option<TorchVersion>,
    pub targets: TargetSet,
    pub toolchain: String,
    /// The version of each compiler and SDK.
    pub tools: BTreeMap<String, String>,
    pub runtime_env: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "TorchPin::is_exact")]
    pub torch_pin: TorchPin,
}

/// The pins of the source that a wheel was built from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct SourceRecord {
    /// A remote address, or the package URL of an sdist. A place on the build machine is left out.
    pub location: Option<String>,
    pub commit: Option<String>,
    pub sha256: Option<Sha256>,
    pub tree_sha256: Sha256,
    pub submodules: BTreeMap<String, String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PatchDigest {
    pub name: String,
    pub sha256: Sha256,
}

impl SourceRecord {
    pub fn new(
        origin: &Origin,
        tree_sha256: &Sha256,
        commit: Option<String>,
        submodules: BTreeMap<String, String>,
    ) -> Self {
        let remote = |url: &String| Some(url.clone()).filter(|url| url.contains("://") && !url.starts_with("file:"));
        let (location, sha256) = match origin {
            Origin::Git { url, .. } => (remote(url), None),
            Origin::Archive { url, sha256, .. } => (remote(url), Some(sha256.clone())),
            Origin::Pypi { name, version, sha256 } => {
                (Some(format!("pkg:pypi/{name}@{version}")), Some(sha256.clone()))
            }
            Origin::Path { .. } => (None, None),
        };
        Self { location, commit, sha256, tree_sha256: tree_sha256.clone(), submodules }
    }
}

impl Record {
    /// The record's name inside `.dist-info`.
    pub const FILE: &str = "spokeshave.json";

    /// The record of a pure-Python wheel.
    pub fn pure(
        rules: &Rules,
        plan: &CellPlan,
        torch: Option<TorchVersion>,
        source: SourceRecord,
        patches: Vec<PatchDigest>,
    ) -> Self {
        Self {
            format: rules.record_format,
            source,
            patches,
            cell: None,
            torch,
            targets: plan.cell.targets.clone(),
            toolchain: plan.build.toolchain.clone(),
            tools: BTreeMap::new(),
            runtime_env: plan.package.runtime_env.clone(),
            torch_pin: plan.package.torch_pin,
        }
    }

    /// Adds what a wheel with native code also records: its cell and its tools.
    pub fn with_tools(self, rules: &Rules, cell: &str, identities: &[Identity]) -> Self {
        let deciding = identities.iter().filter(|tool| !rules.unrecorded_tools.contains(&tool.name.as_str()));
        let tools = deciding.map(|tool| (tool.name.clone(), tool.version.clone())).collect();
        Self { cell: Some(cell.to_owned()), tools, ..self }
    }

    pub fn to_json(&self) -> Vec<u8> {
        crate::to_json(self)
    }
}
