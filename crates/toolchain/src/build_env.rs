//! The environment that a build runs in. `python/`, `compiler/` and `sdk/` each add their part to it.

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::{Env, Host, files::LargeFile};
use spokeshave_recipe::{CellPlan, Compiler, Layout, Os, Rules, Tool, ToolKind, Values};

use crate::{error::Result, windows};

/// A toolchain that is set up in a build folder: the variables, placeholders and compilers that a build runs with.
pub struct BuildEnv {
    /// The build's whole environment.
    pub env: Env,
    /// What the recipe's placeholders stand for.
    pub values: Values,
    /// The compilers and linkers that the shim stands in for.
    pub tools: Vec<Tool>,
    /// Folders of this machine, and the fixed names that they get in compiled files.
    pub path_maps: Vec<(Utf8PathBuf, Utf8PathBuf)>,
    /// What provenance should say about this toolchain.
    pub notes: Vec<String>,
    /// The SDK's CUDA or HIP version, which torch must have been built with.
    pub runtime_version: Option<String>,
    /// For [`Workspace::supply`](spokeshave_host::Workspace::supply).
    pub large_files: Vec<LargeFile>,
    /// Paths and their texts, for [`Enclosure::add_file`](spokeshave_host::Enclosure::add_file).
    pub added_files: Vec<(Utf8PathBuf, String)>,
    use_shim: bool,
}

impl BuildEnv {
    /// What every build starts from, before Python, a compiler or an SDK is added.
    pub(crate) fn new(
        host: &Host,
        plan: &CellPlan,
        layout: &Layout,
        mut values: Values,
        rules: &Rules,
    ) -> Result<Self> {
        values.set("src", layout.inside(Layout::SOURCE));
        values.set("env", layout.inside(Layout::ENV));
        values.set("jobs", host.cores);
        let mut env = base_env(host, layout, rules)?;
        // The source has no `.git`, so setuptools-scm cannot work the version out.
        env.set("SETUPTOOLS_SCM_PRETEND_VERSION", plan.package.version.to_string());
        Ok(Self {
            env,
            values,
            tools: Vec::new(),
            path_maps: Vec::new(),
            notes: Vec::new(),
            runtime_version: None,
            large_files: Vec::new(),
            added_files: Vec::new(),
            use_shim: plan.build.shim || plan.platform.compiler == Compiler::None,
        })
    }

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
fn base_env(host: &Host, layout: &Layout, rules: &Rules) -> Result<Env> {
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
    env.set("SOURCE_DATE_EPOCH", rules.epoch.to_string());
    for name in ["MAX_JOBS", "CMAKE_BUILD_PARALLEL_LEVEL"] {
        env.set(name, host.cores.to_string());
    }
    // Nothing listens on port 0, so a setup.py that downloads a wheel fails even without a sandbox.
    for name in ["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"] {
        env.set(name, "http://127.0.0.1:0");
    }
    rules.variables.iter().for_each(|(name, value)| env.set(*name, *value));
    Ok(env)
}
