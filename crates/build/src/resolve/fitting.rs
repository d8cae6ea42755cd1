//! Narrows a recipe to the one cell that a user's environment needs, on the channel that has the user's torch.

use camino::Utf8Path;
use spokeshave_host::files;
use spokeshave_recipe::{
    Backend, Cell, CellLock, CellPlan, GpuTarget, Identity, Problem, Recipe, SdkKind, UserSetup, is_same_runtime,
};
use spokeshave_wheel::Code;

use super::{feasibility, kept_locks, recorded::announce};
use crate::{
    catalogue::{Fitted, LoadedRecipe},
    session::{BuildError, Result, Session},
};

/// The recipe with just the cell for `setup`. It reads indexes' pages, downloads no package, and changes no file of the
/// recipe. `python` is the environment's interpreter.
pub fn fit_recipe(
    session: &Session,
    loaded: &LoadedRecipe,
    setup: &UserSetup,
    python: &Utf8Path,
) -> Result<LoadedRecipe> {
    session.toolbox.uv.offer_python(python);
    let mut setup = setup.clone();
    setup.gpu = setup.gpu.map(|card| target_for(&loaded.recipe, card));
    to_setup(session, loaded, &setup)
}

/// The card's own target, as the matrix spells it. If the source does not support that one, the newest whose code runs
/// on the card.
fn target_for(recipe: &Recipe, card: GpuTarget) -> GpuTarget {
    let named = recipe.targets();
    let runs = |target: &&GpuTarget| Code::from((*target).clone()).runs_on(&card.clone().into());
    let same = named.iter().find(|target| target.same_processor(&card));
    let other = || named.iter().filter(|_| !recipe.supports(&card)).filter(runs).last();
    same.or_else(other).cloned().unwrap_or(card)
}

pub(super) fn to_setup(session: &Session, loaded: &LoadedRecipe, setup: &UserSetup) -> Result<LoadedRecipe> {
    let LoadedRecipe { recipe, toolchain, catalogue, .. } = loaded;
    let cell = recipe.cell_for(toolchain, setup)?;
    let mut choices = Vec::new();
    for text in recipe.texts_for(toolchain, setup, &cell)? {
        let fitted = Fitted { setup: setup.clone(), is_edited: text != recipe.text };
        let choice = LoadedRecipe::from_text(catalogue.clone(), text).map_err(without_place)?.narrowed(&cell, fitted);
        feasibility::of_plan(&choice, &choice.plans[0]).map_err(|problem| without_place(problem.into()))?;
        choices.push(choice);
    }
    // A missing patch or GPU test is reported before any download. Every channel's cell has the same ones.
    let first = &choices[0];
    first.patches(&first.plans[0])?;
    first.gpu_test(&first.plans[0])?;
    let chosen = on_its_channel(session, &choices)?.clone();
    let plan = &chosen.plans[0];
    if chosen.fitted.as_ref().is_some_and(|fitted| fitted.is_edited) {
        let channel = plan.build.channel.as_ref().map(|name| format!(", on channel `{name}`")).unwrap_or_default();
        session.note(&format!("building `{}`{channel}, which is not a cell of recipe `{}`", cell.id, recipe.name));
    }
    if let Some(card) = cell.targets.iter().find(|card| !recipe.names(card)) {
        session.note(&format!(
            "warning: recipe `{}` does not name {card}, so its kernels may compile and still not work there",
            recipe.name
        ));
    }
    if let Some(tree) = catalogue.statement_of(&recipe.name).map(|statement| &statement.inputs().source.tree_sha256) {
        announce(session, &plan.source, tree);
    }
    Ok(chosen)
}

/// Refuses a fitted cell whose lock or system SDK is not the user's, since its wheel would not load there.
pub(super) fn check_inputs(loaded: &LoadedRecipe, plan: &CellPlan, lock: &CellLock, tools: &[Identity]) -> Result<()> {
    let Some(Fitted { setup, .. }) = &loaded.fitted else { return Ok(()) };
    let torch = plan.cell.torch.as_ref().and(lock.torch());
    if let (Some(locked), Some((own, _))) = (&torch, &setup.torch)
        && !loaded.can_use(plan, lock)
    {
        let message = format!("the wheel would be for torch {locked}, and the environment has {own}");
        let help = format!("set your package index to the one that {own} came from, or install {locked}");
        return Err(Problem::new(message, help).into());
    }
    let hip = tools.iter().find(|tool| tool.name == "hip").map(|hip| hip.version.clone());
    let locked = |name| Some(lock.package(name)?.version.to_string());
    let (version, help) = match plan.sdk.as_ref().map(|sdk| sdk.kind) {
        // A torch's label names its SDK, and `TorchBuild::check` compares that with the build's.
        _ if torch.as_ref().is_some_and(|torch| torch.backend().is_some()) => return Ok(()),
        Some(SdkKind::RocmSystem) => (hip, "set `ROCM_PATH` to an SDK of the environment's version"),
        Some(SdkKind::RocmWheels) => (locked("rocm"), INDEXED_TORCH),
        Some(SdkKind::CudaWheels) => (lock.nvcc().map(|nvcc| nvcc.to_string()), INDEXED_TORCH),
        None => return Ok(()),
    };
    let own = setup.sdk.as_ref().filter(|(backend, _)| *backend != Backend::Cpu);
    let pin = torch.map(|_| loaded.recipe.package.torch_pin);
    match version.zip(own) {
        Some((version, (vendor, own))) if !is_same_runtime(&version, own, pin) => {
            let message = format!("the wheel would be for {vendor} {version}, and the environment has {vendor} {own}");
            Err(Problem::new(message, help).into())
        }
        _ => Ok(()),
    }
}

const INDEXED_TORCH: &str = "install a torch whose version names its SDK, from the vendor's index";

/// The lines of the edited recipe are in no file that the user could open.
fn without_place(error: BuildError) -> BuildError {
    match error {
        BuildError::Input(problem) => Problem::new(problem.message, problem.help).into(),
        other => other,
    }
}

/// The first choice whose channel has the cell's torch, or its SDK if it has no torch.
fn on_its_channel<'a>(session: &Session, choices: &'a [LoadedRecipe]) -> Result<&'a LoadedRecipe> {
    let first = &choices[0].plans[0];
    let Some(wanted) = main_requirement(first) else { return Ok(&choices[0]) };
    let mark = |choice: &LoadedRecipe| kept_locks::found_mark(session, &choice.plans[0], &wanted);
    // The store may still hold the packages of an earlier run, even after they have left their index.
    let found_earlier = choices.iter().find(|choice| mark(choice).exists());
    if session.options.offline {
        return Ok(found_earlier.unwrap_or(&choices[0]));
    }
    session.stage(&first.cell.id, &format!("looking for {wanted}"));
    let (python, mut unreachable) = (session.any_python(first.cell.python)?, None);
    for choice in found_earlier.into_iter().chain(choices) {
        match session.toolbox.resolver.lists(&choice.plans[0], &wanted, &python) {
            Ok(true) => return Ok(files::write_atomic(mark(choice), b"").map(|()| choice)?),
            Ok(false) => {}
            Err(error) => unreachable = unreachable.or(Some(error)),
        }
    }
    found_earlier.ok_or_else(|| unreachable.map_or_else(|| not_listed(choices, &wanted).into(), Into::into))
}

fn main_requirement(plan: &CellPlan) -> Option<String> {
    let rocm = || plan.sdk.as_ref().filter(|sdk| sdk.kind == SdkKind::RocmWheels).and(plan.sdk_version());
    let torch = plan.cell.torch.as_ref().map(|torch| format!("torch=={torch}"));
    torch.or_else(|| Some(format!("rocm=={}", rocm()?)))
}

fn not_listed(choices: &[LoadedRecipe], wanted: &str) -> Problem {
    let address = |plan: &CellPlan| plan.channel.as_ref()?.index.expand(&plan.values(None)).ok();
    let channels = choices.iter().filter_map(|choice| address(&choice.plans[0]));
    let searched: Vec<String> = channels.chain(["your own package index".to_owned()]).collect();
    let Cell { python, os, .. } = &choices[0].plans[0].cell;
    Problem::new(
        format!(
            "the build needs its own copy of {wanted}, for Python {python} on {os}, and it is on none of:\n{}",
            searched.join("\n")
        ),
        "vendors delete a nightly after a few months: install a torch that one of these still has, and run this again",
    )
}
