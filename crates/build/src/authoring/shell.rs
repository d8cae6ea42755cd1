//! `shell`: runs the user's own commands in a cell's build folder, and keeps what they edit.

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::{FileLock, files};
use spokeshave_recipe::{CellPlan, Layout};
use spokeshave_source::{Edits, Patch};

use super::{
    patching::{claim_edits, edits_file, mended_in, unusable, waiting_edits, write_edits},
    stale::TriedPatches,
};
use crate::{
    build_dir::{BuildDir, PatchedSource},
    resolve::{RecipeGraph, ResolvedCell},
    run::{Trace, resolve_with_dependencies},
    session::Result,
};

/// A cell that is laid out as for its build.
pub struct Shell<'a> {
    graph: &'a RecipeGraph<'a>,
    cell: ResolvedCell,
    build_dir: BuildDir,
    /// The stale patches whose hunks are among the edits.
    mended: Vec<String>,
    _edits_lock: FileLock,
}

/// How a shell ended, and what was edited in it.
pub struct Visit {
    /// `None` if a signal ended the command.
    pub code: Option<i32>,
    pub edits: Edits,
}

impl<'a> Shell<'a> {
    /// Of a patch that no longer applies, the hunks that fit become edits, since this is where it is mended.
    pub fn open(graph: &'a RecipeGraph<'a>, plan: &CellPlan) -> Result<Self> {
        let session = graph.session;
        let (waiting, edits_lock) = claim_edits(session, graph.recipe())?;
        let (mut patches, tried) = (graph.recipe().patches(plan)?, TriedPatches::of(graph, plan)?);
        patches.retain(|patch| tried.plan.source.patches.iter().all(|name| name != patch.name()));
        let (cell, _) = resolve_with_dependencies(graph, &tried.plan, &mut Trace::default())?;
        let build_dir = BuildDir::open(session, &cell.build_inputs(crate::build_dir::Scope::Whole))?;
        let mut shell = Self { graph, cell, build_dir, mended: Vec::new(), _edits_lock: edits_lock };
        if let Some(edits) = waiting_edits(&waiting, graph.recipe())? {
            edits.apply(&shell.source()).map_err(|error| unusable(&waiting, graph.recipe(), &error))?;
            shell.mended = mended_in(&edits);
        }
        for (patch, error) in patches.iter().zip(&tried.stale) {
            session.note(&format!("stale: {error}\n{}", shell.start_mending(patch, &tried.source.top)?));
        }
        Ok(shell)
    }

    /// Returns what the user is to do. `spare` is another copy of the source.
    fn start_mending(&mut self, patch: &Patch, spare: &Utf8Path) -> Result<String> {
        let (name, plans) = (patch.name().to_owned(), &self.graph.recipe().plans);
        let cells_of = |name| Vec::from_iter(plans.iter().map(|plan| plan.source.patches.contains(name)));
        // The edits become one patch, which must be for the same cells as all that it replaces.
        if let Some(other) = self.mended.first().filter(|other| cells_of(other) != cells_of(&name)) {
            return Ok(format!("it is for other cells than `{other}`, so it is left out until that one is mended"));
        }
        let rejects = if self.mended.contains(&name) {
            // The waiting edits hold this patch's hunks already, so only its `.rej` files are made again.
            let rejects = patch.apply_what_fits(spare)?;
            for path in &rejects {
                files::write_atomic(self.source().join(path), &fs_err::read(spare.join(path))?)?;
            }
            rejects
        } else {
            self.mended.push(name.clone());
            patch.apply_what_fits(&self.source())?
        };
        let rest = match rejects.is_empty() {
            true => "nothing of it is left to mend".to_owned(),
            false => format!("mend the others, which are in `{}`", rejects.join("`, `")),
        };
        Ok(format!(
            "its hunks that fit are among your edits; {rest}\n\
             then save the edits with `spokeshave patch`, and after that take `{name}` out of `patches`"
        ))
    }

    /// The source, for an editor outside the sandbox.
    pub fn source(&self) -> Utf8PathBuf {
        self.build_dir.layout.outside(Layout::SOURCE)
    }

    /// Runs a program with our terminal, and then keeps the edits. `program` is absolute, or on the build's PATH.
    pub fn run(mut self, program: &str, args: &[String]) -> Result<Visit> {
        let mut command = self.build_dir.program(program)?.args(args).with_our_stdin();
        // The user has named it, so it may be anywhere.
        spokeshave_toolchain::show_program(&mut self.build_dir.workspace.enclosure, program.into());
        let Self { graph, cell, build_dir, .. } = &self;
        let host = graph.session.host;
        host.env.get("TERM").into_iter().for_each(|terminal| command.env.set("TERM", terminal));
        let code = build_dir.workspace.wrap(command).passthrough()?;

        let (before, scratch) =
            (PatchedSource::new(host, &cell.source, &cell.pinned.patches, cell.plan())?, host.store.temp_dir()?);
        let edits = Edits::between(&before.top, &build_dir.own(Layout::SOURCE)?, &scratch.path().join("git"))?;
        let waiting = edits_file(host, graph.recipe());
        if edits.files.is_empty() {
            files::remove_tree(&waiting)?;
        } else {
            write_edits(&waiting, &self.mended, &edits.patch)?;
        }
        graph.session.toolbox.environments.check_unedited(&build_dir.python_env)?;
        Ok(Visit { code, edits })
    }
}
