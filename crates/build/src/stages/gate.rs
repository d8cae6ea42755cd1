//! The gate: the checks that a wheel must pass before it is delivered, and that `verify` repeats on a finished one.
//!
//! `reproduce` knows a check by its name, and only warns of one that the wheel's statement does not list. So a
//! stricter test needs a new name, or it would stop old wheels from being rebuilt.

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_provenance::Resolution;
use spokeshave_recipe::{CellLock, Check, Document, Layout, Values};
use spokeshave_toolchain::Interpreter;
use spokeshave_verify::{StaticChecks, TorchLibraries};
use spokeshave_wheel::{Inspection, Secrets, Wheel};

use super::{
    own_tests::{OwnTests, TESTS},
    runtime_checks::{self, RuntimeChecks},
};
use crate::session::{Result, Session};

/// What one cell expects of its wheel.
pub(crate) struct Gate<'a> {
    pub(crate) session: &'a Session<'a>,
    pub(crate) resolution: &'a Resolution,
    /// For the placeholders in `verify.members`.
    pub(crate) values: Values,
    pub(crate) gpu_test: Option<&'a Document>,
    pub(crate) secrets: Secrets,
}

/// The Python environment that the wheel's code is run in.
pub(crate) enum TestEnv<'a> {
    /// A new one made from the lock, with the wheels of `build.wheels`.
    Locked { lock: &'a CellLock, python: &'a Interpreter, wheels: Vec<Utf8PathBuf>, tests: Option<OwnTests<'a>> },
    /// The one of the user's own interpreter.
    Python(&'a Utf8Path),
    /// None, for this reason.
    Absent(&'a str),
}

impl Gate<'_> {
    pub(crate) fn run(self, wheel: &Wheel, inspection: &Inspection, test_env: &TestEnv) -> Result<Vec<Check>> {
        let torch = self.torch(test_env)?;
        let Self { session, resolution, values, gpu_test, secrets } = self;
        let mut checks = StaticChecks { wheel, inspection, torch, secrets }.against_cell(resolution, &values)?;

        let Resolution { rules, plan, .. } = resolution;
        let runtime = RuntimeChecks { session, rules, plan, inspection, wheel, gpu_test };
        let is_damaged =
            checks.iter().any(|check| check.has_failed() && ["zip", "record"].contains(&check.name.as_str()));
        checks.extend(match test_env {
            _ if is_damaged => runtime_checks::not_run("the wheel is damaged"),
            TestEnv::Locked { lock, python, wheels, tests } => {
                runtime.in_locked_environment(lock, python, wheels, tests.as_ref())?
            }
            TestEnv::Python(python) => runtime.with_python(python)?,
            TestEnv::Absent(reason) => runtime_checks::not_run(reason),
        });
        if !resolution.plan.verify.test.is_empty() && checks.iter().all(|check| check.name != TESTS) {
            checks.push(Check::not_run(TESTS, "they need the wheel installed in an environment made from the lock"));
        }
        Ok(checks)
    }

    fn torch(&self, test_env: &TestEnv) -> Result<TorchLibraries> {
        let Resolution { rules, plan, .. } = self.resolution;
        Ok(match test_env {
            TestEnv::Locked { lock, python, .. } => match lock.torch() {
                Some(torch) => {
                    let environment = self.session.environment(rules, plan, python, &lock.build)?;
                    let packages = environment.path().join(Layout::site_packages(plan.cell.os));
                    TorchLibraries::At(packages.join("torch/lib"), format!("torch {torch}"))
                }
                None => TorchLibraries::Absent("the cell has no torch".to_owned()),
            },
            TestEnv::Python(python) => TorchLibraries::of_python(self.session.host, python),
            TestEnv::Absent(reason) => TorchLibraries::Absent((*reason).to_owned()),
        })
    }
}
