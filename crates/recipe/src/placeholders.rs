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
        let (mut of_steps, mut of_test) = (values.clone(), self.values(None));
        ["wheel", "wheel-out"].into_iter().for_each(|name| of_steps.set(name, ""));
        ["src", "env", "jobs"].into_iter().for_each(|name| of_test.set(name, ""));
        let build = &self.build;
        let uses: [(&[&str], Vec<&Template>, _); 6] = [
            (&["build", "env"], build.env.values().collect(), &values),
            (&["build", "steps"], build.steps.iter().flatten().collect(), &values),
            (
                &["build", "config-settings"],
                build.config_settings.values().flat_map(|items| items.iter()).collect(),
                &values,
            ),
            (&["verify", "members"], self.verify.members.iter().collect(), &values),
            (&["wheel", "steps"], self.wheel.steps.iter().flatten().collect(), &of_steps),
            (&["verify", "test"], self.verify.test.iter().collect(), &of_test),
        ];
        let mut problems = Vec::new();
        for (keys, templates, values) in uses {
            let unfilled =
                templates.into_iter().filter_map(|template| template.expand(values).err()).take(crate::MOST_FAULTS);
            problems.extend(unfilled.map(|problem| recipe.text.problem(keys, problem.message, problem.help)));
        }
        problems
    }
}
