//! The backend's own wheel. It waits in the store's `compiled/` until the finished wheel is safe, so that no later
//! error costs the compile.

use std::{collections::BTreeMap, time::SystemTime};

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use spokeshave_digest::{Sha256, key_list};
use spokeshave_host::{FilesRead, Store, files};
use spokeshave_recipe::Layout;
use spokeshave_shim::protocol::{CompileReport, SharedCache};

use super::licences::{self, Inventory};
use crate::{
    build_dir::BuildDir,
    resolve::ResolvedCell,
    session::{BuildError, Result, Session},
};

const KIND: &str = "compiled";
const NOTES: &str = "compiled.json";

/// All that the later stages take from a compile.
#[derive(Serialize, Deserialize)]
pub(super) struct CompiledWheel {
    pub(super) path: Utf8PathBuf,
    /// As the build has left them, since a step may write one.
    pub(super) licences: BTreeMap<String, Vec<u8>>,
    pub(super) started: SystemTime,
    pub(super) compiles: Vec<CompileReport>,
    pub(super) sandbox: String,
    /// Whether the network was on, for a shared cache.
    pub(super) had_network: bool,
    /// See [`super::compile::Compilation::had_failures`].
    pub(super) had_failures: bool,
    pub(super) files_read: FilesRead,
}

impl CompiledWheel {
    pub(super) fn new(
        session: &Session,
        cell: &ResolvedCell,
        build_dir: &BuildDir,
        path: Utf8PathBuf,
        started: SystemTime,
        compiles: &[CompileReport],
    ) -> Result<Self> {
        let (top, subdir) = (build_dir.own(Layout::SOURCE)?, cell.plan().source.subdir.as_deref());
        let Inventory { texts: licences, others } =
            licences::inventory(cell.resolution.rules, &top, subdir, cell.source.submodules.keys())?;
        if !others.is_empty() {
            let (id, others) = (cell.id(), others.join("`, `"));
            session
                .note(&format!("{id}: not added to the wheel as a licence, since it is no licence's text: `{others}`"));
        }
        Ok(Self {
            path,
            licences,
            started,
            compiles: compiles.to_vec(),
            sandbox: session.host.sandbox()?.to_string(),
            had_network: matches!(session.options.shared_cache, Some(SharedCache::Server(_))),
            had_failures: false,
            files_read: FilesRead::default(),
        })
    }
}

/// The place of one cell's compiled wheel in the store.
pub(crate) struct Checkpoint<'a> {
    store: &'a Store,
    key: Sha256,
}

impl<'a> Checkpoint<'a> {
    /// `reproduce` has keys of its own: it must compile for itself, and a stranger's statement must not feed `build`.
    pub(crate) fn of(store: &'a Store, cell: &ResolvedCell) -> Self {
        Self { store, key: key_list![cell.compile_digest(), cell.original_checks.is_some()].digest() }
    }

    pub(super) fn folder(&self) -> Option<Utf8PathBuf> {
        self.store.entry(KIND, self.key.short(32))
    }

    /// A damaged entry counts as absent, and so does one whose files of the machine's have changed.
    pub(super) fn read(&self) -> Option<CompiledWheel> {
        let folder = self.folder()?;
        let notes = fs_err::read(folder.join(NOTES)).ok()?;
        let mut compiled: CompiledWheel = serde_json::from_slice(&notes).ok()?;
        compiled.path = folder.join(compiled.path.file_name()?);
        let is_whole = folder.join(seal(&compiled.path, &notes).ok()?).exists();
        (is_whole && compiled.files_read.first_change().is_none()).then_some(compiled)
    }

    pub(super) fn write(&self, compiled: &CompiledWheel) -> Result<()> {
        self.discard()?;
        let fill = |folder: &Utf8Path| {
            let notes = serde_json::to_vec(compiled).map_err(std::io::Error::from)?;
            files::link_or_copy(&compiled.path, folder.join(compiled.path.file_name().unwrap_or_default()))?;
            fs_err::write(folder.join(seal(&compiled.path, &notes)?), "")?;
            Ok::<_, BuildError>(fs_err::write(folder.join(NOTES), notes)?)
        };
        self.store.entry_or_make(KIND, self.key.short(32), fill).map(drop)
    }

    pub(crate) fn discard(&self) -> Result<()> {
        Ok(self.store.discard(KIND, self.key.short(32))?)
    }
}

/// The name of an empty file that vouches for the two others.
fn seal(wheel: &Utf8Path, notes: &[u8]) -> Result<String> {
    Ok(format!("{}.sha256", key_list![files::digest_file(wheel)?, Sha256::of(notes)].digest().short(32)))
}
