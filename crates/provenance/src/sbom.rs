//! The CycloneDX bill of materials inside a wheel. Like the record, it is the same on every rebuild.

use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Value, json};
use spokeshave_digest::Sha256;
use spokeshave_recipe::{LockedPackage, Package, Version, normalize_name};

use crate::Record;

/// What a bill of materials is written from.
pub struct Sbom<'a> {
    pub package: &'a Package,
    pub version: &'a Version,
    pub record: &'a Record,
    /// What the build ran with. None of it is shipped, but headers and static libraries end up in native code.
    pub built_with: &'a [LockedPackage],
    pub epoch: u64,
}

fn package_url(name: &str, version: &Version) -> String {
    format!("pkg:pypi/{}@{}", normalize_name(name), version.to_string().replace('+', "%2B").replace('!', "%21"))
}

fn hashes<'a>(sha256: impl IntoIterator<Item = &'a str>) -> Value {
    sha256.into_iter().map(|digest| json!({ "alg": "SHA-256", "content": digest })).collect()
}

impl Sbom<'_> {
    /// The document's name inside `.dist-info`.
    pub const FILE: &'static str = "sboms/spokeshave.cdx.json";

    pub fn to_json(&self) -> Vec<u8> {
        let submodules = self.record.source.submodules.iter();
        let submodules = submodules
            .map(|(path, commit)| json!({ "type": "library", "name": path, "version": commit, "scope": "required" }));
        let tools = self.record.tools.iter();
        let tools = tools.map(
            |(name, version)| json!({ "type": "application", "name": name, "version": version, "scope": "excluded" }),
        );
        let packages = self.built_with.iter().map(|locked| {
            json!({
                "type": "library", "name": locked.name, "version": locked.version, "scope": "excluded",
                "purl": package_url(&locked.name, &locked.version), "hashes": hashes([locked.sha256.as_str()]),
            })
        });
        crate::to_json(&json!({
            "bomFormat": "CycloneDX",
            "specVersion": "1.6",
            "version": 1,
            "metadata": {
                "timestamp": humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(self.epoch)).to_string(),
                "tools": { "components": [{ "type": "application", "name": "spokeshave" }] },
                "component": self.wheel(),
            },
            "components": submodules.chain(tools).chain(packages).collect::<Vec<_>>(),
        }))
    }

    fn wheel(&self) -> Value {
        let (package, source) = (self.package, &self.record.source);
        let kind = if source.sha256.is_some() { "source-distribution" } else { "vcs" };
        let upstream = json!({
            "type": "library", "name": package.name, "version": package.version, "hashes": hashes(source.sha256.as_ref().map(Sha256::as_str)),
            "externalReferences": source.location.iter().map(|url| json!({ "type": kind, "url": url })).collect::<Vec<_>>(),
        });
        let patches = self.record.patches.iter();
        let patches = patches
            .map(|patch| json!({ "type": "unofficial", "diff": { "url": format!("urn:sha256:{}", patch.sha256) } }));
        json!({
            "type": "library",
            "name": package.distribution(),
            "version": self.version,
            "purl": package_url(package.distribution(), self.version),
            "licenses": package.license.iter().map(|license| json!({ "expression": license })).collect::<Vec<_>>(),
            "pedigree": {
                "ancestors": [upstream],
                "commits": source.commit.iter().map(|commit| json!({ "uid": commit })).collect::<Vec<_>>(),
                "patches": patches.collect::<Vec<_>>(),
            },
        })
    }
}
