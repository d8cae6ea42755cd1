//! Gets one recipe's source: from vendored inputs if they have it, and else from where the recipe says.

use std::sync::OnceLock;

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_digest::Sha256;
use spokeshave_provenance::Statement;
use spokeshave_recipe::{CellPlan, Origin, Problem, PythonVersion, Rules};
use spokeshave_source::{Fetched, FileChoice, FileOrder, LocalFolder, PathSet, PinnedSource};
use spokeshave_wheel::Secret;

use super::secrets;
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
    /// How a `path` source is read. No other source uses it.
    folder: LocalFolder,
    subdir: Option<String>,
    /// The tree digest in a statement, when the recipe came from one.
    recorded_tree: Option<Sha256>,
    recorded_order: Option<FileOrder>,
    fetched: OnceLock<Result<Fetched, SharedError>>,
    secrets: OnceLock<Vec<Secret>>,
    tree_under_rules_2: OnceLock<Option<Sha256>>,
}

/// How a `path` source is read: as for the statement that it was recorded in, and else under `rules`.
fn local_folder(
    origin: &Origin,
    root: &Utf8Path,
    outputs: [Option<&Utf8Path>; 2],
    rules: &'static Rules,
    statement: Option<&Statement>,
) -> LocalFolder {
    let dir = if let Origin::Path { path } = origin { root.join(path) } else { root.to_owned() };
    let rules = statement.and_then(|statement| statement.rules().ok()).unwrap_or(rules);
    let choice = match statement.and_then(Statement::source_paths) {
        Some(paths) => FileChoice::Recorded(PathSet::parse(paths)),
        None if rules.lists_path_source_as_git => FileChoice::AsGit,
        None => FileChoice::OwnGitignore,
    };
    // What spokeshave itself writes is no part of the source.
    let exclude = outputs.into_iter().flatten().map(Into::into).chain([root.join("dist")]).collect();
    let follows_links_out = rules.follows_links_out;
    LocalFolder { dir, root: root.to_owned(), exclude, follows_links_out, choice }
}

impl<'a> SourceCache<'a> {
    pub(crate) fn new(session: &'a Session<'a>, loaded: &LoadedRecipe, out: Option<&Utf8Path>) -> Self {
        let (root, origin) = (&loaded.catalogue.root, &loaded.recipe.source.origin);
        let statement = loaded.catalogue.statement_of(&loaded.recipe.name);
        Self {
            session,
            catalogue: loaded.catalogue.clone(),
            recipe: loaded.recipe.name.clone(),
            origin: origin.clone(),
            subdir: loaded.recipe.source.subdir.clone(),
            python: loaded.newest_python(),
            folder: local_folder(origin, root, [Some(&root.join(loaded.lock_path())), out], loaded.rules, statement),
            recorded_tree: statement.map(|statement| statement.inputs().source.tree_sha256.clone()),
            recorded_order: statement.and_then(Statement::source_order).map(FileOrder::parse),
            fetched: OnceLock::new(),
            secrets: OnceLock::new(),
            tree_under_rules_2: OnceLock::new(),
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
        let lock = catalogue.root.join(format!("recipes/{recipe}.lock"));
        Ok(Self {
            session,
            catalogue: catalogue.clone(),
            origin: plan.source.origin.clone(),
            subdir: plan.source.subdir.clone(),
            python: plan.cell.python,
            folder: local_folder(
                &plan.source.origin,
                &catalogue.root,
                [Some(&lock), out],
                statement.rules()?,
                Some(statement),
            ),
            recipe,
            recorded_tree: Some(statement.inputs().source.tree_sha256.clone()),
            recorded_order: statement.source_order().map(FileOrder::parse),
            fetched: OnceLock::new(),
            secrets: OnceLock::new(),
            tree_under_rules_2: OnceLock::new(),
        })
    }

    pub(crate) fn get(&self) -> Result<&Fetched> {
        Ok(self.fetched.get_or_init(|| self.fetch().map_err(BuildError::share)).as_ref()?)
    }

    /// The passwords and tokens of a `path` source. Other sources are not fetched for this.
    pub(crate) fn secrets(&self) -> Result<&[Secret]> {
        let Origin::Path { .. } = self.origin else { return Ok(&[]) };
        let (source, subdir) = (self.get()?, self.subdir.as_deref().unwrap_or_default());
        Ok(self.secrets.get_or_init(|| secrets::of_local_source(source, &self.folder.dir, subdir)))
    }

    /// The tree digest of a `path` source, which no recipe pins. Other sources are not fetched for this.
    pub(super) fn local_tree(&self) -> Result<Option<Sha256>> {
        matches!(self.origin, Origin::Path { .. }).then(|| Ok(self.get()?.tree_digest().clone())).transpose()
    }

    pub(super) fn local_order(&self) -> Result<FileOrder> {
        Ok(if matches!(self.origin, Origin::Path { .. }) { self.get()?.order.clone() } else { FileOrder::default() })
    }

    /// The tree digest that set 2 of the rules gives a `path` source. Locks and indexes of release 0.2.0 hold that one.
    pub(super) fn tree_under_rules_2(&self) -> Option<&Sha256> {
        let read = || {
            let folder = self.folder_listed(&FileChoice::AsGit)?.clone();
            let folder = LocalFolder { choice: FileChoice::OwnGitignore, ..folder };
            // If those rules cannot read the folder, they built nothing from it.
            self.session.fetching(&self.recipe, |fetch| Ok(fetch.tree_digest(&folder, self.get()?)?)).ok()
        };
        self.tree_under_rules_2.get_or_init(read).as_ref()
    }

    /// A source that older rules listed may hold ignored files such as `.env`, which must not be handed on.
    pub(super) fn refuse_ignored_files(&self) -> Result<()> {
        let Some(folder) = self.folder_listed(&FileChoice::OwnGitignore).filter(|folder| folder.dir.is_dir()) else {
            return Ok(());
        };
        let ignored = self.session.fetching(&self.recipe, |fetch| Ok(fetch.first_ignored(folder, self.get()?)?))?;
        let Some(path) = ignored else { return Ok(()) };
        let message = format!("the wheel's source holds `{}`, which git ignores", folder.dir.join(path));
        let help =
            "build the wheel again, which leaves that file out; or, if it is no secret, add it with `git add --force`";
        Err(Problem::new(message, help).into())
    }

    /// The untracked files of a `path` source that are named like `.env`.
    fn private_files(&self, source: &Fetched) -> Result<Vec<String>> {
        if !matches!(self.origin, Origin::Path { .. }) || !self.folder.dir.is_dir() {
            return Ok(Vec::new());
        }
        self.session.fetching(&self.recipe, |fetch| Ok(fetch.private_files(&self.folder, source)?))
    }

    /// No search knows every secret in a file such as `.env`, so its author must say that it may be handed on.
    pub(super) fn refuse_private_files(&self) -> Result<()> {
        let Some(path) = self.private_files(self.get()?)?.into_iter().next() else { return Ok(()) };
        let message =
            format!("the vendored source would hand on `{}`, which may hold secrets", self.folder.dir.join(path));
        let help = "list it in `.gitignore` and build again; or, if it is no secret, add it to git or list it there after a `!`";
        Err(BuildError::failed(message, help))
    }

    /// `None` unless this is a `path` source whose files are chosen so.
    fn folder_listed(&self, choice: &FileChoice) -> Option<&LocalFolder> {
        (matches!(self.origin, Origin::Path { .. }) && self.folder.choice == *choice).then_some(&self.folder)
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
        if self.recorded_tree.is_some() {
            fetched.order = self.recorded_order.clone().unwrap_or_default();
        }
        if let Some(expected) = expected.filter(|expected| *expected != fetched.tree_digest()) {
            let message = format!("the source's tree digest is {}, but {expected} is recorded", fetched.tree_digest());
            return Err(Problem::new(message, "get the very source that the wheel was built from").into());
        }
        // A recorded tree is what a published wheel was built from, and its rebuild needs all of it.
        if self.recorded_tree.is_none() {
            secrets::refuse_keys_in_local(self.session, &self.origin, &fetched)?;
            fetched.private = self.private_files(&fetched)?;
        }
        self.note_products(&fetched.left_out);
        Ok(fetched)
    }

    fn note_products(&self, products: &[String]) {
        const SHOWN: usize = 8;
        if products.is_empty() {
            return;
        }
        let more = if products.len() > SHOWN { format!(" and {} more", products.len() - SHOWN) } else { String::new() };
        self.session.note(&format!(
            "{}: the source leaves out `{}`{more}, as products of an earlier build\n\
             to keep one, add it to git, or name it after a `!` in the source's `.gitignore`",
            self.recipe,
            products[..products.len().min(SHOWN)].join("`, `")
        ));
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
            Origin::Path { .. } => {
                // A recorded digest admits only files that its publisher has already.
                if self.recorded_tree.is_none() {
                    self.folder.check_reach(session.host, self.subdir.as_deref())?;
                }
                PinnedSource::Path(self.folder.clone())
            }
        })
    }
}
