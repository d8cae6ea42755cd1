//! The checks that read a wheel and run none of it, with what a cell expects of that wheel.

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::{Host, Invocation};
use spokeshave_provenance::Resolution;
use spokeshave_recipe::{Check, Values, requirement_name};
use spokeshave_wheel::{Expectations, Inspection, RecipeExpectations, Secrets, Wheel, check};

use crate::error::Result;

const TORCH_LIBRARIES: &str =
    "libtorch*.so libc10*.so libcaffe2_nvrtc.so libshm.so libgomp.so.1 torch*.dll c10*.dll libiomp5md.dll";

/// The torch whose symbols a wheel's modules are checked against.
pub enum TorchLibraries {
    /// Its `lib` folder, and its name for messages.
    At(Utf8PathBuf, String),
    /// Why there is none.
    Absent(String),
}

impl TorchLibraries {
    /// The torch that is installed for an interpreter.
    pub fn of_python(host: &Host, python: &Utf8Path) -> Self {
        let ask = "from importlib.metadata import distribution as d; t = d('torch'); print(t.version, t.locate_file('torch/lib'))";
        let answer = Invocation::new(python, &host.env, &host.cwd)
            .args(["-I", "-X", "utf8", "-c", ask])
            .read()
            .unwrap_or_default();
        match answer.split_once(' ') {
            Some((version, folder)) => Self::At(folder.into(), format!("torch {version}")),
            None => Self::Absent(format!("`{python}` has no torch")),
        }
    }
}

/// A wheel, with what this machine adds to its checks.
pub struct StaticChecks<'a> {
    pub wheel: &'a Wheel,
    pub inspection: &'a Inspection,
    pub torch: TorchLibraries,
    pub secrets: Secrets,
}

impl StaticChecks<'_> {
    /// `values` fill the placeholders of `verify.members`.
    pub fn against_cell(self, resolution: &Resolution, values: &Values) -> Result<Vec<Check>> {
        let plan = &resolution.plan;
        let members = plan.verify.members.iter().map(|glob| glob.expand(values));
        let recipe = RecipeExpectations {
            distribution: plan.package.distribution().to_owned(),
            version: resolution.version.clone(),
            cell: plan.cell.clone(),
            requires: resolution.requires.clone(),
            members: members.collect::<std::result::Result<_, _>>()?,
            module_targets: plan.verify.targets.clone(),
            gpu_code: plan.verify.gpu_code.unwrap_or(true),
            license: plan.package.license.clone(),
        };
        let libraries = [&*plan.platform.libraries, &*plan.verify.libraries].concat();
        self.run(Some(recipe), libraries, plan.cell.torch.is_some())
    }

    /// For a wheel that has no recipe and no provenance. `libraries` are globs for what its modules may need.
    pub fn alone(self, libraries: Vec<String>) -> Result<Vec<Check>> {
        let uses_torch = self.wheel.metadata()?.get_all("Requires-Dist").any(|text| requirement_name(text) == "torch");
        self.run(None, libraries, uses_torch)
    }

    fn run(
        self,
        recipe: Option<RecipeExpectations>,
        mut libraries: Vec<String>,
        uses_torch: bool,
    ) -> Result<Vec<Check>> {
        libraries.extend(TORCH_LIBRARIES.split(' ').filter(|_| uses_torch).map(str::to_owned));
        let torch = match self.torch {
            TorchLibraries::At(folder, name) => Ok((folder, name)),
            TorchLibraries::Absent(reason) => Err(reason),
        };
        Ok(check(self.wheel, self.inspection, &Expectations { recipe, libraries, torch, secrets: self.secrets })?)
    }
}
