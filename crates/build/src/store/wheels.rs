//! Wheels in the store, and their delivery to the output folder.

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::{Host, files};
use spokeshave_provenance::{Statement, bundle_name, statement_name};
use spokeshave_recipe::{Document, Sha256};

use crate::{
    resolve::{BuiltWheel, ExtraChecks, Fingerprint},
    session::{BuildError, Result, Session},
};

const KIND: &str = "wheels";
const STATEMENT: &str = "provenance.json";

/// A wheel and its provenance in the store.
#[derive(Clone)]
pub(crate) struct StoredWheel {
    pub(crate) wheel: BuiltWheel,
    /// The wheels of `build.wheels`, which its users need too.
    pub(crate) needs: Vec<StoredWheel>,
}

impl StoredWheel {
    /// Also accepts a wheel that passed more checks than were asked for.
    pub(crate) fn find(host: &Host, fingerprint: &Fingerprint, checks: ExtraChecks, needs: &[Self]) -> Option<Self> {
        let wheel = checks.or_more().find_map(|checks| read(host, &fingerprint.digest(checks)))?;
        Some(Self { wheel, needs: needs.to_vec() })
    }

    /// Moves the wheel into the store, in place of any earlier one with its fingerprint.
    pub(crate) fn insert(host: &Host, built: BuiltWheel, needs: Vec<Self>) -> Result<Self> {
        let statement = &built.statement;
        let key = &statement.conditions().fingerprint;
        // An equal wheel stays where it is, since another run may be reading it.
        if let Some(same) = read(host, key).filter(|old| old.sha256 == built.sha256) {
            files::write_atomic(same.path.with_file_name(STATEMENT), &statement.to_json())?;
            return Ok(Self { wheel: BuiltWheel { path: same.path, ..built }, needs });
        }
        host.store.discard(KIND, key.as_str())?;
        host.store.entry_or_make(KIND, key.as_str(), |entry| {
            fs_err::rename(&built.path, entry.join(statement.wheel_file()))?;
            Ok::<_, BuildError>(files::write_atomic(entry.join(STATEMENT), &statement.to_json())?)
        })?;
        let vanished = || BuildError::failed("the wheel vanished from the store", "check the disk, and build again");
        Ok(Self { wheel: read(host, key).ok_or_else(vanished)?, needs })
    }

    /// At every moment, a wheel in `out` is whole and has provenance that describes it.
    pub(crate) fn deliver(&self, session: &Session, out: &Utf8Path) -> Result<Utf8PathBuf> {
        self.needs.iter().try_for_each(|other| other.deliver(session, out).map(drop))?;
        let BuiltWheel { path, sha256, statement } = &self.wheel;
        let name = statement.wheel_file();
        let (wheel, beside) = (out.join(name), out.join(statement_name(name)));
        fs_err::create_dir_all(out)?;
        let _file_lock = session.lock_file(&wheel, &|| ())?;
        let in_place = files::digest_file(&wheel).is_ok_and(|found| found == *sha256);
        if !in_place && wheel.exists() {
            fs_err::remove_file(&wheel)?;
        }
        let statement = statement.to_json();
        if fs_err::read(&beside).ok().as_ref() != Some(&statement) {
            // A signature of the old statement would only fail to verify.
            files::remove_tree(out.join(bundle_name(name)))?;
            files::write_atomic(&beside, &statement)?;
        }
        if !in_place {
            files::copy_atomic(path, &wheel)?;
        }
        Ok(wheel)
    }
}

/// A damaged entry counts as absent, so that the cell is built again.
fn read(host: &Host, key: &Sha256) -> Option<BuiltWheel> {
    let folder = host.store.entry(KIND, key.as_str())?;
    let file = Document::decode(STATEMENT, &fs_err::read(folder.join(STATEMENT)).ok()?).ok()?;
    let statement = Statement::parse(&file).ok()?;
    let path = folder.join(statement.wheel_file());
    let sha256 = files::digest_file(&path).ok()?;
    statement.describes(&sha256).then_some(BuiltWheel { path, sha256, statement })
}
