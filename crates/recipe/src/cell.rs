//! One point of the matrix, and the selectors that pick some of them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{List, Os, PythonVersion, Rules, TargetSet, TorchVersion};

/// One combination of system, Python, torch and GPU targets. Each cell gives one wheel.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cell {
    /// The cell's one name, in filters, logs, locks and CI jobs.
    pub id: String,
    pub os: Os,
    pub python: PythonVersion,
    pub torch: Option<TorchVersion>,
    pub targets: TargetSet,
}

impl Cell {
    pub fn new(os: Os, python: PythonVersion, torch: Option<TorchVersion>, targets: TargetSet) -> Self {
        Self::under(Rules::NEWEST, os, python, torch, targets)
    }

    pub(crate) fn under(
        rules: &Rules,
        os: Os,
        python: PythonVersion,
        torch: Option<TorchVersion>,
        targets: TargetSet,
    ) -> Self {
        let mut parts = vec![os.to_string(), python.tag()];
        if let Some(torch) = &torch {
            parts.push(format!("torch{}", torch.public()));
            parts.extend(torch.local());
        }
        if !targets.is_empty() {
            parts.push(targets.label_under(rules));
        }
        Self { id: parts.join("-"), os, python, torch, targets }
    }

    /// The targets as the id spells them, so that a recorded cell keeps its label after a GPU family has changed.
    pub(crate) fn targets_label(&self) -> &str {
        if self.targets.is_empty() { "" } else { self.id.rsplit('-').next().unwrap_or_default() }
    }
}

/// Matches a cell when each axis that it names has one of the named values.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Selector {
    pub os: List<Os>,
    pub python: List<PythonVersion>,
    pub torch: List<TorchVersion>,
    /// Matches a cell that has any of these targets, and likewise `sm`.
    pub gfx: TargetSet,
    pub sm: TargetSet,
}

impl Selector {
    pub fn matches(&self, cell: &Cell) -> bool {
        let covers = |wanted: &TorchVersion| cell.torch.as_ref().is_some_and(|torch| wanted.covers(torch));
        (self.os.is_empty() || self.os.contains(&cell.os))
            && (self.python.is_empty() || self.python.contains(&cell.python))
            && (self.torch.is_empty() || self.torch.iter().any(covers))
            && [&self.gfx, &self.sm].iter().all(|wanted| wanted.is_empty() || !cell.targets.within(wanted).is_empty())
    }
}
