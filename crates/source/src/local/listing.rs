//! The files of a folder that git does not ignore.
//!
//! In a repository the git program lists them, since only it reads every kind of index and all of the user's settings.
//! Elsewhere the `.gitignore` files alone decide.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::UNIX_EPOCH,
};

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::{Host, Invocation, files};

use crate::gitignore::Ignores;
use crate::{SourceError, git, paths, walk};

const HEAD: &str = "HEAD";
const SUBMODULE_MODE: &str = "160000";

/// Paths of files and links. A tracked one may have been deleted.
#[derive(Default)]
pub(super) struct Listing {
    pub(super) tracked: BTreeSet<String>,
    pub(super) untracked: Vec<String>,
    /// Whether the commit that is checked out has any of the folder's files.
    pub(super) has_commit: bool,
    /// The tracked files that are as in that commit.
    pub(super) as_committed: BTreeSet<String>,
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
        let mut pending = vec![(String::new(), HEAD.to_owned())];
        while let Some((at, commit)) = pending.pop() {
            let folder = dir.join(&at);
            // git lists nothing in a folder that is itself ignored, although the recipe asks for its files.
            let found = match ask_git(host, &folder)?.filter(|found| !found.is_empty()) {
                Some(found) => found,
                None => by_gitignore_files(host, &folder, root, excluded)?,
            };
            let committed = committed_blobs(host, &folder, &commit)?;
            listing.has_commit |= at.is_empty() && !committed.is_empty();
            for (kind, path) in found {
                let (in_commit, path) = (committed.get(&path), paths::join(&at, &path));
                if excluded.iter().any(|own| own.starts_with(dir) && own != dir && dir.join(&path).starts_with(own)) {
                    continue;
                }
                match kind {
                    // A submodule that was moved on differs from the commit that its parent records.
                    Kind::Repository if is_folder(&dir.join(&path)) => {
                        pending.push((path, in_commit.map_or(HEAD, String::as_str).to_owned()))
                    }
                    Kind::Repository => drop(listing.tracked.insert(path)),
                    Kind::Tracked { blob, time } => {
                        if in_commit == Some(&blob) && !is_edited(&dir.join(&path), &blob, &time) {
                            listing.as_committed.insert(path.clone());
                        }
                        listing.tracked.insert(path);
                    }
                    Kind::Untracked => listing.untracked.push(path),
                }
            }
        }
        Ok(listing)
    }

    pub(super) fn paths(&self) -> BTreeSet<&str> {
        self.tracked.iter().chain(&self.untracked).map(String::as_str).collect()
    }

    /// The rules of the `.gitignore` files that the folder itself has.
    pub(super) fn own_rules(&self, dir: &Utf8Path) -> Result<Ignores, SourceError> {
        let mut rules = Ignores::default();
        let files = self.paths().into_iter().filter(|path| paths::name(path) == ".gitignore");
        // One that git ignores counts too.
        for folder in files.map(paths::folder).chain([""]) {
            rules.load(dir, folder)?;
        }
        Ok(rules)
    }
}

/// Whether a file differs from its entry in git's index. `git status` would tell too, but it runs the repository's filters.
fn is_edited(file: &Utf8Path, blob: &str, indexed_time: &str) -> bool {
    let Some(found) = file.symlink_metadata().ok().filter(std::fs::Metadata::is_file) else { return false };
    let time = found.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
    if format!("{}:{}", time.as_secs(), time.subsec_nanos()) == indexed_time {
        return false;
    }
    let bytes = fs_err::read(file).unwrap_or_default();
    let differs =
        |bytes: &[u8]| !git2::Oid::hash_object(git2::ObjectType::Blob, bytes).is_ok_and(|id| id.to_string() == blob);
    let with_lf = || (0..bytes.len()).filter(|at| !bytes[*at..].starts_with(b"\r\n")).map(|at| bytes[at]);
    differs(&bytes) && differs(&Vec::from_iter(with_lf()))
}

/// The blob of each file below `dir` in `commit`, and the commit of each submodule. Empty where there is no such commit.
fn committed_blobs(host: &Host, dir: &Utf8Path, commit: &str) -> Result<BTreeMap<String, String>, SourceError> {
    let listed = git_answer(host, dir, &["ls-tree", "-r", "-z", commit])?.unwrap_or_default();
    let entries = listed.split('\0').filter_map(|entry| entry.split_once('\t'));
    Ok(entries.filter_map(|(fields, path)| Some((path.to_owned(), fields.rsplit(' ').next()?.to_owned()))).collect())
}

enum Kind {
    /// With the blob and the modification time that git's index has.
    Tracked {
        blob: String,
        time: String,
    },
    Untracked,
    /// A submodule, or any other repository inside the folder. It has a list of its own.
    Repository,
}

/// `None` outside a repository.
fn ask_git(host: &Host, dir: &Utf8Path) -> Result<Option<Vec<(Kind, String)>>, SourceError> {
    let Some(git) = git_in(host, dir)? else { return Ok(None) };
    let output = git
        .args(["ls-files", "-z", "-t", "--stage", "--debug", "--cached", "--others", "--exclude-standard"])
        .output()?;
    match output.success() {
        true => {}
        false if output.stderr_text().contains("not a git repository") => return Ok(None),
        false => return Err(SourceError::Listing { dir: dir.to_owned(), reason: output.stderr_end() }),
    }
    let entry = |(line, next): (&str, &str)| match without_details(line).strip_prefix("? ") {
        Some(path) => match path.strip_suffix('/') {
            Some(folder) => Some((Kind::Repository, folder.to_owned())),
            None => Some((Kind::Untracked, path.to_owned())),
        },
        None => without_details(line).split_once('\t').map(|(fields, path)| {
            let time = next.lines().find_map(|detail| detail.strip_prefix("  mtime: ")).unwrap_or_default().to_owned();
            let kind = match Vec::from_iter(fields.split(' '))[..] {
                [_, mode, blob, _] if mode != SUBMODULE_MODE => Kind::Tracked { blob: blob.to_owned(), time },
                _ => Kind::Repository,
            };
            (kind, path.trim_end_matches('/').to_owned())
        }),
    };
    // Inside a submodule that is not checked out, git lists the folder itself.
    let text = String::from_utf8_lossy(&output.stdout);
    Ok(Some(text.split('\0').zip(text.split('\0').skip(1)).filter_map(entry).filter(|(_, path)| path != ".").collect()))
}

/// `--debug` puts indented lines after the NUL of each entry, and so before the next.
fn without_details(mut entry: &str) -> &str {
    while let Some((_, rest)) = entry.split_once('\n').filter(|_| entry.starts_with(' ')) {
        entry = rest;
    }
    entry
}

fn by_gitignore_files(
    host: &Host,
    dir: &Utf8Path,
    root: &Utf8Path,
    excluded: &[Utf8PathBuf],
) -> Result<Vec<(Kind, String)>, SourceError> {
    let (mut ignores, top, at) = ignores_above(host, dir, root)?;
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
fn ignores_above(host: &Host, dir: &Utf8Path, root: &Utf8Path) -> Result<(Ignores, Utf8PathBuf, String), SourceError> {
    let root = files::canonicalize(root).ok().filter(|root| dir.starts_with(root));
    let candidates = [repository_around(dir), root.as_deref()].into_iter().flatten();
    let top = candidates.min_by_key(|top| top.as_str().len()).unwrap_or(dir).to_owned();
    let from_top = |folder: &Utf8Path| {
        walk::with_slashes(folder.strip_prefix(&top).map_or("", Utf8Path::as_str)).trim_end_matches('/').to_owned()
    };
    let at = from_top(dir);
    let mut ignores = Ignores::default();
    for folder in paths::parents(&at).chain([""]).filter(|folder| *folder != at) {
        ignores.load_above(&top, folder, &at)?;
    }
    if let Some(repository) = repository_around(dir) {
        for file in users_excludes(host, repository)? {
            ignores.load_excludes(&file, &from_top(repository), &at)?;
        }
    }
    Ok((ignores, top, at))
}

/// The repository's `info/exclude`, and then the user's file for all repositories.
fn users_excludes(host: &Host, repository: &Utf8Path) -> Result<Vec<Utf8PathBuf>, SourceError> {
    let own = git_answer(host, repository, &["rev-parse", "--git-path", "info/exclude"])?;
    let configured = git_answer(host, repository, &["config", "--path", "core.excludesFile"])?;
    let home = || ["HOME", "USERPROFILE"].into_iter().find_map(|name| host.env.non_empty(name));
    let settings =
        host.env.non_empty("XDG_CONFIG_HOME").map(str::to_owned).or_else(|| Some(format!("{}/.config", home()?)));
    let global = configured.or(settings.map(|folder| folder + "/git/ignore"));
    Ok(own.iter().chain(&global).map(|path| repository.join(path.trim_end())).collect())
}

/// Whether git ignores the file or folder that a link of `source` leads to. The recipe asks for `source`, so a folder
/// around that may be ignored as a whole. No other folder may.
pub(super) fn is_ignored(
    host: &Host,
    target: &Utf8Path,
    source: &Utf8Path,
    root: &Utf8Path,
) -> Result<bool, SourceError> {
    let (Some(dir), Some(name)) = (target.parent(), target.file_name()) else { return Ok(false) };
    if target.is_file()
        && ask_git(host, dir)?.is_some_and(|found| !found.is_empty() && found.iter().all(|(_, path)| path != name))
    {
        return Ok(true);
    }
    let shared = target.ancestors().find(|folder| source.starts_with(folder));
    let start = shared
        .filter(|folder| repository_around(folder).is_some())
        .or(repository_around(target))
        .or(shared)
        .unwrap_or(dir);
    let below = walk::with_slashes(target.strip_prefix(start).map_or("", Utf8Path::as_str));
    if below.is_empty() {
        return Ok(false);
    }
    let (mut ignores, top, at) = ignores_above(host, start, root)?;
    for part in paths::parents(&below).chain([below.as_str()]) {
        let path = paths::join(&at, part);
        ignores.load(&top, paths::folder(&path))?;
        if ignores.matches(&path, start.join(part).is_dir()) {
            // No rule applies to what git tracks, or to the inside of a submodule.
            let leads_there = |path: &Utf8Path| path.starts_with(&below) || Utf8Path::new(&below).starts_with(path);
            return Ok(!ask_git(host, start)?
                .unwrap_or_default()
                .iter()
                .any(|(_, path)| leads_there(Utf8Path::new(path))));
        }
    }
    Ok(false)
}

/// Whether a file of a repository is not as in the commit that is checked out.
pub(super) fn differs_from_commit(host: &Host, file: &Utf8Path) -> Result<bool, SourceError> {
    let (Some(dir), Some(name)) = (file.parent(), file.file_name()) else { return Ok(false) };
    if git_answer(host, dir, &["rev-parse", "--verify", "--quiet", HEAD])?.is_none() {
        return Ok(false);
    }
    let committed = committed_blobs(host, dir, HEAD)?;
    let entry = ask_git(host, dir)?.unwrap_or_default().into_iter().find(|(_, path)| path == name);
    Ok(match entry {
        Some((Kind::Tracked { blob, time }, _)) => committed.get(name) != Some(&blob) || is_edited(file, &blob, &time),
        other => other.is_some(),
    })
}

/// `None` outside a repository, and where git has no answer.
pub(super) fn git_answer(host: &Host, dir: &Utf8Path, args: &[&str]) -> Result<Option<String>, SourceError> {
    let output = git_in(host, dir)?.map(|git| git.args(args).output()).transpose()?;
    Ok(output.filter(|output| output.success()).map(|output| String::from_utf8_lossy(&output.stdout).into_owned()))
}

/// git, for commands that read no file's contents and write nothing. `None` outside a repository.
fn git_in(host: &Host, dir: &Utf8Path) -> Result<Option<Invocation>, SourceError> {
    let Some(top) = repository_around(dir) else { return Ok(None) };
    if host.env.which("git").is_none() {
        let reason = "it is in a repository, and git is not installed".to_owned();
        return Err(SourceError::Listing { dir: dir.to_owned(), reason });
    }
    // A repository's settings are its author's code. With these, such commands run no hook or pager and fetch nothing.
    let git = git::program(host, dir).env("GIT_ALLOW_PROTOCOL", "").args(["--no-pager", "-c", "core.fsmonitor="]);
    // So the repository may be another user's, which git accepts once it is named.
    let named = ["--git-dir".to_owned(), top.join(".git").into_string(), "--work-tree".to_owned(), top.to_string()];
    Ok(Some(if is_shared_by_all(top) { git } else { git.args(named) }))
}

/// In a folder such as `/tmp`, anyone could plant a repository that tracks the user's ignored files.
fn is_shared_by_all(folder: &Utf8Path) -> bool {
    #[cfg(unix)]
    return folder.metadata().is_ok_and(|found| std::os::unix::fs::MetadataExt::mode(&found) & 0o1000 != 0);
    #[cfg(not(unix))]
    return folder.parent().is_none();
}

pub(super) fn repository_around(dir: &Utf8Path) -> Option<&Utf8Path> {
    dir.ancestors().find(|folder| folder.join(".git").exists())
}

fn is_folder(path: &Utf8Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}
