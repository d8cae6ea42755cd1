//! Applies what still fits of a stale patch, and leaves the rest in `.rej` files, as `git apply --reject` does.

use std::collections::BTreeMap;

use camino::Utf8Path;

use super::{
    apply,
    lines::lines,
    parse::{self, Change, Operation},
};
use crate::{SourceError, paths};

pub(super) fn apply(patch: &str, changes: Vec<Change>, dir: &Utf8Path) -> Result<Vec<String>, SourceError> {
    let mut rejects = BTreeMap::<String, Vec<u8>>::new();
    for change in changes {
        let (Operation::Create(path)
        | Operation::Delete(path)
        | Operation::Modify { new: path, .. }
        | Operation::Rename { to: path, .. }
        | Operation::Copy { to: path, .. }) = &change.operation;
        // Hunks are tried and applied together, since each one's place follows from those before it.
        let ((header, hunks), mut fitting) = (pieces(&change), Vec::new());
        for hunk in hunks {
            let trial = [header.as_slice(), &fitting, &hunk].concat();
            // A hunk that changes nothing by itself does not parse alone.
            let Ok(changes) = parse::changes(&trial) else { continue };
            match apply::try_out(patch, &changes, dir) {
                Ok(()) => fitting.extend(hunk),
                Err(SourceError::StalePatch { reason, .. }) if reason.ends_with("is already applied") => {}
                Err(SourceError::StalePatch { .. }) => {
                    rejects.entry(place_for(dir, path)).or_default().extend([header.as_slice(), &hunk].concat());
                }
                other => other?,
            }
        }
        if let (Ok(changes), false) = (parse::changes(&[header.as_slice(), &fitting].concat()), fitting.is_empty()) {
            apply::apply(patch, &changes, dir)?;
        }
    }
    for (path, text) in &rejects {
        // An earlier patch may have left hunks of the same file.
        let earlier =
            if dir.join(path).is_symlink() { Vec::new() } else { fs_err::read(dir.join(path)).unwrap_or_default() };
        spokeshave_host::files::write_atomic(dir.join(path), &[earlier.as_slice(), text].concat())?;
    }
    Ok(rejects.into_keys().collect())
}

/// The header and the hunks of an edit. Any other change is one piece, with no header.
fn pieces(change: &Change) -> (Vec<u8>, Vec<Vec<u8>>) {
    let lines = lines(change.text);
    let mut parts = lines.chunk_by(|_, next| !next.starts_with(b"@@ -")).map(<[_]>::concat);
    match (&change.operation, parts.next()) {
        (Operation::Modify { .. }, Some(header)) if header != change.text => (header, parts.collect()),
        _ => (Vec::new(), vec![change.text.to_vec()]),
    }
}

/// Beside the file, or at the top if its folder is gone or is a link.
fn place_for(dir: &Utf8Path, path: &str) -> String {
    let is_folder = |parent: &str| dir.join(parent).symlink_metadata().is_ok_and(|found| found.is_dir());
    if paths::parents(path).all(is_folder) { format!("{path}.rej") } else { format!("{}.rej", path.replace('/', "_")) }
}
