//! The `[source]` table: where the code comes from, and its pin.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use spokeshave_digest::Sha256;

use crate::{CommitId, List, Problem, RecipeText, Version};

/// Where a source comes from, and what pins it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case", rename_all_fields = "kebab-case")]
pub enum Origin {
    /// `submodules` of `None` means all of them.
    Git {
        url: String,
        commit: CommitId,
        tree_sha256: Option<Sha256>,
        submodules: Option<Vec<String>>,
    },
    Archive {
        url: String,
        sha256: Sha256,
        commit: Option<CommitId>,
    },
    Pypi {
        name: String,
        version: Version,
        sha256: Sha256,
    },
    Path {
        path: String,
    },
}

/// The `[source]` table, after its keys were checked against each other.
#[derive(Debug, Clone)]
pub struct Source {
    pub origin: Origin,
    /// The project's folder inside the source.
    pub subdir: Option<String>,
    pub patches: Vec<String>,
    pub track: Option<Track>,
    /// The commit's time in UTC, as `YYYYMMDDhhmmss`.
    pub commit_date: Option<String>,
}

/// What `outdated` and `lock --rev latest` follow.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Track {
    Branch(String),
    /// The newest tag, or the newest release on the index.
    Latest,
}

impl Origin {
    pub fn commit(&self) -> Option<&CommitId> {
        match self {
            Self::Git { commit, .. } => Some(commit),
            Self::Archive { commit, .. } => commit.as_ref(),
            Self::Pypi { .. } | Self::Path { .. } => None,
        }
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct SourceTable {
    /// A repository's URL, or its path from the root. Needs `commit`
    git: Option<String>,
    /// The full commit id. With `url`, it must be the one that `git archive` recorded
    commit: Option<CommitId>,
    /// With `git`: the tree digest. The first `lock` or `build` writes it if it is missing
    tree_sha256: Option<Sha256>,
    /// With `git`: the commit's time in UTC, as `"YYYYMMDDhhmmss"`. `lock` writes it if `{commit-date}` is used
    commit_date: Option<String>,
    /// What `outdated` and `lock --rev latest` follow: a branch, or `"latest"` for the newest tag or PyPI release
    track: Option<String>,
    /// With `git`: the submodule paths to fetch. The default is all, recursively; `[]` is none
    submodules: Option<List<String>>,
    /// A tar, tar.gz, tar.xz or zip archive at an `https`, `http` or `file` URL. Needs `sha256`
    url: Option<String>,
    /// `NAME==VERSION`: that release's sdist, from your index. Needs `sha256`
    pypi: Option<String>,
    /// The archive's digest, as `sha256sum` prints it
    sha256: Option<Sha256>,
    /// A folder, relative to the root. It is digested on every build
    path: Option<String>,
    /// The folder that holds `pyproject.toml` or `setup.py`
    subdir: Option<String>,
    /// File names in `patches/NAME/`, applied in order. `NAME` is that of the file that lists them
    #[serde(default)]
    patches: List<String>,
}

impl SourceTable {
    pub(crate) fn resolve(self, file: &RecipeText) -> Result<Source, Problem> {
        let present = [
            ("git", self.git.is_some()),
            ("url", self.url.is_some()),
            ("pypi", self.pypi.is_some()),
            ("path", self.path.is_some()),
            ("commit", self.commit.is_some()),
            ("tree-sha256", self.tree_sha256.is_some()),
            ("submodules", self.submodules.is_some()),
            ("sha256", self.sha256.is_some()),
            ("commit-date", self.commit_date.is_some()),
            ("track", self.track.is_some()),
        ];
        let only = |allowed: &[&str]| match present.iter().find(|(key, is_set)| *is_set && !allowed.contains(key)) {
            Some((key, _)) => Err(file.problem(
                &["source", key],
                format!("`{key}` does not go with `{}`", allowed[0]),
                format!("a `{}` source takes `{}`", allowed[0], allowed.join("`, `")),
            )),
            None => Ok(()),
        };
        let missing = |key: &str, help: &str| file.problem(&["source"], format!("the source needs `{key}`"), help);
        let digest = self.sha256.ok_or_else(|| missing("sha256", "add the archive's digest, as `sha256sum` prints it"));
        let inside = |key: &str, path: &str| inner_path(file, &["source", key], path);

        let origin = if let Some(url) = self.git {
            only(&["git", "commit", "tree-sha256", "submodules", "commit-date", "track"])?;
            let commit = self.commit.ok_or_else(|| missing("commit", "add the full id of the commit to build"))?;
            let submodules = self.submodules.map(|paths| paths.iter().map(|path| inside("submodules", path)).collect());
            let (tree_sha256, submodules) = (self.tree_sha256, submodules.transpose()?);
            Origin::Git { url, commit, tree_sha256, submodules }
        } else if let Some(url) = self.url {
            only(&["url", "sha256", "commit"])?;
            Origin::Archive { url, sha256: digest?, commit: self.commit }
        } else if let Some(pin) = self.pypi {
            only(&["pypi", "sha256", "track"])?;
            let parsed = pin.split_once("==").filter(|(name, _)| crate::is_distribution_name(name.trim()));
            let Some((name, Ok(version))) = parsed.map(|(name, version)| (name.trim(), version.trim().parse())) else {
                return Err(file.problem(&["source", "pypi"], "this is not one release", "write `NAME==VERSION`"));
            };
            Origin::Pypi { name: crate::normalize_name(name), version, sha256: digest? }
        } else if let Some(path) = self.path {
            only(&["path"])?;
            Origin::Path { path: path.replace('\\', "/") }
        } else {
            return Err(file.problem(&["source"], "no source is named", "add one of `git`, `url`, `pypi` or `path`"));
        };
        let track = self.track.map(|name| if name == "latest" { Track::Latest } else { Track::Branch(name) });
        if matches!(&track, Some(Track::Branch(name)) if name.is_empty() || !matches!(origin, Origin::Git { .. })) {
            let help = "write `\"latest\"`, or with a `git` source a branch's name";
            return Err(file.problem(&["source", "track"], "this is nothing that the source could follow", help));
        }
        let is_date = |text: &String| text.len() == 14 && text.bytes().all(|byte| byte.is_ascii_digit());
        if !self.commit_date.iter().all(is_date) {
            let help = "remove it, and `spokeshave lock` writes it";
            return Err(file.problem(&["source", "commit-date"], "this is not a time of 14 digits", help));
        }
        Ok(Source {
            origin,
            subdir: self.subdir.map(|path| inside("subdir", &path)).transpose()?,
            patches: self.patches.iter().map(|path| inside("patches", path)).collect::<Result<_, _>>()?,
            track,
            commit_date: self.commit_date,
        })
    }
}

/// A relative path with `/` separators that stays inside its folder.
pub(crate) fn inner_path(file: &RecipeText, keys: &[&str], path: &str) -> Result<String, Problem> {
    if path.contains(char::is_control) {
        let help = "in double quotes a backslash starts an escape: use `/`, or 'single quotes'";
        return Err(file.problem(keys, format!("the path {path:?} holds a control character"), help));
    }
    let slashed = path.trim().replace('\\', "/");
    let parts: Vec<&str> = slashed.split('/').filter(|part| !["", "."].contains(part)).collect();
    if slashed.starts_with('/') || slashed.contains(':') || parts.contains(&"..") || parts.is_empty() {
        return Err(file.problem(
            keys,
            format!("`{path}` is not inside its folder"),
            "write a relative path without `..`",
        ));
    }
    Ok(parts.join("/"))
}
