//! Gets one recipe's source: from vendored inputs if they have it, and else from where the recipe says.

use std::sync::OnceLock;

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_digest::Sha256;
use spokeshave_provenance::Statement;
use spokeshave_recipe::{CellPlan, Origin, Problem, PythonVersion, Rules};
use spokeshave_source::{Fetched, PinnedSource};

use crate::{
    catalogue::{Catalogue, LoadedRecipe},
    session::{BuildError, Result, Session, SharedError},
};

/// A source that is fetched and checked on first use, once for all cells.
pub(crate) struct SourceCache<'a> {
    session: &'a Session<'a>,
    catalogue: Catalogue,
    pub(super) recipe: String,
    pub(super) origin: Origin,
    /// The Python that an sdist must support.
    python: PythonVersion,
    /// What spokeshave itself writes, and so must not count as part of a `path` source.
    excluded: Vec<Utf8PathBuf>,
    rules: &'static Rules,
    /// The tree digest in a statement, when the recipe came from one.
    recorded_tree: Option<Sha256>,
    fetched: OnceLock<Result<Fetched, SharedError>>,
}

fn own_outputs(session: &Session, root: &Utf8Path, lock: &str, out: Option<&Utf8Path>) -> Vec<Utf8PathBuf> {
    let always = [session.host.store.root().to_owned(), root.join("dist"), root.join(lock)];
    always.into_iter().chain(out.map(Into::into)).collect()
}

impl<'a> SourceCache<'a> {
    pub(crate) fn new(session: &'a Session<'a>, loaded: &LoadedRecipe, out: Option<&Utf8Path>) -> Self {
        Self {
            session,
            catalogue: loaded.catalogue.clone(),
            recipe: loaded.recipe.name.clone(),
            origin: loaded.recipe.source.origin.clone(),
            python: loaded.newest_python(),
            excluded: own_outputs(session, &loaded.catalogue.root, &loaded.lock_path(), out),
            rules: loaded.rules,
            recorded_tree: loaded.catalogue.recorded_tree(&loaded.recipe.name),
            fetched: OnceLock::new(),
        }
    }

    /// The source of a published wheel. `catalogue` gives the root that a local source lies in.
    pub(crate) fn of_statement(
        session: &'a Session<'a>,
        catalogue: &Catalogue,
        statement: &Statement,
        plan: &CellPlan,
        out: Option<&Utf8Path>,
    ) -> Result<Self> {
        let recipe = statement.inputs().recipe.name.clone();
        Ok(Self {
            session,
            catalogue: catalogue.clone(),
            origin: plan.source.origin.clone(),
            python: plan.cell.python,
            excluded: own_outputs(session, &catalogue.root, &format!("recipes/{recipe}.lock"), out),
            recipe,
            rules: statement.rules()?,
            recorded_tree: Some(statement.inputs().source.tree_sha256.clone()),
            fetched: OnceLock::new(),
        })
    }

    pub(crate) fn get(&self) -> Result<&Fetched> {
        Ok(self.fetched.get_or_init(|| self.fetch().map_err(BuildError::share)).as_ref()?)
    }

    /// The tree digest of a `path` source, which no recipe pins. Other sources are not fetched for this.
    pub(super) fn local_tree(&self) -> Result<Option<Sha256>> {
        matches!(self.origin, Origin::Path { .. }).then(|| Ok(self.get()?.tree_digest().clone())).transpose()
    }

    /// The file of a `url` or `pypi` source. `None` for other sources.
    pub(super) fn archive(&self) -> Result<Option<Utf8PathBuf>> {
        if matches!(self.origin, Origin::Git { .. } | Origin::Path { .. }) {
            return Ok(None);
        }
        let PinnedSource::Archive { url, sha256, .. } = self.pin()? else { return Ok(None) };
        self.session.fetching(&self.recipe, |fetch| Ok(Some(fetch.stored_archive(&url, &sha256)?)))
    }

    fn fetch(&self) -> Result<Fetched> {
        self.session.stage(&self.recipe, "fetching the source");
        let (pinned_tree, pinned_commit) = match &self.origin {
            Origin::Git { tree_sha256, commit, .. } => (tree_sha256.as_ref(), Some(commit.to_string())),
            _ => (None, None),
        };
        let expected = pinned_tree.or(self.recorded_tree.as_ref());
        let vendored = self.session.options.vendored.as_ref().and_then(|vendored| vendored.trees.get(expected?));
        let pin = match vendored {
            Some(tree) => PinnedSource::Archive { url: String::new(), sha256: tree.archive.clone(), commit: None },
            None => self.pin()?,
        };
        let mut fetched = self.session.fetching(&self.recipe, |fetch| Ok(fetch.source(&pin)?))?;
        if let Some(tree) = vendored {
            fetched.commit = pinned_commit.or(tree.commit.clone());
            fetched.submodules = tree.submodules.clone();
        }
        if let Some(expected) = expected.filter(|expected| *expected != fetched.tree_digest()) {
            let message = format!("the source's tree digest is {}, but {expected} is recorded", fetched.tree_digest());
            return Err(Problem::new(message, "get the very source that the wheel was built from").into());
        }
        Ok(fetched)
    }

    fn pin(&self) -> Result<PinnedSource> {
        let (session, root) = (self.session, &self.catalogue.root);
        let local = match &self.origin {
            Origin::Path { path } => Some(path),
            Origin::Git { url, .. } => Some(url).filter(|url| !url.contains(':')),
            _ => None,
        };
        if let Some(path) = local.filter(|path| self.recorded_tree.is_some() && !root.join(path).exists()) {
            let what =
                format!("the wheel was built from the local folder `{path}`, which its provenance does not hold");
            let cure = "give `--vendor` the publisher's inputs, or `--root` the folder that holds it";
            return Err(BuildError::missing(what, cure));
        }
        Ok(match self.origin.clone() {
            Origin::Git { url, commit, tree_sha256, submodules } => {
                let url = self.catalogue.git_address(&url);
                PinnedSource::Git { url, commit: commit.to_string(), tree_sha256, submodules }
            }
            Origin::Archive { url, sha256, commit } => {
                PinnedSource::Archive { url, sha256, commit: commit.map(|commit| commit.to_string()) }
            }
            Origin::Pypi { name, version, sha256 } => {
                let url = if session.options.offline || session.host.store.find_blob(&sha256)?.is_some() {
                    format!("{name}=={version}")
                } else {
                    let interpreter = session.any_python(self.python)?;
                    session.toolbox.resolver.sdist(&name, Some(&version), self.python, &interpreter)?.1
                };
                PinnedSource::Archive { url, sha256, commit: None }
            }
            Origin::Path { path } if self.rules.follows_links_out => {
                PinnedSource::PathThroughLinks { dir: root.join(path), exclude: self.excluded.clone() }
            }
            Origin::Path { path } => PinnedSource::Path { dir: root.join(path), exclude: self.excluded.clone() },
        })
    }
}
