//! A cell's toolchain in two steps: find it on the machine, then set it up in a build folder.

use spokeshave_host::{Enclosure, FilesRead, Host, parallel};
use spokeshave_recipe::{
    CellLock, CellPlan, Compiler, Identity, Layout, LockedPackage, Os, Problem, Rules, SdkKind, Values,
};

use crate::{
    build_env::BuildEnv,
    compiler::{conda::Prefix, gcc::Gcc, msvc::Msvc, names, native_tuning},
    error::{Result, ToolchainError},
    machine::{MachineState, ToolFiles, is_apart_from_system},
    python::{self, interpreter::Interpreter},
    recorded,
    sdk::{cuda, rocm_system::SystemRocm, rocm_wheels},
    tool_view,
    toolbox::Toolbox,
};

/// The interpreter, compiler and system SDK that were found for a cell. Other SDKs are packages in the cell's lock.
#[derive(Debug, Clone)]
pub struct ProbedToolchain {
    pub python: Interpreter,
    /// The version and digest of each tool, which provenance records.
    pub identities: Vec<Identity>,
    pub machine: MachineState,
    /// The files that the identities were taken from.
    programs: FilesRead,
    gcc: Option<Gcc>,
    conda: Option<Prefix>,
    msvc: Option<Msvc>,
    rocm: Option<SystemRocm>,
}

impl ProbedToolchain {
    /// Finds the cell's tools. A tool that `wanted` records is preferred to the machine's default, wherever it is.
    pub fn find(
        toolbox: &Toolbox,
        plan: &CellPlan,
        lock: &CellLock,
        wanted: &[Identity],
        rules: &Rules,
    ) -> Result<Self> {
        let host = toolbox.uv.host();
        let has_rocm = plan.sdk.as_ref().is_some_and(|sdk| sdk.kind == SdkKind::RocmSystem);
        // A run with nothing to do spends most of its time waiting for these three.
        let mut found = std::thread::scope(|scope| {
            scope.spawn(|| toolbox.machine.system(host));
            let rocm = has_rocm.then(|| scope.spawn(|| SystemRocm::find(host, wanted, rules)));
            let mut found = Self::find_python_and_compiler(toolbox, plan, lock, wanted, rules)?;
            found.rocm = rocm.map(parallel::result_of).transpose()?;
            Ok::<_, ToolchainError>(found)
        })?;
        if let Some(rocm) = &found.rocm {
            found.identities.extend_from_slice(&rocm.identities);
            if rules.records_device_libraries {
                found.identities.extend(rocm.device_libraries()?);
            }
        }
        let mut tools = found.own_folders();
        if lock.build.iter().any(LockedPackage::is_sdist) {
            tools.extend(ToolFiles::of_sdists(host));
        }
        found.machine = toolbox.machine.state(host, &found.python.prefix, tools);
        let mut programs = Vec::from_iter(found.msvc.iter().flat_map(Msvc::folders));
        programs.extend(found.gcc.iter().flat_map(Gcc::programs).chain([&found.python.executable]).cloned());
        programs.extend(found.rocm.iter().map(SystemRocm::hipcc));
        found.programs = FilesRead::of_tools(programs.iter());
        Ok(found)
    }

    /// Whether an upgrade may have replaced a tool since it was found.
    pub fn may_have_changed(&self) -> bool {
        self.programs.first_change().is_some()
    }

    /// A tool that differs `now`. One that was found again under another path is not the one that a build has called.
    pub fn first_replaced(&self, now: &Self) -> Option<&str> {
        let other = self.identities.iter().find(|tool| !now.identities.contains(tool));
        other.map(|tool| tool.name.as_str()).or_else(|| self.programs.first_replaced(&now.programs))
    }

    fn find_python_and_compiler(
        toolbox: &Toolbox,
        plan: &CellPlan,
        lock: &CellLock,
        wanted: &[Identity],
        rules: &Rules,
    ) -> Result<Self> {
        let (host, python) = (toolbox.uv.host(), toolbox.interpreter(plan, lock, wanted, rules)?);
        let mut found = Self {
            identities: vec![python.identity()],
            python,
            machine: MachineState::default(),
            programs: FilesRead::default(),
            gcc: None,
            conda: None,
            msvc: None,
            rocm: None,
        };
        found.python.check_headers(plan)?;
        let identities: &[Identity] = match (plan.cell.os, plan.platform.compiler) {
            (_, Compiler::None) => &[],
            (Os::Linux, Compiler::Gcc) => &found.gcc.insert(Gcc::find(host, wanted)?).identities,
            (Os::Linux, Compiler::Conda) => {
                &found.conda.insert(Prefix::find(&toolbox.conda, &lock.conda, rules)?).identities
            }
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
        Ok(found)
    }

    /// The folders of the tools that are installed apart from the system. The store checks conda's by itself.
    fn own_folders(&self) -> Vec<ToolFiles> {
        let mut folders = Vec::from_iter(self.msvc.iter().flat_map(Msvc::folders));
        folders.extend(self.rocm.iter().map(|rocm| rocm.root.clone()).filter(is_apart_from_system));
        let neighbours = Vec::from_iter(self.gcc.iter().flat_map(Gcc::neighbours));
        folders.extend(neighbours.clone());
        let compilers = ToolFiles::of_compilers(self.gcc.iter().flat_map(Gcc::programs).chain(&neighbours));
        folders.into_iter().map(ToolFiles::Folder).chain(compilers).collect()
    }

    /// Brings the tools into a sandbox's view.
    pub fn show_to(&self, enclosure: &mut Enclosure) {
        self.python.show_to(enclosure);
        for compiler in self.gcc.iter().flat_map(Gcc::programs) {
            tool_view::show_compiler(enclosure, compiler);
        }
        for compiler in self.gcc.iter().flat_map(Gcc::neighbours) {
            tool_view::show_compiler(enclosure, &compiler);
        }
        if let Some(rocm) = &self.rocm {
            tool_view::show_sdk(enclosure, &rocm.root);
        }
    }

    /// The error for the tools of `wanted` that were not found in that version.
    pub fn lacks(&self, wanted: &[Identity]) -> Option<ToolchainError> {
        recorded::lacks(wanted, &self.identities)
    }

    /// Sets the toolchain up in a build folder, which must hold the cell's Python environment already.
    ///
    /// `values` are the cell's placeholders. `src`, `env`, `jobs` and those of the SDK are added here.
    pub fn build_env(
        &self,
        host: &Host,
        plan: &CellPlan,
        lock: &CellLock,
        layout: &Layout,
        values: Values,
        rules: &Rules,
    ) -> Result<BuildEnv> {
        let mut build = BuildEnv::new(host, plan, layout, values, rules)?;
        python::set_up::activate(&self.python, &mut build, layout, rules)?;
        match (layout.os, &self.conda) {
            (Os::Linux, Some(prefix)) => prefix.activate(&mut build, layout, rules)?,
            (Os::Linux, None) => Gcc::activate(self.gcc.as_ref(), &mut build, layout),
            (Os::Windows, _) => Msvc::activate(self.msvc.as_ref(), &mut build, layout, rules)?,
        }
        if let Some(rocm) = &self.rocm {
            rocm.activate(&mut build, layout)?;
        }
        match plan.sdk.as_ref().map(|sdk| sdk.kind) {
            Some(SdkKind::CudaWheels) => cuda::activate(&mut build, lock, layout, rules)?,
            Some(SdkKind::RocmWheels) => rocm_wheels::activate(&mut build, layout)?,
            Some(SdkKind::RocmSystem) | None => {}
        }
        build.env.prepend_path("PATH", layout.inside(&format!("{}/{}", Layout::ENV, Layout::scripts(layout.os))));
        build.env.prepend_path("PATH", layout.inside(Layout::SHIMS));
        // Some of these are run outside the sandbox, so they are looked for before a recipe can change PATH.
        let has_all_names = rules.shims_every_compiler_name && layout.os == Os::Linux;
        let compilers = has_all_names.then(|| names::on_builds_path(&build.env, layout));
        for (name, template) in plan.platform.env.iter().chain(&plan.build.env) {
            build.env.set(name, template.expand(&build.values)?);
        }
        if let Some(compilers) = compilers {
            names::put_behind_shim(&compilers, plan.platform.compiler != Compiler::None, &mut build, layout);
            build.added_files = native_tuning::turn_off(&compilers, &mut build.env, layout, rules)?;
        }
        Ok(build)
    }
}
