//! Detects any change in a store entry that is too large to hash on each use.
//!
//! The file `seal` starts with a digest of all names and stamps, which settles the usual case. Then comes a line for
//! each file with its digest, so that a file with a new stamp and the old contents still counts as unchanged.

use std::collections::BTreeMap;
use std::io::Write;
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use spokeshave_digest::{Hasher, Sha256};
use walkdir::WalkDir;

use crate::digests::{Digests, Stamp};
use crate::{HostError, files};

const FILE: &str = "seal";
const DIGEST_LENGTH: usize = 64;

/// A file, folder or link, as a build can tell it from another.
#[derive(PartialEq, Serialize, Deserialize)]
enum Shape {
    Folder,
    Link(Utf8PathBuf),
    /// The time is in whole seconds, since CI caches drop fractions.
    File {
        is_executable: bool,
        modified: u64,
    },
}

/// The entry's contents by relative path. As text, paths compare several times as fast.
type Listing = BTreeMap<String, (Shape, Option<Stamp>)>;
/// A path, its shape, and for a file its stamp and digest.
type Line = (String, Shape, Option<(String, Sha256)>);

pub(crate) fn record(entry: &Utf8Path, digests: &mut Digests) -> Result<(), HostError> {
    write(entry, list(entry)?, digests)
}

/// The first path in the entry that is not as it was recorded.
pub(crate) fn first_change(entry: &Utf8Path) -> Result<Option<Utf8PathBuf>, HostError> {
    let (listing, seal) = (list(entry)?, entry.join(FILE));
    let sealed_at = Stamp::of(&fs_err::metadata(&seal)?).modified;
    // As git does, distrust a stamp from the tick in which the seal was written: a second edit would not have moved it.
    let is_settled = |stamp: &Stamp| stamp.changed < sealed_at || stamp.changed == Duration::ZERO;
    if files::read_up_to(&seal, DIGEST_LENGTH)?.starts_with(summary(&listing).as_str().as_bytes())
        && listing.values().filter_map(|(_, stamp)| stamp.as_ref()).all(is_settled)
    {
        return Ok(None);
    }

    let text = fs_err::read_to_string(&seal)?;
    let lines = text.lines().skip(1).map(serde_json::from_str).collect::<Result<Vec<Line>, _>>();
    let (mut digests, mut recorded) = (Digests::default(), BTreeMap::new());
    for (path, shape, file) in lines.map_err(std::io::Error::from)? {
        let is_trusted = listing.get(&path).and_then(|(_, stamp)| stamp.as_ref()).is_some_and(is_settled);
        digests.0.extend(file.clone().filter(|_| is_trusted).map(|file| (entry.join(&path).into_string(), file)));
        recorded.insert(path, (shape, file.map(|(_, digest)| digest)));
    }
    let found = digest_files(entry, &listing, &mut digests)?;
    let is_same = |path: &String| match (recorded.get(path), listing.get(path)) {
        (Some((shape, digest)), Some((now, _))) => shape == now && digest.as_ref() == found.get(path),
        // Python writes bytecode beside any module that it imports. Once it is here, it must stay the same.
        (None, _) => Utf8Path::new(path).iter().any(|part| part == "__pycache__"),
        (_, None) => false,
    };
    if let Some(changed) = recorded.keys().chain(listing.keys()).find(|path| !is_same(path)) {
        return Ok(Some(changed.into()));
    }
    // The new stamps only spare the next run this work.
    let _ = write(entry, listing, &mut digests);
    Ok(None)
}

fn list(entry: &Utf8Path) -> Result<Listing, HostError> {
    let mut listing = Listing::new();
    let is_seal = |found: &walkdir::DirEntry| {
        found.depth() == 1 && (found.file_name() == FILE || files::is_partial(&found.file_name().to_string_lossy()))
    };
    for found in WalkDir::new(entry).min_depth(1).into_iter().filter_entry(|found| !is_seal(found)) {
        let found = found?;
        let (kind, path) = (found.file_type(), files::utf8(found.into_path())?);
        let listed = if kind.is_dir() {
            (Shape::Folder, None)
        } else if kind.is_symlink() {
            (Shape::Link(path.read_link_utf8()?), None)
        } else {
            // Ask the file itself: on Windows a folder's listing has stale sizes for hard links.
            let file = fs_err::metadata(&path)?;
            let stamp = Stamp::of(&file);
            (
                Shape::File { is_executable: files::is_executable(&file), modified: stamp.modified.as_secs() },
                Some(stamp),
            )
        };
        listing.insert(path.as_str()[entry.as_str().len() + 1..].to_owned(), listed);
    }
    Ok(listing)
}

fn summary(listing: &Listing) -> Sha256 {
    let mut hasher = Hasher::default();
    for (path, listed) in listing {
        hasher.update(match listed {
            (Shape::Link(target), _) => format!("{path}\0link {target}\0"),
            (_, Some(stamp)) => format!("{path}\0{stamp}\0"),
            (_, None) => format!("{path}\0folder\0"),
        });
    }
    hasher.finish()
}

fn digest_files(
    entry: &Utf8Path,
    listing: &Listing,
    digests: &mut Digests,
) -> Result<BTreeMap<String, Sha256>, HostError> {
    let names = Vec::from_iter(listing.iter().filter(|(_, (_, stamp))| stamp.is_some()).map(|(path, _)| path.clone()));
    let found = digests.of(&Vec::from_iter(names.iter().map(|name| entry.join(name))))?;
    Ok(names.into_iter().zip(found).collect())
}

fn write(entry: &Utf8Path, listing: Listing, digests: &mut Digests) -> Result<(), HostError> {
    digest_files(entry, &listing, digests)?;
    let mut text = format!("{}\n", summary(&listing)).into_bytes();
    for (path, (shape, stamp)) in listing {
        let file = stamp.and_then(|_| digests.0.get(entry.join(&path).as_str()).cloned());
        serde_json::to_writer(&mut text, &(path, shape, file)).map_err(std::io::Error::from)?;
        text.push(b'\n');
    }
    Ok(files::write_unsynced(&entry.join(FILE), &mut |file| file.write_all(&text))?)
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn every_change_is_found_and_a_new_stamp_alone_is_none() {
        type Change = fn(&Utf8Path) -> Result<(), HostError>;
        fn rewrite(file: &Utf8Path, text: &str) -> Result<(), HostError> {
            fs_err::write(file, text)?;
            files::set_mtime(file, 1000)
        }
        let changes: [(Change, Option<&str>); 10] = [
            (|_| Ok(()), None),
            (|entry| rewrite(&entry.join("a/file"), "old"), None),
            (|entry| Ok(fs_err::hard_link(entry.join("a/file"), entry.with_file_name("elsewhere"))?), None),
            (|entry| files::write_atomic(entry.join("a/__pycache__/new.pyc"), b""), None),
            (|entry| rewrite(&entry.join("a/file"), "new"), Some("a/file")),
            (|entry| rewrite(&entry.join("a/__pycache__/file.pyc"), "new"), Some("a/__pycache__/file.pyc")),
            (|entry| files::set_mtime(entry.join("a/file"), 2000), Some("a/file")),
            (|entry| files::make_executable(entry.join("a/file")), Some("a/file")),
            (|entry| files::write_atomic(entry.join("a/more"), b""), Some("a/more")),
            (|entry| files::remove_tree(entry.join("link")).and(files::symlink("b", entry.join("link"))), Some("link")),
        ];
        for (position, (change, expected)) in changes.into_iter().enumerate() {
            let (_guard, folder) = files::tests::scratch();
            let entry = folder.join("entry");
            fs_err::create_dir_all(entry.join("a/__pycache__")).unwrap();
            ["a/file", "a/__pycache__/file.pyc"].iter().for_each(|name| rewrite(&entry.join(name), "old").unwrap());
            files::symlink("a", entry.join("link")).unwrap();
            record(&entry, &mut Digests::default()).unwrap();
            change(&entry).unwrap();
            for _ in 0..2 {
                assert_eq!(first_change(&entry).unwrap().as_deref(), expected.map(Utf8Path::new), "change {position}");
            }
        }
    }
}
