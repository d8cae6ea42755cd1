//! The output folder, in which a wheel, its provenance and its signature always belong together.
//!
//! A wheel is put in place last and taken away first, so a kill leaves at most a provenance that has no wheel.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex, PoisonError},
    time::SystemTime,
};

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_digest::Sha256;
use spokeshave_host::{FolderLock, files};
use spokeshave_provenance::{Bundle, PrivateKey, Statement, bundle_name, statement_name};
use spokeshave_recipe::Document;

use crate::{resolve::BuiltWheel, session::Result};

/// Holds what was moved out of the way. Its files get this ending too, so that no search for `*.whl` finds them.
const SUPERSEDED: &str = ".superseded";

/// Holds what `reproduce` makes of the folder's own wheels.
pub(crate) const REBUILT: &str = "rebuilt";

/// An output folder that no other run changes while this lives.
pub(crate) struct Dist<'a> {
    folder: &'a Utf8Path,
    /// Tells the user of each file of theirs that is moved or removed.
    note: &'a dyn Fn(&str),
    /// The digests of the wheels that were read, until they are moved. A large wheel takes seconds to read.
    digests: RefCell<BTreeMap<String, Option<Sha256>>>,
    _lock: FolderLock,
}

impl<'a> Dist<'a> {
    pub(crate) fn lock(folder: &'a Utf8Path, note: &'a dyn Fn(&str)) -> Result<Self> {
        Ok(Self { folder, note, digests: RefCell::default(), _lock: FolderLock::exclusive(folder)? })
    }

    /// The names of the wheels that are there, sorted. One that a kill left only the provenance of counts too.
    ///
    /// Every delivery lists the folder, so the names that it does not want are dropped before any other work.
    pub(crate) fn wheels(&self, is_wanted: impl Fn(&str) -> bool) -> Result<BTreeSet<String>> {
        let ending = statement_name("");
        let wheel = |name: &str| {
            let name = name.strip_suffix(&ending).unwrap_or(name);
            (name.ends_with(".whl") && is_wanted(name)).then(|| name.to_owned())
        };
        Ok(self.folder.read_dir()?.flatten().filter_map(|entry| wheel(entry.file_name().to_str()?)).collect())
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.folder.join(name).symlink_metadata().is_ok()
    }

    /// The provenance beside a wheel, if it can be read and names that wheel.
    pub(crate) fn statement(&self, name: &str) -> Option<Statement> {
        Statement::parse(&self.document(&statement_name(name))?).ok().filter(|found| found.wheel_file() == name)
    }

    /// Whether this very wheel is there.
    pub(crate) fn holds(&self, built: &BuiltWheel) -> bool {
        self.digest(built.statement.wheel_file()).as_ref() == Some(&built.sha256)
    }

    fn digest(&self, name: &str) -> Option<Sha256> {
        let read = || files::digest_file(self.folder.join(name)).ok();
        self.digests.borrow_mut().entry(name.to_owned()).or_insert_with(read).clone()
    }

    fn document(&self, name: &str) -> Option<Document> {
        Document::decode(name, &files::read_up_to(self.folder.join(name), Document::MAX_BYTES).ok()?).ok()
    }

    /// Puts a wheel in place of any with its name. One that its provenance does not describe is set aside first.
    pub(crate) fn place(&self, built: &BuiltWheel, key: Option<&PrivateKey>) -> Result<Utf8PathBuf> {
        let name = built.statement.wheel_file();
        let [wheel, beside, bundle] = self.paths(name);
        let is_in_place = self.holds(built);
        if !is_in_place && self.has(name) {
            self.set_aside_rebuilt(name)?;
            match self
                .statement(name)
                .zip(self.digest(name))
                .is_some_and(|(statement, found)| statement.describes(&found))
            {
                true => fs_err::remove_file(&wheel)?,
                false => self.set_aside(name, "no provenance describes it, and the new wheel has its name")?,
            }
        }
        let statement = built.statement.to_json();
        let is_as_good = is_in_place && self.has_signed_equal_of(&built.statement, key);
        if !is_as_good && fs_err::read(&beside).ok().as_ref() != Some(&statement) {
            if bundle.exists() {
                let next = if key.is_none() { "; sign the wheel again" } else { "" };
                (self.note)(&format!("removed `{bundle}`, which signed the earlier provenance{next}"));
            }
            files::remove_tree(&bundle)?;
            files::write_atomic(&beside, &statement)?;
        }
        if let Some(key) = key {
            let signature = key.sign(&Document::decode(beside.as_str(), &fs_err::read(&beside)?)?)?;
            match fs_err::read(&bundle) {
                Ok(earlier) if earlier == signature => {}
                earlier => {
                    earlier
                        .iter()
                        .for_each(|_| (self.note)(&format!("replaced the signature in `{bundle}` with this key's")));
                    files::write_atomic(&bundle, &signature)?;
                }
            }
        }
        if !is_in_place {
            self.digests.borrow_mut().remove(name);
            files::copy_atomic(&built.path, &wheel)?;
        }
        Ok(wheel)
    }

    /// Whether signed provenance is there that tells the same as `ours`, of another build that gave the same bytes.
    ///
    /// Only `key`'s own signature counts if there is a key, which must not come to sign someone else's statement.
    fn has_signed_equal_of(&self, ours: &Statement, key: Option<&PrivateKey>) -> bool {
        let name = ours.wheel_file();
        let files = self.document(&bundle_name(name)).zip(self.document(&statement_name(name)));
        let is_signed = files.is_some_and(|(bundle, statement)| match key {
            Some(key) => key.sign(&statement).is_ok_and(|own| own == bundle.text.as_bytes()),
            None => Bundle::parse(&bundle).is_ok_and(|bundle| bundle.holds(&statement)),
        });
        let facts = |statement: &Statement| {
            let checks = statement.conditions().checks.iter().map(|check| (check.name.clone(), check.status));
            (statement.wheel_sha256().to_owned(), statement.conditions().fingerprint.clone(), Vec::from_iter(checks))
        };
        is_signed && self.statement(name).is_some_and(|theirs| facts(&theirs) == facts(ours))
    }

    /// Moves a wheel and its two files to where nothing publishes them, and says why.
    pub(crate) fn set_aside(&self, name: &str, reason: &str) -> Result<()> {
        self.set_aside_rebuilt(name)?;
        let folder = self.folder.join(SUPERSEDED);
        fs_err::create_dir_all(&folder)?;
        // The digest keeps earlier wheels of the same name from being overwritten.
        let digest = self.digest(name);
        self.digests.borrow_mut().remove(name);
        let mark = digest.as_ref().map_or("alone", |digest| digest.short(12));
        let [wheel, beside, bundle] = self.paths(name);
        if self.has(name) {
            (self.note)(&format!("moved `{name}` to `{folder}`: {reason}"));
        }
        for path in [wheel, bundle, beside].iter().filter(|path| path.symlink_metadata().is_ok()) {
            files::rename(path, folder.join(format!("{mark}-{}{SUPERSEDED}", path.file_name().unwrap_or_default())))?;
        }
        Ok(())
    }

    /// `publish` looks into subfolders, so a wheel's rebuild must not outlast the wheel.
    fn set_aside_rebuilt(&self, name: &str) -> Result<()> {
        let folder = self.folder.join(REBUILT);
        if !folder.join(name).exists() {
            return Ok(());
        }
        Dist::lock(&folder, self.note)?.set_aside(name, "the wheel that it reproduces is superseded")
    }

    fn paths(&self, name: &str) -> [Utf8PathBuf; 3] {
        [name.to_owned(), statement_name(name), bundle_name(name)].map(|name| self.folder.join(name))
    }
}

/// Each of a run's deliveries looks at every wheel of its distribution, which would be slow if it parsed them all.
#[derive(Default)]
pub(crate) struct StatementCache(Mutex<BTreeMap<String, (Stamp, Arc<Statement>)>>);

/// A file's size and the time of its last change.
type Stamp = (u64, Option<SystemTime>);

impl StatementCache {
    /// [`Dist::statement`], parsed again only if its file has changed.
    pub(crate) fn read(&self, dist: &Dist, name: &str) -> Option<Arc<Statement>> {
        let metadata = dist.folder.join(statement_name(name)).metadata().ok()?;
        let stamp = (metadata.len(), files::changed_at(&metadata));
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if known.get(name).is_none_or(|(earlier, _)| *earlier != stamp) {
            known.insert(name.to_owned(), (stamp, dist.statement(name)?.into()));
        }
        known.get(name).map(|(_, statement)| Arc::clone(statement))
    }
}
