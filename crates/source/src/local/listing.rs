//! The files of a folder that git does not ignore.
//!
//! In a repository the git program lists them, since only it reads every kind of index and all of the user's settings.
//! Elsewhere the `.gitignore` files alone decide.

use std::collections::{BTreeMap, BTreeSet};

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::{Host, Output, files};

use crate::gitignore::Ignores;
use crate::{SourceError, git, paths, walk};

const SUBMODULE_MODE: &str = "160000";

/// Paths of files and links. A tracked one may have been deleted.
#[derive(Default)]
pub(super) struct Listing {
    /// Each with the id of the blob that git's index has for it.
    pub(super) tracked: BTreeMap<String, String>,
    pub(super) untracked: Vec<String>,
}

impl Listing {
    /// `dir` and `excluded` are real paths. `root` is that of [`super::LocalFolder`].
    pub(super) fn of(
        host: &Host,
        dir: &Utf8Path,
        root: &Utf8Path,
        excluded: &[Utf8PathBuf],
    ) -> Result<Self, SourceError> {
        let mut listing = Self::default();
        let mut pending = vec![String::new()];
        while let Some(at) = pending.pop() {
            let folder = dir.join(&at);
            // git lists nothing in a folder that is itself ignored, although the recipe asks for its files.
            let found = match ask_git(host, &folder)?.filter(|found| !found.is_empty()) {
                Some(found) => found,
                None => by_gitignore_files(&folder, root, excluded)?,
            };
            for (kind, path) in found {
                let path = paths::join(&at, &path);
                if excluded.iter().any(|own| own.starts_with(dir) && own != dir && dir.join(&path).starts_with(own)) {
                    continue;
                }
                match kind {
                    Kind::Repository if is_folder(&dir.join(&path)) => pending.push(path),
                    Kind::Repository => drop(listing.tracked.insert(path, String::new())),
                    Kind::Tracked { blob } => drop(listing.tracked.insert(path, blob)),
                    Kind::Untracked => listing.untracked.push(path),
                }
            }
        }
        Ok(listing)
    }

    pub(super) fn paths(&self) -> BTreeSet<&str> {
        self.tracked.keys().chain(&self.untracked).map(String::as_str).collect()
    }

    /// Whether a tracked text file differs from git's index. `git status` would tell too, but it runs the repository's filters.
    pub(super) fn is_edited(&self, dir: &Utf8Path, path: &str) -> bool {
        let bytes = dir.join(path).is_file().then(|| fs_err::read(dir.join(path)).ok()).flatten();
        let Some((blob, bytes)) = self.tracked.get(path).zip(bytes) else { return false };
        let with_lf = String::from_utf8_lossy(&bytes).replace("\r\n", "\n");
        [bytes.as_slice(), with_lf.as_bytes()].iter().all(|text| {
            let id = git2::Oid::hash_object(git2::ObjectType::Blob, text).map(|id| id.to_string());
            id.is_ok_and(|id| id.len() == blob.len() && id != *blob)
        })
    }
}

enum Kind {
    Tracked {
        blob: String,
    },
    Untracked,
    /// A submodule, or any other repository inside the folder. It has a list of its own.
    Repository,
}

/// `None` outside a repository.
fn ask_git(host: &Host, dir: &Utf8Path) -> Result<Option<Vec<(Kind, String)>>, SourceError> {
    let args = ["ls-files", "-z", "-t", "--stage", "--cached", "--others", "--exclude-standard"];
    let Some(output) = run_git(host, dir, &args)? else { return Ok(None) };
    let entry = |line: &str| match line.strip_prefix("? ") {
        Some(path) => match path.strip_suffix('/') {
            Some(folder) => Some((Kind::Repository, folder.to_owned())),
            None => Some((Kind::Untracked, path.to_owned())),
        },
        None => line.split_once('\t').map(|(fields, path)| {
            let kind = match Vec::from_iter(fields.split(' '))[..] {
                [_, mode, blob, _] if mode != SUBMODULE_MODE => Kind::Tracked { blob: blob.to_owned() },
                _ => Kind::Repository,
            };
            (kind, path.trim_end_matches('/').to_owned())
        }),
    };
    // Inside a submodule that is not checked out, git lists the folder itself.
    let text = String::from_utf8_lossy(&output.stdout);
    Ok(Some(text.split('\0').filter_map(entry).filter(|(_, path)| path != ".").collect()))
}

fn by_gitignore_files(
    dir: &Utf8Path,
    root: &Utf8Path,
    excluded: &[Utf8PathBuf],
) -> Result<Vec<(Kind, String)>, SourceError> {
    let (mut ignores, top, at) = ignores_above(dir, root)?;
    ignores.load(&top, &at)?;
    let mut repositories = Vec::new();
    let files = walk::list(dir, &mut |path, is_dir| {
        let from_top = paths::join(&at, path);
        if ignores.matches(&from_top, is_dir) || excluded.contains(&dir.join(path)) {
            return Ok(false);
        }
        if is_dir && dir.join(path).join(".git").exists() {
            repositories.push((Kind::Repository, path.to_owned()));
            return Ok(false);
        }
        if is_dir {
            ignores.load(&top, &from_top)?;
        }
        Ok(true)
    })?;
    Ok(files.into_iter().map(|path| (Kind::Untracked, path)).chain(repositories).collect())
}

/// The rules of the folders above `dir`, the outermost such folder, and the path of `dir` from there.
fn ignores_above(dir: &Utf8Path, root: &Utf8Path) -> Result<(Ignores, Utf8PathBuf, String), SourceError> {
    let root = files::canonicalize(root).ok().filter(|root| dir.starts_with(root));
    let candidates = [repository_around(dir), root.as_deref()].into_iter().flatten();
    let top = candidates.min_by_key(|top| top.as_str().len()).unwrap_or(dir).to_owned();
    let at = walk::with_slashes(dir.strip_prefix(&top).map_or("", Utf8Path::as_str)).trim_end_matches('/').to_owned();
    let mut ignores = Ignores::default();
    for folder in paths::parents(&at).chain([""]).filter(|folder| *folder != at) {
        ignores.load_above(&top, folder, &at)?;
    }
    Ok((ignores, top, at))
}

/// Whether an ignore rule names this file. One in a folder that is ignored as a whole counts only if a rule names it too.
pub(super) fn is_ignored(host: &Host, file: &Utf8Path, root: &Utf8Path) -> Result<bool, SourceError> {
    let (Some(dir), Some(name)) = (file.parent(), file.file_name()) else { return Ok(false) };
    if let Some(found) = ask_git(host, dir)?.filter(|found| !found.is_empty()) {
        return Ok(found.iter().all(|(_, path)| path != name));
    }
    let (mut ignores, top, at) = ignores_above(dir, root)?;
    ignores.load(&top, &at)?;
    Ok(ignores.matches(&paths::join(&at, name), false))
}

/// `None` outside a repository.
fn run_git(host: &Host, dir: &Utf8Path, args: &[&str]) -> Result<Option<Output>, SourceError> {
    if repository_around(dir).is_none() {
        return Ok(None);
    }
    let failed = |reason| SourceError::Listing { dir: dir.to_owned(), reason };
    if host.env.which("git").is_none() {
        return Err(failed("it is in a repository, and git is not installed".to_owned()));
    }
    // A repository's settings are its author's code. With these two, listing runs no hook and fetches nothing.
    let git = git::program(host, dir).env("GIT_ALLOW_PROTOCOL", "").args(["-c", "core.fsmonitor="]);
    let output = git.args(args).output()?;
    match output.success() {
        true => Ok(Some(output)),
        false if output.stderr_text().contains("not a git repository") => Ok(None),
        false => Err(failed(output.stderr_end())),
    }
}

fn repository_around(dir: &Utf8Path) -> Option<&Utf8Path> {
    dir.ancestors().find(|folder| folder.join(".git").exists())
}

fn is_folder(path: &Utf8Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}
