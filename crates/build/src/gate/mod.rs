//! The gate: what a wheel must pass before it is delivered, and what `verify` repeats on a finished one.

mod installed;
pub(crate) mod licences;
pub(crate) mod secrets;
mod trial;
mod verify;

use camino::{Utf8Path, Utf8PathBuf};
pub use installed::verify_installed;
use spokeshave_recipe::{CellLock, CellPlan, Check, Document, Values};
use spokeshave_toolchain::{Interpreter, Layout};
use spokeshave_wheel::{Expectations, Inspection, RecipeExpectations, Secrets, Wheel, check};
pub use verify::{Verification, verify};

use self::trial::Trial;
use crate::{BuildError, Result, Session};

const TORCH_LIBRARIES: &str =
    "libtorch*.so libc10*.so libcaffe2_nvrtc.so libshm.so libgomp.so.1 torch*.dll c10*.dll libiomp5md.dll";

/// A cell, as far as its wheel is judged by it.
pub(crate) struct Gate<'a> {
    pub(crate) session: &'a Session<'a>,
    pub(crate) plan: &'a CellPlan,
    pub(crate) lock: Option<&'a CellLock>,
    pub(crate) values: Values,
    pub(crate) gpu_test: Option<Document>,
    pub(crate) secrets: Secrets,
}

/// Where the wheel's code may be run.
pub(crate) enum Ground<'a> {
    /// An environment made from the lock, with the wheels of `build.wheels`.
    Locked(&'a CellLock, &'a Interpreter, Vec<Utf8PathBuf>),
    /// The user's own environment.
    Python(&'a Utf8Path),
    Nowhere(&'a str),
}

impl Gate<'_> {
    pub(crate) fn run(&self, wheel: &Wheel, inspection: &Inspection, ground: &Ground) -> Result<Vec<Check>> {
        let (session, plan) = (self.session, self.plan);
        let torch = self.lock.and_then(CellLock::torch);
        let version = plan.version(torch.as_ref())?;
        let mut libraries = [&*plan.platform.libraries, &*plan.verify.libraries].concat();
        libraries.extend(torch_libraries().filter(|_| plan.cell.torch.is_some()));
        let recipe = RecipeExpectations {
            distribution: plan.package.distribution().to_owned(),
            version,
            cell: plan.cell.clone(),
            requires: plan.requirements(torch.as_ref()),
            members: plan.verify.members.iter().map(|glob| glob.expand(&self.values)).collect::<Result<_, _>>()?,
            module_targets: plan.verify.targets.clone(),
            gpu_code: plan.verify.gpu_code.unwrap_or(true),
            license: plan.package.license.clone(),
        };
        let torch = self.torch_folder(ground)?;
        let mut checks = check(
            wheel,
            inspection,
            &Expectations { recipe: Some(recipe), libraries, torch, secrets: self.secrets.clone() },
        )?;

        let trial = Trial { session, plan, inspection, wheel, gpu_test: self.gpu_test.clone() };
        let is_damaged =
            checks.iter().any(|check| check.has_failed() && ["zip", "record"].contains(&check.name.as_str()));
        checks.extend(match ground {
            _ if is_damaged => trial::not_run("the wheel is damaged"),
            Ground::Locked(lock, python, others) => trial.in_locked_environment(lock, python, others)?,
            Ground::Python(python) => trial.with_python(python)?,
            Ground::Nowhere(reason) => trial::not_run(reason),
        });
        Ok(checks)
    }

    fn torch_folder(&self, ground: &Ground) -> Result<Result<(Utf8PathBuf, String), String>> {
        Ok(match ground {
            Ground::Locked(lock, python, _) => match lock.torch() {
                Some(torch) => {
                    let environment = self.session.uv.environment(self.plan, python, &lock.build)?;
                    let site = environment.path().join(Layout::site_packages(self.plan.cell.os));
                    Ok((site.join("torch/lib"), format!("torch {torch}")))
                }
                None => Err("the cell has no torch".to_owned()),
            },
            Ground::Python(python) => trial::torch_of(self.session.host, python),
            Ground::Nowhere(reason) => Err((*reason).to_owned()),
        })
    }
}

fn torch_libraries() -> impl Iterator<Item = String> {
    TORCH_LIBRARIES.split(' ').map(str::to_owned)
}

/// One message for all the failed checks. `None` when the wheel passed.
pub fn refusal(checks: &[Check]) -> Option<BuildError> {
    let failed: Vec<&Check> = checks.iter().filter(|check| check.has_failed()).collect();
    let faults = failed.iter().flat_map(|check| check.detail.lines().map(|fault| format!("\n{}: {fault}", check.name)));
    let cure = failed.iter().filter_map(|check| check.help.as_deref()).collect::<Vec<_>>().join("\n");
    (!failed.is_empty())
        .then(|| BuildError::failed(format!("the wheel failed its checks:{}", faults.collect::<String>()), cure))
}
