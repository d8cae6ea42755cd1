//! A cell's toolchain in two stages: found on the machine, then set up in a build folder.

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::{Env, Host, files};
use spokeshave_recipe::{CellLock, CellPlan, Compiler, Identity, Os, Problem, SdkKind, Values};

use crate::{
    EPOCH, Interpreter, Layout, Result, Tool, ToolKind, ToolchainError, Uv, conda::Prefix, cuda, gcc::Gcc, msvc::Msvc,
    recorded, rocm_system::SystemRocm, windows,
};

/// What the machine supplies to a cell. The rest comes from the lock.
#[derive(Debug, Clone)]
pub struct Found {
    pub python: Interpreter,
    pub identities: Vec<Identity>,
    gcc: Option<Gcc>,
    conda: Option<Prefix>,
    msvc: Option<Msvc>,
    rocm: Option<SystemRocm>,
}

/// A toolchain that is ready in a build folder.
pub struct Active {
    /// The build's whole environment.
    pub env: Env,
    pub values: Values,
    pub tools: Vec<Tool>,
    /// Folders of this machine, and the fixed names that they get in compiled files.
    pub path_maps: Vec<(Utf8PathBuf, Utf8PathBuf)>,
    /// What provenance should say about this toolchain.
    pub notes: Vec<String>,
    /// The SDK's CUDA or HIP version, which torch must have been built with.
    pub runtime_version: Option<String>,
    use_shim: bool,
}

impl Found {
    /// Of each kind of tool, the one in `wanted` if it is installed anywhere, and else the usual one.
    pub fn probe(uv: &Uv, plan: &CellPlan, lock: &CellLock, wanted: &[Identity]) -> Result<Self> {
        let (host, python) = (&uv.host, uv.interpreter(plan, lock, wanted)?);
        let mut found =
            Self { identities: vec![python.identity()], python, gcc: None, conda: None, msvc: None, rocm: None };
        if plan.platform.compiler != Compiler::None && !found.python.has_headers() {
            return Err(ToolchainError::missing(
                format!("Python {} at `{}` has no C headers", found.python.version, found.python.executable),
                format!("install them (on Debian and Ubuntu, `python{}-dev`)", plan.cell.python),
            ));
        }
        let identities: &[Identity] = match (plan.cell.os, plan.platform.compiler) {
            (_, Compiler::None) => &[],
            (Os::Linux, Compiler::Gcc) => &found.gcc.insert(Gcc::find(host, wanted)?).identities,
            (Os::Linux, Compiler::Conda) => &found.conda.insert(Prefix::find(uv, &lock.conda)?).identities,
            (Os::Windows, Compiler::Msvc | Compiler::ClangCl) => {
                &found.msvc.insert(Msvc::find(host, plan, lock, wanted)?).identities
            }
            (os, _) => {
                let what = format!("toolchain `{}` names a compiler that is not for {os}", plan.build.toolchain);
                return Err(Problem::new(
                    what,
                    "use `gcc` or `conda` under `[linux]`, and `msvc` or `clang-cl` under `[windows]`",
                )
                .into());
            }
        };
        found.identities.extend_from_slice(identities);
        if plan.sdk.as_ref().is_some_and(|sdk| sdk.kind == SdkKind::RocmSystem) {
            found.identities.extend_from_slice(&found.rocm.insert(SystemRocm::find(host, wanted)?).identities);
        }
        Ok(found)
    }

    /// The error for the tools of `wanted` that were not found in that version.
    pub fn lacks(&self, wanted: &[Identity]) -> Option<ToolchainError> {
        recorded::lacks(wanted, &self.identities)
    }

    /// The cell's Python environment must be in the folder already.
    pub fn activate(&self, host: &Host, plan: &CellPlan, lock: &CellLock, layout: &Layout) -> Result<Active> {
        let mut values = plan.values(lock.torch().as_ref());
        values.set("src", layout.inside(Layout::SOURCE));
        values.set("env", layout.inside(Layout::ENV));
        values.set("jobs", host.cores);
        let mut active = Active {
            env: base_env(host, layout)?,
            values,
            tools: Vec::new(),
            path_maps: Vec::new(),
            notes: Vec::new(),
            runtime_version: None,
            use_shim: plan.build.shim || plan.platform.compiler == Compiler::None,
        };
        // Without a repository or a clock to consult, setuptools-scm must be told.
        active.env.set("SETUPTOOLS_SCM_PRETEND_VERSION", plan.package.version.to_string());
        self.show_python(&mut active, layout)?;
        match (layout.os, &self.conda) {
            (Os::Linux, Some(prefix)) => prefix.activate(&mut active, layout)?,
            (Os::Linux, None) => Gcc::activate(self.gcc.as_ref(), &mut active, layout),
            (Os::Windows, _) => Msvc::activate(self.msvc.as_ref(), &mut active, layout)?,
        }
        if let Some(rocm) = &self.rocm {
            rocm.activate(&mut active, layout)?;
        }
        match plan.sdk.as_ref().map(|sdk| sdk.kind) {
            Some(SdkKind::CudaWheels) => cuda::activate(&mut active, lock, layout)?,
            Some(SdkKind::RocmWheels) => crate::rocm_wheels::activate(&mut active, layout)?,
            Some(SdkKind::RocmSystem) | None => {}
        }
        active.env.prepend_path("PATH", layout.inside(&format!("{}/{}", Layout::ENV, Layout::scripts(layout.os))));
        active.env.prepend_path("PATH", layout.inside(Layout::SHIMS));
        for (name, template) in plan.platform.env.iter().chain(&plan.build.env) {
            active.env.set(name, template.expand(&active.values)?);
        }
        Ok(active)
    }

    /// The shim points compilers at a copy of Python's headers, whose path and times are the same everywhere.
    /// Python itself is kept from handing the build random names and unordered folders.
    fn show_python(&self, active: &mut Active, layout: &Layout) -> Result<()> {
        if self.python.has_headers() {
            let copy = layout.outside(Layout::PYTHON_HEADERS);
            files::copy_tree(&self.python.include, &copy)?;
            files::set_tree_mtime(&copy, EPOCH)?;
        }
        let packages = layout.outside(Layout::ENV).join(Layout::site_packages(layout.os));
        fs_err::write(packages.join("_spokeshave_order.py"), include_str!("fixed_order.py"))?;
        fs_err::write(packages.join("1-spokeshave.pth"), "import _spokeshave_order\n")?;
        if layout.os == Os::Windows {
            windows::bring_python(&self.python, layout)?;
        } else if self.python.prefix != "/usr" {
            active.path_maps.push((self.python.prefix.clone(), layout.inside(Layout::PYTHON)));
        }
        Ok(())
    }
}

impl Active {
    /// Puts the shim in front of a compiler, and returns the path that the build should call.
    pub(crate) fn add_tool(
        &mut self,
        layout: &Layout,
        at: String,
        kind: ToolKind,
        real: Option<&Utf8Path>,
    ) -> Utf8PathBuf {
        if let Some(real) = real.filter(|_| !self.use_shim) {
            return real.to_owned();
        }
        let called = layout.inside(&at);
        self.tools.push(Tool { at, kind, real: real.map(Into::into) });
        called
    }
}

/// Nothing is inherited, so the user's flags, SDKs and credentials never reach a build.
fn base_env(host: &Host, layout: &Layout) -> Result<Env> {
    for folder in [Layout::HOME, Layout::TEMP, Layout::SHIMS, Layout::OUTPUT] {
        fs_err::create_dir_all(layout.outside(folder))?;
    }
    let mut env = Env::case_sensitive();
    match layout.os {
        Os::Linux => {
            env.set("PATH", "/usr/bin:/bin");
            env.set("PIP_CONFIG_FILE", "/dev/null");
        }
        Os::Windows => env = windows::build_env(&host.env, layout)?,
    }
    env.set("HOME", layout.inside(Layout::HOME));
    env.set("TMPDIR", layout.inside(Layout::TEMP));
    env.set("VIRTUAL_ENV", layout.inside(Layout::ENV));
    env.set("GIT_CEILING_DIRECTORIES", layout.inside.as_str());
    env.set("SOURCE_DATE_EPOCH", EPOCH.to_string());
    for name in ["MAX_JOBS", "CMAKE_BUILD_PARALLEL_LEVEL"] {
        env.set(name, host.cores.to_string());
    }
    // No port 0 exists: without a sandbox, a setup.py that tries to download a wheel still fails.
    for name in ["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"] {
        env.set(name, "http://127.0.0.1:0");
    }
    let fixed = [
        ("LC_ALL", "C.UTF-8"),
        ("TZ", "UTC"),
        ("USER", "builder"),
        ("LOGNAME", "builder"),
        ("PYTHONHASHSEED", "0"),
        ("PYTHONNOUSERSITE", "1"),
        ("PYTHONUNBUFFERED", "1"),
        ("PYTHONUTF8", "1"),
        ("PIP_NO_INDEX", "1"),
        ("PIP_DISABLE_PIP_VERSION_CHECK", "1"),
        ("TORCH_NO_COMPILER_WRAPPER", "1"),
    ];
    fixed.into_iter().for_each(|(name, value)| env.set(name, value));
    Ok(env)
}
