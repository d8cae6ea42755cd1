//! `verify`: the gate for a finished wheel, against a recipe, against its provenance, or against itself alone.

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_provenance::{PublicKey, Resolution, Statement};
use spokeshave_recipe::{CellPlan, Check, Document, Os, Problem, Rules, Toolchain, normalize_name};
use spokeshave_verify::{StaticChecks, TorchLibraries, Verification, check_provenance, check_signature, secrets};
use spokeshave_wheel::{Inspection, SECRETS_CHECK, SECRETS_CURE, Wheel, WheelName};

use super::later_checks::own_tests;
use crate::{
    catalogue::{Catalogue, LoadedRecipe},
    resolve::{RecipeGraph, Relock},
    session::{Result, Session},
    stages::{Gate, TestEnv, runtime_checks_not_run},
};

const NEEDS_AN_OPTION: &str = "it needs `--recipe` or `--python`";

/// The wheel's code runs only with a recipe (and the cells of it to choose from), or with a `python` to run it in.
pub fn verify_wheel(
    session: &Session,
    catalogue: &Catalogue,
    path: &Utf8Path,
    recipe: Option<(&RecipeGraph, Vec<&CellPlan>)>,
    python: Option<&Utf8Path>,
    key: Option<&PublicKey>,
) -> Result<Verification> {
    // The signature is checked before anything else is read or run.
    let signature = check_signature(session.host, path, key);
    if signature.has_failed() {
        return Ok(Verification { cell: None, checks: vec![signature] });
    }
    let wheel = Wheel::open_untrusted(path)?;
    let subject = Subject { session, inspection: wheel.inspect()?, wheel, python };
    let (provenance, statement) = check_provenance(path)?;
    let published = statement.iter().flat_map(|statement| secrets::in_statement(session.confidential(), statement));
    let published: Vec<String> = published.collect();
    let mut verification = match (recipe, statement) {
        (Some((graph, cells)), _) => subject.against_recipe(graph, &cells)?,
        (None, Some(statement)) => subject.against_statement(&statement)?,
        (None, None) => subject.alone(catalogue)?,
    };
    if let Some(check) = verification.checks.iter_mut().find(|check| check.name == SECRETS_CHECK)
        && !published.is_empty()
    {
        let found = Vec::from_iter(check.has_failed().then(|| check.detail.clone()).into_iter().chain(published));
        *check = Check::failed(SECRETS_CHECK, found.join("\n"), SECRETS_CURE);
    }
    verification.checks.splice(0..0, [signature, provenance]);
    Ok(verification)
}

/// The wheel that is being verified.
struct Subject<'a> {
    session: &'a Session<'a>,
    wheel: Wheel,
    inspection: Inspection,
    python: Option<&'a Utf8Path>,
}

impl Subject<'_> {
    fn against_recipe(&self, graph: &RecipeGraph, cells: &[&CellPlan]) -> Result<Verification> {
        let recipe = graph.recipe();
        let plan = self.choose(recipe, cells)?;
        let (cell, gpu_test) = (&plan.cell, recipe.gpu_test(plan)?);
        let run = |lock, test_env| {
            self.run_gate(&Resolution::new(recipe.rules, plan.clone(), lock)?, gpu_test.as_ref(), &test_env)
        };
        let written = recipe.lock.cells.get(&cell.id);
        let checks = if let Some(python) = self.python {
            run(written, TestEnv::Python(python))?
        } else if cell.os != Os::NATIVE {
            run(written, TestEnv::Absent(&format!("it needs a {} machine", cell.os)))?
        } else {
            let (lock, _) = graph.lock(plan, Relock::IfStale)?;
            let python = self.session.toolbox.interpreter(plan, &lock, &[], recipe.rules)?;
            let (wheels, tests) = (self.needs_beside(graph, plan)?, own_tests(graph, plan)?);
            run(Some(&lock), TestEnv::Locked { lock: &lock, python: &python, wheels, tests })?
        };
        Ok(Verification { cell: Some(cell.id.clone()), checks })
    }

    /// The cell that the wheel's name fits. If it fits none, and the filters left only one, it is judged as that one.
    fn choose<'p>(&self, recipe: &LoadedRecipe, cells: &[&'p CellPlan]) -> Result<&'p CellPlan> {
        let name = self.wheel.name();
        let os = if name.platform.contains("win") {
            Os::Windows
        } else if name.is_pure() {
            Os::NATIVE
        } else {
            Os::Linux
        };
        let narrow = |cells: Vec<&'p CellPlan>, keep: &dyn Fn(&CellPlan) -> bool| {
            let kept: Vec<&CellPlan> = cells.iter().copied().filter(|plan| keep(plan)).collect();
            if kept.is_empty() { cells } else { kept }
        };
        let cells = narrow(cells.to_vec(), &|plan| plan.cell.os == os);
        let cells = narrow(cells, &|plan| name.supports_python(plan.cell.python.minor));
        let cells = narrow(cells, &|plan| recipe.version(plan).is_ok_and(|version| version == name.version));
        let first = cells[0];
        if cells.iter().any(|plan| (&plan.cell.torch, &plan.cell.targets) != (&first.cell.torch, &first.cell.targets)) {
            let message = format!("no cell of `{}` makes version `{}`", recipe.recipe.name, name.version);
            return Err(Problem::new(message, "say which cell to check it against, with `--only` or `--torch`").into());
        }
        // The rest differ only in their Python, so any that is installed will do.
        let is_installed = |plan: &&CellPlan| self.session.toolbox.has_python(plan).unwrap_or(false);
        Ok(cells
            .iter()
            .copied()
            .filter(|_| cells.len() > 1 && self.python.is_none())
            .find(is_installed)
            .unwrap_or(first))
    }

    fn needs_beside(&self, graph: &RecipeGraph, plan: &CellPlan) -> Result<Vec<Utf8PathBuf>> {
        let mut wheels = Vec::new();
        for (other, theirs) in graph.dependencies_of(plan)? {
            // Only the direct needs must be there, as a wheel may import without the others.
            wheels.extend(self.needs_beside(other, theirs).unwrap_or_default());
            wheels.push(self.wheel_beside(other.recipe(), theirs)?);
        }
        Ok(wheels)
    }

    /// The wheel of a cell of `build.wheels`, which `build` delivers into the same folder.
    fn wheel_beside(&self, recipe: &LoadedRecipe, plan: &CellPlan) -> Result<Utf8PathBuf> {
        let (distribution, version, own) = (plan.package.distribution(), recipe.version(plan)?, self.wheel.path());
        let is_wanted = |name: WheelName| {
            normalize_name(&name.name) == normalize_name(distribution)
                && name.version == version
                && name.supports_python(plan.cell.python.minor)
        };
        let mut beside = own.parent().unwrap_or(own).read_dir_utf8()?.flatten();
        let found = beside.find(|entry| entry.file_name().parse().is_ok_and(is_wanted));
        let absent = || {
            let help = format!("put the wheel of recipe `{}` in the same folder", recipe.recipe.name);
            Problem::new(format!("the wheel needs {distribution} {version}, which is not beside it"), help)
        };
        Ok(found.ok_or_else(absent)?.into_path())
    }

    fn against_statement(&self, statement: &Statement) -> Result<Verification> {
        let resolution = statement.resolution()?;
        let gpu_test = statement.inputs().gpu_test.as_ref().map(|script| script.document(&script.name)).transpose()?;
        let test_env = self.python.map_or(TestEnv::Absent(NEEDS_AN_OPTION), TestEnv::Python);
        let checks = self.run_gate(&resolution, gpu_test.as_ref(), &test_env)?;
        Ok(Verification { cell: Some(resolution.plan.cell.id), checks })
    }

    /// The run-time libraries of every toolchain are allowed.
    fn alone(&self, catalogue: &Catalogue) -> Result<Verification> {
        let (host, mut libraries) = (self.session.host, Vec::new());
        for name in catalogue.names("toolchains") {
            let toolchain = catalogue
                .document(&format!("toolchains/{name}.toml"))?
                .map(|file| Toolchain::parse(Rules::NEWEST, file))
                .transpose()?;
            let platforms = toolchain.iter().flat_map(|toolchain| Os::ALL.map(|os| toolchain.platform(os))).flatten();
            libraries.extend(platforms.flat_map(|platform| platform.libraries.to_vec()));
        }
        let torch = match self.python {
            Some(python) => TorchLibraries::of_python(host, python),
            None => TorchLibraries::Absent(NEEDS_AN_OPTION.to_owned()),
        };
        let Self { session, wheel, inspection, .. } = self;
        let secrets = secrets::for_any_wheel(&host.env, session.confidential(), None);
        let mut checks = StaticChecks { wheel, inspection, torch, secrets }.alone(libraries)?;
        checks.extend(runtime_checks_not_run("it needs a recipe"));
        Ok(Verification { cell: None, checks })
    }

    fn run_gate(&self, resolution: &Resolution, gpu_test: Option<&Document>, test_env: &TestEnv) -> Result<Vec<Check>> {
        // Only a build knows its SDK's HIP version, so here any will do.
        let mut values = resolution.plan.values(None);
        values.set("hip-version", "*");
        values.set("hip-digits", "*");
        let (session, origin) = (self.session, &resolution.plan.source.origin);
        let secrets = secrets::for_any_wheel(&session.host.env, session.confidential(), Some(origin));
        Gate { session, resolution, values, gpu_test, secrets }.run(&self.wheel, &self.inspection, test_env)
    }
}
