//! From a recipe and its toolchain to one plan for each cell.

use std::collections::BTreeMap;

use crate::{
    Backend, Cell, CellPlan, Compiler, Origin, Os, Problem, Recipe, Sdk, TargetSet, Toolchain, TorchPin, TorchVersion,
    is_distribution_name, normalize_name, toolchain::CondaSdk,
};

const MAX_CELLS: usize = 20_000;
/// Each cell holds a copy of the settings, so this bounds the memory: cells times the bytes of both files.
const MAX_CELL_BYTES: usize = 128 << 20;
/// What `{commit-date}` is in a plan until the source is fetched. No wheel is built from such a plan.
const UNKNOWN_DATE: &str = "0";
pub(crate) const DEFAULT_CHANNEL: &str = "stable";

/// Every cell of the matrix, for every system.
pub fn plan(recipe: &Recipe, toolchain: &Toolchain) -> Result<Vec<CellPlan>, Problem> {
    check_backend(recipe, toolchain)?;
    let mut wheels = BTreeMap::new();
    let mut plans = Vec::new();
    for cell in without_served(recipe, toolchain, cells(recipe, toolchain)?) {
        let plan = plan_cell(recipe, toolchain, cell)?;
        let version =
            plan.version(None).map_err(|bad| recipe.text.problem(&["package", "label"], bad.message, bad.help))?;
        let id = plan.cell.id.clone();
        if let Some(earlier) = wheels.insert((plan.cell.os, plan.cell.python, version.clone()), id.clone()) {
            return Err(recipe.text.problem(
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
    let bytes: usize = recipe.text.files().iter().chain([&toolchain.file]).map(|file| file.text.len()).sum();
    let most = MAX_CELLS.min(MAX_CELL_BYTES / bytes.max(1));
    if axes.into_iter().fold(1, usize::saturating_mul) > most {
        let message = format!("the matrix has more than {most} cells");
        return Err(recipe.text.problem(&["matrix"], message, "split it over several recipes"));
    }
    let mut cells = Vec::new();
    for &os in &systems {
        for torch in &torches {
            for targets in &target_sets {
                cells.extend(
                    matrix
                        .python
                        .iter()
                        .map(|&python| Cell::new(recipe.rules, os, python, torch.cloned(), targets.clone())),
                );
            }
        }
    }
    cells.retain(|cell| !matrix.exclude.iter().any(|selector| selector.matches(cell)));
    if cells.is_empty() {
        return Err(recipe.text.problem(&["matrix"], "the matrix has no cells", "name a Python, or exclude less"));
    }
    Ok(cells)
}

/// Of the cells that one wheel serves through `torch-pin`, only the one with the oldest torch stays. A cell with other
/// overrides needs a wheel of its own.
fn without_served(recipe: &Recipe, toolchain: &Toolchain, mut cells: Vec<Cell>) -> Vec<Cell> {
    let pin = recipe.package.torch_pin;
    let users = |cell: &Cell| {
        let torch = cell.torch.as_ref().filter(|_| !pin.is_exact())?;
        let series = (pin == TorchPin::Series).then(|| pin.label(torch));
        let sdk = (torch.runtime(pin.sdk_parts()), conda_sdk(recipe, toolchain, cell).is_some());
        let overrides = Vec::from_iter(recipe.overrides.iter().map(|entry| entry.when.matches(cell)));
        Some(((cell.os, cell.python, cell.targets.to_string(), series, sdk, overrides), torch.version().clone()))
    };
    let mut oldest = BTreeMap::new();
    for (key, torch) in cells.iter().filter_map(users) {
        let known = oldest.entry(key).or_insert_with(|| torch.clone());
        *known = torch.min(known.clone());
    }
    cells.retain(|cell| users(cell).is_none_or(|(key, torch)| oldest[&key] == torch));
    cells
}

/// The toolchain's `[conda-sdk]` table, if it is for this cell.
fn conda_sdk<'a>(recipe: &Recipe, toolchain: &'a Toolchain, cell: &Cell) -> Option<&'a CondaSdk> {
    let table = toolchain.conda_sdk.as_ref().filter(|_| cell.os == Os::Linux)?;
    let labelled = || cell.torch.as_ref()?.backend()?.1.parse().ok();
    let applies = match (recipe.build.sdk.clone().or_else(labelled), &cell.torch) {
        (Some(sdk), _) => table.versions.contains(&sdk),
        (None, Some(torch)) => table.torch.contains(&torch.version().only_release()),
        (None, None) => table.versions.contains(toolchain.sdk.as_ref()?.version.as_ref()?),
    };
    applies.then_some(table)
}

fn check_backend(recipe: &Recipe, toolchain: &Toolchain) -> Result<(), Problem> {
    let (matrix, name) = (&recipe.matrix, &recipe.build.toolchain);
    let backend = toolchain.sdk.as_ref().map_or(Backend::Cpu, |sdk| sdk.kind.backend());
    for (key, sets, vendor) in [("gfx", &matrix.gfx, Backend::Rocm), ("sm", &matrix.sm, Backend::Cuda)] {
        let refuse = |message: String, help: String| Err(recipe.text.problem(&["matrix", key], message, help));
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
            return Err(recipe.text.problem(
                &["matrix", "torch"],
                format!("torch `{torch}` is not a {backend} build, which toolchain `{name}` needs"),
                format!("name one that is, such as `{example}`, or change `build.toolchain`"),
            ));
        }
    }
    Ok(())
}

/// The SDK's package with the recipe's components as its extras. The toolchain's own requirement fixes the version.
fn sdk_components(recipe: &Recipe, toolchain: &Toolchain) -> Result<Option<String>, Problem> {
    let refuse = |message: String, help| Err(recipe.text.problem(&["build", "sdk-components"], message, help));
    if let Some(bad) = recipe.build.sdk_components.iter().find(|name| !is_distribution_name(name)) {
        return refuse(format!("{bad:?} is not a component's name"), "write a list such as `[\"cublas\", \"curand\"]`");
    }
    let components: Vec<String> = recipe.build.sdk_components.iter().map(|name| normalize_name(name)).collect();
    match toolchain.sdk.as_ref().and_then(Sdk::package) {
        _ if components.is_empty() => Ok(None),
        Some(package) => Ok(Some(format!("{package}[{}]", components.join(",")))),
        None => refuse(
            format!("toolchain `{}` fetches no SDK, so it has no components", recipe.build.toolchain),
            "remove `sdk-components`, or use toolchain `cuda` or `rocm`",
        ),
    }
}

fn plan_cell(recipe: &Recipe, toolchain: &Toolchain, cell: Cell) -> Result<CellPlan, Problem> {
    let name = &recipe.build.toolchain;
    let Some(platform) = toolchain.platform(cell.os) else {
        let message = format!("toolchain `{name}` has no `[{}]` table", cell.os);
        return Err(recipe.text.problem(&["matrix", "os"], message, "remove that system, or use another toolchain"));
    };
    let channel = match &recipe.build.channel {
        None => toolchain.channels.get(DEFAULT_CHANNEL),
        Some(channel) => Some(toolchain.channels.get(channel).ok_or_else(|| {
            let help = crate::nearest(channel, toolchain.channels.keys().map(String::as_str));
            recipe.text.problem(&["build", "channel"], format!("toolchain `{name}` has no channel `{channel}`"), help)
        })?),
    };
    // An index that is named after torch's label has nothing for a torch without one.
    let labelled = cell.torch.as_ref().is_some_and(|torch| torch.local().is_some());
    let channel = channel.filter(|channel| labelled || !channel.index.uses("torch-label"));
    let mut plan = CellPlan {
        package: recipe.package.clone(),
        source: recipe.source.clone(),
        build: recipe.build.clone(),
        added_requires: sdk_components(recipe, toolchain)?
            .into_iter()
            .chain(recipe.build.extra_requires.to_vec())
            .collect(),
        wheel: recipe.wheel.clone(),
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
    if let Some(table) = conda_sdk(recipe, toolchain, &plan.cell) {
        (plan.platform.compiler, plan.conda) = (Compiler::Conda, Some(table.conda.clone()));
        plan.sdk.iter_mut().for_each(|sdk| sdk.requires = table.requires.clone());
        plan.channel.iter_mut().for_each(|channel| channel.requires = None);
    }
    if matches!(plan.source.origin, Origin::Git { .. }) {
        let date = recipe.source.commit_date.as_deref().unwrap_or(UNKNOWN_DATE);
        plan.package.label = plan.package.label.map(|label| label.with("commit-date", date));
    }
    for entry in recipe.overrides.iter().filter(|entry| entry.when.matches(&plan.cell)) {
        plan.source.patches.extend_from_slice(&entry.patches);
        plan.added_requires.extend_from_slice(&entry.requires);
        plan.build.env.extend(entry.env.clone());
        plan.build.config_settings.extend(entry.config_settings.clone());
        plan.build.steps.extend_from_slice(&entry.steps);
        plan.build.flags.0.extend_from_slice(&entry.flags);
        plan.wheel.steps.extend_from_slice(&entry.wheel_steps);
        plan.verify.requires.0.extend_from_slice(&entry.verify_requires);
    }
    Ok(plan)
}
