//! Reads a folder on this machine as a tree.

use camino::Utf8Path;
use spokeshave_host::{HostError, files};
use walkdir::WalkDir;

use crate::intake::Intake;
use crate::tree::{Node, Tree};
use crate::{SourceError, paths};

/// Takes a path and whether it is a folder, and says whether to include it. A folder comes before its contents.
pub(crate) type Filter<'a> = dyn FnMut(&str, bool) -> Result<bool, SourceError> + 'a;

/// Leaves out empty folders, which the digest does not cover, and sockets and the like.
pub(crate) fn scan(dir: &Utf8Path, keep: &mut Filter) -> Result<Tree, SourceError> {
    scan_reusing(dir, &Tree::default(), keep)
}

/// Like [`scan`], but a file that `known` has is not read again.
pub(crate) fn scan_reusing(dir: &Utf8Path, known: &Tree, keep: &mut Filter) -> Result<Tree, SourceError> {
    let origin = format!("the folder `{dir}`");
    let mut intake = Intake::new(&origin, None);
    visit(dir, keep, &mut |path, entry| {
        let kind = entry.file_type();
        match known.nodes.get(path) {
            _ if entry.path().to_str().is_none() => {
                Err(intake.unusable(format!("the path `{path}` is not UTF-8 text")))
            }
            _ if kind.is_symlink() => {
                let target = files::utf8(fs_err::read_link(entry.path())?)?;
                intake.link(path.as_bytes(), with_slashes(target.as_str()).as_bytes())
            }
            _ if !kind.is_file() => Ok(()),
            Some(file @ Node::File { .. }) => intake.insert(path.as_bytes(), file.clone()),
            _ => {
                let mut file = fs_err::File::open(entry.path())?;
                intake.file(path.as_bytes(), files::is_executable(&file.metadata()?), &mut file)
            }
        }
    })?;
    intake.finish()
}

/// The paths of all that `keep` includes but folders. No file is read.
pub(crate) fn list(dir: &Utf8Path, keep: &mut Filter) -> Result<Vec<String>, SourceError> {
    let mut found = Vec::new();
    visit(dir, keep, &mut |path, _| {
        found.push(path.to_owned());
        Ok(())
    })?;
    Ok(found)
}

type OnEntry<'a> = dyn FnMut(&str, &walkdir::DirEntry) -> Result<(), SourceError> + 'a;

fn visit(dir: &Utf8Path, keep: &mut Filter, on_entry: &mut OnEntry) -> Result<(), SourceError> {
    if !dir.is_dir() {
        return Err(SourceError::NoFolder { dir: dir.to_owned() });
    }
    let mut walk = WalkDir::new(dir).min_depth(1).into_iter();
    while let Some(entry) = walk.next() {
        let entry = entry.map_err(HostError::from)?;
        let (is_dir, relative) = (entry.file_type().is_dir(), entry.path().strip_prefix(dir));
        let path = with_slashes(&relative.map_err(std::io::Error::other)?.to_string_lossy());
        let is_kept = !paths::is_in_git_folder(&path) && keep(&path, is_dir)?;
        match (is_kept, is_dir) {
            (false, true) => walk.skip_current_dir(),
            (true, false) => on_entry(&path, &entry)?,
            _ => {}
        }
    }
    Ok(())
}

pub(crate) fn with_slashes(path: &str) -> String {
    path.replace(std::path::MAIN_SEPARATOR, "/")
}

/// The first bytes of a regular file. Reading a pipe would never end.
pub(crate) fn start_of(file: &Utf8Path) -> Vec<u8> {
    file.is_file().then(|| files::read_up_to(file, 512).ok()).flatten().unwrap_or_default()
}
