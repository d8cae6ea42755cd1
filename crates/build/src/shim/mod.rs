//! The compiler shim: this program under a compiler's name, which fixes each call's flags and runs the real one.

mod arguments;
mod device;
mod journal;
mod msvc;
mod paths;
mod response;
mod rewrite;
mod runpath;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod tests_windows;

use std::time::Instant;

use camino::{Utf8Path, Utf8PathBuf};
pub(crate) use journal::{Entry, Journal};
use serde::{Deserialize, Serialize};
use spokeshave_host::{Env, Host, Invocation, files};
use spokeshave_recipe::{FlagRule, Os, PythonVersion, TargetSet};
use spokeshave_toolchain::{Active, Layout, Tool, ToolchainError};

use crate::{Result, job::Job};

const SETTINGS_FILE: &str = "shim.json";
/// Set for the real compiler, so that the calls it makes itself (nvcc's to gcc) pass through.
const NESTED: &str = "SPOKESHAVE_SHIM_NESTED";

#[derive(Debug, Serialize, Deserialize)]
struct Settings {
    os: Os,
    root: Utf8PathBuf,
    tools: Vec<Tool>,
    python: PythonVersion,
    python_headers: Utf8PathBuf,
    path_maps: Vec<(Utf8PathBuf, Utf8PathBuf)>,
    targets: TargetSet,
    rules: Vec<FlagRule>,
}

pub(crate) fn install(host: &Host, job: &Job, layout: &Layout, active: &Active) -> Result<()> {
    let settings = Settings {
        os: layout.os,
        root: layout.inside.clone(),
        tools: active.tools.clone(),
        python: job.plan.cell.python,
        python_headers: job.found.python.include.clone(),
        path_maps: active.path_maps.clone(),
        targets: job.plan.cell.targets.clone(),
        rules: job.plan.build.flags.to_vec(),
    };
    fs_err::write(layout.outside(SETTINGS_FILE), serde_json::to_vec(&settings).map_err(std::io::Error::from)?)?;
    // One private copy, so that a build outlives an upgrade of the program. Links by name would resolve to it.
    let copy = layout.outside("shim");
    fs_err::copy(&host.exe, &copy)?;
    Ok(active.tools.iter().try_for_each(|tool| files::link_or_copy(&copy, layout.outside(&tool.at)))?)
}

/// This process, when it was started as a compiler.
pub struct Shim {
    settings: Settings,
    tool: Tool,
}

impl Shim {
    pub fn detect(exe: &Utf8Path) -> Option<Self> {
        exe.ancestors().skip(2).take(2).find_map(|root| {
            let settings: Settings = serde_json::from_slice(&fs_err::read(root.join(SETTINGS_FILE)).ok()?).ok()?;
            let at = paths::below(settings.os, exe.as_str(), root);
            let tool = settings.tools.iter().find(|tool| tool.at.eq_ignore_ascii_case(&at))?.clone();
            Some(Self { settings, tool })
        })
    }

    /// Returns the compiler's exit code.
    pub fn run(&self, host: &Host, args: &[String]) -> Result<i32> {
        let journal = Journal::new(&self.settings.root);
        let Some(real) = &self.tool.real else {
            let name = host.exe.file_name().unwrap_or_default().to_owned();
            let what = format!("this build has no `{name}`");
            journal.write(&Entry::NoCompiler { name })?;
            return Err(ToolchainError::missing(what, "use a toolchain that has a compiler, or install it").into());
        };
        let env = self.env_for_real(&host.env);
        let run = |args: &[String]| -> Result<i32> {
            let compiler = Invocation::new(real, &env, &host.cwd).args(args);
            // 137 is how shells and ninja report a process that was killed.
            Ok(compiler.passthrough()?.unwrap_or(137))
        };
        let args = &rewrite::without_native_tuning(args);
        let nested = host.env.get(NESTED).is_some();
        let words = match self.tool.kind.is_microsoft_style() {
            true => response::expand(args, |file| fs_err::read(host.cwd.join(file)).ok()),
            false => args.to_vec(),
        };
        let Some(calls) = rewrite::plan(&self.settings, self.tool.kind, &host.cwd, &words).filter(|_| !nested) else {
            return run(args);
        };
        for call in calls {
            if let Some(folder) = call.object.as_deref().and_then(Utf8Path::parent) {
                fs_err::create_dir_all(folder)?;
            }
            let started = Instant::now();
            let code = run(&self.fitted(call.args)?)?;
            if code != 0 {
                return Ok(code);
            }
            if let Some((object, wanted)) = call.object.zip(call.copy_to) {
                fs_err::copy(object, host.cwd.join(wanted))?;
            }
            for file in call.sources {
                journal.write(&Entry::Compiled { file, seconds: started.elapsed().as_secs_f64() })?;
            }
        }
        Ok(0)
    }

    fn env_for_real(&self, ours: &Env) -> Env {
        let mut env = ours.clone();
        env.set(NESTED, "1");
        // nvcc and clang find the rest of MSVC from where `cl.exe` or `link.exe` is on PATH, so they must see the real one.
        if self.settings.os == Os::Windows {
            let is_ours = |folder: &&str| paths::below(Os::Windows, folder, &self.settings.root) == Layout::SHIMS;
            let others = ours.get("PATH").unwrap_or_default().split(';').filter(|folder| !is_ours(folder));
            env.set("PATH", others.collect::<Vec<_>>().join(";"));
        }
        env
    }

    /// The arguments, or a response file with them when Windows would refuse the line.
    fn fitted(&self, args: Vec<String>) -> Result<Vec<String>> {
        let contents = self.tool.kind.is_microsoft_style().then(|| response::overflow(&args)).flatten();
        let Some(contents) = contents else { return Ok(args) };
        let name = format!("{}/{}.rsp", Layout::TEMP, &files::sha256_bytes(&contents)[..16]);
        let file = paths::join(self.settings.os, &self.settings.root, &name);
        fs_err::write(&file, contents)?;
        Ok(vec![format!("@{file}")])
    }
}
