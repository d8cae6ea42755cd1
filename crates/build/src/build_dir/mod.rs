//! The folder that a build runs in: patched source, Python environment, toolchain and shim, at the rules' build path.

pub(crate) mod diagnose;
mod excerpt;
pub(crate) mod git_version;
mod inputs;
pub(crate) mod known_errors;
mod log;
pub(crate) mod shim;
pub(crate) mod source;

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::{Env, Invocation, Workspace};
use spokeshave_recipe::{CellLock, CellPlan, Layout, Os, Problem, Template, Values};
use spokeshave_toolchain::{BuildEnv, Environment, Installer, TorchBuild};

pub(crate) use self::{
    excerpt::Excerpt,
    inputs::{BuildInputs, Scope},
    log::Log,
    source::PatchedSource,
};
use crate::session::{Result, Session};

/// A cell that is laid out and ready to run commands in. The folder is removed when this is dropped.
pub(crate) struct BuildDir {
    pub(crate) layout: Layout,
    pub(crate) env: BuildEnv,
    /// The folder with `setup.py` or `pyproject.toml`, relative to the root.
    project: String,
    /// The stored environment that the build's is a clone of.
    pub(crate) python_env: Environment,
    pub(crate) workspace: Workspace,
}

impl BuildDir {
    pub(crate) fn open(session: &Session, inputs: &BuildInputs) -> Result<Self> {
        let BuildInputs { rules, plan, source, patches, lock, toolchain, .. } = *inputs;
        if !patches.is_empty() {
            // Try the patches first: a stale one should not cost the download of torch.
            PatchedSource::new(session.host, source, patches, plan)?;
        }
        session.stage(&plan.cell.id, "installing the locked packages");
        let python_env = session.environment(rules, plan, &toolchain.python, &lock.build)?;

        let (mut workspace, layout) = session.workspace(rules, plan)?;
        source.checkout(&layout.outside(Layout::SOURCE))?;
        let patched = source::apply(patches, plan, &layout.outside(Layout::SOURCE))?;
        let project = source::project_folder(plan);
        if rules.supplies_git_versions {
            git_version::supply_to_versioneer(
                &layout.outside(&project),
                &plan.package.version,
                source.commit.as_deref(),
            )?;
        }
        source::set_dates(rules, &layout.outside(Layout::SOURCE), source, &patched)?;
        let large_files = python_env.clone_to(&layout.outside(Layout::ENV))?;
        let values = plan.values(lock.torch().as_ref());
        let mut env = toolchain.build_env(session.host, plan, lock, &layout, values, rules)?;
        if rules.supplies_git_versions {
            git_version::supply_variables(&mut env, &plan.package.version);
        }
        toolchain.show_to(&mut workspace.enclosure);
        for (at, text) in &env.added_files {
            workspace.enclosure.add_file(at, text)?;
        }
        if rules.shows_baseline_cpu {
            workspace.enclosure.show_baseline_cpu()?;
        }
        shim::install(session, inputs, &mut workspace, &layout, &mut env)?;
        // After all that we write into the folder, since this runs the packages' code, which could leave links there.
        if !inputs.wheels.is_empty() {
            Installer::new(&session.toolbox.uv, &layout.outside(Layout::ENV), &toolchain.python)?
                .install(&inputs.wheels)?;
        }
        workspace.supply(&[large_files.as_slice(), &env.large_files].concat())?;
        Ok(Self { layout, env, project, python_env, workspace })
    }

    /// Removes the folder and does `work`: side by side, unless `work` would find the build path taken.
    pub(crate) fn remove_and<T>(self, work: impl FnOnce() -> T) -> T {
        std::thread::scope(|scope| {
            if self.workspace.enclosure.sandbox().has_mounts() {
                scope.spawn(|| drop(self));
            } else {
                drop(self);
            }
            work()
        })
    }

    /// Checks that torch is the locked one, for the cell's backend and SDK, and says which it is.
    pub(crate) fn check_torch(&self, plan: &CellPlan, lock: &CellLock) -> Result<Option<String>> {
        let Some(locked) = lock.package("torch") else { return Ok(None) };
        let torch = TorchBuild::read(&self.workspace.wrap(self.python().args(TorchBuild::PROBE)))?;
        torch.check(&locked.version, plan.backend(), self.env.runtime_version.as_deref())?;
        Ok(Some(format!("torch {} is a {} build", torch.version, torch.backend())))
    }

    /// A program in the project's folder, with the build's environment. [`Workspace::wrap`] puts it in the sandbox.
    pub(crate) fn command(&self, program: &Utf8Path) -> Invocation {
        Invocation::new(program, &self.env.env, self.layout.inside(&self.project))
    }

    /// Like [`BuildDir::command`], for a name on the build's PATH or a path from the project's folder.
    pub(crate) fn program(&self, program: &str) -> Result<Invocation> {
        let found = find_program(&self.layout, &self.env.env, &self.project, program).ok_or_else(|| {
            let message = format!("the program `{program}` is not in the build's environment");
            Problem::new(
                message,
                if program.contains(' ') {
                    "give the program and each argument as a word of its own"
                } else {
                    "add the package that has it to `build.requires` or `build.extra-requires`"
                },
            )
        })?;
        Ok(self.command(&found))
    }

    /// [`BuildDir::program`] for a recipe's step, which is never empty.
    pub(crate) fn step(&self, words: &[Template], values: &Values) -> Result<Invocation> {
        let words = words.iter().map(|word| word.expand(values)).collect::<Result<Vec<_>, _>>()?;
        self.program(&words[0]).map(|command| command.args(&words[1..]))
    }

    /// The folder with `setup.py` or `pyproject.toml`, as this process sees it.
    pub(crate) fn project_folder(&self) -> Utf8PathBuf {
        self.layout.outside(&self.project)
    }

    /// A path below the root as this process sees it, for use after a command has run. See [`Workspace::own`].
    pub(crate) fn own(&self, relative: &str) -> Result<Utf8PathBuf> {
        Ok(self.workspace.own(self.layout.outside(relative))?)
    }

    pub(crate) fn python(&self) -> Invocation {
        self.command(&self.layout.python(Layout::ENV))
    }
}

/// The path, as a build sees it, of a name on the PATH of `env` or of a path from `folder`, which is below the root.
pub(crate) fn find_program(layout: &Layout, env: &Env, folder: &str, program: &str) -> Option<Utf8PathBuf> {
    if program.contains(['/', '\\']) {
        return Some(layout.inside(folder).join(program));
    }
    // PATH names folders as the sandbox shows them, so look where they really are.
    let separator = if layout.os == Os::Windows { ';' } else { ':' };
    let folders = env.get("PATH").unwrap_or_default().split(separator);
    let mut candidates =
        folders.map(|folder| Utf8Path::new(folder).join(layout.os.exe(program.trim_end_matches(".exe"))));
    let real =
        |path: &Utf8Path| path.strip_prefix(&layout.inside).map_or(path.to_owned(), |rest| layout.outside.join(rest));
    candidates.find(|path| real(path).symlink_metadata().is_ok())
}
