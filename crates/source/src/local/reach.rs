//! Which of the user's files a recipe or a source's links may bring into a build. They are copied before any sandbox applies.

use camino::Utf8Path;
use spokeshave_host::{Host, files, system_folders};

/// Whether the real path `target` is in one of `folders`, in a repository around one, or in a folder of `--allow-read`.
pub(super) fn holds(host: &Host, folders: &[&Utf8Path], target: &Utf8Path) -> bool {
    let real = Vec::from_iter(folders.iter().filter_map(|folder| files::canonicalize(folder).ok()));
    // A repository of dotfiles has the whole home folder in it.
    let is_repository = |folder: &&Utf8Path| folder.join(".git").exists() && !is_above_home(host, folder);
    let repositories = real.iter().flat_map(|folder| folder.ancestors().filter(is_repository)).map(Utf8Path::to_owned);
    let allowed = host.policy.allowed.iter().filter_map(|folder| files::canonicalize(folder).ok());
    real.iter().cloned().chain(repositories).chain(allowed).any(|folder| target.starts_with(folder))
}

/// Whether the real path `target` is among the system's software, which the sandbox shows to every build.
pub(super) fn is_the_systems(target: &Utf8Path) -> bool {
    let holds = |folder| files::canonicalize(folder).is_ok_and(|folder| target.starts_with(folder));
    cfg!(unix) && system_folders().iter().any(holds)
}

pub(super) fn is_above_home(host: &Host, folder: &Utf8Path) -> bool {
    let home = host.env.non_empty("HOME").or(host.env.non_empty("USERPROFILE"));
    home.and_then(|home| files::canonicalize(home).ok()).is_some_and(|home| home.starts_with(folder))
}
