//! Finished wheels: kept in the store by fingerprint, and delivered to the output folder.

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::{FileLock, Host, files};
use spokeshave_provenance::{Statement, bundle_name, statement_name};
use spokeshave_recipe::{Document, Sha256};

use crate::{BuildError, Result};

const KIND: &str = "wheels";
const STATEMENT: &str = "provenance.json";

/// A wheel and its provenance in the store.
#[derive(Clone)]
pub(crate) struct Kept {
    pub(crate) folder: Utf8PathBuf,
    pub(crate) statement: Statement,
    /// The wheels of `build.wheels`, which its users need too.
    pub(crate) needs: Vec<Kept>,
}

impl Kept {
    /// A damaged entry counts as absent, so that the cell is built again.
    pub(crate) fn find(host: &Host, fingerprint: &Sha256) -> Option<Self> {
        let folder = host.store.entry(KIND, fingerprint.as_str())?;
        let file = Document::decode(STATEMENT, &fs_err::read(folder.join(STATEMENT)).ok()?).ok()?;
        let statement = Statement::parse(&file).ok()?;
        let is_whole = holds(&folder.join(statement.wheel_file()), statement.wheel_sha256());
        is_whole.then_some(Self { folder, statement, needs: Vec::new() })
    }

    /// Moves the wheel from `folder` into the store, in place of any earlier one.
    pub(crate) fn keep(host: &Host, folder: &Utf8Path, statement: &Statement) -> Result<Self> {
        let fingerprint = &statement.conditions().fingerprint;
        // Another run may be reading it.
        if let Some(same) =
            Self::find(host, fingerprint).filter(|old| old.statement.wheel_sha256() == statement.wheel_sha256())
        {
            files::write_atomic(same.folder.join(STATEMENT), &statement.to_json())?;
            return Ok(Self { statement: statement.clone(), ..same });
        }
        host.store.discard(KIND, fingerprint.as_str())?;
        host.store.entry_or_make(KIND, fingerprint.as_str(), |entry| {
            fs_err::rename(folder.join(statement.wheel_file()), entry.join(statement.wheel_file()))?;
            Ok::<_, BuildError>(files::write_atomic(entry.join(STATEMENT), &statement.to_json())?)
        })?;
        Self::find(host, fingerprint)
            .ok_or_else(|| BuildError::failed("the wheel vanished from the store", "check the disk, and build again"))
    }

    pub(crate) fn wheel(&self) -> Utf8PathBuf {
        self.folder.join(self.statement.wheel_file())
    }

    /// At every moment, a wheel in `out` is whole and has provenance that describes it.
    pub(crate) fn deliver(&self, host: &Host, out: &Utf8Path) -> Result<Utf8PathBuf> {
        self.needs.iter().try_for_each(|other| other.deliver(host, out).map(drop))?;
        let name = self.statement.wheel_file();
        let (wheel, beside) = (out.join(name), out.join(statement_name(name)));
        fs_err::create_dir_all(out)?;
        let _turn = take_turn(host, &wheel, &|| ())?;
        let in_place = holds(&wheel, self.statement.wheel_sha256());
        if !in_place && wheel.exists() {
            fs_err::remove_file(&wheel)?;
        }
        let statement = self.statement.to_json();
        if fs_err::read(&beside).ok().as_ref() != Some(&statement) {
            // A signature of the old statement would only fail to verify.
            files::remove_tree(out.join(bundle_name(name)))?;
            files::write_atomic(&beside, &statement)?;
        }
        if !in_place {
            files::copy_atomic(self.wheel(), &wheel)?;
        }
        Ok(wheel)
    }
}

fn holds(file: &Utf8Path, sha256: &str) -> bool {
    files::sha256_file(file).is_ok_and(|found| found == sha256)
}

/// Keeps other runs from writing `file` meanwhile. The lock lies in the store, so the user's folders stay clean.
pub(crate) fn take_turn(host: &Host, file: &Utf8Path, on_wait: &dyn Fn()) -> Result<FileLock> {
    let turns = host.store.root().join("turns");
    fs_err::create_dir_all(&turns)?;
    Ok(FileLock::acquire(&turns.join(&Sha256::of(file.as_str()).as_str()[..16]), on_wait)?)
}
