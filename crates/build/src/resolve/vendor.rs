//! Writes vendored inputs, for a recipe's cells or for a published wheel.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_digest::Sha256;
use spokeshave_host::{TempFolder, files};
use spokeshave_provenance::Statement;
use spokeshave_recipe::{CellLock, CellPlan, Problem};

use super::{graph::RecipeGraph, locker::Relock, secrets, source_cache::SourceCache};
use crate::{
    catalogue::Catalogue,
    session::{
        Result, Session,
        vendored::{MANIFEST, Manifest, Tree},
    },
};

/// Writes the cells' inputs to `out`: an archive if its name ends in `.tar`, and else a folder.
pub fn vendor_cells(graph: &RecipeGraph, plans: &[&CellPlan], out: &Utf8Path) -> Result<Manifest> {
    write(graph.session, out, |collection| plans.iter().try_for_each(|plan| collection.add_planned(graph, plan)))
}

/// Like [`vendor_cells`], for the cell of a published wheel.
pub fn vendor_wheel(
    session: &Session,
    catalogue: &Catalogue,
    statement: &Statement,
    out: &Utf8Path,
) -> Result<Manifest> {
    write(session, out, |collection| collection.add_recorded(catalogue, statement, Some(out)))
}

/// `out` appears whole or not at all.
fn write(session: &Session, out: &Utf8Path, fill: impl FnOnce(&mut Collection) -> Result<()>) -> Result<Manifest> {
    if out.is_file() || out.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(Problem::new(format!("`{out}` exists already"), "remove it, or choose another `--out`").into());
    }
    let parent = out.parent().unwrap_or(out);
    fs_err::create_dir_all(parent)?;
    let staging = TempFolder::staging_in(parent)?;
    let mut collection = Collection {
        session,
        folder: staging.path().join("inputs"),
        manifest: Manifest::empty(),
        scanned: BTreeSet::new(),
    };
    fill(&mut collection)?;
    let Collection { folder, manifest, .. } = collection;
    fs_err::write(folder.join(MANIFEST), serde_json::to_vec_pretty(&manifest).map_err(std::io::Error::from)?)?;

    if out.extension() != Some("tar") {
        files::remove_tree(out)?;
        files::rename(folder, out)?;
        return Ok(manifest);
    }
    let partial = staging.path().join("inputs.tar");
    let mut archive = tar::Builder::new(std::io::BufWriter::new(fs_err::File::create(&partial)?));
    archive.mode(tar::HeaderMode::Deterministic);
    let names = manifest.files.iter().map(|(sha256, name)| format!("files/{sha256}/{name}"));
    for name in std::iter::once(MANIFEST.to_owned()).chain(names) {
        archive.append_path_with_name(folder.join(&name), &name)?;
    }
    archive.into_inner()?.into_inner().map_err(std::io::IntoInnerError::into_error)?.sync_all()?;
    files::rename(partial, out)?;
    Ok(manifest)
}

/// The files gathered so far.
struct Collection<'a> {
    session: &'a Session<'a>,
    folder: Utf8PathBuf,
    manifest: Manifest,
    /// The tree digests of the sources that hold no secret.
    scanned: BTreeSet<Sha256>,
}

impl Collection<'_> {
    fn add_planned(&mut self, graph: &RecipeGraph, plan: &CellPlan) -> Result<()> {
        self.add_cell(&graph.source, plan, &graph.lock(plan, Relock::IfStale)?.0)?;
        graph.dependencies_of(plan)?.into_iter().try_for_each(|(other, theirs)| self.add_planned(other, theirs))
    }

    fn add_recorded(&mut self, catalogue: &Catalogue, statement: &Statement, out: Option<&Utf8Path>) -> Result<()> {
        let (plan, inputs) = (statement.resolution()?.plan, statement.inputs());
        self.add_cell(
            &SourceCache::of_statement(self.session, catalogue, statement, &plan, out)?,
            &plan,
            &inputs.lock,
        )?;
        inputs.wheels.iter().try_for_each(|other| self.add_recorded(catalogue, other, None))
    }

    fn add_cell(&mut self, source: &SourceCache, plan: &CellPlan, lock: &CellLock) -> Result<()> {
        let session = self.session;
        let cells = self.manifest.cells.entry(source.recipe.clone()).or_default();
        if cells.contains(&plan.cell.id) {
            return Ok(());
        }
        cells.push(plan.cell.id.clone());
        self.add_source(source)?;
        session.stage(&plan.cell.id, "fetching the locked packages");
        let extra = if session.options.skips_runtime_checks(plan) { &[] } else { lock.verify.as_slice() };
        let python = session.any_python(plan.cell.python)?;
        let on_download = |file: &str, done, total| session.downloaded(file, done, total);
        for (name, file) in session.toolbox.files_to_vendor(plan, lock, extra, &python, &on_download)? {
            self.add_file(&name, &file)?;
        }
        Ok(())
    }

    fn add_source(&mut self, source: &SourceCache) -> Result<()> {
        let fetched = source.get()?;
        if self.scanned.insert(fetched.tree_digest().clone()) {
            secrets::refuse_in_vendored(self.session, &source.origin, fetched, source.secrets()?)?;
        }
        // An archive is kept as it came, because the recipe pins that file's digest.
        if let Some(archive) = source.archive()? {
            return self.add_file(&format!("{}-source", source.recipe), &archive).map(drop);
        }
        if !self.manifest.trees.contains_key(fetched.tree_digest()) {
            source.refuse_ignored_files()?;
            source.refuse_private_files()?;
            let scratch = self.session.host.store.temp_dir()?;
            let file = scratch.path().join("tree.tar");
            fetched.write_tar(&file)?;
            let archive = self.add_file(&format!("{}-source.tar", source.recipe), &file)?;
            let tree = Tree { archive, commit: fetched.commit.clone(), submodules: fetched.submodules.clone() };
            self.manifest.trees.insert(fetched.tree_digest().clone(), tree);
        }
        Ok(())
    }

    fn add_file(&mut self, name: &str, file: &Utf8Path) -> Result<Sha256> {
        let sha256 = files::digest_file(file)?;
        if !self.manifest.files.contains_key(&sha256) {
            files::link_or_copy(file, self.folder.join("files").join(sha256.as_str()).join(name))?;
            self.manifest.files.insert(sha256.clone(), name.to_owned());
        }
        Ok(sha256)
    }
}
