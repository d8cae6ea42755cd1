//! Finds in seconds what would stop a long build after hours: the compilers, the linker, or torch.

use std::thread::{self, ScopedJoinHandle};

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::{Invocation, Output, files, parallel};
use spokeshave_recipe::{Backend, CellPlan, Compiler, GpuTarget, Layout, Os};

use crate::{
    build_dir::{BuildDir, Log, diagnose},
    session::Result,
};

/// It includes `<cmath>`, because that header of a too new MSVC clashes with HIP's.
const KERNEL: &str = "#include <cmath>
#ifdef __HIP__
#include <hip/hip_runtime.h>
#endif
__global__ void preflight(float *values) { values[threadIdx.x] = fabsf(values[0]); }
extern \"C\" void launch(float *values) { preflight<<<1, 1>>>(values); }
";
const WITHOUT_HEADERS: &str = "__attribute__((device)) float value = 1;
__attribute__((device, used)) float preflight() { return value * value; }
";
const PLAIN: &str = "#include <math.h>\ndouble preflight(double value) { return fabs(value); }\n";
/// Under Wine the tests have no C++ library.
const HOST: &str = "#include <Python.h>
#if __has_include(<string>)
#include <string>
#endif
int host() { return 0; }
";
const FILES: [(&str, &str); 5] = [
    ("kernel.hip", KERNEL),
    ("kernel.cu", KERNEL),
    ("bare.hip", WITHOUT_HEADERS),
    ("plain.c", PLAIN),
    ("host.cpp", HOST),
];
/// The variable that names hipcc or nvcc.
const GPU_COMPILER: &str = "PYTORCH_NVCC";

/// How far the preflight goes with HIP's headers on Linux. Compiling them takes longer than all the rest.
#[derive(Clone, Copy)]
pub(crate) enum Headers {
    Found,
    Compiled,
}

/// Compiles and links a small file for the cell's targets, with the programs that the build will use, and imports torch.
pub(crate) fn check_compiler(plan: &CellPlan, build_dir: &BuildDir, log: &mut Log, headers: Headers) -> Result<String> {
    if plan.platform.compiler == Compiler::None {
        return Ok("the toolchain has no compiler".to_owned());
    }
    let (layout, targets) = (&build_dir.layout, &plan.cell.targets);
    let folder = format!("{}/preflight", Layout::TEMP);
    files::remove_tree(build_dir.own(&folder)?)?;
    fs_err::create_dir_all(layout.outside(&folder))?;
    FILES.iter().try_for_each(|(name, text)| fs_err::write(layout.outside(&folder).join(name), text))?;
    let trials = Trials { plan, build_dir, folder: layout.inside(&folder) };
    // The commands of one trial run in turn, up to the first that fails.
    let run = |trial: Vec<Invocation>| -> Result<Vec<(Invocation, Output)>> {
        let mut ended: Vec<(Invocation, Output)> = Vec::new();
        for command in trial {
            if ended.iter().all(|(_, output)| output.success()) {
                ended.push((command.clone(), build_dir.workspace.wrap(command).output()?));
            }
        }
        Ok(ended)
    };
    let torch = plan.cell.torch.is_some().then(|| trials.python().args(["-X", "faulthandler", "-c", "import torch"]));
    let all =
        trials.compiling(headers).into_iter().map(|trial| (trial, diagnose::toolchain_failure as fn(&Utf8Path) -> _));
    let all = all.chain(torch.map(|import| (vec![import], diagnose::torch_failure as fn(&Utf8Path) -> _)));
    let ended = thread::scope(|scope| {
        let running: Vec<_> = all.map(|(trial, explain)| (scope.spawn(|| run(trial)), explain)).collect();
        let join = |(trial, explain): (ScopedJoinHandle<_>, _)| (parallel::result_of(trial), explain);
        running.into_iter().map(join).collect::<Vec<_>>()
    });
    for (trial, explain) in ended {
        for (command, output) in trial? {
            log.add(&command, &output)?;
            if !output.success() {
                return Err(explain(&log.path));
            }
        }
    }
    files::remove_tree(build_dir.own(&folder)?)?;
    Ok(if targets.is_empty() { "compiles and links".to_owned() } else { format!("compiles and links for {targets}") })
}

/// Writes the preflight's commands.
struct Trials<'a> {
    plan: &'a CellPlan,
    build_dir: &'a BuildDir,
    folder: Utf8PathBuf,
}

impl Trials<'_> {
    /// `variable` names the program. `line` is split at spaces, which no path below the build's root has.
    fn command(&self, variable: &str, line: &str) -> Invocation {
        let env = &self.build_dir.env.env;
        Invocation::new(env.get(variable).unwrap_or(variable), env, &self.folder).args(line.split(' '))
    }

    fn python(&self) -> Invocation {
        Invocation::new(self.build_dir.layout.python(Layout::ENV), &self.build_dir.env.env, &self.folder)
    }

    fn compiling(&self, headers: Headers) -> Vec<Vec<Invocation>> {
        let (targets, linux) = (&self.plan.cell.targets, self.plan.cell.os == Os::Linux);
        let library = if linux { "preflight.so" } else { "preflight.dll" };
        let alone = |variable, line: &str| vec![vec![self.command(variable, line)]];
        match self.plan.backend() {
            Backend::Rocm => self.hip(headers),
            Backend::Cuda => {
                let system = if linux { "-fPIC" } else { "/MD" };
                let gencode = |target: &GpuTarget| format!("-gencode=arch=compute_{0},code=sm_{0}", target.bare());
                let targets = targets.join(gencode, " ");
                alone(GPU_COMPILER, &format!("--shared -Xcompiler {system} {targets} -o {library} kernel.cu"))
            }
            Backend::Cpu if linux => alone("CC", &format!("-shared -fPIC -o {library} plain.c")),
            Backend::Cpu => alone("CC", "/nologo /MD /LD plain.c"),
        }
    }

    fn hip(&self, headers: Headers) -> Vec<Vec<Invocation>> {
        let archs = self.plan.cell.targets.join(|target| format!("--offload-arch={target}"), " ");
        let hipcc = |line: &str| self.command(GPU_COMPILER, &format!("{archs} {line}"));
        let (kernel, mut trials) = match (self.plan.cell.os, headers) {
            (Os::Windows, _) => ("-fms-runtime-lib=dll kernel.hip", Vec::new()),
            // MSVC's headers clash with HIP's more often, so only Linux reads them once for all targets.
            (Os::Linux, headers) => {
                let action = match headers {
                    Headers::Found => "-E -o /dev/null",
                    Headers::Compiled => "-c -o headers.o",
                };
                (
                    "-nogpuinc -fPIC bare.hip",
                    vec![vec![hipcc(&format!("{action} --offload-host-only -fPIC kernel.hip"))]],
                )
            }
        };
        trials.insert(
            0,
            match self.plan.cell.torch {
                Some(_) => [vec![hipcc(&format!("-c {kernel} -o kernel.o"))], self.linking_as_torch()].concat(),
                None => vec![hipcc(&format!("-shared {kernel} -o preflight.library"))],
            },
        );
        trials
    }

    /// torch compiles host code with `CXX`, and links with that or with `link.exe`, never through hipcc.
    fn linking_as_torch(&self) -> Vec<Invocation> {
        let BuildDir { layout, env, .. } = self.build_dir;
        let (headers, sdk) = (layout.inside(Layout::PYTHON_HEADERS), env.env.get("ROCM_HOME").unwrap_or("."));
        if layout.os == Os::Linux {
            let line = format!("-shared -fPIC -I{headers} host.cpp kernel.o -L{sdk}/lib -lamdhip64 -o preflight.so");
            return vec![self.command("CXX", &line)];
        }
        let link = self.build_dir.program("link").map_or("link.exe".into(), |link| link.program);
        let libraries = format!(r"/LIBPATH:{}\libs /LIBPATH:{sdk}\lib amdhip64.lib", layout.inside(Layout::PYTHON));
        vec![
            self.command("CXX", &format!("/nologo /MD /EHsc /c /I{headers} host.cpp /Fohost.obj")),
            self.command(link.as_str(), &format!("/nologo /DLL /OUT:preflight.dll host.obj kernel.o {libraries}")),
        ]
    }
}
