//! The Python environment that a wheel is chosen for.

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use spokeshave_host::{Host, Invocation};
use spokeshave_recipe::{
    Backend, GpuTarget, Os, Problem, PythonVersion, TorchVersion, UserSetup, Version, normalize_name,
};

use crate::{IndexError, Result, Sdk, cards, find_python};

/// What decides which wheel fits a user's Python environment.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Environment {
    #[serde(default)]
    pub executable: Utf8PathBuf,
    pub python: Version,
    pub platform: String,
    /// Whether it is CPython with the GIL, and not a free-threaded build or another implementation.
    #[serde(skip_serializing)]
    pub(crate) standard: bool,
    pub glibc: Option<Version>,
    pub torch: Option<Torch>,
    #[serde(default)]
    pub gpu: Option<GpuTarget>,
    #[serde(skip_serializing)]
    pub has_pip: bool,
    /// Versions by normalised name.
    #[serde(skip_serializing)]
    pub(crate) packages: BTreeMap<String, Option<String>>,
    /// The installed wheels that spokeshave built.
    #[serde(skip_serializing, default)]
    pub(crate) ours: Vec<OurWheel>,
}

/// An installed wheel that has spokeshave's record.
#[derive(Debug, Clone, Deserialize)]
pub(crate) struct OurWheel {
    pub(crate) name: String,
    pub(crate) version: String,
    pub(crate) tags: Vec<String>,
    /// The text of `spokeshave.json`.
    pub(crate) record: String,
}

/// The installed torch, and the CUDA or HIP version that it was built for.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Torch {
    pub version: TorchVersion,
    pub cuda: Option<String>,
    pub hip: Option<String>,
}

impl Environment {
    /// `wanted` is what [`find_python`] takes. By default it is the Python on PATH.
    pub fn probe(host: &Host, wanted: Option<&str>) -> Result<Self> {
        let executable = find_python(host, wanted)?;
        let probed: Self = ask(host, &executable, "environment")?;
        let packages = probed.packages.iter().map(|(name, version)| (normalize_name(name), version.clone())).collect();
        Ok(Self { executable, packages, ..probed })
    }

    /// The card that torch would use, which needs a slow import of torch.
    pub fn gpu_of_torch(&self, host: &Host) -> Option<GpuTarget> {
        self.sdk().filter(|sdk| self.torch.is_some() && sdk.backend != Backend::Cpu)?;
        cards::target_of(&ask::<Option<String>>(host, &self.executable, "gpu").ok()??).ok()
    }

    pub fn python_series(&self) -> PythonVersion {
        PythonVersion { minor: self.python.release().get(1).and_then(|minor| u8::try_from(*minor).ok()).unwrap_or(0) }
    }

    /// What a wheel must be built for to fit here.
    pub fn setup(&self) -> Result<UserSetup, Problem> {
        let Some(os) = self.os().filter(|_| self.standard) else {
            let message = format!("`{}` is not a regular CPython for x86-64 Linux or Windows", self.executable);
            return Err(Problem::new(message, "use one that is; free-threaded builds and PyPy are not built for"));
        };
        let backend = |torch: &Torch| match torch {
            Torch { hip: Some(_), .. } => Backend::Rocm,
            Torch { cuda: Some(_), .. } => Backend::Cuda,
            _ => Backend::Cpu,
        };
        let torch = self.torch.as_ref().map(|torch| (torch.version.clone(), backend(torch)));
        // Some of AMD's labels hold a date in place of the SDK's version.
        let version = |sdk: Sdk| self.package("rocm").filter(|_| !sdk.version.contains('.')).unwrap_or(sdk.version);
        let sdk = self.sdk().map(|sdk| (sdk.backend, version(sdk)));
        Ok(UserSetup { os, python: self.python_series(), torch, sdk, gpu: self.gpu.clone() })
    }

    fn package(&self, name: &str) -> Option<String> {
        self.packages.get(name).cloned().flatten()
    }

    pub(crate) fn os(&self) -> Option<Os> {
        match self.platform.as_str() {
            "linux-x86_64" => Some(Os::Linux),
            "win-amd64" => Some(Os::Windows),
            _ => None,
        }
    }

    /// The GPU runtime: the one that torch was built for, or else the one installed as packages.
    pub fn sdk(&self) -> Option<Sdk> {
        let package = |name: &str| self.package(name);
        let (backend, version) = match &self.torch {
            Some(Torch { version, hip: Some(hip), .. }) => (
                Backend::Rocm,
                version.backend().map(|(_, version)| version).or(package("rocm")).unwrap_or(hip.clone()),
            ),
            Some(Torch { cuda: Some(cuda), .. }) => (Backend::Cuda, cuda.clone()),
            _ => package("rocm")
                .map(|version| (Backend::Rocm, version))
                .or(package("nvidia-cuda-runtime").map(|version| (Backend::Cuda, version)))
                .or(self.torch.as_ref().map(|_| (Backend::Cpu, String::new())))?,
        };
        Some(Sdk { backend, version })
    }

    pub(crate) fn command(&self, host: &Host, cwd: &Utf8Path) -> Invocation {
        interpreter(host, &self.executable, cwd)
    }
}

/// An embedded Python, which a `._pth` file marks, is run without the user's own packages, as ComfyUI runs it.
fn interpreter(host: &Host, executable: &Utf8Path, cwd: &Utf8Path) -> Invocation {
    let beside = executable.parent().into_iter().flat_map(Utf8Path::read_dir_utf8).flatten().flatten();
    let is_embedded = beside.into_iter().any(|entry| entry.file_name().ends_with("._pth"));
    Invocation::new(executable, &host.env, cwd).args(is_embedded.then_some("-s")).args(["-X", "utf8"])
}

/// Runs the probe script in an empty folder, so that nothing in the current one shadows a package.
fn ask<T: DeserializeOwned>(host: &Host, executable: &Utf8Path, question: &str) -> Result<T> {
    let folder = host.store.temp_dir()?;
    let probe =
        interpreter(host, executable, folder.path()).args(["-c", include_str!("probe_environment.py"), question]);
    let output = probe.output()?;
    serde_json::from_str(output.stdout_text().lines().last().unwrap_or_default()).map_err(|_| {
        let what = format!("`{executable}` did not describe its environment:\n{}", output.stderr_end());
        IndexError::unavailable(what, "name a working Python 3.8 or later")
    })
}
