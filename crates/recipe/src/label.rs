//! A wheel's version label, which names its cell, and its requirement on torch.

use crate::{Backend, CellPlan, Problem, TorchVersion, Version};

impl CellPlan {
    /// `torch` is the locked version, which says more than the recipe's where that is a series.
    pub fn version(&self, torch: Option<&TorchVersion>) -> Result<Version, Problem> {
        let pin = self.package.torch_pin;
        let torch = torch.or(self.cell.torch.as_ref());
        let label = match &self.package.label {
            _ if self.is_unlabelled() => return Ok(self.package.version.clone()),
            Some(template) => {
                let mut values = self.values(torch);
                torch.into_iter().for_each(|torch| values.set("torch", pin.label(torch)));
                template.expand(&values)?
            }
            None => self.default_label(torch),
        };
        format!("{}+{label}", self.package.version).parse().map_err(|_| {
            Problem::new(
                format!("`{label}` is not a version label"),
                "let `package.label` give letters and digits, joined by single dots",
            )
        })
    }

    /// What the wheel requires beyond upstream's list. A wheel without a label is meant for an index that has no
    /// labelled torch either, so it requires any build of the same release.
    pub fn requirements(&self, torch: Option<&TorchVersion>) -> Vec<String> {
        let pin = self.package.torch_pin;
        let torch = self.cell.torch.as_ref().map(|asked| torch.unwrap_or(asked));
        let require = |torch: &TorchVersion| match pin.is_exact() && self.is_unlabelled() {
            true => format!("torch=={}", torch.public()),
            false => pin.requirement(torch),
        };
        self.package.requires.iter().map(|text| text.trim().to_owned()).chain(torch.map(require)).collect()
    }

    fn is_unlabelled(&self) -> bool {
        self.package.label.as_ref().is_some_and(|template| template.to_string() == "none")
    }

    // Dots between words and numbers make `rocm.10` sort above `rocm.7`.
    fn default_label(&self, torch: Option<&TorchVersion>) -> String {
        let mut parts = Vec::new();
        let torch = torch.filter(|_| self.cell.torch.is_some());
        let named_sdk = self.build.sdk.as_ref().map(|sdk| (self.backend(), sdk.clone().without_local().to_string()));
        match torch.and_then(TorchVersion::backend).or(named_sdk) {
            Some((Backend::Rocm, version)) => parts.push(format!("rocm.{version}")),
            Some((Backend::Cuda, version)) => parts.push(format!("cuda.{version}")),
            Some((Backend::Cpu, _)) => parts.push("cpu".to_owned()),
            None => {}
        }
        parts.extend(torch.map(|torch| format!("torch.{}", self.package.torch_pin.label(torch))));
        if !self.cell.targets.is_empty() {
            parts.push(self.cell.targets_label().to_owned());
        }
        parts.push(format!("rev.{}", self.package.revision));
        parts.join(".")
    }
}
