//! The order in which an author's files were written, as far as make and Cython need it to tell what is out of date.
//!
//! The times of a commit's files mean nothing, so a clean checkout has no order, and is the same source everywhere.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    time::SystemTime,
};

use camino::Utf8Path;

use crate::tree::{Node, Tree};
use crate::{Patched, path_set};

/// For each file that is later than the earliest, by a short digest of its path, how many steps later it is.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FileOrder(BTreeMap<String, u32>);

impl FileOrder {
    /// Each file of `telling` is earlier or later than any other just as on disk. The files between two of them share a step.
    pub(crate) fn of(dir: &Utf8Path, tree: &Tree, telling: &BTreeSet<String>) -> Self {
        let mut by_time = BTreeMap::<SystemTime, Vec<&String>>::new();
        for path in files_of(tree).filter(|_| !telling.is_empty()) {
            if let Ok(time) = dir.join(path).metadata().and_then(|file| file.modified()) {
                by_time.entry(time).or_default().push(path);
            }
        }
        let (mut steps, mut step) = (BTreeMap::new(), 0);
        for (before, files) in by_time.values().zip(by_time.values().skip(1)) {
            step += u32::from(before.iter().chain(files).any(|path| telling.contains(*path)));
            steps.extend(files.iter().filter(|_| step > 0).map(|path| (path_set::digest(path), step)));
        }
        Self(steps)
    }

    /// Reads what `to_string` wrote.
    pub fn parse(text: &str) -> Self {
        let entries = text.split(' ').filter_map(|entry| entry.split_once(':'));
        Self(entries.filter_map(|(path, step)| Some((path.to_owned(), step.parse().ok()?))).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The files of each step, as if a patch had written them.
    pub(crate) fn as_patches(&self, tree: &Tree) -> Patched {
        let mut by_step = BTreeMap::<u32, BTreeSet<String>>::new();
        for path in files_of(tree).filter(|_| !self.is_empty()) {
            if let Some(step) = self.0.get(&path_set::digest(path)) {
                by_step.entry(*step).or_default().insert(path.clone());
            }
        }
        by_step.into_values().collect()
    }
}

impl fmt::Display for FileOrder {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&Vec::from_iter(self.0.iter().map(|(path, step)| format!("{path}:{step}"))).join(" "))
    }
}

fn files_of(tree: &Tree) -> impl Iterator<Item = &String> {
    tree.nodes.iter().filter(|(_, node)| matches!(node, Node::File { .. })).map(|(path, _)| path)
}
