//! Runs a cell's steps and its build backend, up to the raw wheel.

use std::{sync::mpsc, thread, time::Duration};

use camino::Utf8PathBuf;
use spokeshave_host::Invocation;
use spokeshave_recipe::{Method, Problem, Template};
use spokeshave_toolchain::{Layout, ToolchainError};

use crate::{
    BuildError, Event, Result, Session, diagnose,
    job::Job,
    log::Log,
    preflight,
    shim::{Entry, Journal},
    site::Site,
};

pub(crate) struct Compilation<'a> {
    session: &'a Session<'a>,
    job: &'a Job,
    site: &'a Site,
    log: &'a mut Log,
    journal: Journal,
    missing_compiler: Option<String>,
    /// What a shard's shims met: a compile that failed, and a cache that kept nothing.
    has_failed: bool,
    is_unshared: bool,
}

impl<'a> Compilation<'a> {
    pub(crate) fn new(session: &'a Session<'a>, job: &'a Job, site: &'a Site, log: &'a mut Log) -> Self {
        Self {
            session,
            job,
            site,
            log,
            journal: Journal::new(&site.layout.outside),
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
            // Whatever it did not get to, the last job compiles.
            Err(BuildError::Failed { .. }) if !self.has_failed && !self.log.units.is_empty() => {
                let (id, log) = (&self.job.plan.cell.id, &self.log.path);
                self.session
                    .note(&format!("{id}: the project stopped early, perhaps at another shard's object; see `{log}`"));
                Ok(())
            }
            other => other,
        }
    }

    fn run_checked(&mut self) -> Result<()> {
        let (job, site) = (self.job, self.site);
        for (name, value) in site.active.env.iter() {
            self.log.line(&format!("{name}={value}"))?;
        }
        self.check_torch()?;
        self.preflight()?;
        let built = self.run_all();
        // Also after a failure, which may have edited files too.
        self.session.uv.check_unedited(&site.environment, &job.lock.build)?;
        built?;
        self.check_torch()
    }

    pub(crate) fn raw_wheel(&mut self) -> Result<Utf8PathBuf> {
        self.run_checked()?;
        let out = self.site.layout.outside(Layout::OUTPUT);
        let files = out.read_dir_utf8()?.flatten().map(camino::Utf8DirEntry::into_path);
        match files.filter(|path| path.extension() == Some("whl")).collect::<Vec<_>>().as_slice() {
            [wheel] => Ok(wheel.clone()),
            wheels => Err(BuildError::failed(
                format!("the build made {} wheels, not one", wheels.len()),
                format!("see what it did in `{}`", self.log.path),
            )),
        }
    }

    /// Only a GPU build is long enough to be worth it.
    fn preflight(&mut self) -> Result<()> {
        let (plan, site) = (&self.job.plan, self.site);
        if !plan.cell.targets.is_empty() && plan.verify.gpu_code != Some(false) {
            self.session.stage(&plan.cell.id, "trying the toolchain");
            preflight::check_disk(&site.layout.outside)?;
            preflight::check_paths(&site.layout)?;
            preflight::check_compiler(plan, site, self.log)?;
            // Its compile is not one of the build's.
            self.journal.news();
        }
        Ok(())
    }

    fn run_all(&mut self) -> Result<()> {
        for step in &self.job.plan.build.steps {
            let command = self.step(step)?;
            self.run(&format!("step `{}`", step[0]), command)?;
        }
        self.run("the build", self.backend()?)
    }

    fn step(&self, words: &[Template]) -> Result<Invocation> {
        let words = words.iter().map(|word| word.expand(&self.site.active.values)).collect::<Result<Vec<_>, _>>()?;
        self.site.program(&words[0]).map(|command| command.args(&words[1..]))
    }

    fn backend(&self) -> Result<Invocation> {
        let build = &self.job.plan.build;
        let out = self.site.layout.inside(Layout::OUTPUT);
        if build.method == Method::SetupPy {
            return Ok(self.site.python().args(["setup.py", "bdist_wheel", "--dist-dir", out.as_str()]));
        }
        // Isolated mode would also drop PYTHONHASHSEED, and `-m` lets the source's folders shadow pip's modules.
        let start_pip = "import runpy, sys; del sys.path[0]; runpy.run_module('pip', run_name='__main__')";
        let mut pip =
            self.site.python().args(["-c", start_pip, "wheel", ".", "--verbose", "--wheel-dir", out.as_str()]);
        for (name, value) in &build.config_settings {
            pip = pip.arg(format!("--config-settings={name}={}", value.expand(&self.site.active.values)?));
        }
        Ok(pip.args(["--no-deps", "--no-build-isolation", "--no-cache-dir"]))
    }

    fn run(&mut self, what: &str, command: Invocation) -> Result<()> {
        let (session, id) = (self.session, &self.job.plan.cell.id);
        session.stage(id, &format!("running {what}"));
        self.log.line(&format!("$ {command}"))?;
        let command = self.site.workspace.wrap(command);
        let Self { log, journal, missing_compiler, has_failed, is_unshared, .. } = self;
        let mut units = std::mem::take(&mut log.units);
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
                    journal.news().into_iter().for_each(&mut pass_on);
                }
            });
            let succeeded = log.run(&command);
            drop(running);
            succeeded
        });
        self.log.units = units;
        if succeeded? { Ok(()) } else { Err(self.failure(what)) }
    }

    fn failure(&self, what: &str) -> BuildError {
        let toolchain = &self.job.plan.build.toolchain;
        match &self.missing_compiler {
            Some(name) if self.job.plan.platform.compiler == spokeshave_recipe::Compiler::None => Problem::new(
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
        self.site.check_torch(self.job)?.map_or(Ok(()), |torch| self.log.line(&torch))
    }
}
