//! From a recipe and its toolchain to one plan for each cell.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::{
    Backend, Build, Cell, Channel, Compiler, Conda, GpuTarget, Os, Package, Platform, Problem, Recipe, Sdk, SdkKind,
    Source, TargetSet, Toolchain, TorchVersion, Values, Verify, Version, VersionSpecifiers,
};

const MAX_CELLS: usize = 20_000;
/// Each cell holds a copy of the settings, so this bounds the memory: cells times the bytes of both files.
const MAX_CELL_BYTES: usize = 128 << 20;
const DEFAULT_CHANNEL: &str = "stable";

/// All that the recipe and toolchain file say about one cell, with overrides applied.
#[derive(Debug, Clone, Serialize)]
pub struct CellPlan {
    pub cell: Cell,
    pub package: Package,
    pub source: Source,
    pub build: Build,
    /// Build requirements from overrides, on top of the recipe's or the source's own.
    pub added_requires: Vec<String>,
    pub verify: Verify,
    pub platform: Platform,
    pub sdk: Option<Sdk>,
    pub channel: Option<Channel>,
    /// Only locking needs it. The lock then stands for it in the cell's keys, and in provenance.
    #[serde(skip)]
    pub conda: Option<Conda>,
}

/// Every cell of the matrix, for every system.
pub fn plan(recipe: &Recipe, toolchain: &Toolchain) -> Result<Vec<CellPlan>, Problem> {
    check_backend(recipe, toolchain)?;
    let mut wheels = BTreeMap::new();
    let mut plans = Vec::new();
    for cell in cells(recipe, toolchain)? {
        let plan = plan_cell(recipe, toolchain, cell)?;
        let version =
            plan.version(None).map_err(|bad| recipe.file.problem(&["package", "label"], bad.message, bad.help))?;
        let id = plan.cell.id.clone();
        if let Some(earlier) = wheels.insert((plan.cell.os, plan.cell.python, version.clone()), id.clone()) {
            return Err(recipe.file.problem(
                &["matrix"],
                format!("cells `{earlier}` and `{id}` would both make the wheel of version `{version}`"),
                "remove one from the matrix, or give `package.label` the placeholders that tell them apart",
            ));
        }
        plans.push(plan);
    }
    Ok(plans)
}

fn cells(recipe: &Recipe, toolchain: &Toolchain) -> Result<Vec<Cell>, Problem> {
    let matrix = &recipe.matrix;
    let supported = || Os::ALL.into_iter().filter(|os| toolchain.platform(*os).is_some()).collect();
    let systems: Vec<Os> = matrix.os.as_ref().map_or_else(supported, |systems| systems.to_vec());
    let mut torches: Vec<Option<&TorchVersion>> = matrix.torch.iter().map(Some).collect();
    if torches.is_empty() {
        torches.push(None);
    }
    let mut target_sets: Vec<TargetSet> = matrix.gfx.iter().chain(matrix.sm.iter()).cloned().collect();
    if target_sets.is_empty() {
        target_sets.push(TargetSet::default());
    }
    let axes = [systems.len(), matrix.python.len(), torches.len(), target_sets.len()];
    let most = MAX_CELLS.min(MAX_CELL_BYTES / (recipe.file.text.len() + toolchain.file.text.len()).max(1));
    if axes.into_iter().fold(1, usize::saturating_mul) > most {
        let message = format!("the matrix has more than {most} cells");
        return Err(recipe.file.problem(&["matrix"], message, "split it over several recipes"));
    }
    let mut cells = Vec::new();
    for &os in &systems {
        for torch in &torches {
            for targets in &target_sets {
                cells
                    .extend(matrix.python.iter().map(|&python| Cell::new(os, python, torch.cloned(), targets.clone())));
            }
        }
    }
    cells.retain(|cell| !matrix.exclude.iter().any(|selector| selector.matches(cell)));
    if cells.is_empty() {
        return Err(recipe.file.problem(&["matrix"], "the matrix has no cells", "name a Python, or exclude less"));
    }
    Ok(cells)
}

fn check_backend(recipe: &Recipe, toolchain: &Toolchain) -> Result<(), Problem> {
    let (matrix, name) = (&recipe.matrix, &recipe.build.toolchain);
    let backend = toolchain.sdk.as_ref().map_or(Backend::Cpu, |sdk| sdk.kind.backend());
    for (key, sets, vendor) in [("gfx", &matrix.gfx, Backend::Rocm), ("sm", &matrix.sm, Backend::Cuda)] {
        let refuse = |message: String, help: String| Err(recipe.file.problem(&["matrix", key], message, help));
        if let Some(target) = sets.iter().flat_map(TargetSet::iter).find(|target| target.backend() != vendor) {
            let help = "put AMD targets under `gfx` and NVIDIA targets under `sm`";
            return refuse(format!("`{target}` does not belong under `{key}`"), help.into());
        }
        if sets.iter().any(TargetSet::is_empty) {
            return refuse(format!("an entry of `{key}` has no target"), "remove the empty list".into());
        }
        if vendor != backend && !sets.is_empty() {
            let help = format!("set `build.toolchain` to a {vendor} one, or remove `{key}`");
            return refuse(format!("toolchain `{name}` does not compile for `{key}` targets"), help);
        }
        if vendor == backend && sets.is_empty() {
            let help = format!("add `{key} = [...]` to the matrix; targets are never detected from this machine");
            return refuse(format!("toolchain `{name}` needs GPU targets"), help);
        }
    }
    for torch in matrix.torch.iter().filter(|_| backend != Backend::Cpu) {
        // A release without a label is the default index's, which is never a ROCm build.
        let unlabelled = matches!(torch, TorchVersion::Exact(_)).then_some(Backend::Cuda);
        if torch.backend().map(|(found, _)| found).or(unlabelled).is_some_and(|found| found != backend) {
            let example = if backend == Backend::Rocm { "2.13.0+rocm10.0.0" } else { "2.13.0+cu130" };
            return Err(recipe.file.problem(
                &["matrix", "torch"],
                format!("torch `{torch}` is not a {backend} build, which toolchain `{name}` needs"),
                format!("name one that is, such as `{example}`, or change `build.toolchain`"),
            ));
        }
    }
    Ok(())
}

fn plan_cell(recipe: &Recipe, toolchain: &Toolchain, cell: Cell) -> Result<CellPlan, Problem> {
    let name = &recipe.build.toolchain;
    let Some(platform) = toolchain.platform(cell.os) else {
        let message = format!("toolchain `{name}` has no `[{}]` table", cell.os);
        return Err(recipe.file.problem(&["matrix", "os"], message, "remove that system, or use another toolchain"));
    };
    let channel = match &recipe.build.channel {
        None => toolchain.channels.get(DEFAULT_CHANNEL),
        Some(channel) => Some(toolchain.channels.get(channel).ok_or_else(|| {
            let help = crate::nearest(channel, toolchain.channels.keys().map(String::as_str));
            recipe.file.problem(&["build", "channel"], format!("toolchain `{name}` has no channel `{channel}`"), help)
        })?),
    };
    // An index that is named after torch's label has nothing for a torch without one.
    let labelled = cell.torch.as_ref().is_some_and(|torch| torch.local().is_some());
    let channel = channel.filter(|channel| labelled || !channel.index.uses("torch-label"));
    let mut plan = CellPlan {
        package: recipe.package.clone(),
        source: recipe.source.clone(),
        build: recipe.build.clone(),
        added_requires: Vec::new(),
        verify: recipe.verify.clone(),
        platform: platform.clone(),
        sdk: toolchain.sdk.clone(),
        channel: channel.cloned(),
        conda: toolchain.conda.clone(),
        cell,
    };
    plan.build.host = plan.build.host.filter(|_| plan.cell.os == Os::Linux);
    if plan.build.host.is_some() {
        plan.platform.compiler = Compiler::Conda;
    }
    for entry in recipe.overrides.iter().filter(|entry| entry.when.matches(&plan.cell)) {
        plan.source.patches.extend_from_slice(&entry.patches);
        plan.added_requires.extend_from_slice(&entry.requires);
        plan.build.env.extend(entry.env.clone());
        plan.build.steps.extend_from_slice(&entry.steps);
        plan.build.flags.0.extend_from_slice(&entry.flags);
        plan.verify.requires.0.extend_from_slice(&entry.verify_requires);
    }
    Ok(plan)
}

impl CellPlan {
    pub fn backend(&self) -> Backend {
        self.sdk.as_ref().map_or(Backend::Cpu, |sdk| sdk.kind.backend())
    }

    /// The SDK version to ask for. `None` leaves it to torch's own requirements.
    pub fn sdk_version(&self) -> Option<String> {
        let from_torch = self.cell.torch.as_ref().and_then(TorchVersion::backend).map(|(_, version)| version);
        let default = self.sdk.as_ref().and_then(|sdk| sdk.version.as_ref()).filter(|_| self.cell.torch.is_none());
        self.build.sdk.as_ref().map(ToString::to_string).or(from_torch).or(default.map(ToString::to_string))
    }

    /// The MSVC toolsets that go with this version of the SDK.
    pub fn msvc_range(&self, sdk_version: Option<&Version>) -> Option<&VersionSpecifiers> {
        let mut special = self.platform.msvc_for_sdk.iter();
        let special = special.find(|(sdks, _)| sdk_version.is_some_and(|version| sdks.contains(version)));
        special.map(|(_, toolsets)| toolsets).or(self.platform.msvc.as_ref())
    }

    /// The one family that holds all of the cell's targets. A target in none is a family of its own.
    fn family(&self) -> Option<String> {
        let targets = &self.cell.targets;
        let named =
            self.sdk.iter().flat_map(|sdk| &sdk.families).find(|(_, members)| targets.within(members) == *targets);
        named.map(|(name, _)| name.clone()).or((targets.iter().count() == 1).then(|| targets.to_string()))
    }

    /// The placeholders that are known before a build starts.
    pub fn values(&self, torch: Option<&TorchVersion>) -> Values {
        let targets = &self.cell.targets;
        let spelt = |spell: &dyn Fn(&GpuTarget) -> String| targets.iter().map(spell).collect();
        let mut values = Values::default();
        values.set("os", self.cell.os);
        values.set("python", self.cell.python);
        values.set("version", &self.package.version);
        values.set("revision", self.package.revision);
        if let Some(torch) = torch.or(self.cell.torch.as_ref()) {
            values.set("torch", torch.public());
            if let Some(label) = torch.local() {
                values.set("torch-label", label);
            }
        }
        match self.backend() {
            Backend::Cpu => return values,
            Backend::Rocm => {
                values.set_list("gfx", spelt(&GpuTarget::bare));
                values.set_list("device-extras", spelt(&|target| format!("device-{target}")));
                targets.iter().take(1).for_each(|first| values.set("first-gfx", first));
                self.family().into_iter().for_each(|family| values.set("family", family));
            }
            Backend::Cuda => {
                values.set_list("sm", spelt(&GpuTarget::bare));
                values.set_list("sm-dotted", spelt(&GpuTarget::dotted));
            }
        }
        values.set("targets", targets.label());
        values.set("sdk-specifier", "");
        if let Some(version) = self.sdk_version() {
            let is_series = self.sdk.as_ref().is_some_and(|sdk| sdk.kind == SdkKind::CudaWheels);
            values.set("sdk-specifier", format!("=={version}{}", if is_series { ".*" } else { "" }));
            values.set("sdk-version", version);
        }
        values
    }
}
