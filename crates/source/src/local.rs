//! Folders on this machine as trees.

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::{HostError, files};
use walkdir::WalkDir;

use crate::gitignore::Ignores;
use crate::intake::Intake;
use crate::tree::{Node, Tree};
use crate::{SourceError, paths};

/// A project's files, less its build products: what its own `.gitignore` files name, `__pycache__` and `exclude`.
pub(crate) fn scan_project(dir: &Utf8Path, exclude: &[Utf8PathBuf]) -> Result<Tree, SourceError> {
    let dir = files::canonicalize(dir).map_err(|_| SourceError::NoFolder { dir: dir.to_owned() })?;
    // For an excluded symlink, exclude both the link and its target.
    let link = |path: &Utf8PathBuf| Some(files::canonicalize(path.parent()?).ok()?.join(path.file_name()?));
    let exclude: Vec<_> =
        exclude.iter().flat_map(|path| [files::canonicalize(path).ok(), link(path)]).flatten().collect();
    let mut ignores = Ignores::default();
    ignores.load(&dir, "")?;
    scan(&dir, &mut |path, is_dir| {
        let is_product = path.rsplit('/').next() == Some("__pycache__") || ignores.matches(path, is_dir);
        let keep = !is_product && !exclude.contains(&dir.join(path));
        if keep && is_dir {
            ignores.load(&dir, path)?;
        }
        Ok(keep)
    })
}

/// Takes a path and whether it is a folder, and says whether to include it. A folder comes before its contents.
pub(crate) type Filter<'a> = dyn FnMut(&str, bool) -> std::io::Result<bool> + 'a;

/// Leaves out empty folders, which the digest does not cover, and sockets and the like.
pub(crate) fn scan(dir: &Utf8Path, keep: &mut Filter) -> Result<Tree, SourceError> {
    if !dir.is_dir() {
        return Err(SourceError::NoFolder { dir: dir.to_owned() });
    }
    let origin = format!("the folder `{dir}`");
    let mut intake = Intake::new(&origin, None);
    let mut walk = WalkDir::new(dir).min_depth(1).into_iter();
    while let Some(entry) = walk.next() {
        let entry = entry.map_err(HostError::from)?;
        let (kind, relative) = (entry.file_type(), entry.path().strip_prefix(dir).map_err(std::io::Error::other)?);
        let path = with_slashes(&relative.to_string_lossy());
        if paths::is_in_git_folder(&path) || !keep(&path, kind.is_dir())? {
            if kind.is_dir() {
                walk.skip_current_dir();
            }
        } else if relative.to_str().is_none() {
            return Err(intake.unusable(format!("the path `{path}` is not UTF-8 text")));
        } else if kind.is_symlink() {
            let target = files::utf8(fs_err::read_link(entry.path())?)?;
            intake.link(path.as_bytes(), with_slashes(target.as_str()).as_bytes())?;
        } else if kind.is_file() {
            let mut file = fs_err::File::open(entry.path())?;
            intake.file(path.as_bytes(), files::is_executable(&file.metadata()?), &mut file)?;
        }
    }
    intake.finish()
}

fn with_slashes(path: &str) -> String {
    path.replace(std::path::MAIN_SEPARATOR, "/")
}

/// Copies a scanned folder's files into `objects`, named by digest.
pub(crate) fn copy_contents(dir: &Utf8Path, tree: &Tree, objects: &Utf8Path) -> Result<(), SourceError> {
    for (path, node) in &tree.nodes {
        if let Node::File { sha256, .. } = node {
            let path = dir.join(path);
            let mut object = fs_err::File::create(objects.join(sha256.as_str()))?;
            if files::copy_with_digest(&mut fs_err::File::open(&path)?, &mut object)? != *sha256 {
                return Err(SourceError::Changed { path });
            }
        }
    }
    Ok(())
}
