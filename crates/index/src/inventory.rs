//! An environment against a whole index: what it could install, and what it has that no longer fits.

use std::collections::BTreeSet;

use serde::Serialize;
use spokeshave_provenance::Record;
use spokeshave_recipe::{Version, normalize_name};
use spokeshave_wheel::WheelName;

use crate::{Entry, Environment, Manifest, environment::OurWheel, fit::Part, gpus, select};

/// What `select` lists when it is given no name.
#[derive(Serialize)]
pub struct Inventory<'a> {
    /// For each package, the wheel that its name would get.
    #[serde(skip)]
    pub fitting: Vec<&'a Entry>,
    pub no_longer_fitting: Vec<Outgrown>,
}

/// An installed wheel that does not fit the environment as it is now.
#[derive(Serialize)]
pub struct Outgrown {
    pub name: String,
    pub version: String,
    pub reasons: Vec<String>,
}

impl<'a> Inventory<'a> {
    /// Installed wheels are judged by their own records, so those that were built on this machine count too.
    pub fn of(manifest: &'a Manifest, environment: &Environment) -> Self {
        let names: BTreeSet<&str> = manifest.wheels.iter().map(|entry| entry.name.as_str()).collect();
        let chosen = |name| Some(select(manifest, name, environment).ok()?.ok()?.wheels[0]);
        let judge = |wheel: &OurWheel| Outgrown {
            name: normalize_name(&wheel.name),
            version: wheel.version.clone(),
            reasons: reasons(manifest, wheel, environment),
        };
        let mut no_longer_fitting: Vec<_> =
            environment.ours.iter().map(judge).filter(|one| !one.reasons.is_empty()).collect();
        no_longer_fitting.sort_by(|one, other| one.name.cmp(&other.name));
        Self { fitting: names.into_iter().filter_map(chosen).collect(), no_longer_fitting }
    }
}

impl Environment {
    /// The installed version of a distribution, by its normalised name.
    pub fn installed(&self, name: &str) -> Option<Version> {
        self.packages.get(name)?.as_ref()?.parse().ok()
    }
}

fn reasons(manifest: &Manifest, wheel: &OurWheel, environment: &Environment) -> Vec<String> {
    let Ok(record) = serde_json::from_str::<Record>(&wheel.record) else { return Vec::new() };
    let differs = |built: String, what: &str, part: Part| {
        format!("it was built for {built}, and {what} is {}", part.found(environment))
    };
    let mut reasons = Vec::new();
    let tagged = |tag: &String| format!("a-0-{tag}.whl").parse::<WheelName>().ok();
    let names: Vec<WheelName> = wheel.tags.iter().filter_map(tagged).collect();
    if !names.is_empty() && !names.iter().any(|name| name.supports_python(environment.python_series().minor)) {
        reasons.push(differs(names[0].python.clone(), "Python", Part::Python));
    }
    let has = |needed: &&spokeshave_recipe::TorchVersion| {
        environment.torch.iter().any(|own| record.torch_pin.serves(needed, &own.version))
    };
    if let Some(torch) = record.torch.as_ref().filter(|needed| !has(needed)) {
        reasons.push(differs(format!("torch {}", record.torch_pin.describe(torch)), "torch", Part::Torch));
    }
    if !record.targets.is_empty() && environment.gpu.iter().any(|card| !gpus::is_meant_for(&record.targets, card)) {
        reasons.push(differs(record.targets.to_string(), "the GPU", Part::Gpu));
    }
    // Only the index knows a wheel's SDK, and whether it was withdrawn.
    let is_listed = |entry: &&Entry| {
        entry.name == normalize_name(&wheel.name)
            && entry.version.to_string() == wheel.version
            && [Part::System, Part::Python].iter().all(|part| part.fits(entry, environment))
    };
    if let Some(entry) = manifest.wheels.iter().find(is_listed) {
        if !Part::Sdk.fits(entry, environment) {
            reasons.push(differs(Part::Sdk.offered(entry), "the SDK", Part::Sdk));
        }
        reasons.extend(entry.yanked.as_ref().map(|_| format!("it was yanked: {}", Part::Yanked.offered(entry))));
    }
    reasons
}
