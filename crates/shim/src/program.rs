//! The shim's entry point: notices that this process was started as a compiler, and acts as one.

use camino::Utf8Path;
use spokeshave_host::{Env, Host, Invocation};
use spokeshave_recipe::{Layout, Os, Tool};

use crate::{
    cache,
    error::{Result, ShimError},
    execute::Executor,
    paths,
    protocol::{Ccache, Entry, Journal, Settings},
    rewrite::{self, response},
};

/// Set for the real compiler, so that the calls it makes itself (nvcc's to gcc) pass through.
const NESTED: &str = "SPOKESHAVE_SHIM_NESTED";

/// This process, when it was started as a compiler.
pub struct Shim {
    settings: Settings,
    /// `None` when ccache started it.
    tool: Option<Tool>,
}

impl Shim {
    /// `None` unless `exe` lies in a build folder, at the place of one of its compilers.
    pub fn detect(exe: &Utf8Path) -> Option<Self> {
        exe.ancestors().skip(2).take(2).find_map(|root| {
            let settings = Settings::read(root)?;
            let at = paths::below(settings.os, exe.as_str(), root);
            let tool = settings.tools.iter().find(|tool| tool.at.eq_ignore_ascii_case(&at)).cloned();
            (tool.is_some() || at.eq_ignore_ascii_case(&settings.os.exe(Ccache::STUB_COMPILER)))
                .then_some(Self { settings, tool })
        })
    }

    /// Returns the compiler's exit code.
    pub fn run(&self, host: &Host, args: &[String]) -> Result<i32> {
        let Some(tool) = &self.tool else { return Ok(cache::run_as_stub_compiler(&host.cwd, args)) };
        let journal = Journal::new(&self.settings.root);
        let Some(real) = &tool.real else {
            let name = host.exe.file_name().unwrap_or_default().to_owned();
            journal.write(&Entry::NoCompiler { name: name.clone() })?;
            return Err(ShimError::NoCompiler { name });
        };
        let compiler = Invocation::new(real, &self.env_for_real(&host.env), &host.cwd);
        let args = &rewrite::without_dropped_flags(self.settings.rules, args);
        let nested = host.env.get(NESTED).is_some();
        let words = match tool.kind.is_microsoft_style() {
            true => response::expand(args, |file| fs_err::read(host.cwd.join(file)).ok()),
            false => args.to_vec(),
        };
        let Some(calls) = rewrite::plan(&self.settings, tool.kind, &host.cwd, &words).filter(|_| !nested) else {
            // 137 is how shells and ninja report a process that was killed.
            return Ok(compiler.args(args).passthrough()?.unwrap_or(137));
        };
        let executor = Executor { settings: &self.settings, kind: tool.kind, compiler, journal };
        for call in calls {
            if let Some(folder) = call.object.as_deref().and_then(Utf8Path::parent) {
                fs_err::create_dir_all(folder)?;
            }
            let code = executor.run(&call)?;
            if code != 0 {
                return Ok(code);
            }
            if let Some((object, wanted)) = call.object.zip(call.copy_to) {
                fs_err::copy(object, host.cwd.join(wanted))?;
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
}
