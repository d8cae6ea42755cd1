//! One point of the matrix.

use serde::{Deserialize, Serialize};

use crate::{Os, PythonVersion, Rules, TargetSet, TorchVersion};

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
    pub(crate) fn new(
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
