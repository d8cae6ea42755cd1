//! The shim's entry point: notices that this process was started as a compiler, and acts as one.

use std::cell::Cell;

use camino::Utf8Path;
use spokeshave_digest::key_list;
use spokeshave_host::{FileLock, Invocation, Launch, raw_text};
use spokeshave_recipe::{Os, Tool, ToolKind};

use crate::{
    cache,
    compiler::{Compiler, NESTED},
    error::{Result, ShimError},
    execute, paths,
    protocol::{Entry, Journal, Server, Settings},
    rewrite::{self, Call, Context, launched, msvc, response},
    sample, scratch,
};

/// This process, when it was started as a compiler.
pub struct Shim {
    settings: Settings,
    role: Role,
}

enum Role {
    Compiler(Tool),
    /// CMake started it, with the compiler as its first argument.
    Launcher,
    /// ccache started it.
    StubCompiler,
}

impl Shim {
    /// `None` unless `exe` lies in a build folder, at the place of one of its compilers.
    pub fn detect(exe: &Utf8Path) -> Option<Self> {
        exe.ancestors().skip(2).take(2).find_map(|root| {
            let settings = Settings::read(root)?;
            let at = paths::below(settings.os, exe.as_str(), root);
            let is_at = |place: &str| at.eq_ignore_ascii_case(&settings.os.exe(place));
            let role = match settings.tools.iter().find(|tool| tool.at.eq_ignore_ascii_case(&at)) {
                Some(tool) => Role::Compiler(tool.clone()),
                None if is_at(Settings::LAUNCHER) => Role::Launcher,
                None if is_at(Server::STUB_COMPILER) => Role::StubCompiler,
                None => return None,
            };
            Some(Self { settings, role })
        })
    }

    /// Returns the compiler's exit code.
    pub fn run(&self, launch: &Launch) -> Result<i32> {
        match (&self.role, launch.args.split_first()) {
            (Role::Compiler(tool), _) => self.run_tool(launch, tool, &launch.args),
            (Role::StubCompiler, _) => Ok(cache::run_as_stub_compiler(&launch.cwd, &launch.args)),
            (Role::Launcher, None) => Ok(0),
            (Role::Launcher, Some((program, args))) => {
                let path = launch.env.which(program).unwrap_or_else(|| program.into());
                match (self.settings.tool_at(&path), launched::kind_of(&self.settings, program, args)) {
                    (Some(tool), _) => self.run_tool(launch, tool, args),
                    (None, Some(kind)) => {
                        self.compile(launch, Compiler::new(&self.settings, launch, kind, &path), args)
                    }
                    (None, None) => pass_through(&Invocation::new(program, &launch.env, &launch.cwd).args(args)),
                }
            }
        }
    }

    fn run_tool(&self, launch: &Launch, tool: &Tool, args: &[String]) -> Result<i32> {
        let Some(real) = &tool.real else {
            let name = Utf8Path::new(&tool.at).file_name().unwrap_or_default().to_owned();
            Journal::new(&self.settings.root).write(&Entry::NoCompiler { name: name.clone() })?;
            return Err(ShimError::NoCompiler { name });
        };
        // A clang on PATH compiles HIP too.
        let kind = match tool.kind == ToolKind::Gcc && self.settings.os == Os::Linux && tool.at.contains("clang") {
            true => launched::kind_of(&self.settings, &tool.at, args).unwrap_or(tool.kind),
            false => tool.kind,
        };
        let compiler = Compiler::new(&self.settings, launch, kind, real);
        let is_librarian =
            real.file_stem() == Some("lib") || args.first().is_some_and(|first| msvc::named(first, "lib"));
        if tool.kind == ToolKind::Link && is_librarian && self.settings.rules.edits_librarian {
            return pass_through(&compiler.command.args(msvc::for_librarian(args)));
        }
        self.compile(launch, compiler, args)
    }

    fn compile(&self, launch: &Launch, mut compiler: Compiler, args: &[String]) -> Result<i32> {
        let (settings, cwd, failure) = (&self.settings, launch.cwd.as_path(), Cell::new(None));
        let args = rewrite::without_dropped_flags(settings.rules, args);
        // If the journal cannot be written, only a warning is wrong.
        let on_rule = &|position| drop(Journal::new(&settings.root).write(&Entry::RuleApplied { position }));
        let mut context = Context { settings, kind: compiler.kind, cwd, earlier_calls: &|_| 0, on_rule };
        // A pipe is left to the compiler, since it can be read only once.
        let read = |file: &str| {
            let path = std::path::PathBuf::from(raw_text::to_os(cwd.join(file)));
            path.is_file().then(|| fs_err::read(path).ok()).flatten()
        };
        let in_full = response::expand(&context, &args, &read);
        let words = match settings.rules.edits_nested_flags {
            true => rewrite::without_dropped_flags(settings.rules, &in_full),
            false => in_full.clone(),
        };
        compiler.had_response_file = in_full != args;

        let earlier_calls = |names: &str| {
            let counted = scratch::earlier_calls(settings, names, &key_list![cwd.as_str(), &words].digest());
            counted.map_err(|error| failure.set(Some(error))).unwrap_or_default()
        };
        context.earlier_calls = &earlier_calls;
        let calls = launch.env.get(NESTED).is_none().then(|| rewrite::plan(&context, &words)).flatten();
        match (calls, failure.take()) {
            (_, Some(error)) => Err(error.into()),
            (Some(calls), None) => self.run_calls(&compiler, &calls),
            (None, None) if words == in_full => pass_through(&compiler.command.args(args)),
            (None, None) => pass_through(&compiler.with_arguments(settings, &words)?),
        }
    }

    fn run_calls(&self, compiler: &Compiler, calls: &[Call]) -> Result<i32> {
        for call in calls {
            // Under rules 1, two calls can have one object path.
            let folder = call.object.as_deref().and_then(Utf8Path::parent);
            let _alone = folder.map(|folder| FileLock::acquire(&folder.join("lock"), &|| ())).transpose()?;
            let code = match &self.settings.sampling {
                Some(sampling) => sample::run(&self.settings, sampling, compiler, call)?,
                None => execute::run(&self.settings, compiler, call)?,
            };
            if code != 0 {
                return Ok(code);
            }
            if let Some((object, wanted)) = call.object.as_ref().zip(call.copy_to.as_ref()) {
                fs_err::copy(raw_text::to_os(object), raw_text::to_os(compiler.command.cwd.join(wanted)))?;
            }
        }
        Ok(0)
    }
}

fn pass_through(command: &Invocation) -> Result<i32> {
    // 137 is how shells and ninja report a process that was killed.
    Ok(command.passthrough()?.unwrap_or(137))
}
