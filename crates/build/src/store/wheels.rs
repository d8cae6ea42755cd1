//! Wheels in the store, each with its provenance.

use std::io::Write;

use camino::Utf8Path;
use spokeshave_digest::Sha256;
use spokeshave_host::{FilesRead, Host, files};
use spokeshave_provenance::Statement;
use spokeshave_recipe::{CellPlan, Check, Document};
use spokeshave_wheel::WheelName;

use crate::{
    resolve::{BuiltWheel, ExtraChecks, Fingerprint},
    session::{BuildError, Result, Session},
};

const KIND: &str = "wheels";
const STATEMENT: &str = "provenance.json";
const FILES_READ: &str = "machine.json";
/// The digests that the statement may have, one a line. The statement in turn holds the wheel's.
const STATEMENT_DIGESTS: &str = "provenance.sha256";

/// A wheel and its provenance in the store.
#[derive(Clone)]
pub(crate) struct StoredWheel {
    pub(crate) wheel: BuiltWheel,
    /// The wheels of `build.wheels`, which its users need too.
    pub(crate) needs: Vec<StoredWheel>,
}

impl StoredWheel {
    /// Also accepts a wheel that passed more checks than were asked for.
    pub(crate) fn find(session: &Session, fingerprint: &Fingerprint, needs: &[Self]) -> Option<Self> {
        let keys = ExtraChecks::asked(&session.options).or_more().map(|checks| fingerprint.digest(checks));
        let mut stored = keys.filter_map(|key| read(session.host, &key));
        let wheel = stored.find(|wheel| session.current_stamps.confirm(&wheel.files_read))?;
        Some(Self { wheel, needs: needs.to_vec() })
    }

    /// Why a wheel that has this fingerprint is stale all the same.
    pub(crate) fn change_of_machine(host: &Host, fingerprint: &Fingerprint, checks: ExtraChecks) -> Option<String> {
        let mut entries =
            checks.or_more().filter_map(|checks| host.store.entry(KIND, fingerprint.digest(checks).as_str()));
        entries.find_map(|entry| Some(format!("the machine's `{}` changed", files_read(&entry)?.first_change()?)))
    }

    /// Moves the wheel into the store, in place of any earlier one with its fingerprint.
    pub(crate) fn insert(session: &Session, mut built: BuiltWheel, needs: Vec<Self>) -> Result<Self> {
        let (host, statement) = (session.host, &mut built.statement);
        let files_read = serde_json::to_vec(&built.files_read).map_err(std::io::Error::from)?;
        let note_files_read =
            |entry: &Utf8Path| files::write_unsynced(&entry.join(FILES_READ), &mut |to| to.write_all(&files_read));
        let key = &statement.conditions().fingerprint.clone();
        // An equal wheel stays where it is, since another run may be reading it.
        if let Some(same) = read(host, key).filter(|old| old.sha256 == built.sha256) {
            let _entry_lock = session.lock_file(&same.path, &|| ())?;
            // The same bytes still fail a check that this build did not run.
            let ran = statement.conditions().checks.clone();
            same.statement.conditions().checks.iter().filter(|check| check.has_failed()).for_each(|failed| {
                statement.update_check(failed.clone());
            });
            ran.into_iter().for_each(|check| statement.update_check(check));
            write_statement(same.path.parent().unwrap_or(&same.path), statement)?;
            note_files_read(same.path.parent().unwrap_or(&same.path))?;
            return Ok(Self { wheel: BuiltWheel { path: same.path, ..built }, needs });
        }
        host.store.discard(KIND, key.as_str())?;
        host.store.entry_or_make(KIND, key.as_str(), |entry| {
            files::rename(&built.path, entry.join(statement.wheel_file()))?;
            note_files_read(entry)?;
            write_statement(entry, statement)
        })?;
        let vanished = || BuildError::failed("the wheel vanished from the store", "check the disk, and build again");
        Ok(Self { wheel: read(host, key).ok_or_else(vanished)?, needs })
    }

    /// Writes the results of checks that ran after the build into the stored provenance.
    pub(crate) fn amend(&mut self, session: &Session, change: impl FnOnce(&mut Statement)) -> Result<()> {
        let BuiltWheel { path, sha256, statement, .. } = &mut self.wheel;
        let _entry_lock = session.lock_file(path, &|| ())?;
        // Another cell or run may have added checks meanwhile, or replaced the wheel.
        let stored = read(session.host, &statement.conditions().fingerprint).filter(|stored| stored.sha256 == *sha256);
        let is_stored = stored.map(|stored| *statement = stored.statement).is_some();
        let before = statement.conditions().checks.clone();
        change(statement);
        if is_stored && statement.conditions().checks != before {
            write_statement(path.parent().unwrap_or(path), statement)?;
        }
        Ok(())
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.wheel.statement.conditions().checks.iter().any(Check::has_failed)
    }

    /// Whether its tags cover the cell's Python.
    pub(crate) fn serves(&self, plan: &CellPlan) -> bool {
        let name = self.wheel.statement.wheel_file().parse::<WheelName>();
        name.is_ok_and(|name| name.supports_python(plan.cell.python.minor))
    }

    /// The wheels that it needs, each after its own, and then itself.
    pub(crate) fn with_needs(&self) -> Vec<&BuiltWheel> {
        self.needs.iter().flat_map(Self::with_needs).chain([&self.wheel]).collect()
    }
}

/// The old statement's digest stays listed, so that a kill between the two writes loses no wheel.
fn write_statement(entry: &Utf8Path, statement: &Statement) -> Result<()> {
    let (file, json) = (entry.join(STATEMENT), statement.to_json());
    let digests = files::digest_file(&file).into_iter().chain([Sha256::of(&json)]);
    files::write_atomic(
        entry.join(STATEMENT_DIGESTS),
        digests.map(|digest| format!("{digest}\n")).collect::<String>().as_bytes(),
    )?;
    Ok(files::write_atomic(file, &json)?)
}

fn files_read(entry: &Utf8Path) -> Option<FilesRead> {
    serde_json::from_slice(&fs_err::read(entry.join(FILES_READ)).ok()?).ok()
}

/// A damaged entry counts as absent, so that the cell is built again.
fn read(host: &Host, key: &Sha256) -> Option<BuiltWheel> {
    let folder = host.store.entry(KIND, key.as_str())?;
    let json = fs_err::read(folder.join(STATEMENT)).ok()?;
    let digests = fs_err::read_to_string(folder.join(STATEMENT_DIGESTS)).ok()?;
    let digest = Sha256::of(&json);
    digests.lines().find(|listed| *listed == digest.as_str())?;
    let statement = Statement::parse(&Document::decode(STATEMENT, &json).ok()?).ok()?;
    let path = folder.join(statement.wheel_file());
    let sha256 = files::digest_file(&path).ok()?;
    let is_whole = statement.describes(&sha256) && statement.conditions().fingerprint == *key;
    is_whole.then_some(BuiltWheel { path, sha256, statement, files_read: files_read(&folder)? })
}
