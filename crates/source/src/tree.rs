//! A source as a list of paths, and its digest.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use spokeshave_digest::{Hasher, Sha256};

use crate::paths;

/// Linux's limit on the links in one path.
const MAX_HOPS: usize = 40;

/// One path of a source.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Node {
    File {
        sha256: Sha256,
        executable: bool,
    },
    Link {
        target: String,
    },
    /// Needed only for an empty one: a path implies its parents.
    Folder,
}

/// A source's paths and their content digests, independent of any file system.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Tree {
    pub(crate) nodes: BTreeMap<String, Node>,
}

/// Where a path ends up once links are followed.
#[derive(Debug, PartialEq)]
pub(crate) enum Destination {
    /// It need not exist.
    Inside(String),
    Outside,
    Loop,
}

impl Tree {
    /// The SHA-256 of `KIND SHA256 PATH\0` for each file and link, in the byte order of their paths.
    ///
    /// Recipes record this value, so it can never change.
    pub(crate) fn digest(&self) -> Sha256 {
        let mut hasher = Hasher::default();
        for (path, node) in &self.nodes {
            match node {
                Node::File { sha256, executable: false } => hasher.update(format!("file {sha256} {path}\0")),
                Node::File { sha256, executable: true } => hasher.update(format!("exec {sha256} {path}\0")),
                Node::Link { target } => hasher.update(format!("link {} {path}\0", Sha256::of(target))),
                Node::Folder => {}
            }
        }
        hasher.finish()
    }

    /// Every folder, each after its parent.
    pub(crate) fn folders(&self) -> BTreeSet<&str> {
        let listed = self.nodes.iter().filter(|(_, node)| **node == Node::Folder).map(|(path, _)| path.as_str());
        self.nodes.keys().flat_map(|path| paths::parents(path)).chain(listed).collect()
    }

    /// The nodes below a folder, by their paths from it.
    pub(crate) fn below<'a>(&'a self, folder: &'a str) -> impl Iterator<Item = (&'a str, &'a Node)> {
        let from_folder = self.nodes.range(paths::join(folder, "")..);
        from_folder.map_while(move |(path, node)| Some((paths::below(folder, path)?, node)))
    }

    /// Moves everything up a level if one folder holds it all.
    pub(crate) fn strip_top_folder(&mut self) {
        let Some(top) = self.nodes.keys().next().and_then(|path| path.split('/').next()) else { return };
        let is_inside = |(path, node): (&String, &Node)| {
            paths::below(top, path).is_some() || (path == top && *node == Node::Folder)
        };
        if self.nodes.iter().all(is_inside) {
            self.nodes = self.below(top).map(|(path, node)| (path.to_owned(), node.clone())).collect();
        }
    }

    pub(crate) fn follow(&self, path: &str) -> Destination {
        let mut pending: Vec<&str> = path.rsplit('/').collect();
        let (mut reached, mut hops) = (Vec::new(), 0);
        while let Some(part) = pending.pop() {
            match part {
                "" | "." => continue,
                ".." if reached.is_empty() => return Destination::Outside,
                ".." => drop(reached.pop()),
                name => reached.push(name),
            }
            if let Some(Node::Link { target }) = self.nodes.get(&reached.join("/")) {
                hops += 1;
                if paths::is_absolute(target) {
                    return Destination::Outside;
                } else if hops > MAX_HOPS {
                    return Destination::Loop;
                }
                reached.pop();
                pending.extend(target.rsplit('/'));
            }
        }
        Destination::Inside(reached.join("/"))
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    /// `path -> target` is a link, `path/` a folder, `path*` an executable. A file holds its own path.
    pub(crate) fn tree(entries: &[&str]) -> Tree {
        let node = |entry: &&str| {
            let path = entry.trim_end_matches(['*', '/']).to_owned();
            match entry.split_once(" -> ") {
                Some((path, target)) => (path.to_owned(), Node::Link { target: target.to_owned() }),
                None if entry.ends_with('/') => (path, Node::Folder),
                None => (path.clone(), Node::File { sha256: Sha256::of(&path), executable: entry.ends_with('*') }),
            }
        };
        Tree { nodes: entries.iter().map(node).collect() }
    }

    #[test]
    fn the_digest_is_as_documented() {
        let digest = tree(&["b*", "a/x", "a.txt", "empty/", "l -> b"]).digest();
        assert_eq!(digest.as_str(), "187ae2b118c905b9d7aaefdb301845be594a1ff038db9a9a3b0e68a21d45b23f");
    }

    #[test]
    fn only_a_lone_top_folder_is_stripped() {
        for (before, after) in
            [(&["p/", "p/a", "p/b/c"][..], &["a", "b/c"][..]), (&["p/a", "q"], &["p/a", "q"]), (&["p"], &["p"])]
        {
            let mut tree = tree(before);
            tree.strip_top_folder();
            assert_eq!(tree.nodes.keys().collect::<Vec<_>>(), after);
        }
    }

    #[test]
    fn links_are_followed_as_the_kernel_would() {
        let tree = tree(&["a/top -> ..", "in -> a/top/x", "out -> a/top/..", "root -> /", "loop -> loop"]);
        assert_eq!(tree.follow("in"), Destination::Inside("x".to_owned()));
        assert_eq!(
            ["out", "root", "loop"].map(|path| tree.follow(path)),
            [Destination::Outside, Destination::Outside, Destination::Loop]
        );
    }
}
