//! Files that the shims of one build keep in its scratch folder.

use std::{
    io::{self, Write},
    ops::Deref,
};

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_digest::{KeyInput, Sha256};
use spokeshave_host::{FileLock, HostError, files};

use crate::protocol::Settings;

/// An empty folder of one call's own, removed when this is dropped.
pub(crate) struct Folder {
    path: Utf8PathBuf,
    _guard: tempfile::TempDir,
}

impl Folder {
    pub(crate) fn new(settings: &Settings) -> Result<Self, HostError> {
        let guard = tempfile::tempdir_in(settings.scratch())?;
        Ok(Self { path: files::utf8(guard.path().to_owned())?, _guard: guard })
    }
}

impl Deref for Folder {
    type Target = Utf8Path;

    fn deref(&self) -> &Utf8Path {
        &self.path
    }
}

/// What `work` gives. It is done once for each build and `question`.
pub(crate) fn remembered(
    settings: &Settings,
    question: &KeyInput,
    work: impl FnOnce() -> Result<Vec<u8>, HostError>,
) -> Result<Vec<u8>, HostError> {
    let file = settings.scratch().join(format!("answer-{}", question.digest().short(32)));
    // An answer appears in one step, so reading it takes no lock.
    if let Ok(answer) = fs_err::read(&file) {
        return Ok(answer);
    }
    // The passes of a HIP compile all ask at the same time.
    let _alone = FileLock::acquire(&file.with_extension("lock"), &|| ())?;
    if let Ok(answer) = fs_err::read(&file) {
        return Ok(answer);
    }
    let answer = work()?;
    // An answer that cannot be kept is worked out again.
    let _ = files::write_unsynced(&file, &mut |file| file.write_all(&answer));
    Ok(answer)
}

/// Notes a call, and returns how many other calls of the build had these file `names` before it first came.
///
/// Calls with the same names write the same object, so they come in turn, and in the same order in every build.
pub(crate) fn earlier_calls(settings: &Settings, names: &str, call: &Sha256) -> io::Result<usize> {
    let names = Sha256::of(names);
    // Sixteen files, so that none gets long.
    let file = settings.scratch().join(format!("calls-{}", names.short(1)));
    let own = format!("{} {}", names.short(32), call.short(32));
    fs_err::OpenOptions::new().create(true).append(true).open(&file)?.write_all(format!("{own}\n").as_bytes())?;
    let all = fs_err::read_to_string(file)?;
    let earlier = all.lines().filter(|line| line.starts_with(names.short(32))).take_while(|line| *line != own);
    Ok(earlier.collect::<std::collections::BTreeSet<_>>().len())
}
