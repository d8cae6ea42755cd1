//! Makes a wheel's entry in the manifest.

use std::collections::{BTreeMap, BTreeSet};

use pep508_rs::MarkerTree;
use spokeshave_digest::Sha256;
use spokeshave_host::files;
use spokeshave_provenance::{Record, Statement};
use spokeshave_recipe::{
    Backend, Problem, PythonVersion, TargetSet, TorchPin, TorchVersion, Version, VersionSpecifiers, normalize_name,
};
use spokeshave_wheel::{STABLE_CHECK, Wheel, check_stable};

use crate::{Entry, Result, Sdk, foreign::Audience, gpus, manifest::Origin};

/// The Python 3 minor versions that the web page offers.
pub(crate) const PYTHONS: std::ops::RangeInclusive<u8> = 8..=15;

/// What a wheel's name and metadata say. The rest is as for a foreign wheel that runs anywhere.
fn describe_alone(wheel: &Wheel, metadata: Sha256) -> Result<Entry> {
    let (name, headers) = (wheel.name(), wheel.metadata()?);
    let requires_python = headers.get("Requires-Python").map(str::to_owned);
    let range = requires_python.as_ref().and_then(|text| text.parse::<VersionSpecifiers>().ok());
    let is_allowed = |minor: &u8| {
        let series = Version::new([3, u64::from(*minor), 999]);
        name.supports_python(*minor) && range.as_ref().is_none_or(|range| range.contains(&series))
    };
    Ok(Entry {
        file: name.to_string(),
        name: normalize_name(&name.name),
        version: name.version.clone(),
        url: String::new(),
        sha256: files::digest_file(wheel.path())?,
        size: fs_err::metadata(wheel.path())?.len(),
        metadata_sha256: metadata,
        provenance_sha256: Sha256::of(""),
        signed: false,
        yanked: None,
        serial: 0,
        group: String::new(),
        summary: headers.get("Summary").map(str::to_owned),
        os: None,
        pythons: PYTHONS.filter(is_allowed).map(|minor| PythonVersion { minor }).collect(),
        requires_python,
        requires: headers.get_all("Requires-Dist").filter(|text| !needs_an_extra(text)).map(Into::into).collect(),
        torch: None,
        sdk: None,
        targets: TargetSet::default(),
        gpus: Vec::new(),
        runtime_env: BTreeMap::new(),
        needs: Vec::new(),
        recipe: String::new(),
        cell: format!("{}-{}-{}", name.python, name.abi, name.platform),
        inputs: BTreeSet::new(),
        origin: Origin {
            source: None,
            commit: None,
            patches: Vec::new(),
            toolchain: String::new(),
            tools: BTreeMap::new(),
            checks: BTreeMap::new(),
            rules: 0,
        },
    })
}

/// `torch` is the one that the wheel was built with, if it does not say.
pub(crate) fn describe_foreign(wheel: &Wheel, metadata: Sha256, torch: Option<&TorchVersion>) -> Result<Entry> {
    let (mut entry, inspection) = (describe_alone(wheel, metadata)?, wheel.inspect()?);
    let Audience { os, torch, sdk, targets, runtime_env } = Audience::of(wheel, &inspection, &entry.requires, torch)?;
    if torch.as_ref().is_some_and(|(_, pin)| *pin == TorchPin::Stable) {
        entry.origin.checks.insert(STABLE_CHECK.to_owned(), check_stable(&inspection).status.to_string());
    }
    let (gpus, torch) = (gpus::of_wheel(&targets, &inspection), torch.map(|(torch, pin)| pin.pinned(&torch)));
    in_its_group(Entry { os, torch, sdk, targets, gpus, runtime_env, ..entry })
}

pub(crate) fn describe(
    wheel: &Wheel,
    statement: &Statement,
    [metadata, provenance]: [Sha256; 2],
    signed: bool,
) -> Result<Entry> {
    let (name, inputs, conditions) = (wheel.name(), statement.inputs(), statement.conditions());
    let record: Record = serde_json::from_str(&wheel.dist_info_text(Record::FILE)?)
        .map_err(|error| Problem::new(format!("the record in `{name}` is damaged: {error}"), "build it again"))?;
    in_its_group(Entry {
        provenance_sha256: provenance,
        signed,
        os: (!name.is_pure()).then_some(inputs.cell.os),
        gpus: gpus::of_wheel(&record.targets, &wheel.inspect()?),
        sdk: sdk_of(statement, record.torch.as_ref()),
        needs: inputs.wheels.iter().map(|other| other.wheel_file().to_owned()).collect(),
        recipe: inputs.recipe.name.clone(),
        cell: inputs.cell.id.clone(),
        inputs: [inputs.digest.clone()].into(),
        origin: Origin {
            source: record.source.location,
            commit: record.source.commit,
            patches: record.patches.into_iter().map(|patch| patch.name).collect(),
            toolchain: record.toolchain,
            tools: conditions.tools.iter().map(|tool| (tool.name.clone(), tool.version.clone())).collect(),
            checks: conditions.checks.iter().map(|check| (check.name.clone(), check.status.to_string())).collect(),
            rules: conditions.rules,
        },
        torch: record.torch.map(|torch| record.torch_pin.pinned(&torch)),
        targets: record.targets,
        runtime_env: record.runtime_env,
        ..describe_alone(wheel, metadata)?
    })
}

/// Whether a requirement's marker is false unless some extra is asked for. A malformed marker counts as none.
fn needs_an_extra(requirement: &str) -> bool {
    // Only the marker is parsed: old metadata has version ranges that PEP 508 refuses, such as `>=1.*`.
    let marker = requirement.rsplit_once(';').and_then(|(_, marker)| marker.parse::<MarkerTree>().ok());
    marker.is_some_and(|marker| !marker.is_false() && !marker.evaluate_extras(&[]))
}

/// The SDK named by torch's version label, or else by the locked packages, or else by the recorded tools.
pub(crate) fn sdk_of(statement: &Statement, torch: Option<&TorchVersion>) -> Option<Sdk> {
    let (lock, tools) = (&statement.inputs().lock, &statement.conditions().tools);
    let series = |version: String| version.split('.').take(2).collect::<Vec<_>>().join(".");
    let locked = |name| lock.package(name).map(|package| package.version.to_string());
    let labelled = torch.and_then(TorchVersion::backend);
    let (backend, version) = labelled
        .or_else(|| Some((Backend::Rocm, locked("rocm")?)))
        .or_else(|| Some((Backend::Cuda, series(lock.nvcc()?.to_string()))))
        .or_else(|| Some((Backend::Rocm, series(tools.iter().find(|tool| tool.name == "hip")?.version.clone()))))?;
    Some(Sdk { backend, version })
}

/// Names the wheel's pip index. The name spells what tags cannot: the SDK, torch and the GPU targets.
fn in_its_group(entry: Entry) -> Result<Entry> {
    let targets = (!entry.targets.is_empty()).then(|| entry.targets.label());
    let group = group_name(entry.sdk.as_ref(), entry.torch_label().as_deref(), targets.as_deref());
    Ok(Entry { group, ..entry }.checked()?)
}

pub(crate) fn group_name(sdk: Option<&Sdk>, torch: Option<&str>, targets: Option<&str>) -> String {
    let sdk = sdk.map(|sdk| format!("{}{}", sdk.backend.to_string().to_lowercase(), sdk.version));
    let parts = [sdk, torch.map(|torch| format!("torch{torch}")), targets.map(str::to_owned)];
    let name = parts.into_iter().flatten().collect::<Vec<_>>().join("-");
    // The name is a folder's, and an SDK's version in a manifest is free text.
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric() && !"-_".contains(c), ".");
    if name.is_empty() { "any".to_owned() } else { name }
}

#[cfg(test)]
mod tests {
    use super::needs_an_extra;

    #[test]
    fn extras_are_found_by_their_marker_however_it_is_spelt() {
        for text in
            ["a; extra == 'x'", "a;extra=='x'", "a (>=1.*) ; 'x' == extra", "a; os_name == 'nt' and extra == 'x'"]
        {
            assert!(needs_an_extra(text), "{text}");
        }
        for text in ["a", "a; os_name == 'nt' or extra == 'x'", "a; os_name == 'extra =='", "a @ https://a.test/b;c"] {
            assert!(!needs_an_extra(text), "{text}");
        }
    }
}
