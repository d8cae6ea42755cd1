//! A ROCm SDK that is installed on the machine.

use camino::Utf8PathBuf;
use spokeshave_host::{Env, Host, Invocation, files};
use spokeshave_recipe::Identity;

use crate::{
    Active, Layout, Result, ToolKind, ToolchainError, banner, rocm_wheels::set_hip_version, sdk_view::SdkView,
};

#[derive(Debug, Clone)]
pub(crate) struct SystemRocm {
    root: Utf8PathBuf,
    hip_version: String,
    pub(crate) identities: Vec<Identity>,
}

impl SystemRocm {
    pub(crate) fn named_root(host: &Host) -> Utf8PathBuf {
        host.cwd.join(host.env.non_empty("ROCM_PATH").unwrap_or("/opt/rocm"))
    }

    pub(crate) fn find(host: &Host) -> Result<Self> {
        let named = Self::named_root(host);
        if !named.join("bin/hipcc").is_file() {
            return Err(ToolchainError::missing(
                format!("no ROCm SDK was found: `{named}` has no `bin/hipcc`"),
                "set `ROCM_PATH` to an installed SDK, or use toolchain `rocm`, which fetches one",
            ));
        }
        let root = files::canonicalize(&named)?;
        let hipcc = root.join("bin/hipcc");
        let mut env = Env::case_sensitive();
        env.set("PATH", "/usr/bin:/bin");
        env.set("ROCM_PATH", root.as_str());
        let banner = Invocation::new(&hipcc, &env, "/").arg("--version").read().map_err(|error| {
            ToolchainError::missing(format!("the ROCm SDK's compiler does not run: {error}"), "reinstall the SDK")
        })?;
        let line = |word: &str| banner.lines().find(|line| line.contains(word)).unwrap_or_default();
        let hip = banner::identity("hip", line("HIP version"), Some(&hipcc))?;
        let clang = banner::identity("hip-clang", line("clang version"), None)?;
        Ok(Self { root, hip_version: hip.version.clone(), identities: vec![hip, clang] })
    }

    pub(crate) fn activate(&self, active: &mut Active, layout: &Layout) -> Result<()> {
        SdkView { outside: &self.root, inside: &self.root, compiler: "hipcc", kind: ToolKind::Hipcc }
            .show(active, layout)?;
        active.path_maps.push((self.root.clone(), layout.inside(Layout::SDK)));
        set_hip_version(active, &self.hip_version);
        Ok(())
    }
}
