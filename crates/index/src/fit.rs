//! Whether one wheel fits an environment, part by part.

use std::collections::BTreeSet;

use serde::Serialize;
use spokeshave_recipe::{Version, VersionSpecifiers, is_same_runtime};
use spokeshave_wheel::WheelName;

use crate::{Entry, Environment, Sdk, requirement::torch_ranges};

/// A property that a wheel and an environment must agree on, from the hardest for a user to change to the easiest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Part {
    System,
    Gpu,
    Sdk,
    Torch,
    Python,
    Yanked,
    /// The wheels of the same index that it must be installed with.
    Needs,
}

/// Those that a wheel has by itself.
pub(crate) const PARTS: [Part; 6] = [Part::System, Part::Gpu, Part::Sdk, Part::Torch, Part::Python, Part::Yanked];

/// A part in which the nearest wheels differ from the environment.
#[derive(Debug, Serialize)]
pub(crate) struct Mismatch {
    pub(crate) part: Part,
    pub(crate) found: String,
    /// What the nearest wheels have in its place.
    pub(crate) offered: BTreeSet<String>,
}

impl std::fmt::Display for Mismatch {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let part = ["the system", "the GPU", "the SDK", "torch", "Python", "a yank", "a need"][self.part as usize];
        let offered = self.offered.iter().map(String::as_str).collect::<Vec<_>>().join("; ");
        match self.part {
            Part::Yanked => write!(formatter, "\nthe wheel was yanked: {offered}"),
            Part::Needs => write!(formatter, "\nit needs {}, which is published only for {offered}", self.found),
            _ => write!(formatter, "\n{part} is {}, and the nearest wheels are for {offered}", self.found),
        }
    }
}

impl Entry {
    pub(crate) fn runs_with(&self, found: &Sdk) -> bool {
        self.sdk.as_ref().is_none_or(|needed| {
            needed.backend == found.backend && is_same_runtime(&needed.version, &found.version, self.torch_pin())
        })
    }

    /// What a foreign wheel requires of torch. Ours require just what their pin says.
    fn own_torch_ranges(&self) -> impl Iterator<Item = VersionSpecifiers> {
        torch_ranges(&self.requires).filter(|_| self.is_foreign())
    }

    pub(crate) fn label(&self) -> String {
        self.version.local().iter().map(ToString::to_string).collect::<Vec<_>>().join(".")
    }

    /// The label's `{commit-date}`. A later commit comes before a higher revision of an earlier one.
    pub(crate) fn commit_date(&self) -> Option<u64> {
        self.label().split('.').find(|part| part.len() == 14 && part.starts_with("20"))?.parse().ok()
    }

    /// The recipe's revision, if the label ends with it as the default label does.
    pub(crate) fn revision(&self) -> Option<u32> {
        self.version.to_string().rsplit_once("rev.")?.1.parse().ok()
    }
}

impl Part {
    pub(crate) fn fits(self, entry: &Entry, environment: &Environment) -> bool {
        match self {
            Self::System => {
                let is_new_enough = |needed: Version| environment.glibc.as_ref().is_some_and(|glibc| *glibc >= needed);
                entry.os.is_none_or(|os| Some(os) == environment.os()) && glibc_of(entry).is_none_or(is_new_enough)
            }
            Self::Gpu => {
                entry.targets.is_empty()
                    || environment.gpu.iter().any(|gpu| entry.gpus.iter().any(|own| own.same_processor(gpu)))
            }
            Self::Sdk => environment.sdk().is_none_or(|found| entry.runs_with(&found)),
            Self::Torch => {
                let (needed, found) = (entry.torch.as_ref().zip(entry.torch_pin()), environment.torch.as_ref());
                let is_allowed =
                    |range: VersionSpecifiers| found.is_none_or(|torch| range.contains(torch.version.version()));
                needed.is_none_or(|(needed, pin)| found.is_some_and(|torch| pin.serves(needed, &torch.version)))
                    && entry.own_torch_ranges().all(is_allowed)
            }
            Self::Python => {
                let range = entry.requires_python.as_ref().and_then(|text| text.parse::<VersionSpecifiers>().ok());
                entry.supports_python(environment.python_series())
                    && (environment.standard || entry.file.contains("-none-"))
                    && range.is_none_or(|range| range.contains(&environment.python))
            }
            Self::Yanked => entry.yanked.is_none(),
            // It depends on the other wheels of the index.
            Self::Needs => true,
        }
    }

    pub(crate) fn found(self, environment: &Environment) -> String {
        let or = |known: Option<String>, otherwise: &str| known.unwrap_or_else(|| otherwise.to_owned());
        match self {
            Self::System => with_glibc(&environment.platform, environment.glibc.clone()),
            Self::Gpu => or(environment.gpu.as_ref().map(ToString::to_string), "unknown"),
            Self::Sdk => or(environment.sdk().as_ref().map(spell_sdk), "unknown"),
            Self::Torch => or(environment.torch.as_ref().map(|torch| torch.version.to_string()), "not installed"),
            Self::Python if environment.standard => environment.python.to_string(),
            Self::Python => format!("{}, but not standard CPython", environment.python),
            Self::Yanked | Self::Needs => String::new(),
        }
    }

    pub(crate) fn offered(self, entry: &Entry) -> String {
        let text = match self {
            Self::System => entry.os.map(|os| with_glibc(&os.to_string(), glibc_of(entry))),
            Self::Gpu => Some(entry.targets.to_string()),
            Self::Sdk => entry.sdk.as_ref().map(spell_sdk),
            Self::Torch => {
                let ranges = entry.own_torch_ranges().map(|range| range.to_string());
                Some(Vec::from_iter(entry.torch_served().into_iter().chain(ranges)).join(", "))
            }
            Self::Python => Some(entry.pythons.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")),
            Self::Yanked => {
                entry.yanked.clone().filter(|reason| !reason.is_empty()).or(Some("no reason was given".to_owned()))
            }
            Self::Needs => None,
        };
        text.unwrap_or_default()
    }
}

fn glibc_of(entry: &Entry) -> Option<Version> {
    let name: WheelName = entry.file.parse().ok()?;
    let minors =
        name.platform.split('.').filter_map(|tag| tag.strip_prefix("manylinux_2_")?.split('_').next()?.parse().ok());
    Some(Version::new([2, minors.min()?]))
}

fn with_glibc(system: &str, glibc: Option<Version>) -> String {
    glibc.map_or_else(|| system.to_owned(), |glibc| format!("{system} with glibc {glibc}"))
}

pub(crate) fn spell_sdk(sdk: &Sdk) -> String {
    format!("{} {}", sdk.backend, sdk.version).trim().to_owned()
}
