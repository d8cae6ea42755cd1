//! Checks that an environment's torch is the locked one, and built for the cell's GPUs.

use serde::{Deserialize, Serialize};
use spokeshave_host::Invocation;
use spokeshave_recipe::{Backend, Version};

use crate::error::{Result, ToolchainError};

/// What an installed torch says about itself.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TorchBuild {
    /// The version in the package's metadata.
    pub distribution: Version,
    /// `torch.__version__`, which may add a label.
    pub version: String,
    pub cuda: Option<String>,
    pub hip: Option<String>,
}

impl TorchBuild {
    /// The arguments that make an interpreter print the JSON that [`TorchBuild::read`] parses.
    pub const PROBE: [&str; 3] = ["-I", "-c", include_str!("probe_torch.py")];

    pub fn read(probe: &Invocation) -> Result<Self> {
        let output = probe.output()?;
        serde_json::from_slice(&output.stdout).map_err(|_| {
            let reason = output.stderr_text().lines().last().unwrap_or_default().to_owned();
            let cure = "the build must not remove or replace torch: patch out its `pip install`";
            ToolchainError::mismatch(format!("the environment has no readable torch: {reason}"), cure)
        })
    }

    pub fn backend(&self) -> Backend {
        match (&self.hip, &self.cuda) {
            (Some(_), _) => Backend::Rocm,
            (None, Some(_)) => Backend::Cuda,
            (None, None) => Backend::Cpu,
        }
    }

    /// Fails unless this is the locked version, built for `backend` and for the SDK's CUDA or HIP version.
    pub fn check(&self, locked: &Version, backend: Backend, sdk: Option<&str>) -> Result<()> {
        let version = &self.version;
        let two_parts = |version: &String| version.split('.').take(2).collect::<Vec<_>>().join(".");
        let built_with = self.hip.as_ref().or(self.cuda.as_ref()).map(two_parts);
        let (what, cure) = if self.distribution != *locked {
            let what = format!("the environment has torch `{}`, but `{locked}` is locked", self.distribution);
            (what, "the build must not replace torch: patch out its `pip install`")
        } else if backend != Backend::Cpu && self.backend() != backend {
            let what = format!("torch `{version}` is a {} build, but the cell needs {backend}", self.backend());
            (what, "name torch with its label in the matrix, and check the toolchain's index")
        } else if let Some((sdk, built_with)) = sdk.zip(built_with).filter(|(sdk, built_with)| sdk != built_with) {
            let runtime = if backend == Backend::Rocm { "HIP" } else { "CUDA" };
            let what =
                format!("torch `{version}` was built with {runtime} {built_with}, but the SDK has {runtime} {sdk}");
            (what, "use the SDK that torch was built with (`build.sdk`, or `ROCM_PATH`), or choose another torch")
        } else {
            return Ok(());
        };
        Err(ToolchainError::mismatch(what, cure))
    }
}
