//! Every input of some cells in one folder or tar archive, for building when the network or the files are gone.
//!
//! It holds `vendor.json`, and each file at `files/SHA256/NAME`. Every file is checked against the recipe's or the
//! lock's digest when it is used. Only the submodules' commit ids, which the record repeats, are taken on trust.

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use spokeshave_host::{Host, TempFolder, files};
use spokeshave_recipe::{CellPlan, Document, Origin, Problem, Sha256};

use crate::{Pins, Relock, Result, dependencies::Dependency};

const MANIFEST: &str = "vendor.json";
const FORMAT: u32 = 1;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Manifest {
    format: u32,
    /// The ids of the cells, by recipe.
    pub cells: BTreeMap<String, Vec<String>>,
    /// Each file's name, by digest.
    pub files: BTreeMap<Sha256, String>,
    /// Git and local sources, by tree digest.
    pub(crate) trees: BTreeMap<String, Tree>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Tree {
    /// The digest of the tar file that holds it.
    pub(crate) archive: Sha256,
    pub(crate) commit: Option<String>,
    pub(crate) submodules: BTreeMap<String, String>,
}

/// Vendored inputs that a host's store falls back on, for as long as this lives.
pub struct Vendored {
    pub manifest: Manifest,
    _unpacked: Option<TempFolder>,
}

impl Vendored {
    pub fn open(host: &mut Host, path: &Utf8Path) -> Result<Self> {
        const HELP: &str = "give `--vendor` a folder or a `.tar` that `spokeshave vendor` wrote";
        let unusable =
            |reason: &dyn std::fmt::Display| Problem::new(format!("`{path}` holds no vendored inputs: {reason}"), HELP);
        let path = host.cwd.join(path);
        let unpacked = path.is_file().then(|| host.store.temp_dir()).transpose()?;
        if let Some(folder) = &unpacked {
            tar::Archive::new(fs_err::File::open(&path)?).unpack(folder.path()).map_err(|error| unusable(&error))?;
        }
        let folder = unpacked.as_ref().map_or(path.as_path(), TempFolder::path);
        let file = Document::decode(
            MANIFEST,
            &files::read_up_to(folder.join(MANIFEST), Document::MAX_BYTES).map_err(|error| unusable(&error))?,
        )?;
        let value: serde_json::Value = serde_json::from_str(&file.text).map_err(|error| unusable(&error))?;
        if value["format"].as_u64().is_some_and(|format| format > FORMAT.into()) {
            let message =
                format!("the vendored inputs have format {}, and this release reads format {FORMAT}", value["format"]);
            return Err(Problem::new(message, "upgrade spokeshave").into());
        }
        host.store.fall_back_on(folder.join("files"));
        Ok(Self { manifest: serde_json::from_value(value).map_err(|error| unusable(&error))?, _unpacked: unpacked })
    }
}

/// Writes the cells' inputs to `out`: an archive if its name ends in `.tar`, and else a folder. It appears whole.
pub fn vendor(pins: &Pins, plans: &[&CellPlan], out: &Utf8Path) -> Result<Manifest> {
    if out.is_file() || out.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(Problem::new(format!("`{out}` exists already"), "remove it, or choose another `--out`").into());
    }
    let parent = out.parent().unwrap_or(out);
    fs_err::create_dir_all(parent)?;
    let staging = tempfile::Builder::new().prefix(".spokeshave-").tempdir_in(parent)?;
    let staging = files::utf8(staging.path().to_owned()).map(|path| (path, staging))?;
    let mut collection =
        Collection { folder: staging.0.join("inputs"), manifest: Manifest { format: FORMAT, ..Manifest::default() } };
    plans.iter().try_for_each(|plan| collection.add_cell(pins, plan))?;
    let Collection { folder, manifest } = collection;
    fs_err::write(folder.join(MANIFEST), serde_json::to_vec_pretty(&manifest).map_err(std::io::Error::from)?)?;

    if out.extension() != Some("tar") {
        files::remove_tree(out)?;
        fs_err::rename(folder, out)?;
        return Ok(manifest);
    }
    let partial = staging.0.join("inputs.tar");
    let mut archive = tar::Builder::new(std::io::BufWriter::new(fs_err::File::create(&partial)?));
    archive.mode(tar::HeaderMode::Deterministic);
    let names = manifest.files.iter().map(|(sha256, name)| format!("files/{sha256}/{name}"));
    for name in std::iter::once(MANIFEST.to_owned()).chain(names) {
        archive.append_path_with_name(folder.join(&name), &name)?;
    }
    archive.into_inner()?.into_inner().map_err(std::io::IntoInnerError::into_error)?.sync_all()?;
    fs_err::rename(partial, out)?;
    Ok(manifest)
}

struct Collection {
    folder: Utf8PathBuf,
    manifest: Manifest,
}

impl Collection {
    fn add_cell(&mut self, pins: &Pins, plan: &CellPlan) -> Result<()> {
        let session = pins.session;
        let cells = self.manifest.cells.entry(pins.project.recipe.name.clone()).or_default();
        if cells.contains(&plan.cell.id) {
            return Ok(());
        }
        cells.push(plan.cell.id.clone());
        self.add_source(pins)?;
        let (lock, _) = pins.lock(plan, Relock::IfStale)?;
        session.stage(&plan.cell.id, "fetching the locked packages");
        let extra = if plan.verify.opt_in && !session.options.all_checks { &[] } else { lock.verify.as_slice() };
        let python = session.any_python(plan.cell.python)?;
        for (name, file) in session.uv.files_to_vendor(plan, &lock, extra, &python)? {
            self.add_file(&name, &file)?;
        }
        Dependency::all(pins, plan)?.iter().try_for_each(|other| self.add_cell(&other.pins, &other.plan))
    }

    fn add_source(&mut self, pins: &Pins) -> Result<()> {
        let (source, recipe) = (pins.source()?, &pins.project.recipe);
        if matches!(recipe.source.origin, Origin::Archive { .. } | Origin::Pypi { .. }) {
            // As it came, because its digest is the recipe's pin.
            return self.add_file(&format!("{}-source", recipe.name), &pins.source_archive()?).map(drop);
        }
        if !self.manifest.trees.contains_key(&source.tree_sha256) {
            let scratch = pins.session.host.store.temp_dir()?;
            let file = scratch.path().join("tree.tar");
            source.write_tar(&file)?;
            let archive = self.add_file(&format!("{}-source.tar", recipe.name), &file)?;
            let tree = Tree { archive, commit: source.commit.clone(), submodules: source.submodules.clone() };
            self.manifest.trees.insert(source.tree_sha256.clone(), tree);
        }
        Ok(())
    }

    fn add_file(&mut self, name: &str, file: &Utf8Path) -> Result<Sha256> {
        let sha256: Sha256 = files::sha256_file(file)?.parse().map_err(std::io::Error::other)?;
        if !self.manifest.files.contains_key(&sha256) {
            files::link_or_copy(file, self.folder.join("files").join(sha256.as_str()).join(name))?;
            self.manifest.files.insert(sha256.clone(), name.to_owned());
        }
        Ok(sha256)
    }
}
