//! Reads tar, tar.gz, tar.xz and zip archives, told apart by their first bytes.

use std::cell::Cell;
use std::io::{BufRead, BufReader, Read, Seek};

use camino::Utf8Path;
use tar::EntryType;

use crate::intake::Intake;
use crate::tree::{Destination, Node, Tree};
use crate::{MAX_PATH_BYTES, SourceError};

/// Twice what `xz -9` needs.
const XZ_MEMORY_KIB: u32 = 130 << 10;
/// The tar crate holds an entry's long name and extensions in memory, whatever their size.
const MAX_HEADER_BYTES: u64 = 1 << 20;

/// Returns the tree, and the commit that `git archive` recorded.
pub(crate) fn read(path: &Utf8Path, intake: &mut Intake) -> Result<(Tree, Option<String>), SourceError> {
    let mut file = BufReader::new(fs_err::File::open(path)?);
    intake.expect_from(fs_err::metadata(path)?.len());
    let comment = match file.fill_buf()? {
        [0x1f, 0x8b, ..] => read_tar(&mut flate2::bufread::MultiGzDecoder::new(file), intake)?,
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => {
            read_tar(&mut lzma_rust2::XzReader::new_mem_limit(file, true, XZ_MEMORY_KIB), intake)?
        }
        [b'P', b'K', 3, 4, ..] => read_zip(file, intake)?,
        start if start.get(257..262) == Some(b"ustar") => read_tar(&mut file, intake)?,
        _ => return Err(intake.unusable("it is not a tar, tar.gz, tar.xz or zip archive")),
    };
    let mut tree = intake.finish()?;
    tree.strip_top_folder();
    if tree.nodes.is_empty() {
        return Err(intake.unusable("it is empty"));
    }
    // The digest would not cover what a build reads through a link that leaves the source. pip refuses them too.
    for (path, node) in &tree.nodes {
        if matches!(node, Node::Link { .. }) && tree.follow(path) == Destination::Outside {
            return Err(intake.unusable(format!("the link `{path}` leads outside the source")));
        }
    }
    let commit = String::from_utf8_lossy(&comment).trim().to_ascii_lowercase();
    let is_commit = matches!(commit.len(), 40 | 64) && commit.bytes().all(|byte| byte.is_ascii_hexdigit());
    Ok((tree, is_commit.then_some(commit)))
}

/// Returns the archive's comment.
fn read_tar(stream: &mut dyn Read, intake: &mut Intake) -> Result<Vec<u8>, SourceError> {
    let mut comment = Vec::new();
    let left = Cell::new(MAX_HEADER_BYTES);
    let mut archive = tar::Archive::new(Limited { stream, left: &left });
    for entry in archive.entries().map_err(|error| intake.unusable(error))? {
        let mut entry = entry.map_err(|error| intake.unusable(error))?;
        let path = entry.path_bytes().into_owned();
        let target = entry.link_name_bytes().unwrap_or_default().into_owned();
        match entry.header().entry_type() {
            EntryType::Directory => intake.folder(&path)?,
            // How the oldest tars mark a folder.
            EntryType::Regular if path.ends_with(b"/") => intake.folder(&path)?,
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                let mode = entry.header().mode().map_err(|error| intake.unusable(error))?;
                left.set(u64::MAX);
                intake.file(&path, mode & 0o100 != 0, &mut entry)?;
            }
            EntryType::Symlink => intake.link(&path, &target)?,
            EntryType::Link => intake.hard_link(&path, &target)?,
            EntryType::XGlobalHeader => {
                let records = entry.pax_extensions().map_err(|error| intake.unusable(error))?;
                if let Some(record) =
                    records.into_iter().flatten().flatten().find(|record| record.key_bytes() == b"comment")
                {
                    comment = record.value_bytes().to_vec();
                }
            }
            _ => return Err(intake.unusable(format!("`{}` is not a file, link or folder", path.escape_ascii()))),
        }
        left.set(MAX_HEADER_BYTES);
    }
    Ok(comment)
}

/// A reader with a byte limit that can be reset while the tar crate owns the reader.
struct Limited<'a> {
    stream: &'a mut dyn Read,
    left: &'a Cell<u64>,
}

impl Read for Limited<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let length = self.stream.read(buffer)?;
        let left = self.left.get().checked_sub(length as u64);
        self.left.set(left.ok_or_else(|| std::io::Error::other("an entry's header is larger than 1 MiB"))?);
        Ok(length)
    }
}

/// Returns the archive's comment.
fn read_zip(file: impl Read + Seek, intake: &mut Intake) -> Result<Vec<u8>, SourceError> {
    let mut archive = zip::ZipArchive::new(file).map_err(|error| intake.unusable(error))?;
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index).map_err(|error| intake.unusable(error))?;
        // Some Windows tools write backslashes.
        let path = entry.name().map_err(|error| intake.unusable(error))?.replace('\\', "/").into_bytes();
        if path.ends_with(b"/") {
            intake.folder(&path)?;
        } else if entry.is_symlink() {
            let mut target = Vec::new();
            entry
                .by_ref()
                .take(MAX_PATH_BYTES as u64 + 1)
                .read_to_end(&mut target)
                .map_err(|error| intake.unusable(error))?;
            intake.link(&path, &target)?;
        } else {
            intake.file(&path, entry.unix_mode().is_some_and(|mode| mode & 0o100 != 0), &mut entry)?;
        }
    }
    Ok(archive.comment().to_vec())
}
