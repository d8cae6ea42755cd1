//! Builds a tree entry by entry: checks each path, enforces the size limits, and stores contents by digest.

use std::io::{Read, Write};

use camino::Utf8Path;
use spokeshave_digest::{Hasher, Sha256};

use crate::error::check_cancelled;
use crate::tree::{Node, Tree};
use crate::{MAX_PATH_BYTES, SourceError, paths};

/// The most files, links and folders in one source, submodules included.
pub const MAX_ENTRIES: usize = 2_000_000;
/// The most bytes in one source, unpacked.
pub const MAX_BYTES: u64 = 32 << 30;

/// Collects the entries of an archive, commit or folder into a [`Tree`].
pub(crate) struct Intake<'a> {
    /// Names the source in errors.
    origin: &'a str,
    /// The folder for contents. Without one they are only hashed.
    objects: Option<&'a Utf8Path>,
    tree: Tree,
    entries_left: usize,
    max_bytes: u64,
    bytes: u64,
    buffer: Vec<u8>,
}

impl<'a> Intake<'a> {
    pub(crate) fn new(origin: &'a str, objects: Option<&'a Utf8Path>) -> Self {
        let buffer = vec![0; 64 * 1024];
        Self {
            origin,
            objects,
            tree: Tree::default(),
            entries_left: MAX_ENTRIES,
            max_bytes: MAX_BYTES,
            bytes: 0,
            buffer,
        }
    }

    /// Limits the unpacked size by the archive's, to stop a decompression bomb. Source code compresses about tenfold.
    pub(crate) fn expect_from(&mut self, packed: u64) {
        self.max_bytes = packed.saturating_mul(200).clamp(256 << 20, MAX_BYTES);
    }

    pub(crate) fn unusable(&self, reason: impl ToString) -> SourceError {
        SourceError::Unusable { origin: self.origin.to_owned(), reason: reason.to_string() }
    }

    pub(crate) fn clean(&self, path: &[u8]) -> Result<String, SourceError> {
        paths::clean(path).map_err(|reason| self.unusable(reason))
    }

    pub(crate) fn folder(&mut self, path: &[u8]) -> Result<(), SourceError> {
        self.insert(path, Node::Folder)
    }

    pub(crate) fn file(&mut self, path: &[u8], executable: bool, contents: &mut dyn Read) -> Result<(), SourceError> {
        let sha256 = match self.objects {
            Some(objects) => {
                let incoming = objects.join("incoming");
                let sha256 = self.copy(contents, &mut fs_err::File::create(&incoming)?)?;
                spokeshave_host::files::rename(incoming, objects.join(sha256.as_str()))?;
                sha256
            }
            None => self.copy(contents, &mut std::io::sink())?,
        };
        self.insert(path, Node::File { sha256, executable })
    }

    pub(crate) fn link(&mut self, path: &[u8], target: &[u8]) -> Result<(), SourceError> {
        match str::from_utf8(target) {
            Ok(target) if (1..=MAX_PATH_BYTES).contains(&target.len()) && !target.contains('\0') => {
                self.insert(path, Node::Link { target: target.to_owned() })
            }
            _ => Err(self.unusable(format!("the link `{}` has no usable target", path.escape_ascii()))),
        }
    }

    /// A second name for an earlier entry.
    pub(crate) fn hard_link(&mut self, path: &[u8], original: &[u8]) -> Result<(), SourceError> {
        let node = self.tree.nodes.get(&self.clean(original)?).cloned();
        let missing = || self.unusable(format!("the hard link `{}` leads to no earlier entry", path.escape_ascii()));
        self.insert(path, node.ok_or_else(missing)?)
    }

    pub(crate) fn finish(&mut self) -> Result<Tree, SourceError> {
        let tree = std::mem::take(&mut self.tree);
        for folder in tree.folders() {
            if tree.nodes.get(folder).is_some_and(|node| *node != Node::Folder) {
                return Err(self.unusable(format!("it has entries below `{folder}`, which is a link or a file")));
            }
        }
        Ok(tree)
    }

    /// A later entry replaces an earlier one of the same path, as in `tar`.
    pub(crate) fn insert(&mut self, path: &[u8], node: Node) -> Result<(), SourceError> {
        check_cancelled()?;
        let path = self.clean(path)?;
        let too_many = || self.unusable(format!("it has more than {MAX_ENTRIES} entries"));
        self.entries_left = self.entries_left.checked_sub(1).ok_or_else(too_many)?;
        if path.is_empty() && node != Node::Folder {
            return Err(self.unusable("an entry has no name"));
        }
        if !path.is_empty() && !paths::is_in_git_folder(&path) {
            self.tree.nodes.insert(path, node);
        }
        Ok(())
    }

    /// Counts the bytes read, since a header's size may lie. Read errors blame the source, write errors the machine.
    fn copy(&mut self, from: &mut dyn Read, to: &mut dyn Write) -> Result<Sha256, SourceError> {
        let mut hasher = Hasher::default();
        loop {
            check_cancelled()?;
            let length = from.read(&mut self.buffer).map_err(|error| self.unusable(error))?;
            if length == 0 {
                return Ok(hasher.finish());
            }
            self.bytes += length as u64;
            if self.bytes > self.max_bytes {
                return Err(self.unusable(format!("it unpacks to more than {} MiB", self.max_bytes >> 20)));
            }
            hasher.update(&self.buffer[..length]);
            to.write_all(&self.buffer[..length])?;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stops_at_the_limits() {
        let mut intake = Intake { entries_left: 1, max_bytes: 1 << 20, ..Intake::new("it", None) };
        assert!(intake.file(b"endless", false, &mut std::io::repeat(0)).unwrap_err().to_string().contains("1 MiB"));
        intake.folder(b"a").unwrap();
        assert!(intake.folder(b"b").unwrap_err().to_string().contains("2000000 entries"));
    }
}
