//! Placeholders that will have no value in a cell's build, found before it starts.

use crate::{Backend, CellPlan, Problem, Recipe, SdkKind, Template, TorchVersion};

impl CellPlan {
    pub fn unfilled_placeholders(&self, recipe: &Recipe) -> Vec<Problem> {
        let mut values = self.values(None);
        let kind = self.sdk.as_ref().map(|sdk| sdk.kind);
        let is_series = self.cell.torch.as_ref().is_some_and(|torch| !matches!(torch, TorchVersion::Exact(_)));
        let known_later: [(bool, &[&'static str]); 6] = [
            (true, &["src", "env", "jobs"]),
            (kind.is_some(), &["sdk"]),
            (kind == Some(SdkKind::RocmWheels), &["sdk-slashed"]),
            (self.backend() == Backend::Rocm, &["hip-version", "hip-digits"]),
            (self.backend() == Backend::Cuda, &["sdk-version"]),
            (is_series, &["torch-label", "sdk-version"]),
        ];
        for (_, names) in known_later.iter().filter(|(applies, _)| *applies) {
            names.iter().for_each(|name| values.set(name, ""));
        }
        let build = &self.build;
        let uses: [(&[&str], Vec<&Template>); 4] = [
            (&["build", "env"], build.env.values().collect()),
            (&["build", "steps"], build.steps.iter().flatten().collect()),
            (&["build", "config-settings"], build.config_settings.values().collect()),
            (&["verify", "members"], self.verify.members.iter().collect()),
        ];
        let mut problems = Vec::new();
        for (keys, templates) in uses {
            let unfilled =
                templates.into_iter().filter_map(|template| template.expand(&values).err()).take(crate::MOST_FAULTS);
            problems.extend(unfilled.map(|problem| recipe.file.problem(keys, problem.message, problem.help)));
        }
        problems
    }
}
