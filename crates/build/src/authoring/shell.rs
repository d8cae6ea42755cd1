//! `shell`: runs the user's own commands in a cell's build folder, and keeps what they edit.

use camino::Utf8PathBuf;
use spokeshave_host::{FileLock, files};
use spokeshave_recipe::{CellPlan, Layout};
use spokeshave_source::Edits;

use super::{
    patching::{claim_edits, edits_file, unusable, waiting_edits},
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
        let (patches, TriedPatches { plan, stale, .. }) =
            (graph.recipe().patches(plan)?, TriedPatches::of(graph, plan)?);
        let (cell, _) = resolve_with_dependencies(graph, &plan, &mut Trace::default())?;
        let build_dir = BuildDir::open(session, &cell.build_inputs(crate::build_dir::Scope::Whole))?;
        if let Some(edits) = waiting_edits(&waiting, graph.recipe())? {
            let applied = edits.apply(&build_dir.layout.outside(Layout::SOURCE));
            applied.map_err(|error| unusable(&waiting, graph.recipe(), &error))?;
        }
        let stale_patches = patches.iter().filter(|patch| plan.source.patches.iter().all(|name| name != patch.name()));
        for (patch, error) in stale_patches.zip(stale) {
            let rejects = patch.apply_what_fits(&build_dir.layout.outside(Layout::SOURCE))?;
            let rest = match rejects.is_empty() {
                true => "nothing of it is left to mend".to_owned(),
                false => format!("mend the others, which are in `{}`", rejects.join("`, `")),
            };
            session.note(&format!(
                "stale: {error}\nits hunks that fit are applied as your edits; {rest}\n\
                 then save the edits with `spokeshave patch`, and take `{}` out of `patches`",
                patch.name()
            ));
        }
        Ok(Self { graph, cell, build_dir, _edits_lock: edits_lock })
    }

    /// The source, for an editor outside the sandbox.
    pub fn source(&self) -> Utf8PathBuf {
        self.build_dir.layout.outside(Layout::SOURCE)
    }

    /// Runs a program with our terminal, and then keeps the edits. `program` is absolute, or on the build's PATH.
    pub fn run(self, program: &str, args: &[String]) -> Result<Visit> {
        let Self { graph, cell, build_dir, .. } = &self;
        let host = graph.session.host;
        let mut command = build_dir.program(program)?.args(args).with_our_stdin();
        host.env.get("TERM").into_iter().for_each(|terminal| command.env.set("TERM", terminal));
        let code = build_dir.workspace.wrap(command).passthrough()?;

        let (before, scratch) =
            (PatchedSource::new(host, &cell.source, &cell.pinned.patches, cell.plan())?, host.store.temp_dir()?);
        let edits = Edits::between(&before.top, &self.source(), &scratch.path().join("git"))?;
        let waiting = edits_file(host, graph.recipe());
        if edits.files.is_empty() {
            files::remove_tree(&waiting)?;
        } else {
            files::write_atomic(&waiting, &edits.patch)?;
        }
        graph.session.toolbox.environments.check_unedited(&build_dir.python_env, &cell.pinned.lock.build)?;
        Ok(Visit { code, edits })
    }
}
