//! Runs a cell's steps, its build backend and its `[wheel]` table, up to the wheel that is to be normalised.

use std::{
    collections::BTreeSet,
    io::Write,
    sync::{Mutex, PoisonError, mpsc},
    thread,
    time::{Duration, Instant},
};

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_digest::key_list;
use spokeshave_host::{Invocation, files};
use spokeshave_recipe::{Backend, CellPlan, Layout, Os, Problem, WheelEdits};
use spokeshave_shim::protocol::{Entry, Journal, ListedCompile, ListedLink, Sampling};
use spokeshave_toolchain::ToolchainError;

use super::{
    backend,
    forecast::Forecast,
    preflight::{self, Headers},
    room,
    wheel_edits::Editor,
};
use crate::{
    build_dir::{BuildDir, Log, diagnose, shim},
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
    forecast: Mutex<Forecast>,
    reported: Reported,
}

/// What the shims have told of the build, besides its finished compiles.
#[derive(Default)]
struct Reported {
    missing_compiler: Option<String>,
    /// The positions of the flag rules that have matched a file.
    applied_rules: BTreeSet<usize>,
    /// A compile or link really failed.
    has_failed: bool,
    /// In a shard: the shared cache did not keep an object.
    is_unshared: bool,
    listing: Listing,
}

/// In a sample: every compile and link of the build, in the order of their start.
#[derive(Default)]
pub(super) struct Listing {
    pub(super) compiles: Vec<ListedCompile>,
    pub(super) links: Vec<ListedLink>,
    /// Whether the project runs several compiles at once.
    pub(super) is_parallel: bool,
}

/// Holds the number of objects in the recipe's last build. Its cells have much the same.
fn count_file(session: &Session, cell: &ResolvedCell) -> Utf8PathBuf {
    shim::history_folder(session.host, cell.recipe_name()).join(format!("count-{}", cell.plan().backend()))
}

impl<'a> Compilation<'a> {
    pub(crate) fn new(
        session: &'a Session<'a>,
        cell: &'a ResolvedCell,
        build_dir: &'a BuildDir,
        log: &'a mut Log,
    ) -> Self {
        let earlier = fs_err::read_to_string(count_file(session, cell)).ok();
        Self {
            session,
            cell,
            build_dir,
            log,
            journal: Journal::new(&build_dir.layout.outside),
            forecast: Mutex::new(Forecast::new(earlier.and_then(|count| count.parse().ok()).unwrap_or(0))),
            reported: Reported::default(),
        }
    }

    /// Runs the build for the objects that it leaves in the shared cache.
    pub(crate) fn fill_shard(&mut self) -> Result<()> {
        let ended = self.run_checked();
        if self.reported.is_unshared {
            let cure = "check that the place in `--shared-cache` can be reached and written to, and has room";
            return Err(BuildError::missing("the shared cache did not keep an object", cure));
        }
        match ended {
            // The job that links the wheel compiles whatever this shard did not reach.
            Err(BuildError::Failed { .. }) if !self.reported.has_failed && !self.log.compiles.is_empty() => {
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
        self.session.toolbox.environments.check_unedited(&build_dir.python_env)?;
        // The preflight did not compile HIP's headers, so the fault may still be the machine's.
        let is_hip_on_linux = cell.plan().backend() == Backend::Rocm && cell.plan().cell.os == Os::Linux;
        if matches!(built, Err(BuildError::Failed { .. })) && is_hip_on_linux && cell.plan().compiles_kernels() {
            preflight::check_compiler(cell.plan(), build_dir, self.log, Headers::Compiled)?;
        }
        built?;
        self.check_torch()
    }

    pub(crate) fn raw_wheel(&mut self) -> Result<Utf8PathBuf> {
        self.run_checked()?;
        self.warn_of_idle_rules();
        self.remember_count(self.log.compiles.len());
        let raw = self.only_wheel()?;
        if self.cell.plan().wheel == WheelEdits::default() { Ok(raw) } else { self.edit(&raw) }
    }

    /// A step may need what the build has left, such as a library to bundle, so the edits cannot wait for a later run.
    fn edit(&mut self, raw: &Utf8Path) -> Result<Utf8PathBuf> {
        let (session, cell, build_dir) = (self.session, self.cell, self.build_dir);
        let edited = Editor { session, cell, build_dir, run: &mut |what, command| self.run(what, command) }.apply(raw);
        let kept = self.log.path.with_file_name(raw.file_name().unwrap_or_default());
        if edited.is_err() && files::copy_atomic(raw, &kept).is_ok() {
            session.note(&format!("{}: the backend's own wheel is kept as `{kept}`", cell.id()));
        }
        session.toolbox.environments.check_unedited(&build_dir.python_env)?;
        edited
    }

    /// Whether the project went on after a compile or link that failed, as for a probe or an optional module.
    pub(super) fn had_failures(&self) -> bool {
        self.reported.has_failed
    }

    /// Runs a sampled build. Its listing is of use even if it fails, and its wheel holds no real code.
    pub(super) fn sample(mut self, sampling: &Sampling) -> (Listing, Result<Utf8PathBuf>) {
        self.forecast = Mutex::new(Forecast::of_exactly(sampling.picked.len() + sampling.needed.len()));
        let wheel = self.run_checked().and_then(|()| self.only_wheel());
        if wheel.is_ok() && sampling.picked.is_empty() {
            self.warn_of_idle_rules();
            self.remember_count(self.reported.listing.compiles.len());
        }
        (self.reported.listing, wheel)
    }

    /// An error is ignored, since the count only feeds the next build's progress.
    fn remember_count(&self, count: usize) {
        // The build can write to that folder, and a rename replaces a link that it has left there.
        let _ = files::write_unsynced(&count_file(self.session, self.cell), &mut |file| write!(file, "{count}"));
    }

    fn only_wheel(&self) -> Result<Utf8PathBuf> {
        match backend::wheels_in(self.build_dir, Layout::OUTPUT)?.as_slice() {
            [wheel] => backend::check_wheel(self.cell, wheel).map(|()| wheel.clone()),
            wheels => Err(BuildError::failed(
                format!("the build made {} wheels, not one", wheels.len()),
                format!("see what it did in `{}`", self.log.path),
            )),
        }
    }

    /// A misspelt glob, or a file that upstream has moved, would otherwise give a wheel without those flags in silence.
    fn warn_of_idle_rules(&self) {
        let rules = self.cell.plan().build.flags.iter().enumerate();
        for (_, rule) in rules.filter(|(position, _)| !self.reported.applied_rules.contains(position)) {
            let example =
                self.log.compiles.first().map(|unit| format!(", such as `{}`", unit.file)).unwrap_or_default();
            self.session.note(&format!(
                "{}: warning: the flag rule for `{}` matched no file that was compiled or linked\n\
                 `files` are paths from the source's top{example}",
                self.cell.id(),
                rule.files.join("`, `")
            ));
        }
    }

    /// Only a GPU build is long enough to be worth a preflight.
    fn preflight(&mut self) -> Result<()> {
        let (plan, build_dir) = (self.cell.plan(), self.build_dir);
        if plan.compiles_kernels() {
            self.session.stage(&plan.cell.id, "trying the toolchain");
            room::check_disk(&build_dir.layout.outside)?;
            room::check_paths(&build_dir.layout)?;
            // Cells that differ only in Python have the same compilers.
            let CellPlan { cell, build, platform, sdk, .. } = plan;
            let key = key_list![self.cell.recipe_name(), &cell.torch, cell.targets.to_string(), build, platform, sdk]
                .digest();
            let tried = || self.session.tried_toolchains.lock().unwrap_or_else(PoisonError::into_inner);
            if !tried().contains(&key) {
                preflight::check_compiler(plan, build_dir, self.log, Headers::Found)?;
                tried().insert(key);
            }
            // Skip the preflight's own compile, so that it is not reported as one of the build's.
            self.journal.new_entries();
        }
        Ok(())
    }

    fn run_all(&mut self) -> Result<()> {
        for step in &self.cell.plan().build.steps {
            let command = self.build_dir.step(step, &self.build_dir.env.values)?;
            self.run(&format!("step `{}`", step[0]), command)?;
        }
        self.run("the build", backend::command(self.cell, self.build_dir)?)
    }

    fn run(&mut self, what: &str, command: Invocation) -> Result<()> {
        let (session, id) = (self.session, self.cell.id());
        session.stage(id, &format!("running {what}"));
        self.log.line(&format!("$ {command}"))?;
        let command = self.build_dir.workspace.wrap(command);
        let Self { log, journal, forecast, reported, .. } = self;
        let Reported { missing_compiler, applied_rules, has_failed, is_unshared, listing } = reported;
        let shared = &*forecast;
        let forecast = || shared.lock().unwrap_or_else(PoisonError::into_inner);
        let mut units = std::mem::take(&mut log.compiles);
        let mut pass_on = |entry| match entry {
            Entry::Started { file, after } => {
                forecast().started(Instant::now());
                session.reporter.report(Event::Compiling { subject: id, file: &file, after });
            }
            Entry::Pass { file, target, was_cached: false } => {
                session.stage(id, &format!("compiled {file} for {target}"))
            }
            Entry::Pass { file, target, was_cached: true } => {
                session.stage(id, &format!("took {file} for {target} from the cache"));
            }
            Entry::Finished(unit) => {
                let outlook = forecast().finished(unit.miss.is_some(), Instant::now());
                session.reporter.report(Event::Compiled { subject: id, unit: &unit, count: units.len() + 1, outlook });
                units.push(unit);
            }
            Entry::RuleApplied { position } => drop(applied_rules.insert(position)),
            Entry::Failed => *has_failed = true,
            Entry::NotShared => *is_unshared = true,
            Entry::NoCompiler { name } => *missing_compiler = Some(name),
            Entry::Listed(compile) => listing.compiles.push(compile),
            Entry::Linked(link) => listing.links.push(link),
            Entry::Overlapped => listing.is_parallel = true,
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
            let succeeded = log.run(&command, &|output| forecast().see(output));
            drop(running);
            succeeded
        });
        self.log.compiles = units;
        if succeeded? { Ok(()) } else { Err(self.failure(what)) }
    }

    fn failure(&self, what: &str) -> BuildError {
        let toolchain = &self.cell.plan().build.toolchain;
        match &self.reported.missing_compiler {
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
