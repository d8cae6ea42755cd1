//! A cell laid out at the canonical path: patched source, environment, toolchain and shim.

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::{Invocation, Workspace, files};
use spokeshave_recipe::{CellPlan, Os, Problem};
use spokeshave_source::{Fetched, Patch};
use spokeshave_toolchain::{Active, EPOCH, Environment, Layout, TorchBuild};

use crate::{Pins, Result, dist::Kept, job::Job, shim};

pub(crate) struct Site {
    pub(crate) layout: Layout,
    pub(crate) active: Active,
    /// The folder with `setup.py` or `pyproject.toml`, relative to the root.
    pub(crate) project: String,
    pub(crate) environment: Environment,
    pub(crate) workspace: Workspace,
}

impl Site {
    pub(crate) fn open(pins: &Pins, job: &Job) -> Result<Self> {
        let (session, plan) = (pins.session, &job.plan);
        let id = &plan.cell.id;
        let source = pins.source()?;
        if !job.patches.is_empty() {
            // A stale patch should not cost the download of torch.
            pins.patched_source(plan)?;
        }
        session.stage(id, "installing the locked packages");
        let environment = session.uv.environment(plan, &job.found.python, &job.lock.build)?;

        let (mut workspace, layout) = session.workspace(plan)?;
        lay_source(source, &job.patches, plan, &layout.outside(Layout::SOURCE))?;
        files::set_tree_mtime(layout.outside(Layout::SOURCE), EPOCH)?;
        environment.clone_to(&layout.outside(Layout::ENV))?;
        session
            .uv
            .install_wheels(&layout.outside(Layout::ENV), &job.wheels.iter().map(Kept::wheel).collect::<Vec<_>>())?;
        let active = job.found.activate(session.host, plan, &job.lock, &layout)?;
        shim::install(pins, job, &mut workspace, &layout, &active)?;
        let project =
            plan.source.subdir.iter().fold(Layout::SOURCE.to_owned(), |top, subdir| format!("{top}/{subdir}"));
        Ok(Self { layout, active, project, environment, workspace })
    }

    /// Checks that torch is the locked one, for the cell's backend and SDK, and says which it is.
    pub(crate) fn check_torch(&self, job: &Job) -> Result<Option<String>> {
        let Some(locked) = job.lock.package("torch") else { return Ok(None) };
        let torch = TorchBuild::read(&self.workspace.wrap(self.python().args(TorchBuild::PROBE)))?;
        torch.check(&locked.version, job.plan.backend(), self.active.runtime_version.as_deref())?;
        Ok(Some(format!("torch {} is a {} build", torch.version, torch.backend())))
    }

    /// A program in the project's folder, with the build's environment. It still has to be wrapped.
    pub(crate) fn command(&self, program: &Utf8Path) -> Invocation {
        Invocation::new(program, &self.active.env, self.layout.inside(&self.project))
    }

    /// Like [`Site::command`], for a name on the build's PATH or a path from the project's folder.
    pub(crate) fn program(&self, program: &str) -> Result<Invocation> {
        let Self { layout, active, .. } = self;
        if program.contains(['/', '\\']) {
            return Ok(self.command(&layout.inside(&self.project).join(program)));
        }
        // The build's PATH names folders as the sandbox shows them, so look where they really are.
        let separator = if layout.os == Os::Windows { ';' } else { ':' };
        let folders = active.env.get("PATH").unwrap_or_default().split(separator);
        let mut candidates =
            folders.map(|folder| Utf8Path::new(folder).join(layout.os.exe(program.trim_end_matches(".exe"))));
        let real = |path: &Utf8Path| {
            path.strip_prefix(&layout.inside).map_or(path.to_owned(), |rest| layout.outside.join(rest))
        };
        let found = candidates.find(|path| real(path).symlink_metadata().is_ok()).ok_or_else(|| {
            let message = format!("the program `{program}` is not in the build's environment");
            Problem::new(
                message,
                if program.contains(' ') {
                    "give the program and each argument as a word of its own"
                } else {
                    "add the package that has it to `build.requires`"
                },
            )
        })?;
        Ok(self.command(&found))
    }

    pub(crate) fn python(&self) -> Invocation {
        self.command(&self.layout.python(Layout::ENV))
    }
}

/// Writes the patched source into `folder`, and returns the project's folder in it.
pub(crate) fn lay_source(
    source: &Fetched,
    patches: &[Patch],
    plan: &CellPlan,
    folder: &Utf8Path,
) -> Result<Utf8PathBuf> {
    source.checkout(folder)?;
    patches.iter().try_for_each(|patch| patch.apply(folder))?;
    match &plan.source.subdir {
        None => Ok(folder.to_owned()),
        Some(subdir) if folder.join(subdir).is_dir() => Ok(folder.join(subdir)),
        Some(subdir) => Err(Problem::new(
            format!("the source has no folder `{subdir}`"),
            "correct `source.subdir` (for `new`, `--subdir`)",
        )
        .into()),
    }
}
