//! The checks that read a wheel and run none of it, with what a cell expects of that wheel.

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::{Host, Invocation};
use spokeshave_provenance::{Record, Resolution};
use spokeshave_recipe::{Check, TorchPin, Values, requirement_name};
use spokeshave_wheel::{
    Expectations, Inspection, RecipeExpectations, Secrets, Wheel, check, check_foreign, check_stable,
};

use crate::error::Result;

const TORCH_LIBRARIES: &str =
    "libtorch*.so libc10*.so libcaffe2_nvrtc.so libshm.so libgomp.so.1 torch*.dll c10*.dll libiomp5md.dll";
/// A module that needs one of these is a torch extension, whether or not its wheel requires torch.
const TORCH_STARTS: [&str; 7] = ["libtorch.", "libtorch_", "libc10", "torch.", "torch_", "c10.", "c10_"];
/// What torch's CUDA, ROCm and XPU builds ship or require, besides the libraries that our toolchain files list.
const BROUGHT_BY_TORCH: &str = "libcudnn*.so* libcufft*.so* libcufile.so* libcupti.so* libcusolver*.so* \
    libcusparseLt.so* libnccl.so* libnvshmem_host.so* libnvToolsExt.so* libamd_comgr.so* libaotriton*.so* libhipfft.so* \
    libhipsolver.so* libhipsparselt.so* libMIOpen.so* librccl.so* librocfft.so* librocm_smi64.so* librocsolver.so* \
    librocsparse.so* libroctracer64.so* libroctx64.so* libsycl.so* caffe2_nvrtc.dll cudnn*.dll cufft*.dll cupti*.dll \
    cusolver*.dll nvToolsExt*.dll hipfft.dll hipsolver.dll MIOpen.dll shm.dll sycl*.dll";
/// What comes with a GPU's driver, and so can be in no wheel.
const DRIVER_LIBRARIES: &str =
    "libnvidia-ml.so.1 libEGL.so.1 libOpenCL.so.1 libvulkan.so.1 nvml.dll OpenCL.dll vulkan-1.dll";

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
        let (wheel, inspection) = (self.wheel, self.inspection);
        let mut checks =
            check(wheel, inspection, &self.expectations(Some(recipe), libraries, plan.cell.torch.is_some()))?;
        checks.extend((resolution.plan.package.torch_pin == TorchPin::Stable).then(|| check_stable(inspection)));
        Ok(checks)
    }

    /// For a wheel that has no recipe and no provenance. `libraries` are globs for what its modules may need.
    pub fn alone(self, mut libraries: Vec<String>) -> Result<Vec<Check>> {
        let (wheel, inspection) = (self.wheel, self.inspection);
        let mut needed = inspection.modules.iter().flat_map(|module| &module.linkage.needed);
        let uses_torch = wheel.metadata()?.get_all("Requires-Dist").any(|text| requirement_name(text) == "torch")
            || needed.any(|library| TORCH_STARTS.iter().any(|start| library.starts_with(start)));
        libraries.extend(globs(DRIVER_LIBRARIES).chain(globs(BROUGHT_BY_TORCH).filter(|_| uses_torch)));
        let is_ours = wheel.member(&format!("{}/{}", wheel.dist_info(), Record::FILE)).is_some();
        let judge = if is_ours { check } else { check_foreign };
        Ok(judge(wheel, inspection, &self.expectations(None, libraries, uses_torch))?)
    }

    fn expectations(
        self,
        recipe: Option<RecipeExpectations>,
        mut libraries: Vec<String>,
        uses_torch: bool,
    ) -> Expectations {
        libraries.extend(globs(TORCH_LIBRARIES).filter(|_| uses_torch));
        let torch = match self.torch {
            TorchLibraries::At(folder, name) => Ok((folder, name)),
            TorchLibraries::Absent(reason) => Err(reason),
        };
        Expectations { recipe, libraries, torch, secrets: self.secrets }
    }
}

fn globs(list: &str) -> impl Iterator<Item = String> {
    list.split_whitespace().map(str::to_owned)
}
