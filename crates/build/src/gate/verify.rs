//! The gate for a finished wheel: against a recipe, against the provenance beside it, or against itself alone.

use camino::{Utf8Path, Utf8PathBuf};
use miette::Diagnostic;
use spokeshave_host::files;
use spokeshave_provenance::{PublicKey, Statement, statement_name};
use spokeshave_recipe::{CellPlan, Check, Os, Problem, Toolchain, requirement_name};
use spokeshave_wheel::{Expectations, Inspection, Secrets, Wheel, check};

use super::{Gate, Ground, secrets, torch_libraries, trial};
use crate::{Catalogue, Pins, Project, Published, Relock, Result, Session, dependencies::Dependency};

pub struct Verification {
    /// The cell that the wheel was judged as.
    pub cell: Option<String>,
    pub checks: Vec<Check>,
}

struct Subject<'a> {
    session: &'a Session<'a>,
    wheel: Wheel,
    inspection: Inspection,
    statement: Option<Statement>,
    python: Option<&'a Utf8Path>,
}

/// The wheel's code runs only with a recipe (and the cells of it to choose from), or with a `python` to run it in.
pub fn verify(
    session: &Session,
    catalogue: &Catalogue,
    path: &Utf8Path,
    recipe: Option<(&Pins, Vec<&CellPlan>)>,
    python: Option<&Utf8Path>,
    key: Option<&PublicKey>,
) -> Result<Verification> {
    // Before anything else is read, and long before anything is run.
    let signature = match key {
        None => Check::not_run("signature", "no key was given"),
        Some(key) => match Published::open(session.host, path.as_str(), Some(key)) {
            Ok(_) => Check::passed("signature", format!("by the key {}", key.id())),
            Err(error) => {
                let help = error.help().map(|help| help.to_string()).unwrap_or_default();
                return Ok(Verification {
                    cell: None,
                    checks: vec![Check::failed("signature", error.to_string(), help)],
                });
            }
        },
    };
    let wheel = Wheel::open_untrusted(path)?;
    let inspection = wheel.inspect()?;
    let (provenance, statement) = provenance(path)?;
    let subject = Subject { session, wheel, inspection, statement, python };
    let mut verification = match (recipe, &subject.statement) {
        (Some((pins, cells)), _) => subject.against_recipe(pins, &cells)?,
        (None, Some(statement)) => subject.against_statement(catalogue, statement)?,
        (None, None) => subject.alone(catalogue)?,
    };
    verification.checks.splice(0..0, [signature, provenance]);
    Ok(verification)
}

fn provenance(wheel: &Utf8Path) -> Result<(Check, Option<Statement>)> {
    const NAME: &str = "provenance";
    let path = Utf8PathBuf::from(statement_name(wheel.as_str()));
    if !path.exists() {
        return Ok((Check::not_run(NAME, "there is none beside the wheel"), None));
    }
    let statement = Statement::parse(&crate::catalogue::read_document(&path)?)?;
    let actual = files::sha256_file(wheel)?;
    let check = match statement.wheel_sha256() {
        stated if stated == actual => Check::passed(NAME, format!("describes this file, {actual}")),
        stated => {
            Check::failed(NAME, format!("it describes {stated:?}, but this file is {actual}"), "fetch both files again")
        }
    };
    Ok((check, Some(statement)))
}

impl Subject<'_> {
    fn against_recipe(&self, pins: &Pins, cells: &[&CellPlan]) -> Result<Verification> {
        let plan = self.choose(pins, cells)?;
        let cell = &plan.cell;
        let gpu_test = pins.project.gpu_test(plan)?;
        let gate = |lock| Gate { gpu_test: gpu_test.clone(), lock, ..self.gate(plan) };
        let written = pins.project.lock.cells.get(&cell.id);
        let checks = if let Some(python) = self.python {
            gate(written).run(&self.wheel, &self.inspection, &Ground::Python(python))?
        } else if cell.os != Os::NATIVE {
            gate(written).run(
                &self.wheel,
                &self.inspection,
                &Ground::Nowhere(&format!("it needs a {} machine", cell.os)),
            )?
        } else {
            let (lock, _) = pins.lock(plan, Relock::IfStale)?;
            let python = self.session.uv.interpreter(plan, &lock, &[])?;
            let others = Dependency::all(pins, plan)?
                .iter()
                .map(|other| other.wheel_beside(self.wheel.path()))
                .collect::<Result<_>>()?;
            gate(Some(&lock)).run(&self.wheel, &self.inspection, &Ground::Locked(&lock, &python, others))?
        };
        Ok(Verification { cell: Some(cell.id.clone()), checks })
    }

    /// The cell whose wheel this is by its name. A wheel that is no cell's is judged as the only one that is left.
    fn choose<'p>(&self, pins: &Pins, cells: &[&'p CellPlan]) -> Result<&'p CellPlan> {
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
        let cells = narrow(cells, &|plan| pins.project.version(plan).is_ok_and(|version| version == name.version));
        let first = cells[0];
        if cells.iter().any(|plan| (&plan.cell.torch, &plan.cell.targets) != (&first.cell.torch, &first.cell.targets)) {
            let message = format!("no cell of `{}` makes version `{}`", pins.project.recipe.name, name.version);
            return Err(Problem::new(message, "say which cell to check it against, with `--only` or `--torch`").into());
        }
        // The rest differ only in their Python, so any that is installed will do.
        let is_installed = |plan: &&CellPlan| self.session.uv.has_python(plan).unwrap_or(false);
        Ok(cells
            .iter()
            .copied()
            .filter(|_| cells.len() > 1 && self.python.is_none())
            .find(is_installed)
            .unwrap_or(first))
    }

    fn against_statement(&self, catalogue: &Catalogue, statement: &Statement) -> Result<Verification> {
        let project = Project::recorded_in(catalogue, statement)?;
        let plan = project.recorded_plan()?;
        let ground = self.python.map_or(Ground::Nowhere("it needs `--recipe` or `--python`"), Ground::Python);
        let gate = Gate { gpu_test: project.gpu_test(plan)?, lock: Some(&statement.inputs().lock), ..self.gate(plan) };
        let checks = gate.run(&self.wheel, &self.inspection, &ground)?;
        Ok(Verification { cell: Some(plan.cell.id.clone()), checks })
    }

    /// Any toolchain's runtime is allowed, and torch's where the wheel requires torch.
    fn alone(&self, catalogue: &Catalogue) -> Result<Verification> {
        let mut libraries = Vec::new();
        for name in catalogue.names("toolchains") {
            let toolchain =
                catalogue.document(&format!("toolchains/{name}.toml"))?.map(Toolchain::parse).transpose()?;
            let platforms = toolchain.iter().flat_map(|toolchain| Os::ALL.map(|os| toolchain.platform(os))).flatten();
            libraries.extend(platforms.flat_map(|platform| platform.libraries.to_vec()));
        }
        if self.wheel.metadata()?.get_all("Requires-Dist").any(|requirement| requirement_name(requirement) == "torch") {
            libraries.extend(torch_libraries());
        }
        let torch = self.python.map_or(Err("it needs `--recipe` or `--python`".to_owned()), |python| {
            trial::torch_of(self.session.host, python)
        });
        let mut checks = check(
            &self.wheel,
            &self.inspection,
            &Expectations { recipe: None, libraries, torch, secrets: self.secrets() },
        )?;
        checks.extend(trial::not_run("it needs a recipe"));
        Ok(Verification { cell: None, checks })
    }

    fn gate<'g>(&'g self, plan: &'g CellPlan) -> Gate<'g> {
        // Only a build knows its SDK's HIP version.
        let mut values = plan.values(None);
        values.set("hip-version", "*");
        values.set("hip-digits", "*");
        Gate { session: self.session, plan, lock: None, values, gpu_test: None, secrets: self.secrets() }
    }

    /// The wheel may have been built anywhere, so this machine's home folder means no more than another's.
    fn secrets(&self) -> Secrets {
        let mut known = secrets::of_machine(&self.session.host.env).known;
        known.retain(|secret| !secret.text.ends_with(['/', '\\']));
        Secrets { known, anyones: true }
    }
}
