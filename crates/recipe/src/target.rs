//! GPU target names, and the sets of them that make one wheel.

use std::{collections::BTreeSet, fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use spokeshave_digest::Sha256;

use crate::{Backend, List, Rules};

/// The AMD targets that are in no family. gfx1154 is one, or `gfx115x` would stop building with most compilers.
const OTHER_GFX: &str = "gfx900 gfx902 gfx904 gfx906 gfx908 gfx909 gfx90a gfx90c gfx940 gfx941 gfx942 gfx950 gfx1013 \
    gfx1154 gfx1170 gfx1171 gfx1172 gfx1250 gfx1251 gfx1310 gfx9-generic gfx9-4-generic gfx10-1-generic gfx10-3-generic \
    gfx11-generic gfx11-7-generic gfx12-generic gfx12-5-generic gfx13-generic";
const CAPABILITIES: [u16; 22] =
    [50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 88, 89, 90, 100, 101, 103, 107, 110, 120, 121];
/// A longer spelling of several targets becomes a digest, to keep file names inside Windows' limits.
const LONGEST_LABEL: usize = 32;

/// A GPU architecture that code is compiled for, such as `gfx1201` or `sm_90a`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum GpuTarget {
    Gfx(String),
    /// `suffix` is `a` for one capability only, or `f` for a family.
    Sm {
        capability: u16,
        suffix: Option<char>,
    },
}

impl GpuTarget {
    /// Every processor that a card can have.
    pub fn all_cards() -> impl Iterator<Item = Self> {
        let amd = gfx_names().filter(|name| !name.ends_with("generic")).map(|name| Self::Gfx(name.to_owned()));
        amd.chain(CAPABILITIES.map(|capability| Self::Sm { capability, suffix: None }))
    }

    pub fn backend(&self) -> Backend {
        match self {
            Self::Gfx(_) => Backend::Rocm,
            Self::Sm { .. } => Backend::Cuda,
        }
    }

    /// As build scripts take it: `gfx1201` or `90a`.
    pub fn bare(&self) -> String {
        self.to_string().trim_start_matches("sm_").to_owned()
    }

    /// As torch takes it: `gfx1201` or `9.0a`.
    pub fn dotted(&self) -> String {
        match self {
            Self::Gfx(name) => name.clone(),
            Self::Sm { capability, suffix } => {
                format!("{}.{}{}", capability / 10, capability % 10, String::from_iter(suffix))
            }
        }
    }

    /// The family that holds it, such as `gfx120x`.
    pub fn family(&self) -> Option<&'static str> {
        Rules::NEWEST
            .gpu_families
            .iter()
            .find(|(_, members)| members.contains(&self.to_string().as_str()))
            .map(|(family, _)| *family)
    }

    /// Equal, taking `sm_90` and `sm_90a` as one: projects and tools choose between the two on their own.
    pub fn same_processor(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Sm { capability: ours, .. }, Self::Sm { capability: theirs, .. }) => ours == theirs,
            _ => self == other,
        }
    }
}

fn gfx_names() -> impl Iterator<Item = &'static str> {
    Rules::NEWEST.gpu_families.iter().flat_map(|(_, members)| members.iter().copied()).chain(OTHER_GFX.split(' '))
}

impl FromStr for GpuTarget {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.trim().to_ascii_lowercase();
        if gfx_names().any(|gfx| gfx == name) {
            return Ok(Self::Gfx(name));
        }
        let number = name.trim_start_matches("sm").trim_start_matches('_').replace('.', "");
        if !number.starts_with(|c: char| c.is_ascii_digit()) {
            return Err(format!("unknown GPU target `{text}`; {}", crate::nearest(&name, gfx_names())));
        }
        let suffix = number.chars().last().filter(|last| matches!(last, 'a' | 'f'));
        let oldest = match suffix {
            Some('a') => 90,
            Some(_) => 100,
            None => 0,
        };
        match number[..number.len() - usize::from(suffix.is_some())].parse() {
            Ok(capability) if CAPABILITIES.contains(&capability) && capability >= oldest => {
                Ok(Self::Sm { capability, suffix })
            }
            _ => Err(format!(
                "unknown GPU target `{text}`; use one of {}, with `a` from 90 or `f` from 100",
                CAPABILITIES.map(|capability| capability.to_string()).join(", ")
            )),
        }
    }
}

impl fmt::Display for GpuTarget {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Gfx(name) => formatter.write_str(name),
            Self::Sm { capability, suffix } => write!(formatter, "sm_{capability}{}", String::from_iter(suffix)),
        }
    }
}

/// The targets of one wheel, sorted, because the order of a compiler's target flags changes its output.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(transparent)]
pub struct TargetSet(BTreeSet<GpuTarget>);

impl TargetSet {
    pub fn iter(&self) -> impl Iterator<Item = &GpuTarget> {
        self.0.iter()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Those of our targets whose processor is also in `other`.
    pub fn within(&self, other: &Self) -> Self {
        self.iter().filter(|ours| other.iter().any(|theirs| ours.same_processor(theirs))).cloned().collect()
    }

    pub fn join(&self, spell: impl Fn(&GpuTarget) -> String, separator: &str) -> String {
        self.iter().map(spell).collect::<Vec<_>>().join(separator)
    }

    /// The spelling in ids and versions: a family, the targets joined by dots, or a short digest.
    pub fn label(&self) -> String {
        self.label_under(Rules::NEWEST)
    }

    /// A set that was a whole family under earlier rules keeps that name, so its published wheels keep theirs.
    pub(crate) fn label_under(&self, rules: &Rules) -> String {
        let earlier = Rules::ALL.iter().filter(|other| other.number < rules.number);
        let mut families = earlier.flat_map(|other| other.gpu_families).chain(rules.gpu_families);
        let joined = self.join(GpuTarget::bare, ".");
        let is_whole = |members: &[&str]| {
            members.len() == self.0.len() && joined.split('.').all(|target| members.contains(&target))
        };
        if let Some((family, _)) = families.find(|(_, members)| is_whole(members)) {
            return (*family).to_owned();
        }
        let nvidia = self.iter().any(|target| target.backend() == Backend::Cuda);
        match (joined.len() > LONGEST_LABEL, nvidia) {
            (true, _) => format!("{}set{}", if nvidia { "sm" } else { "gfx" }, &Sha256::of(&joined).as_str()[..8]),
            (false, true) => format!("sm{joined}"),
            (false, false) => joined.replace('-', "."),
        }
    }
}

impl FromIterator<GpuTarget> for TargetSet {
    fn from_iter<I: IntoIterator<Item = GpuTarget>>(targets: I) -> Self {
        Self(targets.into_iter().collect())
    }
}

/// The words of a list that is separated by `;`, `,` or spaces, with each family replaced by its targets.
pub(crate) fn expand_families<'a>(rules: &Rules, text: &'a str) -> impl Iterator<Item = &'a str> {
    text.split([';', ',', ' ']).filter(|word| !word.is_empty()).flat_map(|word| {
        let lower = word.to_ascii_lowercase();
        let family = rules.gpu_families.iter().find(|(family, _)| *family == lower.trim_end_matches("-all"));
        family.map_or_else(|| vec![word], |(_, members)| members.to_vec())
    })
}

impl FromStr for TargetSet {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let targets = expand_families(Rules::NEWEST, text).map(str::parse).collect::<Result<BTreeSet<_>, _>>()?;
        if targets.is_empty() {
            Err("no GPU target is named; write one, such as `gfx1201`".into())
        } else {
            Ok(Self(targets))
        }
    }
}

impl schemars::JsonSchema for TargetSet {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "TargetSet".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        List::<GpuTarget>::json_schema(generator)
    }
}

impl fmt::Display for TargetSet {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.join(GpuTarget::to_string, ", "))
    }
}

impl<'de> Deserialize<'de> for TargetSet {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Entry(TargetSet);
        impl<'de> Deserialize<'de> for Entry {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_any(crate::text_value::TextVisitor::new("\"9.0\"")).map(Self)
            }
        }
        Ok(List::<Entry>::deserialize(deserializer)?.0.into_iter().flat_map(|entry| entry.0.0).collect())
    }
}

crate::text_value::serde_as_text!(GpuTarget, "\"9.0\"", { "type": ["string", "number"], "examples": ["gfx1201", "sm_90"] });
