//! Runs a cell's steps and its build backend, up to the raw wheel.

use std::{sync::mpsc, thread, time::Duration};

use camino::Utf8PathBuf;
use spokeshave_host::Invocation;
use spokeshave_recipe::{Layout, Method, Problem, Template};
use spokeshave_shim::protocol::{Entry, Journal};
use spokeshave_toolchain::ToolchainError;

use super::preflight;
use crate::{
    build_dir::{BuildDir, Log, diagnose},
    resolve::ResolvedCell,
    session::{BuildError, Event, Result, Session},
};

/// The commands of one build, with what their shims have reported.
pub(crate) struct Compilation<'a> {
    session: &'a Session<'a>,
    cell: &'a ResolvedCell,
    build_dir: &'a BuildDir,
    log: &'a mut Log,
    journal: Journal,
    missing_compiler: Option<String>,
    /// In a shard: a compile really failed.
    has_failed: bool,
    /// In a shard: the shared cache did not keep an object.
    is_unshared: bool,
}

impl<'a> Compilation<'a> {
    pub(crate) fn new(
        session: &'a Session<'a>,
        cell: &'a ResolvedCell,
        build_dir: &'a BuildDir,
        log: &'a mut Log,
    ) -> Self {
        Self {
            session,
            cell,
            build_dir,
            log,
            journal: Journal::new(&build_dir.layout.outside),
            missing_compiler: None,
            has_failed: false,
            is_unshared: false,
        }
    }

    /// Runs the build for the objects that it leaves in the shared cache.
    pub(crate) fn fill_shard(&mut self) -> Result<()> {
        let ended = self.run_checked();
        if self.is_unshared {
            let cure = "check the address in `--shared-cache`, and that the server is up and has room";
            return Err(BuildError::missing("the shared cache did not keep an object", cure));
        }
        match ended {
            // The job that links the wheel compiles whatever this shard did not reach.
            Err(BuildError::Failed { .. }) if !self.has_failed && !self.log.compiles.is_empty() => {
                let (id, log) = (self.cell.id(), &self.log.path);
                self.session
                    .note(&format!("{id}: the project stopped early, perhaps at another shard's object; see `{log}`"));
                Ok(())
            }
            other => other,
        }
    }

    fn run_checked(&mut self) -> Result<()> {
        let (cell, build_dir) = (self.cell, self.build_dir);
        for (name, value) in build_dir.env.env.iter() {
            self.log.line(&format!("{name}={value}"))?;
        }
        self.check_torch()?;
        self.preflight()?;
        let built = self.run_all();
        // A build that failed may have edited the environment too.
        self.session.toolbox.environments.check_unedited(&build_dir.python_env, &cell.pinned.lock.build)?;
        built?;
        self.check_torch()
    }

    pub(crate) fn raw_wheel(&mut self) -> Result<Utf8PathBuf> {
        self.run_checked()?;
        let out = self.build_dir.layout.outside(Layout::OUTPUT);
        let files = out.read_dir_utf8()?.flatten().map(camino::Utf8DirEntry::into_path);
        match files.filter(|path| path.extension() == Some("whl")).collect::<Vec<_>>().as_slice() {
            [wheel] => Ok(wheel.clone()),
            wheels => Err(BuildError::failed(
                format!("the build made {} wheels, not one", wheels.len()),
                format!("see what it did in `{}`", self.log.path),
            )),
        }
    }

    /// Only a GPU build is long enough to be worth a preflight.
    fn preflight(&mut self) -> Result<()> {
        let (plan, build_dir) = (self.cell.plan(), self.build_dir);
        if !plan.cell.targets.is_empty() && plan.verify.gpu_code != Some(false) {
            self.session.stage(&plan.cell.id, "trying the toolchain");
            preflight::check_disk(&build_dir.layout.outside)?;
            preflight::check_paths(&build_dir.layout)?;
            preflight::check_compiler(plan, build_dir, self.log)?;
            // Skip the preflight's own compile, so that it is not reported as one of the build's.
            self.journal.new_entries();
        }
        Ok(())
    }

    fn run_all(&mut self) -> Result<()> {
        for step in &self.cell.plan().build.steps {
            let command = self.step(step)?;
            self.run(&format!("step `{}`", step[0]), command)?;
        }
        self.run("the build", self.backend()?)
    }

    fn step(&self, words: &[Template]) -> Result<Invocation> {
        let words = words.iter().map(|word| word.expand(&self.build_dir.env.values)).collect::<Result<Vec<_>, _>>()?;
        self.build_dir.program(&words[0]).map(|command| command.args(&words[1..]))
    }

    fn backend(&self) -> Result<Invocation> {
        let build = &self.cell.plan().build;
        let out = self.build_dir.layout.inside(Layout::OUTPUT);
        if build.method == Method::SetupPy {
            return Ok(self.build_dir.python().args(["setup.py", "bdist_wheel", "--dist-dir", out.as_str()]));
        }
        // `python -m pip` would let the source's folders shadow pip's modules, and `-I` would drop PYTHONHASHSEED.
        let start_pip = "import runpy, sys; del sys.path[0]; runpy.run_module('pip', run_name='__main__')";
        let mut pip =
            self.build_dir.python().args(["-c", start_pip, "wheel", ".", "--verbose", "--wheel-dir", out.as_str()]);
        for (name, value) in &build.config_settings {
            pip = pip.arg(format!("--config-settings={name}={}", value.expand(&self.build_dir.env.values)?));
        }
        Ok(pip.args(["--no-deps", "--no-build-isolation", "--no-cache-dir"]))
    }

    fn run(&mut self, what: &str, command: Invocation) -> Result<()> {
        let (session, id) = (self.session, self.cell.id());
        session.stage(id, &format!("running {what}"));
        self.log.line(&format!("$ {command}"))?;
        let command = self.build_dir.workspace.wrap(command);
        let Self { log, journal, missing_compiler, has_failed, is_unshared, .. } = self;
        let mut units = std::mem::take(&mut log.compiles);
        let mut pass_on = |entry| match entry {
            Entry::Started { file, after } => {
                session.reporter.report(Event::Compiling { subject: id, file: &file, after })
            }
            Entry::Finished(unit) => {
                session.reporter.report(Event::Compiled { subject: id, unit: &unit, count: units.len() + 1 });
                units.push(unit);
            }
            Entry::Failed => *has_failed = true,
            Entry::NotShared => *is_unshared = true,
            Entry::NoCompiler { name } => *missing_compiler = Some(name),
        };
        let succeeded = thread::scope(|scope| {
            let (running, ended) = mpsc::channel::<()>();
            scope.spawn(move || {
                let mut last_round = false;
                while !last_round {
                    last_round = ended.recv_timeout(Duration::from_millis(200)) != Err(mpsc::RecvTimeoutError::Timeout);
                    journal.new_entries().into_iter().for_each(&mut pass_on);
                }
            });
            let succeeded = log.run(&command);
            drop(running);
            succeeded
        });
        self.log.compiles = units;
        if succeeded? { Ok(()) } else { Err(self.failure(what)) }
    }

    fn failure(&self, what: &str) -> BuildError {
        let toolchain = &self.cell.plan().build.toolchain;
        match &self.missing_compiler {
            Some(name) if self.cell.plan().platform.compiler == spokeshave_recipe::Compiler::None => Problem::new(
                format!("the build calls `{name}`, but toolchain `{toolchain}` has no compiler"),
                "set `build.toolchain = \"cc\"`",
            )
            .into(),
            Some(name) => ToolchainError::missing(
                format!("the build calls `{name}`, but no C++ compiler was found on PATH"),
                "install g++ (on Debian and Ubuntu, `build-essential`)",
            )
            .into(),
            None => diagnose::failure(what, &self.log.path),
        }
    }

    fn check_torch(&mut self) -> Result<()> {
        self.build_dir
            .check_torch(self.cell.plan(), &self.cell.pinned.lock)?
            .map_or(Ok(()), |torch| self.log.line(&torch))
    }
}
