//! A shell in a cell, and the edits made there. They wait in the store as a diff until they become a patch.

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::{FileLock, Host, files};
use spokeshave_recipe::{CellPlan, Layout, Problem, Sha256, normalize_name};
use spokeshave_source::{Edits, Patch, SourceError};

use super::stale::TriedPatches;
use crate::{
    build_dir::{BuildDir, PatchedSource},
    catalogue::LoadedRecipe,
    resolve::{RecipeGraph, ResolvedCell},
    run::{Trace, resolve_with_dependencies},
    session::{BuildError, Result, Session},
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
    /// Leaves out patches that no longer apply, since this is where they are mended.
    pub fn open(graph: &'a RecipeGraph<'a>, plan: &CellPlan) -> Result<Self> {
        let session = graph.session;
        let (waiting, edits_lock) = claim_edits(session, graph.recipe())?;
        let TriedPatches { plan, stale, .. } = TriedPatches::of(graph, plan)?;
        for error in stale {
            let folder = format!("patches/{}", graph.recipe().recipe.name);
            session.note(&format!("left out: {error}\nredo it from `{folder}`, and take the old one out of `patches`"));
        }
        let (cell, _) = resolve_with_dependencies(graph, &plan, &mut Trace::default())?;
        let build_dir = BuildDir::open(session, &cell.build_inputs(None))?;
        if let Some(edits) = waiting_edits(&waiting, graph.recipe())? {
            let applied = edits.apply(&build_dir.layout.outside(Layout::SOURCE));
            applied.map_err(|error| unusable(&waiting, graph.recipe(), &error))?;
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

/// Adds the waiting edits to `source.patches`, and returns the patch's path below the root.
pub fn save_patch(session: &Session, loaded: &LoadedRecipe, title: &str, message: Option<&str>) -> Result<String> {
    let (waiting, _edits_lock) = claim_edits(session, loaded)?;
    let edits = waiting_edits(&waiting, loaded)?.ok_or_else(|| no_edits(loaded))?;
    // The recipe may have been edited while we waited.
    let file = loaded.catalogue.document(&loaded.recipe.file.name)?.unwrap_or(loaded.recipe.file.clone());
    let loaded = &LoadedRecipe::from_file(loaded.catalogue.clone(), file)?;
    let LoadedRecipe { catalogue, recipe, plans, .. } = loaded;

    let folder = format!("patches/{}", recipe.name);
    let on_disk = catalogue.root.join(&folder).read_dir_utf8().into_iter().flatten().flatten();
    let listed = plans.iter().flat_map(|plan| plan.source.patches.clone());
    let names = on_disk.map(|entry| entry.file_name().to_owned()).chain(listed);
    let last = names.filter_map(|name| name.split('-').next()?.parse::<u16>().ok()).max().unwrap_or(0);
    let slug = normalize_name(&title.trim_end_matches(".patch").replace(|c: char| !c.is_ascii_alphanumeric(), "-"));
    let name = format!("{:04}-{}.patch", u32::from(last) + 1, if slug.is_empty() { "edits" } else { &slug });

    let reason = message.map(|message| format!("{}\n\n", message.trim())).unwrap_or_default();
    let (path, text) = (format!("{folder}/{name}"), [reason.as_bytes(), edits.text()].concat());
    if message.is_some_and(|message| {
        message.lines().any(|line| ["diff ", "--- ", "+++ ", "@@ "].iter().any(|start| line.starts_with(start)))
    }) {
        return Err(Problem::new("a line of the message would be read as part of the diff", "indent it").into());
    }
    loaded.write(session, &path, &text)?;
    loaded.write(session, &recipe.file.name, recipe.file.with_patch(&name)?.text.as_bytes())?;
    files::remove_tree(&waiting)?;
    if plans.iter().any(|plan| plan.source.patches != recipe.source.patches) {
        session.note("it applies before the overrides' patches; `spokeshave check --fetch` tries them together");
    }
    Ok(path)
}

/// Throws the waiting edits away.
pub fn discard_edits(session: &Session, loaded: &LoadedRecipe) -> Result<()> {
    let (waiting, _edits_lock) = claim_edits(session, loaded)?;
    if !waiting.exists() {
        return Err(no_edits(loaded));
    }
    Ok(files::remove_tree(waiting)?)
}

/// The diff of edits that are not yet a patch, if there are any.
pub fn unsaved_edits(host: &Host, loaded: &LoadedRecipe) -> Option<Utf8PathBuf> {
    Some(edits_file(host, loaded)).filter(|file| file.exists())
}

fn no_edits(loaded: &LoadedRecipe) -> BuildError {
    let name = &loaded.recipe.name;
    let help = format!(
        "edit the source in `spokeshave shell --recipe {name}`, and leave the shell; \
        those of a root that has moved are in the store's `edits` folder"
    );
    Problem::new(format!("no edits of `{name}` are waiting"), help).into()
}

fn edits_file(host: &Host, loaded: &LoadedRecipe) -> Utf8PathBuf {
    let root = files::canonicalize(&loaded.catalogue.root).unwrap_or(loaded.catalogue.root.clone());
    let name = format!("{}-{}.patch", loaded.recipe.name, Sha256::of(root.as_str()).short(12));
    host.store.root().join("edits").join(name)
}

fn waiting_edits(file: &Utf8Path, loaded: &LoadedRecipe) -> Result<Option<Patch>> {
    let read = || Patch::parse("edits", &fs_err::read(file)?).map_err(|error| unusable(file, loaded, &error));
    file.exists().then(read).transpose()
}

fn unusable(file: &Utf8Path, loaded: &LoadedRecipe, error: &SourceError) -> BuildError {
    let name = &loaded.recipe.name;
    let help = format!(
        "they are in `{file}`; `spokeshave patch --recipe {name}` saves them as a patch to mend, and with `--discard` drops them"
    );
    Problem::new(format!("your earlier edits cannot be used: {error}"), help).into()
}

/// One shell or `patch` at a time for each recipe.
fn claim_edits(session: &Session, loaded: &LoadedRecipe) -> Result<(Utf8PathBuf, FileLock)> {
    let file = edits_file(session.host, loaded);
    let file_lock = session.lock_file(&file, &|| session.note("waiting for this recipe's open shell to end"))?;
    Ok((file, file_lock))
}
