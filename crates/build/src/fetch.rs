//! Gets a project's source: from vendored inputs if they have it, and else from where the recipe says.

use camino::Utf8PathBuf;
use spokeshave_recipe::{Origin, Problem};
use spokeshave_source::{Fetch, Fetched, Pin};

use crate::{BuildError, Pins, Result};

impl Pins<'_> {
    pub(crate) fn fetch(&self) -> Result<Fetched> {
        self.session.stage(&self.project.recipe.name, "fetching the source");
        let recorded = self.project.recorded().map(|statement| &statement.inputs().source);
        let pinned = match &self.project.recipe.source.origin {
            Origin::Git { tree_sha256, .. } => tree_sha256.as_ref().map(ToString::to_string),
            _ => None,
        };
        let expected = pinned.or(recorded.map(|source| source.tree_sha256.clone()));
        let vendored = self
            .session
            .options
            .vendored
            .as_ref()
            .zip(expected.as_ref())
            .and_then(|(vendor, tree)| vendor.trees.get(tree));
        let pin = match vendored {
            Some(tree) => Pin::Archive { url: String::new(), sha256: tree.archive.to_string(), commit: None },
            None => self.pin()?,
        };
        let mut fetched = self.fetching(|fetch| Ok(fetch.fetch(&pin)?))?;
        if let Some(tree) = vendored {
            fetched.commit = match &self.project.recipe.source.origin {
                Origin::Git { commit, .. } => Some(commit.to_string()),
                _ => tree.commit.clone(),
            };
            fetched.submodules = tree.submodules.clone();
        }
        match expected.filter(|expected| *expected != fetched.tree_sha256) {
            None => Ok(fetched),
            Some(expected) => {
                let message =
                    format!("the source's tree digest is {}, but {expected} is recorded", fetched.tree_sha256);
                Err(Problem::new(message, "get the very source that the wheel was built from").into())
            }
        }
    }

    /// The file of a `url` or `pypi` source.
    pub(crate) fn source_archive(&self) -> Result<Utf8PathBuf> {
        match self.pin()? {
            Pin::Archive { url, sha256, .. } => self.fetching(|fetch| Ok(fetch.archive_file(&url, &sha256)?)),
            _ => Err(BuildError::failed("the source is no archive", "report this as a bug")),
        }
    }

    fn fetching<T>(&self, work: impl FnOnce(&Fetch) -> Result<T>) -> Result<T> {
        self.session.fetching(&self.project.recipe.name, work)
    }

    fn pin(&self) -> Result<Pin> {
        let (session, root) = (self.session, &self.project.catalogue.root);
        let origin = self.project.recipe.source.origin.clone();
        let local = match &origin {
            Origin::Path { path } => Some(path),
            Origin::Git { url, .. } => Some(url).filter(|url| !url.contains(':')),
            _ => None,
        };
        if let Some(path) = local.filter(|path| self.project.recorded().is_some() && !root.join(path).exists()) {
            let what =
                format!("the wheel was built from the local folder `{path}`, which its provenance does not hold");
            let cure = "give `--vendor` the publisher's inputs, or `--root` the folder that holds it";
            return Err(BuildError::missing(what, cure));
        }
        Ok(match origin {
            Origin::Git { url, commit, tree_sha256, submodules } => Pin::Git {
                url: self.project.catalogue.git_address(&url),
                commit: commit.to_string(),
                tree_sha256: tree_sha256.map(|sum| sum.to_string()),
                submodules,
            },
            Origin::Archive { url, sha256, commit } => {
                Pin::Archive { url, sha256: sha256.to_string(), commit: commit.map(|commit| commit.to_string()) }
            }
            Origin::Pypi { name, version, sha256 } => {
                let url = if session.options.offline || session.host.store.blob(sha256.as_str())?.is_some() {
                    format!("{name}=={version}")
                } else {
                    let pythons = self.project.plans.iter().map(|plan| plan.cell.python);
                    let newest = pythons.fold(self.project.plans[0].cell.python, Ord::max);
                    session.uv.sdist(&name, Some(&version), newest, &session.any_python(newest)?)?.1
                };
                Pin::Archive { url, sha256: sha256.to_string(), commit: None }
            }
            Origin::Path { path } => Pin::Path { dir: root.join(path), exclude: self.own_folders.clone() },
        })
    }
}
