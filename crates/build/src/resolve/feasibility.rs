//! Finds what could never build, so that `check` and `lock` refuse it before any download or compile.

use camino::Utf8Path;
use spokeshave_recipe::{
    Backend, CellLock, CellPlan, Compiler, Conda, Origin, Os, Problem, SdkKind, TorchPin, TorchVersion, Version,
    VersionSpecifiers, normalize_name,
};
use spokeshave_toolchain::Request;
use spokeshave_wheel::Headers;

use crate::catalogue::LoadedRecipe;

/// NVIDIA's earlier wheels hold no nvcc.
const FIRST_CUDA_WITH_NVCC: u64 = 13;
const WITH_NVCC: &str = "use CUDA 13 or later, and a torch that was built with it; on Linux, the built-in toolchain \
    `cuda` also has CUDA 12.4 to 12.9";

/// Needs only the recipe and its toolchain file.
pub(crate) fn of_plan(loaded: &LoadedRecipe, plan: &CellPlan) -> Result<(), Problem> {
    let (file, cell) = (&loaded.recipe.text, &plan.cell);
    Request::new(plan, &[])?;
    let is_for_its_system = match plan.platform.compiler {
        Compiler::None => true,
        Compiler::Gcc | Compiler::Conda => cell.os == Os::Linux,
        Compiler::Msvc | Compiler::ClangCl => cell.os == Os::Windows,
    };
    if !is_for_its_system {
        let message = format!("toolchain `{}` names a compiler that is not for {}", plan.build.toolchain, cell.os);
        let help = "use `gcc` or `conda` under `[linux]`, and `msvc` or `clang-cl` under `[windows]`";
        return Err(file.problem(&["build", "toolchain"], message, help));
    }
    let major = plan.sdk_version().and_then(|version| version.split('.').next()?.parse::<u64>().ok());
    let has_nvcc = plan.platform.compiler == Compiler::Conda && plan.conda.as_ref().is_some_and(Conda::has_nvcc);
    if has_cuda_wheels(plan) && !has_nvcc && major.is_some_and(|major| major < FIRST_CUDA_WITH_NVCC) {
        let keys: &[&str] = if plan.build.sdk.is_some() { &["build", "sdk"] } else { &["matrix", "torch"] };
        let version = plan.sdk_version().unwrap_or_default();
        let message = format!("CUDA {version} cannot be built with on {}: NVIDIA's wheels of it hold no nvcc", cell.os);
        return Err(file.problem(keys, message, WITH_NVCC));
    }
    if plan.wheel.strip && plan.platform.compiler == Compiler::None {
        let message = format!("toolchain `{}` has no `strip` of a known version", plan.build.toolchain);
        return Err(file.problem(&["wheel", "strip"], message, "remove the key, or use toolchain `cc`"));
    }
    check_torch_pin(loaded, cell.torch.as_ref())
}

/// `torch` is the recipe's, or the locked one.
fn check_torch_pin(loaded: &LoadedRecipe, torch: Option<&TorchVersion>) -> Result<(), Problem> {
    let pin = loaded.recipe.package.torch_pin;
    let (message, help) = match torch {
        _ if pin.is_exact() => return Ok(()),
        None => ("`torch-pin` is set, and the matrix has no torch".to_owned(), "remove it, or add `matrix.torch`"),
        Some(torch) if torch.version().any_prerelease() => (
            format!("torch {torch} is a pre-release, so a wheel for it can promise nothing of other torches"),
            "build with a released torch, or set `torch-pin = \"exact\"`",
        ),
        Some(torch) if torch.version().release().len() < 2 => {
            (format!("torch `{torch}` names no series"), "write it as `2.13.*` or `2.13.0`")
        }
        Some(torch) if pin == TorchPin::Stable && torch.version().release() < TorchPin::FIRST_STABLE.as_slice() => {
            (format!("torch {torch} has no stable interface"), "build with torch 2.9 or later")
        }
        Some(_) => return Ok(()),
    };
    Err(loaded.recipe.text.problem(&["package", "torch-pin"], message, help))
}

fn has_cuda_wheels(plan: &CellPlan) -> bool {
    plan.sdk.as_ref().is_some_and(|sdk| sdk.kind == SdkKind::CudaWheels)
}

/// What a torch without a label is, only the index can tell.
pub(super) fn of_lock(loaded: &LoadedRecipe, plan: &CellPlan, lock: &CellLock) -> Result<(), Problem> {
    let is_unlabelled = lock.torch().is_some_and(|torch| torch.local().is_none());
    if plan.backend() == Backend::Cuda && plan.cell.os == Os::Windows && is_unlabelled {
        let message = "the index gave a torch without a label, which has no CUDA on Windows";
        let help = "name it with its label, such as `2.13.0+cu130`, or set `matrix.os = \"linux\"`";
        return Err(loaded.recipe.text.problem(&["matrix", "torch"], message, help));
    }
    check_torch_pin(loaded, plan.cell.torch.as_ref().and(lock.torch()).as_ref())?;
    if !has_cuda_wheels(plan) || lock.nvcc().is_some() {
        return Ok(());
    }
    let message = format!("the packages of cell `{}` hold no CUDA compiler", plan.cell.id);
    Err(loaded.recipe.text.problem(&["matrix", "torch"], message, WITH_NVCC))
}

/// What a source's files say of its wheel, where they fix it. A step could still rewrite them.
#[derive(Debug, Clone, Default)]
pub(crate) struct Stated {
    name: Option<String>,
    version: Option<Version>,
    requires_python: Option<VersionSpecifiers>,
}

impl Stated {
    pub(crate) fn read(project: &Utf8Path, plan: &CellPlan) -> Self {
        let read = |name| fs_err::read_to_string(project.join(name)).unwrap_or_default();
        let table = read("pyproject.toml").parse::<toml::Table>().ok().and_then(|mut file| file.remove("project"));
        let text = |key| table.as_ref()?.get(key)?.as_str();
        // An sdist's own metadata holds only while nobody has changed the project.
        let is_untouched = plan.source.patches.is_empty() && !matches!(plan.source.origin, Origin::Path { .. });
        let sdist = Headers::parse(&if is_untouched { read("PKG-INFO") } else { String::new() });
        Self {
            name: text("name").map(Into::into),
            version: text("version").and_then(|version| version.parse::<Version>().ok()).map(Version::without_local),
            requires_python: text("requires-python")
                .or(sdist.get("Requires-Python"))
                .and_then(|range| range.parse().ok()),
        }
    }

    pub(crate) fn admits(&self, loaded: &LoadedRecipe, plan: &CellPlan) -> Result<(), Problem> {
        let (file, python) = (&loaded.recipe.text, plan.cell.python);
        if !plan.build.steps.is_empty() {
            return Ok(());
        }
        let package = &plan.package;
        let (name, version) =
            (self.name.as_ref().unwrap_or(&package.name), self.version.as_ref().unwrap_or(&package.version));
        let is_other_name = normalize_name(name) != normalize_name(&package.name);
        // A backend may add a suffix such as `.dev0` to the version that the file states.
        if is_other_name || version.only_release() != package.version.only_release() {
            let message =
                format!("the source builds {name} {version}, but the recipe says {} {}", package.name, package.version);
            let keys = ["package", if is_other_name { "name" } else { "version" }];
            return Err(file.problem(
                &keys,
                message,
                "correct `package.name` and `package.version`, or the source's pin",
            ));
        }
        match self.requires_python.as_ref().filter(|range| !allows_series(range, plan)) {
            Some(range) => {
                let message = format!("the package requires Python `{range}`, and the matrix has {python}");
                Err(file.problem(
                    &["matrix", "python"],
                    message,
                    "take that Python out of the recipe's `matrix.python`",
                ))
            }
            None => Ok(()),
        }
    }
}

/// Whether any release of the cell's Python series is in the range.
pub(crate) fn allows_series(range: &VersionSpecifiers, plan: &CellPlan) -> bool {
    (0..100).any(|patch| range.contains(&Version::new([3, plan.cell.python.minor.into(), patch])))
}
