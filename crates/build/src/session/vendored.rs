//! Vendored inputs: a folder or tar archive with all that some cells need, for building when the files are gone.
//!
//! It holds `vendor.json`, and each file at `files/SHA256/NAME`. Every file is checked against the recipe's or the
//! lock's digest when it is used. Only the submodules' commit ids, which the record repeats, are taken on trust.

use std::collections::BTreeMap;

use camino::Utf8Path;
use serde::{Deserialize, Serialize};
use spokeshave_digest::Sha256;
use spokeshave_host::{Host, TempFolder, files};
use spokeshave_recipe::{Document, Problem};

use super::error::Result;

pub(crate) const MANIFEST: &str = "vendor.json";
const FORMAT: u32 = 1;

/// `vendor.json`: what vendored inputs hold.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Manifest {
    format: u32,
    /// The ids of the cells, by recipe.
    pub cells: BTreeMap<String, Vec<String>>,
    /// Each file's name, by digest.
    pub files: BTreeMap<Sha256, String>,
    /// Git and local sources, by tree digest.
    pub(crate) trees: BTreeMap<Sha256, Tree>,
}

impl Manifest {
    pub(crate) fn empty() -> Self {
        Self { format: FORMAT, ..Self::default() }
    }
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
