//! A cell laid out at the canonical path: patched source, environment, toolchain and shim.

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::{Invocation, Workspace, files};
use spokeshave_recipe::{CellPlan, Problem};
use spokeshave_source::{Fetched, Patch};
use spokeshave_toolchain::{Active, EPOCH, Layout};

use crate::{Pins, Result, job::Job, shim};

pub(crate) struct Site {
    pub(crate) layout: Layout,
    pub(crate) active: Active,
    /// The folder with `setup.py` or `pyproject.toml`, relative to the root.
    pub(crate) project: String,
    pub(crate) workspace: Workspace,
}

impl Site {
    pub(crate) fn open(pins: &Pins, job: &Job) -> Result<Self> {
        let (session, plan) = (pins.session, &job.plan);
        let id = &plan.cell.id;
        let source = pins.source()?;
        session.stage(id, "installing the locked packages");
        let environment = session.uv.environment(plan, &job.found.python, &job.lock.build)?;

        let root = Layout::canonical_root(plan.cell.os);
        let waiting = || session.stage(id, &format!("waiting for another build to leave `{root}`"));
        let workspace = Workspace::open(session.host, session.sandbox()?, root, &waiting)?;
        let layout = Layout { os: plan.cell.os, inside: root.to_owned(), outside: workspace.outside().to_owned() };
        lay_source(source, &job.patches, plan, &layout.outside(Layout::SOURCE))?;
        files::set_tree_mtime(layout.outside(Layout::SOURCE), EPOCH)?;
        environment.clone_to(&layout.outside(Layout::ENV))?;
        let active = job.found.activate(session.host, plan, &job.lock, &layout)?;
        shim::install(session.host, job, &layout, &active)?;
        let project =
            plan.source.subdir.iter().fold(Layout::SOURCE.to_owned(), |top, subdir| format!("{top}/{subdir}"));
        Ok(Self { layout, active, project, workspace })
    }

    /// A program in the project's folder, with the build's environment. It still has to be wrapped.
    pub(crate) fn command(&self, program: &Utf8Path) -> Invocation {
        Invocation::new(program, &self.active.env, self.layout.inside(&self.project))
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
        Some(subdir) => {
            Err(Problem::new(format!("the source has no folder `{subdir}`"), "correct `source.subdir`").into())
        }
    }
}
