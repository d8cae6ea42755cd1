//! Digests of many files, taken again only where the file system says that a file has changed.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::Metadata;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use camino::Utf8PathBuf;
use spokeshave_digest::Sha256;

use crate::{HostError, cancel, files, parallel, sys};

/// What the file system says of a file's contents. No program can set the change time back.
#[derive(Debug, Clone, Copy, Hash)]
pub(crate) struct Stamp {
    size: u64,
    pub(crate) modified: Duration,
    pub(crate) changed: Duration,
}

impl Stamp {
    pub(crate) fn of(file: &Metadata) -> Self {
        let since_1970 = |time: Option<SystemTime>| time.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        Self {
            size: file.len(),
            modified: since_1970(file.modified().ok()).unwrap_or_default(),
            changed: since_1970(sys::change_time(file)).unwrap_or_default(),
        }
    }
}

impl fmt::Display for Stamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}-{}", self.size, self.modified.as_nanos(), self.changed.as_nanos())
    }
}

/// The digests that are known, by path, each with its file's stamp at that time.
#[derive(Default)]
pub struct Digests(pub(crate) BTreeMap<String, (String, Sha256)>);

impl Digests {
    /// The digest of each file, in the same order. New and changed files are read on all cores.
    pub fn of(&mut self, paths: &[Utf8PathBuf]) -> Result<Vec<Sha256>, HostError> {
        let taken = parallel::map(paths, |path| {
            cancel::check()?;
            let stamp = Stamp::of(&fs_err::metadata(path)?).to_string();
            if self.0.get(path.as_str()).is_some_and(|(known, _)| *known == stamp) {
                return Ok(None);
            }
            Ok::<_, HostError>(Some((path.to_string(), (stamp, files::digest_file(path)?))))
        });
        for file in taken {
            self.0.extend(file?);
        }
        Ok(paths.iter().map(|path| self.0[path.as_str()].1.clone()).collect())
    }
}
