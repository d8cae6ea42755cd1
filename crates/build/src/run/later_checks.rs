//! Checks that run on a stored wheel: those that its build could not run, and the imports under other Pythons.

use spokeshave_recipe::{CellLock, CellPlan, Check, CheckStatus, Problem, PythonVersion, VersionSpecifiers};
use spokeshave_toolchain::{Gpu, gpus};
use spokeshave_verify::Refusal;
use spokeshave_wheel::Wheel;

use super::work::Trace;
use crate::{
    resolve::{RecipeGraph, Relock, feasibility},
    session::{BuildError, Result},
    stages::{
        OwnTests,
        runtime_checks::{GPU_TEST, IMPORTS, NOT_ASKED_FOR, RuntimeChecks},
    },
    store::StoredWheel,
};

fn recorded<'a>(stored: &'a StoredWheel, name: &str) -> Option<&'a Check> {
    stored.wheel.statement.conditions().checks.iter().find(|check| check.name == name)
}

/// Starts the name of the check that sums up the imports under the Python of a cell that shares the wheel.
const OTHER_PYTHON: &str = "python-";

pub(super) fn name_for(plan: &CellPlan) -> String {
    format!("{OTHER_PYTHON}{}", plan.cell.python)
}

/// Ends the detail of that check, which no longer counts once the cell's lock or the wheels that it needs change.
fn inputs_mark(graph: &RecipeGraph, plan: &CellPlan) -> String {
    let digests = graph.inputs_digests(plan).unwrap_or_default();
    digests.first().map_or(" (not locked)".to_owned(), |digest| format!(" (inputs {})", digest.short(12)))
}

/// The names of the checks that the wheel has failed under other Pythons than its own and that of `plan`.
pub(super) fn failed_under_others(plan: &CellPlan, stored: &StoredWheel) -> Vec<String> {
    let failed = stored.wheel.statement.conditions().checks.iter().filter(|check| check.has_failed());
    failed.filter(|check| is_of_another_cell(check, plan)).map(|check| check.name.clone()).collect()
}

fn is_of_another_cell(check: &Check, plan: &CellPlan) -> bool {
    let python = check.name.strip_prefix(OTHER_PYTHON).and_then(|rest| rest.parse::<PythonVersion>().ok());
    python.is_some_and(|python| python != plan.cell.python)
}

fn is_own(plan: &CellPlan, stored: &StoredWheel) -> bool {
    stored.wheel.statement.inputs().cell.id == plan.cell.id
}

/// Whether a check of the wheel, as `plan` uses it, has not run or has failed, and may run now.
pub(super) fn are_due(graph: &RecipeGraph, plan: &CellPlan, stored: &StoredWheel) -> bool {
    let session = graph.session;
    let has_run = |name: &str| recorded(stored, name).is_some_and(|check| check.status != CheckStatus::NotRun);
    if stored.has_failed() {
        return true;
    }
    if session.options.skips_runtime_checks(plan) {
        return false;
    }
    let was_held_back = recorded(stored, IMPORTS).is_some_and(|check| check.detail == NOT_ASKED_FOR);
    if !is_own(plan, stored) {
        let has_tests = !plan.verify.test.is_empty();
        let has_modules = has_tests || !plan.verify.imports.is_empty() || has_run(IMPORTS) || was_held_back;
        let is_current = |check: &Check| check.detail.ends_with(&inputs_mark(graph, plan));
        return has_modules && !recorded(stored, &name_for(plan)).is_some_and(is_current);
    }
    let may_serve = |gpu: &Gpu| match &gpu.target {
        Some(target) => target.backend() == plan.backend() || plan.cell.targets.is_empty(),
        // Windows lists only names, and those of virtual screens too.
        None => ["AMD", "Radeon", "NVIDIA"].iter().any(|vendor| gpu.name.contains(vendor)),
    };
    was_held_back || (plan.verify.gpu_test.is_some() && !has_run(GPU_TEST) && gpus(session.host).iter().any(may_serve))
}

/// [`are_due`] for the wheel, or for any that it needs.
pub(super) fn are_due_in_graph(graph: &RecipeGraph, plan: &CellPlan, stored: &StoredWheel) -> bool {
    let mut needs = graph.dependencies_of(plan).into_iter().flatten().zip(&stored.needs);
    // A wheel from another Python was looked up with that Python's needs, which are not the ones to deliver.
    let lacks_needs = !is_own(plan, stored) && !stored.needs.is_empty();
    lacks_needs
        || are_due(graph, plan, stored)
        || needs.any(|((other, theirs), needed)| are_due_in_graph(other, theirs, needed))
}

/// Runs what is due, and records it in the wheel's provenance. `stored.needs` must be those of `plan`.
pub(super) fn run(graph: &RecipeGraph, plan: &CellPlan, stored: &mut StoredWheel, trace: &mut Trace) -> Result<()> {
    let session = graph.session;
    if !are_due(graph, plan, stored) {
        return Ok(());
    }
    session.stage(&plan.cell.id, "checking the stored wheel");
    let checks = match is_own(plan, stored) {
        true => runtime_checks(graph, plan, stored)?,
        false => vec![under_another_python(graph, plan, stored)?],
    };
    let is_news = |check: &&Check| check.status == CheckStatus::Warning && recorded(stored, &check.name) != Some(check);
    checks.iter().filter(is_news).for_each(|check| session.warn_of(&plan.cell.id, check));
    stored.amend(session, |statement| checks.into_iter().for_each(|check| statement.update_check(check)))?;
    let mut checks = stored.wheel.statement.conditions().checks.clone();
    checks.retain(|check| !is_of_another_cell(check, plan));
    let Some(Refusal { what, cure, .. }) = Refusal::of(&checks) else { return Ok(()) };
    trace.refused.push(stored.wheel.clone());
    Err(BuildError::failed(what, format!("{cure}\nthe refused wheel is `{}`", stored.wheel.path)))
}

fn runtime_checks(graph: &RecipeGraph, plan: &CellPlan, stored: &StoredWheel) -> Result<Vec<Check>> {
    let (session, recipe) = (graph.session, graph.recipe());
    let lock = graph.lock(plan, Relock::IfStale).map(|(lock, _)| lock);
    let lock = lock.or_else(|error| empty_lock(plan, stored).ok_or(error))?;
    let python = session.toolbox.interpreter(plan, &lock, &[], recipe.rules)?;
    let (wheel, gpu_test) = (Wheel::open(&stored.wheel.path)?, recipe.gpu_test(plan)?.filter(|_| is_own(plan, stored)));
    let others: Vec<_> =
        stored.needs.iter().flat_map(StoredWheel::with_needs).map(|other| other.path.clone()).collect();
    let (rules, inspection, tests) = (recipe.rules, &wheel.inspect()?, own_tests(graph, plan)?);
    RuntimeChecks { session, rules, plan, inspection, wheel: &wheel, gpu_test: gpu_test.as_ref() }
        .in_locked_environment(&lock, &python, &others, tests.as_ref())
}

pub(super) fn own_tests<'a>(graph: &'a RecipeGraph, plan: &CellPlan) -> Result<Option<OwnTests<'a>>> {
    let recipe = graph.recipe();
    OwnTests::of(&plan.verify.test, || Ok((graph.source.get()?, recipe.patches(plan)?)))
}

/// A sharing cell may have no lock, as under `--locked`. It needs none if the wheel is imported without any package.
fn empty_lock(plan: &CellPlan, stored: &StoredWheel) -> Option<CellLock> {
    let own = &stored.wheel.statement.inputs().lock;
    let requires = Wheel::open(&stored.wheel.path).ok()?.metadata().ok()?.get_all("Requires-Dist").count();
    let needs_nothing = requires == 0 && plan.verify.requires.is_empty() && plan.sdk.is_none() && own.conda.is_empty();
    (needs_nothing && !is_own(plan, stored)).then(|| CellLock { build: Vec::new(), verify: Vec::new(), ..own.clone() })
}

/// A Python or a lock that cannot be had does not fail a wheel that passed under its own Python.
fn under_another_python(graph: &RecipeGraph, plan: &CellPlan, stored: &StoredWheel) -> Result<Check> {
    let (name, python) = (name_for(plan), plan.cell.python);
    if graph.session.options.skips_runtime_checks(plan) {
        return Ok(Check::not_run(&name, NOT_ASKED_FOR));
    }
    let checks = match runtime_checks(graph, plan, stored) {
        Ok(checks) => checks,
        Err(error) if spokeshave_host::is_cancelled() => return Err(error),
        Err(error) => {
            let id = &plan.cell.id;
            graph
                .session
                .note(&format!("{id}: warning: the shared wheel was not tried under Python {python}: {error}"));
            return Ok(Check::not_run(&name, format!("no environment with Python {python} could be made")));
        }
    };
    let with_status = |status| checks.iter().find(move |check| check.status == status).cloned();
    let worst = with_status(CheckStatus::Failed).or(with_status(CheckStatus::Warning));
    let mark = inputs_mark(graph, plan);
    Ok(match worst {
        Some(check) => {
            let help = format!(
                "{}\nif the package is not for Python {python}, take that out of the matrix",
                check.help.as_deref().unwrap_or_default()
            );
            Check { name, detail: format!("under Python {python}, {}{mark}", check.detail), help: Some(help), ..check }
        }
        None => Check::passed(&name, format!("installs and imports{mark}")),
    })
}

/// Installers look at `Requires-Python` as well as at the tags.
pub(super) fn check_python_is_allowed(plan: &CellPlan, stored: &StoredWheel) -> Result<()> {
    let metadata = Wheel::open(&stored.wheel.path)?.metadata()?;
    let Some(range) = metadata.get("Requires-Python").and_then(|text| text.parse::<VersionSpecifiers>().ok()) else {
        return Ok(());
    };
    let python = plan.cell.python;
    if feasibility::allows_series(&range, plan) {
        return Ok(());
    }
    let message = format!("the package requires Python `{range}`, and cell `{}` has {python}", plan.cell.id);
    Err(Problem::new(message, "take that Python out of the recipe's `matrix.python`").into())
}
