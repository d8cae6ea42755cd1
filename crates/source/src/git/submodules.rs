//! Which submodules to fetch, and from where.

use std::collections::BTreeSet;

use camino::Utf8Path;
use git2::{Config, Repository};
use spokeshave_host::redact;

use super::remote::is_local;
use crate::{SourceError, paths};

/// The submodules that a recipe asks for. `None` is all.
pub(crate) struct Selection(Option<BTreeSet<String>>);

impl Selection {
    pub(crate) fn new(listed: Option<&[String]>) -> Result<Self, SourceError> {
        let clean = |path: &String| paths::clean(path.as_bytes()).map_err(|reason| refusal(path, reason));
        listed.map(|listed| listed.iter().map(clean).collect()).transpose().map(Self)
    }

    /// The selection's part of the store key.
    pub(crate) fn key(&self) -> String {
        serde_json::json!(self.0).to_string()
    }

    pub(super) fn wants(&self, path: &str) -> bool {
        self.0.as_ref().is_none_or(|listed| listed.iter().any(|one| one == path || paths::below(path, one).is_some()))
    }

    /// A misspelt path would otherwise leave a folder empty with no error.
    pub(super) fn check_against(&self, offered: &[String]) -> Result<(), SourceError> {
        match self.0.iter().flatten().find(|path| !offered.contains(path)) {
            Some(path) if offered.is_empty() => Err(refusal(path, "the commit has no submodules")),
            Some(path) => Err(refusal(path, format!("the commit has only `{}`", offered.join("`, `")))),
            None => Ok(()),
        }
    }
}

/// The address that the parent's `.gitmodules` gives for the submodule at `path` in the source.
pub(super) fn url(
    repository: &Repository,
    tree: &git2::Tree,
    parent_url: &str,
    parent_path: &str,
    path: &str,
    scratch: &Utf8Path,
) -> Result<String, SourceError> {
    let unlisted = || refusal(path, "`.gitmodules` gives no address for it");
    // libgit2 parses configuration only from a file.
    let file = scratch.join("gitmodules");
    fs_err::write(&file, repository.find_blob(tree.get_name(".gitmodules").ok_or_else(unlisted)?.id())?.content())?;
    let config = Config::open(file.as_std_path()).map_err(|error| refusal(path, error.message()))?;
    let mut listed = None;
    config.entries(None)?.for_each(|entry| {
        if let Some(section) = entry.name().ok().and_then(|name| name.strip_suffix(".path"))
            && entry.has_value()
            && paths::clean(entry.value_bytes()).is_ok_and(|own| paths::join(parent_path, &own) == path)
        {
            listed = config.get_string(&format!("{section}.url")).ok();
        }
    })?;
    let listed = listed.ok_or_else(unlisted)?;
    let url = resolve(parent_url, &listed);
    // As in git, a remote repository's submodule may not name a local path or a transport helper.
    let names_helper = url.split_once("::").is_some_and(|(name, _)| !name.contains([':', '/', '[']));
    if names_helper || (is_local(&url) && !is_local(parent_url)) {
        return Err(refusal(path, format!("its address `{}` is not that of a server", redact(&listed))));
    }
    Ok(url)
}

/// Resolves `./` and `../` as git does: against the parent's whole address, as if it were a folder.
fn resolve(parent: &str, url: &str) -> String {
    if !url.starts_with("./") && !url.starts_with("../") {
        return url.to_owned();
    }
    let (mut base, mut rest, mut separator) = (parent.trim_end_matches('/'), url, "/");
    loop {
        if let Some(shorter) = rest.strip_prefix("./") {
            rest = shorter;
        } else if let Some(shorter) = rest.strip_prefix("../")
            && let Some(cut) = base.rfind(['/', '\\']).or_else(|| base.rfind(':'))
        {
            // `host:repository` keeps its colon.
            separator = if base[cut..].starts_with(':') { ":" } else { "/" };
            (base, rest) = (&base[..cut], shorter);
        } else {
            return format!("{base}{separator}{rest}");
        }
    }
}

fn refusal(path: &str, reason: impl Into<String>) -> SourceError {
    SourceError::Submodule { path: path.to_owned(), reason: reason.into() }
}

#[cfg(test)]
mod tests {
    use super::resolve;

    #[test]
    fn relative_addresses_resolve_as_in_git() {
        for (parent, url, expected) in [
            ("https://h/a/b.git/", "../c.git", "https://h/a/c.git"),
            ("https://h/a/b", "./../../x/y", "https://h/x/y"),
            ("https://h/a/b", "./c", "https://h/a/b/c"),
            ("git@h:a/b", "../../x/y", "git@h:x/y"),
            (r"C:\repos\a", "../b", r"C:\repos/b"),
            ("/repos/a", "https://h/b", "https://h/b"),
        ] {
            assert_eq!(resolve(parent, url), expected);
        }
    }
}
