//! Microsoft's compiler, linker, headers and libraries, and clang-cl on top of them.

mod installed;
mod vcvars;

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::{Env, Host, Invocation, files};
use spokeshave_recipe::{CellLock, CellPlan, Compiler, Identity, Layout, Rules, SdkKind, ToolKind};

use self::installed::{Toolset, below};
use crate::{
    banner,
    build_env::BuildEnv,
    error::{Result, ToolchainError},
    recorded, windows,
};

/// The folder below the build path that gets a copy of the toolset's headers.
const HEADERS: &str = "msvc";

/// The chosen toolset and Windows SDK, with the variables that `vcvarsall.bat` sets for them.
#[derive(Debug, Clone)]
pub(crate) struct Msvc {
    toolset: Toolset,
    variables: Env,
    clang_cl: Option<Utf8PathBuf>,
    pub(crate) identities: Vec<Identity>,
}

/// Without the user's variables: a developer prompt's would pick the toolset, and a long PATH overflows cmd.
fn clean_env(host: &Host) -> Env {
    let mut clean = windows::system_env(&host.env);
    windows::inherit(&mut clean, &host.env, &["TEMP", "TMP", "USERPROFILE", "APPDATA", "LOCALAPPDATA"]);
    clean
}

impl Msvc {
    /// What [`Msvc::find`] will miss, whatever the cell's lock turns out to be.
    pub(crate) fn missing(host: &Host, plan: &CellPlan) -> Vec<ToolchainError> {
        let clean = clean_env(host);
        let toolsets = match installed::installations(&clean) {
            Ok(installations) => installed::toolsets(&installations),
            Err(error) => return vec![error],
        };
        let sdk_version = plan.sdk_version().and_then(|version| version.parse().ok());
        // If only the lock will tell the GPU SDK's version, a toolset for any version passes.
        let others = plan.platform.msvc_for_sdk.values().filter(|_| sdk_version.is_none());
        let toolset = others
            .fold(installed::choose_toolset(&toolsets, plan.msvc_range(sdk_version.as_ref())), |found, range| {
                found.or_else(|error| installed::choose_toolset(&toolsets, Some(range)).map_err(|_| error))
            });
        let sdks = installed::windows_sdks(&clean);
        let sdk = installed::choose_sdk(&sdks, plan.platform.windows_sdk.as_ref());
        let mut missing = Vec::new();
        match (toolset, sdk) {
            (Ok(toolset), Ok(sdk)) => missing.extend(vcvars::capture(&clean, toolset, sdk).err()),
            (toolset, sdk) => missing.extend(toolset.err().into_iter().chain(sdk.err())),
        }
        if needs_own_clang_cl(plan) {
            missing.extend(toolsets.first().and_then(|newest| find_clang_cl(host, newest, &toolsets).err()));
        }
        missing
    }

    /// The folders of the toolset's and the Windows SDK's headers and libraries.
    pub(crate) fn folders(&self) -> impl Iterator<Item = Utf8PathBuf> {
        let lists = ["INCLUDE", "LIB"].into_iter().filter_map(|name| self.variables.get(name));
        lists.flat_map(|list| list.split(';')).filter(|folder| !folder.is_empty()).map(Into::into)
    }

    pub(crate) fn find(host: &Host, plan: &CellPlan, lock: &CellLock, wanted: &[Identity]) -> Result<Self> {
        let clean = clean_env(host);
        let sdk_kind = plan.sdk.as_ref().map(|sdk| sdk.kind);
        let gpu_compiler =
            lock.package(if sdk_kind == Some(SdkKind::CudaWheels) { "nvidia-cuda-nvcc" } else { "rocm" });
        let range = plan.msvc_range(gpu_compiler.map(|package| &package.version));

        let toolsets = installed::toolsets(&installed::installations(&clean)?);
        let identify = |toolset: &Toolset| {
            banner::identity("msvc", &format!("MSVC {}", toolset.version), Some(&toolset.program("cl")))
        };
        let identified = toolsets.iter().filter_map(|toolset| Some((identify(toolset).ok()?, toolset)));
        let same = recorded::named(wanted, "msvc").and_then(|tool| recorded::closest(tool, identified));
        let toolset = same.map_or_else(|| installed::choose_toolset(&toolsets, range), Ok)?.clone();
        let sdks = installed::windows_sdks(&clean);
        let same = recorded::named(wanted, "windows-sdk")
            .and_then(|tool| sdks.iter().find(|sdk| sdk.to_string() == tool.version));
        let sdk = same.map_or_else(|| installed::choose_sdk(&sdks, plan.platform.windows_sdk.as_ref()), Ok)?;
        let variables = vcvars::capture(&clean, &toolset, sdk)?;

        // Updates replace the compiler without renaming its folder, so the digest tells them apart.
        let mut identities =
            vec![identify(&toolset)?, banner::identity("windows-sdk", &format!("Windows SDK {sdk}"), None)?];
        let mut clang_cl = None;
        if needs_own_clang_cl(plan) {
            let program = clang_cl.insert(find_clang_cl(host, &toolset, &toolsets)?);
            let banner = Invocation::new(&*program, &clean, &toolset.folder).arg("--version").read()?;
            identities.push(banner::identity("clang-cl", &banner, Some(program))?);
        }
        Ok(Self { toolset, variables, clang_cl, identities })
    }

    /// Without a compiler the shim still takes these names, so that Visual Studio's is never used by accident.
    pub(crate) fn activate(found: Option<&Self>, build: &mut BuildEnv, layout: &Layout, rules: &Rules) -> Result<()> {
        // setuptools then takes `cl.exe` and `link.exe` from PATH, and looks for no Visual Studio of its own.
        build.env.set("DISTUTILS_USE_SDK", "1");
        let real = |name: &str| found.map(|found| found.toolset.program(name));
        let cl = build.add_tool(layout, shim_at("cl"), ToolKind::Cl, real("cl").as_deref());
        build.add_tool(layout, shim_at("link"), ToolKind::Link, real("link").as_deref());
        if rules.edits_librarian {
            build.add_tool(layout, shim_at("lib"), ToolKind::Link, real("lib").as_deref());
        }
        set_host_compiler(build, &cl);
        let Some(found) = found else { return Ok(()) };

        found.variables.iter().for_each(|(name, value)| build.env.set(name, value));
        // CMake's default generator, MSBuild, would choose its own toolset and bypass the shim.
        build.env.set("CMAKE_GENERATOR", "Ninja");
        found.copy_headers(build, layout, rules)?;
        found.clang_cl.iter().for_each(|clang_cl| use_clang_cl(build, layout, clang_cl));
        Ok(())
    }

    /// Copies the headers, so that their paths and times are the same for every installation of Visual Studio.
    fn copy_headers(&self, build: &mut BuildEnv, layout: &Layout, rules: &Rules) -> Result<()> {
        files::copy_tree(self.toolset.folder.join("include"), layout.outside(HEADERS))?;
        files::set_tree_mtime(layout.outside(HEADERS), rules.epoch)?;
        let ending = format!(r"\{}\include", self.toolset.version);
        let copy = layout.inside(HEADERS);
        for name in ["INCLUDE", "EXTERNAL_INCLUDE"] {
            let Some(list) = build.env.get(name) else { continue };
            let folders = list.split(';').map(|folder| if folder.ends_with(&ending) { copy.as_str() } else { folder });
            let list = folders.collect::<Vec<_>>().join(";");
            build.env.set(name, list);
        }
        Ok(())
    }
}

/// Makes clang-cl the C and C++ compiler. CMake prefers the `lld-link` beside it to MSVC's linker.
pub(crate) fn use_clang_cl(build: &mut BuildEnv, layout: &Layout, real: &Utf8Path) {
    let called = build.add_tool(layout, shim_at("clang-cl"), ToolKind::ClangCl, Some(real));
    set_host_compiler(build, &called);
    let linker = real.with_file_name("lld-link.exe");
    if linker.is_file() {
        build.add_tool(layout, shim_at("lld-link"), ToolKind::Link, Some(&linker));
    }
}

/// ROCm's wheels bring a clang-cl.
fn needs_own_clang_cl(plan: &CellPlan) -> bool {
    plan.platform.compiler == Compiler::ClangCl && plan.sdk.as_ref().is_none_or(|sdk| sdk.kind != SdkKind::RocmWheels)
}

fn set_host_compiler(build: &mut BuildEnv, program: &Utf8Path) {
    ["CC", "CXX"].into_iter().for_each(|name| build.env.set(name, program.as_str()));
}

fn shim_at(name: &str) -> String {
    format!("{}/{name}.exe", Layout::SHIMS)
}

/// Prefers the clang-cl that was installed with the chosen toolset, since it is known to accept that toolset's headers.
fn find_clang_cl(host: &Host, chosen: &Toolset, all: &[Toolset]) -> Result<Utf8PathBuf> {
    let beside =
        |toolset: &Toolset| below(&toolset.installation.installation_path, "VC/Tools/Llvm/x64/bin/clang-cl.exe");
    let found = [chosen].into_iter().chain(all).map(beside).find(|program| program.is_file());
    found.or_else(|| host.env.which("clang-cl")).ok_or_else(|| {
        let cure = installed::add_component("\"C++ Clang Compiler for Windows\"");
        ToolchainError::missing("`clang-cl` is neither in Visual Studio nor on PATH", cure)
    })
}
