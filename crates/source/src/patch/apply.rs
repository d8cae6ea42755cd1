//! Works out a patch's result in memory, and only then writes it.

use std::collections::{BTreeMap, BTreeSet};

use camino::Utf8Path;
use diffy::patch_set::PatchKind;
use spokeshave_host::{HostError, files};

use super::parse::{Change, Operation};
use super::{binary, hunks};
use crate::{SourceError, paths};

#[derive(Clone, Default, PartialEq)]
struct File {
    contents: Vec<u8>,
    executable: bool,
}

/// Files by path. `None` is an absent one.
type Files = BTreeMap<String, Option<File>>;

struct Draft<'a> {
    patch: &'a str,
    dir: &'a Utf8Path,
    /// Every file that we looked at, as it is on disk.
    original: Files,
    edited: Files,
    /// `edited` as it was before the current commit of a series.
    committed: Files,
    /// What each commit so far has changed.
    patched: Vec<BTreeSet<String>>,
}

/// Fails as [`apply`] would, and writes nothing.
pub(super) fn try_out(patch: &str, changes: &[Change], dir: &Utf8Path) -> Result<(), SourceError> {
    draft(patch, changes, dir).map(drop)
}

fn draft<'a>(patch: &'a str, changes: &[Change], dir: &'a Utf8Path) -> Result<Draft<'a>, SourceError> {
    let mut draft = Draft {
        patch,
        dir,
        original: Files::new(),
        edited: Files::new(),
        committed: Files::new(),
        patched: Vec::new(),
    };
    for commit in changes.chunk_by(|one, next| one.commit == next.commit) {
        draft.committed = draft.edited.clone();
        commit.iter().try_for_each(|change| draft.change(change))?;
        let changed = draft.edited.iter().filter(|(path, file)| draft.committed.get(*path) != Some(file));
        draft.patched.push(changed.map(|(path, _)| path.clone()).collect());
    }
    // On Windows a patch that changes only the executable bit would look already applied.
    let may_be_unseen = cfg!(windows) && changes.iter().any(|change| change.executable.is_some());
    if !may_be_unseen && draft.edited.iter().all(|(path, file)| draft.original.get(path) == Some(file)) {
        return Err(draft.stale(draft.edited.keys().next().map_or("", String::as_str), "it is already applied"));
    }
    Ok(draft)
}

pub(super) fn apply(patch: &str, changes: &[Change], dir: &Utf8Path) -> Result<Vec<BTreeSet<String>>, SourceError> {
    let draft = draft(patch, changes, dir)?;
    write(dir, &draft.edited).map_err(|(path, error)| {
        // Roll back. An error here would hide the first one, so it is ignored.
        let _ = write(dir, &draft.original);
        let is_blocked = dir.join(path).is_dir() || paths::parents(path).any(|parent| dir.join(parent).is_file());
        if is_blocked { draft.stale(path, "a file or folder is in its way") } else { error.into() }
    })?;
    Ok(draft.patched)
}

impl Draft<'_> {
    fn change(&mut self, change: &Change) -> Result<(), SourceError> {
        let (source, target) = match &change.operation {
            Operation::Create(path) => (None, path),
            Operation::Delete(path) => (Some(path), path),
            Operation::Modify { old, new } if self.current(new)?.is_none() && self.current(old)?.is_some() => {
                (Some(old), old)
            }
            Operation::Modify { new, .. } => (Some(new), new),
            Operation::Rename { from, to } | Operation::Copy { from, to } => (Some(from), to),
        };
        if source != Some(target) && self.current(target)?.is_some() {
            return Err(self.stale(target, "the file already exists"));
        }
        let before = match source {
            None => File::default(),
            Some(path) => {
                let mut file = self.current(path)?;
                // A copy is of the file as the commit found it, even if the commit also edits it.
                if matches!(change.operation, Operation::Copy { .. }) {
                    file = self.committed.get(path).or(self.original.get(path)).cloned().flatten().or(file);
                }
                file.ok_or_else(|| self.stale(path, "there is no such file"))?
            }
        };
        let contents = match &change.body {
            PatchKind::Text(text) => hunks::apply(&before.contents, text.hunks()),
            PatchKind::Binary(diff) => binary::apply(&before.contents, diff, source.and(change.old_blob)),
        };
        let contents = contents.map_err(|reason| self.stale(source.unwrap_or(target), &reason))?;
        let after = match &change.operation {
            Operation::Delete(_) if contents.is_empty() => None,
            Operation::Delete(_) => return Err(self.stale(target, "the file holds more than the patch deletes")),
            _ => Some(File { contents, executable: change.executable.unwrap_or(before.executable) }),
        };
        if let Operation::Rename { from, .. } = &change.operation {
            self.edited.insert(from.clone(), None);
        }
        self.edited.insert(target.clone(), after);
        Ok(())
    }

    fn current(&mut self, path: &str) -> Result<Option<File>, SourceError> {
        if let Some(file) = self.edited.get(path).or(self.original.get(path)) {
            return Ok(file.clone());
        }
        if let Some(link) = paths::parents(path).chain([path]).find(|part| self.dir.join(part).is_symlink()) {
            return Err(self.stale(path, &format!("`{link}` is a link; patch the file that it leads to")));
        }
        if let Some(reason) = paths::windows_objection(path).filter(|_| cfg!(windows)) {
            return Err(self.stale(path, reason));
        }
        let on_disk = self.dir.join(path);
        let file = match on_disk.metadata() {
            Ok(found) if found.is_file() => {
                Some(File { contents: fs_err::read(on_disk)?, executable: files::is_executable(&found) })
            }
            _ => None,
        };
        self.original.insert(path.to_owned(), file.clone());
        Ok(file)
    }

    fn stale(&self, file: &str, reason: &str) -> SourceError {
        SourceError::StalePatch { patch: self.patch.to_owned(), file: file.to_owned(), reason: reason.to_owned() }
    }
}

/// Removes first, so that a folder can take a file's place and the reverse. The error names the path that failed.
fn write<'a>(dir: &Utf8Path, files: &'a Files) -> Result<(), (&'a str, HostError)> {
    for (path, file) in files.iter().filter(|(path, _)| dir.join(path).is_file()) {
        fs_err::remove_file(dir.join(path)).map_err(|error| (path.as_str(), error.into()))?;
        if file.is_none() {
            // As git does, remove the parent folders that are now empty.
            let _ = paths::parents(path).rev().try_for_each(|parent| fs_err::remove_dir(dir.join(parent)));
        }
    }
    for (path, file) in files {
        if let Some(file) = file {
            create(dir, path, file).map_err(|error| (path.as_str(), error))?;
        }
    }
    Ok(())
}

fn create(dir: &Utf8Path, path: &str, file: &File) -> Result<(), HostError> {
    for parent in paths::parents(path).map(|parent| dir.join(parent)).filter(|parent| !parent.is_dir()) {
        fs_err::create_dir(&parent)?;
        files::set_mode(parent, 0o755)?;
    }
    fs_err::write(dir.join(path), &file.contents)?;
    files::set_mode(dir.join(path), if file.executable { 0o755 } else { 0o644 })
}
