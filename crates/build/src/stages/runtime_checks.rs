//! The checks that run a wheel's code: it installs, its modules import, they need no package that it does not require,
//! and its tests pass.

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_recipe::{CellLock, CellPlan, Check, CheckStatus, Document, GpuTarget, Layout, Rules};
use spokeshave_toolchain::{CUDA_DRIVER, Environment, Interpreter, gpus};
use spokeshave_wheel::{Inspection, Wheel};

use super::{
    installation::{Answer, Installation, Question},
    own_tests::{OwnTests, TESTS},
    user_install::UserInstall,
};
use crate::{
    build_dir::known_errors,
    session::{Result, Session},
};

const INSTALL: &str = "install";
pub(crate) const IMPORTS: &str = "imports";
const EXTENSION_MODULES: &str = "extension-modules";
const REQUIREMENTS: &str = "requirements";
pub(crate) const GPU_TEST: &str = "gpu-test";
/// Why an opt-in check did not run.
pub(crate) const NOT_ASKED_FOR: &str = "it needs large packages; ask for it with `--all-checks`";
const MEND_MODULE: &str =
    "fix the module with a patch; if it lacks a library, list that one's package in `verify.requires`";
const REQUIRE_PACKAGE: &str = "if a package has that module, list it in `verify.requires`, and also in \
    `package.requires` unless the wheel requires it; otherwise patch the import";

/// A wheel, and the cell that says what to import and test.
pub(crate) struct RuntimeChecks<'a> {
    pub(crate) session: &'a Session<'a>,
    pub(crate) rules: &'a Rules,
    pub(crate) plan: &'a CellPlan,
    pub(crate) inspection: &'a Inspection,
    pub(crate) wheel: &'a Wheel,
    pub(crate) gpu_test: Option<&'a Document>,
}

pub(crate) fn not_run(reason: &str) -> Vec<Check> {
    [INSTALL, IMPORTS, GPU_TEST, REQUIREMENTS].map(|name| Check::not_run(name, reason)).into()
}

/// The stored environment that a cell's wheel is checked in.
pub(crate) fn environment(
    session: &Session,
    rules: &Rules,
    plan: &CellPlan,
    lock: &CellLock,
    python: &Interpreter,
) -> Result<Environment> {
    let extra = if session.options.skips_runtime_checks(plan) { &[] } else { lock.verify.as_slice() };
    session.environment(rules, plan, python, &[&lock.build, extra].concat())
}

/// The known cure for `ModuleNotFoundError` is about build requirements, so that error is hidden from the look-up.
fn cure(faults: &[String], otherwise: &str) -> String {
    let known = known_errors::find(&faults.join("\n").replace("ModuleNotFoundError", ""));
    known.map_or_else(|| otherwise.to_owned(), ToString::to_string)
}

impl RuntimeChecks<'_> {
    /// In a clean environment made from the lock, with the wheels of the recipes that this one needs.
    pub(crate) fn in_locked_environment(
        &self,
        lock: &CellLock,
        python: &Interpreter,
        others: &[Utf8PathBuf],
        tests: Option<&OwnTests>,
    ) -> Result<Vec<Check>> {
        let (session, plan) = (self.session, self.plan);
        let held_back = session.options.skips_runtime_checks(plan);
        let environment = environment(session, self.rules, plan, lock, python)?;
        let mut installation = Installation::cloned(session, self.rules, plan, &environment, python)?;
        if self.inspection.modules.iter().any(|module| module.linkage.needed.iter().any(|name| name == CUDA_DRIVER)) {
            installation.supply_driver_stub(plan)?;
        }
        let mut wheels = [others, &[self.wheel.path().to_owned()]].concat();
        // Two of the needed wheels may need a third.
        wheels.sort();
        wheels.dedup();
        if let Err(refusal) = installation.install(&wheels) {
            let failed =
                Check::failed(INSTALL, refusal.to_string(), "correct the wheel's metadata or layout with a patch");
            return Ok([&[failed], &not_run("the wheel did not install")[1..]].concat());
        }
        let installed = Check::passed(INSTALL, "with no dependencies, into a clean environment made from the lock");
        if held_back {
            let own = Vec::from_iter(tests.map(|_| Check::not_run(TESTS, NOT_ASKED_FOR)));
            return Ok([&[installed], &not_run(NOT_ASKED_FOR)[1..], &own].concat());
        }
        let [imported, tested] = self.import_and_test(&installation)?;
        let unlisted = self.import_unlisted(&installation, &imported)?;
        let own = match tests {
            Some(_) if imported.has_failed() => Some(Check::not_run(TESTS, "the imports failed")),
            tests => tests.map(|tests| tests.run(&installation, self.rules, plan, session.host.cores)).transpose()?,
        };
        // Last, because it takes away packages that the tests may use.
        let required = match imported.status {
            CheckStatus::Passed => self.import_as_a_user(&mut installation, python, &wheels)?,
            CheckStatus::NotRun => Check::not_run(REQUIREMENTS, &imported.detail),
            _ => Check::not_run(REQUIREMENTS, "the imports failed"),
        };
        Ok([installed, imported, tested, required].into_iter().chain(unlisted).chain(own).collect())
    }

    /// With the packages of the user's own environment, which is not changed.
    pub(crate) fn with_python(&self, python: &Utf8Path) -> Result<Vec<Check>> {
        let [imported, tested] =
            self.import_and_test(&Installation::unpacked(self.session, self.plan, self.wheel, python)?)?;
        let unpacked = Check::not_run(INSTALL, "with `--python` the wheel is only unpacked, beside that environment");
        Ok(vec![unpacked, imported, tested, Check::not_run(REQUIREMENTS, "it needs an environment made from the lock")])
    }

    /// The recipe's list, or else the wheel's extension modules.
    pub(crate) fn modules(&self) -> Vec<String> {
        let listed = &self.plan.verify.imports;
        if listed.is_empty() { self.inspection.extension_modules() } else { listed.to_vec() }
    }

    /// Modules that the recipe does not list may need more than is locked, so their failure proves no fault.
    fn soften(&self, check: Check) -> Check {
        if !self.plan.verify.imports.is_empty() || !check.has_failed() {
            return check;
        }
        let detail =
            format!("the recipe has no `verify.imports`, so the extension modules were tried: {}", check.detail);
        Check { detail, ..check }.into_warning()
    }

    fn importing<'q>(&self, imports: &'q [String]) -> Question<'q> {
        Question { imports, sees_gpus: self.gpu_test.is_some(), ..Question::default() }
    }

    fn import_and_test(&self, installation: &Installation) -> Result<[Check; 2]> {
        let modules = self.modules();
        let no_imports =
            || Check::not_run(IMPORTS, "the recipe lists no imports, and the wheel has no extension module");
        let no_test = || Check::not_run(GPU_TEST, "the recipe has none");
        if modules.is_empty() && self.gpu_test.is_none() {
            return Ok([no_imports(), no_test()]);
        }
        let answer = installation.ask(self.importing(&modules))?;
        let help = cure(&answer.faults, if answer.missing.is_empty() { MEND_MODULE } else { REQUIRE_PACKAGE });
        let imported = match Check::of_faults(IMPORTS, answer.faults, &help, modules.join(", ")) {
            // Only torch was imported, and without it the GPU test cannot run.
            check if modules.is_empty() && check.has_failed() => check,
            _ if modules.is_empty() => no_imports(),
            check => self.soften(check),
        };
        let tested = match self.gpu_test {
            _ if imported.has_failed() => Check::not_run(GPU_TEST, "the imports failed"),
            Some(script) => self.test_on_gpu(installation, script)?,
            None => no_test(),
        };
        Ok([imported, tested])
    }

    /// A package may import well and load its extension modules only later. `None` if the recipe lists them all.
    fn import_unlisted(&self, installation: &Installation, imported: &Check) -> Result<Option<Check>> {
        let (listed, mut modules) = (self.modules(), self.inspection.extension_modules());
        modules.retain(|module| !listed.contains(module));
        if modules.is_empty() || imported.status != CheckStatus::Passed {
            return Ok(None);
        }
        // The listed ones come first, since they may set up the search for libraries.
        let imports = &[listed, modules.clone()].concat();
        let Answer { faults, .. } = installation.ask(self.importing(imports))?;
        let help = cure(&faults, "if users need that module, list it in `verify.imports`, which makes this a failure");
        let passed = format!("{} more than `verify.imports` lists", modules.len());
        Ok(Some(Check::of_faults(EXTENSION_MODULES, faults, &help, passed).into_warning()))
    }

    fn test_on_gpu(&self, installation: &Installation, script: &Document) -> Result<Check> {
        let seen = installation.ask(Question { sees_gpus: true, lists_gpus: true, ..Question::default() })?;
        if let Some(fault) = seen.faults.first() {
            // torch alone was loaded, so this says nothing of the wheel.
            return Ok(Check::not_run(GPU_TEST, format!("torch could not list this machine's GPUs: {fault}")));
        }
        let present: Vec<GpuTarget> = match seen.gpus {
            Some(seen) => seen.iter().filter_map(|name| name.parse().ok()).collect(),
            None => gpus(self.session.host).into_iter().filter_map(|gpu| gpu.target).collect(),
        };
        // A test uses the first GPU, so the wheel must have code for that one.
        Ok(match present.first() {
            None => Check::not_run(GPU_TEST, "no GPU is present"),
            Some(gpu) if !self.inspection.serves(gpu) => {
                Check::not_run(GPU_TEST, format!("the wheel has no code for this machine's {gpu}"))
            }
            Some(gpu) => {
                let question = Question { test: Some(&script.text), ..self.importing(&self.plan.verify.imports) };
                let Answer { faults, printed, .. } = installation.ask(question)?;
                let help = cure(&faults, "the kernels give wrong results here: do not publish this wheel");
                Check::of_faults(GPU_TEST, faults, &help, format!("on {gpu}\n{printed}").trim_end())
            }
        })
    }

    /// Imports again without the packages that only the build asked for.
    fn import_as_a_user(
        &self,
        installation: &mut Installation,
        python: &Interpreter,
        wheels: &[Utf8PathBuf],
    ) -> Result<Check> {
        const PASSED: &str = "the imports need only what the wheel and `verify.requires` ask for";
        let packages = installation.folder().join(Layout::site_packages(self.plan.cell.os));
        let user = UserInstall::of(&packages, self.plan, &python.version)?;
        let unrequired: Vec<&str> = user.unrequired.keys().map(String::as_str).collect();
        let unless_misfits = || {
            let help = "users get another version than was tried: lock one that fits, or correct `package.requires`";
            Check::of_faults(REQUIREMENTS, user.misfits.clone(), help, PASSED).into_warning()
        };
        if unrequired.is_empty() {
            return Ok(unless_misfits());
        }
        installation.uninstall(&unrequired, if user.shares_files { wheels } else { &[] })?;
        let Answer { faults, missing, .. } = installation.ask(self.importing(&self.modules()))?;
        if faults.is_empty() {
            return Ok(unless_misfits());
        }
        let holders = user.holding(&missing);
        let lacking = if holders.is_empty() { unrequired.join("`, or `") } else { holders.join("`, `") };
        let faults = faults.iter().map(|fault| format!("without the build's `{lacking}`, {fault}")).collect();
        let check = |help: &str| self.soften(Check::of_faults(REQUIREMENTS, faults, help, PASSED));
        Ok(if !holders.is_empty() && holders.iter().all(|name| user.of_extras.contains(*name)) {
            check("only an extra of the wheel brings that; if that is meant, list it in `verify.requires`")
                .into_warning()
        } else if !user.unlocked.is_empty() {
            let unlocked = Vec::from_iter(user.unlocked).join("`, `");
            check(&format!("users may get that with `{unlocked}`; to find out, list those in `verify.requires`"))
                .into_warning()
        } else {
            check("the wheel does not require that, so add it to `package.requires`")
        })
    }
}
