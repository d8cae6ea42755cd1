//! Which paths a snapshot has, in a form that provenance can publish.

use std::{collections::BTreeSet, fmt};

use spokeshave_digest::Sha256;

use crate::tree::Tree;

/// The tree digest is checked afterwards, so a path that matches by chance cannot give a wrong source.
const DIGITS: usize = 10;

/// A short digest of each path of a tree, folders included. It tells no name, since the source may be private.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PathSet(BTreeSet<String>);

impl PathSet {
    pub(crate) fn of(tree: &Tree) -> Self {
        Self(tree.nodes.keys().map(String::as_str).chain(tree.folders()).map(digest).collect())
    }

    /// Reads what `to_string` wrote.
    pub fn parse(text: &str) -> Self {
        Self(text.split(' ').map(Into::into).collect())
    }

    pub(crate) fn contains(&self, path: &str) -> bool {
        self.0.contains(&digest(path))
    }
}

impl fmt::Display for PathSet {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&Vec::from_iter(self.0.iter().map(String::as_str)).join(" "))
    }
}

pub(crate) fn digest(path: &str) -> String {
    Sha256::of(path).short(DIGITS).to_owned()
}
