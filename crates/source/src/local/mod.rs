//! A `path` source: chooses a folder's files, and follows its links.

mod dates;
mod listing;
mod private;
mod products;
mod reach;

use std::collections::{BTreeSet, VecDeque};

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::{Host, HostError, files};

use self::listing::Listing;
pub use self::private::{files_with_secrets, is_users_secret_file};
use crate::gitignore::Ignores;
use crate::tree::{Destination, Node, Tree};
use crate::{FileOrder, MAX_ENTRIES, PathSet, SourceError, paths, walk};

/// A folder on this machine to take a snapshot of.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LocalFolder {
    pub dir: Utf8PathBuf,
    /// Outside a repository, the `.gitignore` files from this folder down to `dir` count too.
    pub root: Utf8PathBuf,
    /// Absolute paths to leave out.
    pub exclude: Vec<Utf8PathBuf>,
    /// Whether a link that leaves the folder is replaced by what it leads to, which a build could read.
    pub follows_links_out: bool,
    pub choice: FileChoice,
}

impl LocalFolder {
    /// A recipe may name a project anywhere, but no other folder of the user's. `subdir` is where the project is.
    pub fn check_reach(&self, host: &Host, subdir: Option<&str>) -> Result<(), SourceError> {
        let Ok(dir) = files::canonicalize(&self.dir) else { return Ok(()) };
        let project = dir.join(subdir.unwrap_or_default());
        let is_project = ["setup.py", "pyproject.toml"].iter().any(|name| project.join(name).is_file());
        if (is_project && !reach::is_above_home(host, &dir)) || reach::holds(host, &[&self.root], &dir) {
            return Ok(());
        }
        Err(SourceError::OutOfReach { what: "`source.path`, which names no Python project,".to_owned(), target: dir })
    }
}

/// Which of a folder's files are its source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FileChoice {
    /// All but `__pycache__` and what the folder's own `.gitignore` files name.
    OwnGitignore,
    /// What git lists, less the products of earlier builds.
    AsGit,
    /// Those that an earlier snapshot had. They need no repository, and no ignore rule changes them.
    Recorded(PathSet),
}

/// Reads one [`LocalFolder`].
pub(crate) struct Snapshot<'a> {
    host: &'a Host,
    folder: &'a LocalFolder,
    excluded: Vec<Utf8PathBuf>,
    /// Files that were read a moment ago, and need not be read again.
    known: &'a Tree,
    /// The products that were left out. A folder's path ends in `/`.
    pub(crate) products: Vec<String>,
    /// The files whose times tell what is out of date.
    telling: BTreeSet<String>,
}

impl<'a> Snapshot<'a> {
    pub(crate) fn new(host: &'a Host, folder: &'a LocalFolder, known: &'a Tree) -> Self {
        // For an excluded link, both the link and its target.
        let link = |path: &Utf8Path| Some(files::canonicalize(path.parent()?).ok()?.join(path.file_name()?));
        let given = folder.exclude.iter().map(Utf8PathBuf::as_path).chain([host.store.root()]);
        let excluded = given.flat_map(|path| [files::canonicalize(path).ok(), link(path)]).flatten().collect();
        Self { host, folder, excluded, known, products: Vec::new(), telling: BTreeSet::new() }
    }

    pub(crate) fn take(&mut self) -> Result<Tree, SourceError> {
        let dir = self.real_dir()?;
        let mut tree = self.scan(&dir, "")?;
        if self.folder.follows_links_out {
            self.replace_links_out(&dir, &mut tree)?;
        }
        Ok(tree)
    }

    /// `tree` is what [`Snapshot::take`] gave.
    pub(crate) fn order(&self, tree: &Tree) -> FileOrder {
        FileOrder::of(&self.folder.dir, tree, &self.telling)
    }

    /// The files of `tree` with a name that people keep secrets under, but for those that are meant to be public.
    pub(crate) fn private_files(&self, tree: &Tree) -> Result<Vec<String>, SourceError> {
        let files = tree.nodes.iter().filter(|(_, node)| **node != Node::Folder).map(|(path, _)| path);
        let private = Vec::from_iter(files.filter(|path| private::is_for_secrets(paths::name(path))));
        if private.is_empty() {
            return Ok(Vec::new());
        }
        let dir = self.real_dir()?;
        let listing = Listing::of(self.host, &dir, &self.folder.root, &self.excluded)?;
        let own_rules = listing.own_rules(&dir)?;
        let is_public = |path: &str| {
            listing.tracked.contains(path) || own_rules.includes_by_name(path) || private::came_with_sdist(&dir, path)
        };
        Ok(private.into_iter().filter(|path| !is_public(path)).cloned().collect())
    }

    /// The first file of `tree` that git ignores.
    pub(crate) fn first_ignored(&self, tree: &Tree) -> Result<Option<String>, SourceError> {
        let dir = self.real_dir()?;
        let listing = Listing::of(self.host, &dir, &self.folder.root, &self.excluded)?;
        let listed = listing.paths();
        // What lies behind a listed link is in no list of this folder.
        let is_listed = |path: &str| paths::parents(path).chain([path]).any(|part| listed.contains(part));
        Ok(tree.nodes.keys().find(|path| !is_listed(path)).cloned())
    }

    fn real_dir(&self) -> Result<Utf8PathBuf, SourceError> {
        let dir = &self.folder.dir;
        files::canonicalize(dir)
            .ok()
            .filter(|dir| dir.is_dir())
            .ok_or_else(|| SourceError::NoFolder { dir: dir.clone() })
    }

    /// The chosen files of `dir`, which the source holds at the path `at`.
    fn scan(&mut self, dir: &Utf8Path, at: &str) -> Result<Tree, SourceError> {
        let excluded = &self.excluded;
        let mut is_chosen: Box<walk::Filter> = match &self.folder.choice {
            FileChoice::OwnGitignore => {
                let mut ignores = Ignores::of_earlier_rules();
                ignores.load(dir, "")?;
                Box::new(move |path, is_dir| {
                    let keep = paths::name(path) != "__pycache__" && !ignores.matches(path, is_dir);
                    if keep && is_dir {
                        ignores.load(dir, path)?;
                    }
                    Ok(keep)
                })
            }
            FileChoice::AsGit => {
                let listing = Listing::of(self.host, dir, &self.folder.root, excluded)?;
                let (kept, products) = products::separate(dir, &listing)?;
                self.products.extend(products.iter().map(|path| paths::join(at, path)));
                self.telling.extend(dates::telling(dir, &listing, &kept).into_iter().map(|path| paths::join(at, path)));
                let with_folders = kept.into_iter().flat_map(|path| paths::parents(path).chain([path]));
                let kept: BTreeSet<String> = with_folders.map(as_file_system_compares).collect();
                Box::new(move |path, _| Ok(kept.contains(&as_file_system_compares(path))))
            }
            FileChoice::Recorded(recorded) => Box::new(move |path, _| Ok(recorded.contains(&paths::join(at, path)))),
        };
        let known = Tree { nodes: self.known.below(at).map(|(path, node)| (path.to_owned(), node.clone())).collect() };
        walk::scan_reusing(dir, &known, &mut |path, is_dir| {
            Ok(!excluded.contains(&dir.join(path)) && is_chosen(path, is_dir)?)
        })
    }

    /// A link to something that the tree holds already becomes a relative one, and a link to an excluded folder is left
    /// out. Only a link to nothing stays as it is.
    fn replace_links_out(&mut self, dir: &Utf8Path, tree: &mut Tree) -> Result<(), SourceError> {
        // Each scanned folder, with its path in the tree.
        let mut scanned = vec![(dir.to_owned(), String::new())];
        let mut links: VecDeque<String> = links_out_of(tree).collect();
        while let Some(link) = links.pop_front() {
            let Ok(target) = files::canonicalize(dir.join(&link)) else { continue };
            let unusable = |reason: String| SourceError::Unusable {
                origin: format!("the link `{}`", self.folder.dir.join(&link)),
                reason: format!("{reason}; if the build does not need `{target}`, list the link in `.gitignore`"),
            };
            if let Some(path) = place_of(&target, &scanned, tree) {
                let target = format!("{}./{path}", "../".repeat(paths::parents(&link).count()));
                tree.nodes.insert(link, Node::Link { target });
            } else if self.folder.choice == FileChoice::AsGit
                && (target.is_file() || target.is_dir())
                && !self.excluded.iter().any(|own| target.starts_with(own))
                && !reach::holds(self.host, &[&self.folder.root, dir], &target)
                && !reach::is_the_systems(&target)
            {
                return Err(SourceError::OutOfReach {
                    what: format!("the link `{}`", self.folder.dir.join(link)),
                    target,
                });
            } else if self.folder.choice == FileChoice::AsGit
                && (target.is_file() || (target.is_dir() && !self.excluded.iter().any(|own| target.starts_with(own))))
                && listing::is_ignored(self.host, &target, dir, &self.folder.root)?
            {
                return Err(SourceError::LinkToIgnored { link: self.folder.dir.join(link), target });
            } else if target.is_file() {
                let sha256 = files::digest_file(&target).map_err(|error| unusable(error.to_string()))?;
                if self.folder.choice == FileChoice::AsGit && listing::differs_from_commit(self.host, &target)? {
                    self.telling.insert(link.clone());
                }
                tree.nodes.insert(link, Node::File { sha256, executable: files::is_executable(&target.metadata()?) });
            } else if self.excluded.iter().any(|own| target.starts_with(own)) {
                tree.nodes.remove(&link);
            } else if target.is_dir() {
                let below = self.scan(&target, &link).map_err(|error| match error {
                    SourceError::Host(HostError::Cancelled) => error,
                    other => unusable(other.to_string()),
                })?;
                links.extend(links_out_of(&below).map(|path| paths::join(&link, &path)));
                tree.nodes.extend(below.nodes.into_iter().map(|(path, node)| (paths::join(&link, &path), node)));
                if tree.nodes.len() > MAX_ENTRIES {
                    return Err(unusable(format!("it leads to more than {MAX_ENTRIES} files")));
                }
                tree.nodes.insert(link.clone(), Node::Folder);
                scanned.push((target, link));
            }
        }
        Ok(())
    }
}

/// On Windows, git's index may spell a name in another case than the disk does.
fn as_file_system_compares(path: &str) -> String {
    if cfg!(windows) { path.to_lowercase() } else { path.to_owned() }
}

fn links_out_of(tree: &Tree) -> impl Iterator<Item = String> {
    let links = tree.nodes.iter().filter(|(_, node)| matches!(node, Node::Link { .. })).map(|(path, _)| path);
    links.filter(|path| tree.follow(path) == Destination::Outside).cloned()
}

/// The path at which the tree holds this file or folder.
fn place_of(real: &Utf8Path, scanned: &[(Utf8PathBuf, String)], tree: &Tree) -> Option<String> {
    scanned.iter().find_map(|(folder, at)| {
        let path = paths::join(at, &walk::with_slashes(real.strip_prefix(folder).ok()?.as_str()));
        let path = path.trim_end_matches('/');
        (tree.nodes.contains_key(path) || tree.below(path).next().is_some()).then(|| path.to_owned())
    })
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
