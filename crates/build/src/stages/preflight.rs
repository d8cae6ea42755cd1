//! Finds in seconds what would stop a long build after hours: the toolchain, a path's length, or the disk.

use std::{panic::resume_unwind, thread};

use camino::Utf8Path;
use spokeshave_host::{Invocation, Output, files};
use spokeshave_recipe::{Backend, CellPlan, Compiler, GpuTarget, Layout, Os};

use crate::{
    build_dir::{BuildDir, Log, diagnose},
    session::{BuildError, Result},
};

const LEAST_FREE_SPACE: u64 = 2 << 30;
/// MSVC's compiler and linker do not support longer paths.
const LONGEST_WINDOWS_PATH: usize = 259;
const COMPILED: [&str; 9] = ["c", "cc", "cpp", "cxx", "cu", "hip", "h", "hpp", "cuh"];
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

pub(crate) fn check_disk(folder: &Utf8Path) -> Result<String> {
    judge_space(folder, files::free_space(folder))
}

fn judge_space(folder: &Utf8Path, free: Option<u64>) -> Result<String> {
    match free {
        Some(free) if free < LEAST_FREE_SPACE => Err(BuildError::missing(
            format!("only {} MiB are free at `{folder}`", free >> 20),
            format!("free at least {} GiB there; GPU builds often take ten times that", LEAST_FREE_SPACE >> 30),
        )),
        Some(free) => Ok(format!("{} GiB free", free >> 30)),
        None => Ok("free space is unknown".to_owned()),
    }
}

pub(crate) fn check_paths(layout: &Layout) -> Result<String> {
    let entries = walkdir::WalkDir::new(layout.outside(Layout::SOURCE)).into_iter().flatten();
    let paths = entries.filter_map(|entry| Some(entry.path().strip_prefix(&layout.outside).ok()?.to_str()?.to_owned()));
    judge_paths(layout, paths)
}

fn judge_paths(layout: &Layout, paths: impl Iterator<Item = String>) -> Result<String> {
    let compiled = paths.filter(|path| path.rsplit_once('.').is_some_and(|(_, ending)| COMPILED.contains(&ending)));
    let longest = compiled.map(|path| layout.inside(&path).into_string()).max_by_key(String::len).unwrap_or_default();
    if layout.os == Os::Windows && longest.len() > LONGEST_WINDOWS_PATH {
        return Err(BuildError::failed(
            format!("`{longest}` has {} characters, and MSVC stops at {LONGEST_WINDOWS_PATH}", longest.len()),
            "list only the needed submodules in `source.submodules`, or remove the file with a patch",
        ));
    }
    Ok(format!("the longest source path has {} characters", longest.len()))
}

/// How far the preflight goes with HIP's headers on Linux. Compiling them takes longer than all the rest.
#[derive(Clone, Copy)]
pub(crate) enum Headers {
    Found,
    Compiled,
}

/// Compiles and links a small file, for the cell's targets.
pub(crate) fn check_compiler(plan: &CellPlan, build_dir: &BuildDir, log: &mut Log, headers: Headers) -> Result<String> {
    if plan.platform.compiler == Compiler::None {
        return Ok("the toolchain has no compiler".to_owned());
    }
    let (layout, targets) = (&build_dir.layout, &plan.cell.targets);
    let folder = format!("{}/preflight", Layout::TEMP);
    fs_err::create_dir_all(layout.outside(&folder))?;
    let variable = if targets.is_empty() { "CC" } else { "PYTORCH_NVCC" };
    let compiler = build_dir.env.env.get(variable).map_or_else(|| layout.inside("bin/cl.exe"), Into::into);
    let run = |Trial { file, text, flags }| -> Result<(Invocation, Output)> {
        fs_err::write(layout.outside(&folder).join(file), text)?;
        let command = Invocation::new(&compiler, &build_dir.env.env, layout.inside(&folder));
        let command = command.args(flags.split(' ')).arg(file);
        Ok((command.clone(), build_dir.workspace.wrap(command).output()?))
    };
    let ended = thread::scope(|scope| {
        let running: Vec<_> = trials(plan, headers).into_iter().map(|trial| scope.spawn(|| run(trial))).collect();
        running.into_iter().map(|trial| trial.join().unwrap_or_else(|panic| resume_unwind(panic))).collect::<Vec<_>>()
    });
    for trial in ended {
        let (command, output) = trial?;
        log.add(&command, &output)?;
        if !output.success() {
            return Err(diagnose::toolchain_failure(&log.path));
        }
    }
    files::remove_tree(layout.outside(&folder))?;
    Ok(if targets.is_empty() { "compiles and links".to_owned() } else { format!("compiles and links for {targets}") })
}

/// One run of the compiler.
struct Trial {
    file: &'static str,
    text: &'static str,
    flags: String,
}

fn trials(plan: &CellPlan, headers: Headers) -> Vec<Trial> {
    let (targets, linux) = (&plan.cell.targets, plan.cell.os == Os::Linux);
    let library = if linux { "preflight.so" } else { "preflight.dll" };
    let trial = |file, text, flags| Trial { file, text, flags };
    match plan.backend() {
        Backend::Rocm => {
            let archs = targets.join(|target| format!("--offload-arch={target}"), " ");
            if !linux {
                return vec![trial(
                    "preflight.hip",
                    KERNEL,
                    format!("-shared -fms-runtime-lib=dll {archs} -o {library}"),
                )];
            }
            // MSVC's headers clash with HIP's more often, so only Linux reads them once for all targets.
            let action = match headers {
                Headers::Found => "-E -o /dev/null",
                Headers::Compiled => "-c",
            };
            vec![
                trial("preflight.hip", WITHOUT_HEADERS, format!("-shared -nogpuinc -fPIC {archs} -o {library}")),
                trial("headers.hip", KERNEL, format!("{action} --offload-host-only -fPIC {archs}")),
            ]
        }
        Backend::Cuda => {
            let system = if linux { "-fPIC" } else { "/MD" };
            let gencode = |target: &GpuTarget| format!("-gencode=arch=compute_{0},code=sm_{0}", target.bare());
            let flags = format!("--shared -Xcompiler {system} {} -o {library}", targets.join(gencode, " "));
            vec![trial("preflight.cu", KERNEL, flags)]
        }
        Backend::Cpu if linux => vec![trial("preflight.c", PLAIN, format!("-shared -fPIC -o {library}"))],
        Backend::Cpu => vec![trial("preflight.c", PLAIN, "/nologo /MD /LD".to_owned())],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nearly_full_disk_is_refused() {
        assert_eq!(judge_space("/x".into(), Some(5 << 20)).unwrap_err().to_string(), "only 5 MiB are free at `/x`");
        assert_eq!(judge_space("/x".into(), Some(5 << 30)).unwrap(), "5 GiB free");
    }

    #[test]
    fn only_windows_limits_the_paths_of_compiled_files() {
        let judge = |os, root: &str, ending: &str, length| {
            let layout = Layout { os, inside: root.into(), outside: root.into() };
            judge_paths(&layout, [format!("src/{}.{ending}", "a".repeat(length))].into_iter()).is_ok()
        };
        assert!(judge(Os::Windows, r"C:\b", "cpp", 246) && !judge(Os::Windows, r"C:\b", "cpp", 247));
        assert!(judge(Os::Windows, r"C:\b", "txt", 300) && judge(Os::Linux, "/b", "cpp", 300));
    }
}
