//! The files of a project that people keep secrets in.

use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::{Host, files};

use super::listing::{git_answer, repository_around};
use crate::gitignore::Ignores;

/// Copying a folder gives its files times that lie this far apart at most.
const TIME_TO_COPY: Duration = Duration::from_secs(60);

pub(super) fn is_for_secrets(name: &str) -> bool {
    let is_example = name.split(['.', '-', '_']).any(|word| ["example", "sample", "template", "dist"].contains(&word));
    [".envrc", ".netrc", ".pypirc", ".git-credentials"].contains(&name)
        || ((name.starts_with(".env.") || name.rsplit_once('.').is_some_and(|(_, end)| end == "env")) && !is_example)
}

/// Whether a file of `dir` that git does not track is one that its user keeps secrets in, such as `.env`.
pub fn is_users_secret_file(dir: &Utf8Path, name: &str) -> bool {
    is_for_secrets(name) && !came_with_sdist(dir, name)
}

/// Whether `dir` is an unpacked sdist, and the file was not written after that was made.
pub(super) fn came_with_sdist(dir: &Utf8Path, path: &str) -> bool {
    let time = |path: &str| dir.join(path).metadata().and_then(|file| file.modified()).ok();
    time("PKG-INFO").zip(time(path)).is_some_and(|(made, written)| written <= made + TIME_TO_COPY)
}

/// Git's settings for the repository around `folder`, and the untracked files such as `.env` from there up to its top.
/// A folder that cannot be read adds nothing.
pub fn files_with_secrets(host: &Host, folder: &Utf8Path) -> Vec<Utf8PathBuf> {
    let Ok(folder) = files::canonicalize(folder) else { return Vec::new() };
    let top = repository_around(&folder).unwrap_or(&folder);
    let answer = |dir: &Utf8Path, args: &[&str]| git_answer(host, dir, args).ok().flatten().unwrap_or_default();
    let settings = answer(top, &["rev-parse", "--git-path", "config"]);
    let mut found = Vec::from_iter(settings.lines().map(|path| top.join(path)));
    for dir in folder.ancestors().take_while(|dir| dir.starts_with(top)) {
        let mut rules = Ignores::default();
        // Without its rules, no file of the folder is taken for public.
        let _ = rules.load(dir, "");
        let is_private = |name: &str| {
            is_users_secret_file(dir, name)
                && !rules.includes_by_name(name)
                && answer(dir, &["--literal-pathspecs", "ls-files", "--", name]).is_empty()
        };
        let entries = dir.read_dir_utf8().into_iter().flatten().flatten();
        found.extend(entries.filter(|entry| is_private(entry.file_name())).map(camino::Utf8DirEntry::into_path));
    }
    found
}
