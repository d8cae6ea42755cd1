//! The selectors that pick some cells of a matrix. Their versions may be ranges.

use std::{fmt, str::FromStr};

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Cell, List, Os, PythonVersion, TargetSet, TorchVersion, Version, VersionSpecifiers};

/// Matches a cell when each axis that it names has one of the named values.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Selector {
    pub os: List<Os>,
    pub python: List<PythonChoice>,
    pub torch: List<TorchChoice>,
    /// Matches a cell that has any of these targets, and likewise `sm`.
    pub gfx: TargetSet,
    pub sm: TargetSet,
}

#[derive(Debug, Clone)]
pub enum OneOrRange<T> {
    One(T),
    Range(VersionSpecifiers),
}

type PythonChoice = OneOrRange<PythonVersion>;
type TorchChoice = OneOrRange<TorchVersion>;

impl Selector {
    pub fn matches(&self, cell: &Cell) -> bool {
        let is_python = |wanted: &PythonChoice| match wanted {
            OneOrRange::One(python) => *python == cell.python,
            OneOrRange::Range(range) => range.contains(&Version::new([3, cell.python.minor.into()])),
        };
        // By release alone, so that `>=2.14` holds the nightlies of 2.14. A bound such as `<=2.13` means the series.
        let is_torch = |wanted: &TorchChoice| match (wanted, &cell.torch) {
            (OneOrRange::One(wanted), Some(torch)) => wanted.covers(torch),
            (OneOrRange::Range(range), Some(torch)) => range.iter().all(|bound| {
                let parts = bound.version().release().len().max(2);
                bound.contains(&Version::new(torch.version().release().iter().take(parts)))
            }),
            (_, None) => false,
        };
        (self.os.is_empty() || self.os.contains(&cell.os))
            && (self.python.is_empty() || self.python.iter().any(is_python))
            && (self.torch.is_empty() || self.torch.iter().any(is_torch))
            && [&self.gfx, &self.sm].iter().all(|wanted| wanted.is_empty() || !cell.targets.within(wanted).is_empty())
    }
}

impl<T: FromStr<Err = String>> FromStr for OneOrRange<T> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.parse() {
            Err(_) if text.starts_with(['<', '>', '=', '!', '~']) => {
                let help = "write it as \">=2.11\" or \">=2.11, <2.14\"";
                text.parse().map(Self::Range).map_err(|_| format!("`{text}` is not a range of versions; {help}"))
            }
            one => one.map(Self::One),
        }
    }
}

impl<T: fmt::Display> fmt::Display for OneOrRange<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::One(one) => one.fmt(formatter),
            Self::Range(range) => range.fmt(formatter),
        }
    }
}

crate::text_value::serde_as_text!(PythonChoice, "\"3.10\"", { "type": "string", "examples": ["3.12", ">=3.12"] });
crate::text_value::serde_as_text!(TorchChoice, "\"2.10.0\"", { "type": "string", "examples": ["2.13.0", ">=2.11"] });
