//! Writes a tree out as files.

use std::collections::BTreeSet;

use camino::Utf8Path;
use spokeshave_host::files;

use crate::error::check_cancelled;
use crate::tree::{Destination, Node, Tree};
use crate::{MAX_ENTRIES, SourceError, paths};

/// With `windows`, links become copies and names must suit Windows.
pub(crate) fn write(tree: &Tree, objects: &Utf8Path, dest: &Utf8Path, windows: bool) -> Result<(), SourceError> {
    let copied;
    let tree = if windows {
        copied = without_links(tree)?;
        check_windows_names(&copied)?;
        &copied
    } else {
        tree
    };
    fs_err::create_dir_all(dest)?;
    files::set_mode(dest, 0o755)?;
    // All folders come first and nothing is ever replaced, so no write can pass through a link.
    for folder in tree.folders() {
        fs_err::create_dir(dest.join(folder))?;
        files::set_mode(dest.join(folder), 0o755)?;
    }
    for (path, node) in &tree.nodes {
        check_cancelled()?;
        let to = dest.join(path);
        match node {
            Node::Folder => {}
            Node::File { sha256, executable } => {
                let damaged = || SourceError::Damaged { path: path.clone() };
                let mut object = fs_err::File::open(objects.join(sha256.as_str())).map_err(|_| damaged())?;
                if files::copy_with_digest(&mut object, &mut fs_err::File::create_new(&to)?)? != *sha256 {
                    return Err(damaged());
                }
                files::set_mode(to, if *executable { 0o755 } else { 0o644 })?;
            }
            // The link's target cannot be copied, so write its path into a file, as Git for Windows does.
            Node::Link { target } if windows => fs_err::write(to, target)?,
            Node::Link { target } => files::symlink(target, to)?,
        }
    }
    Ok(())
}

/// Replaces links with what they lead to. Those that dangle, leave the tree or would nest for ever stay.
fn without_links(tree: &Tree) -> Result<Tree, SourceError> {
    let mut copied = tree.clone();
    let folders = tree.folders();
    // Each item is the copy's path, the original link's path, and the links followed to reach it.
    let links = tree.nodes.iter().filter(|(_, node)| matches!(node, Node::Link { .. }));
    let mut pending: Vec<_> = links.map(|(path, _)| (path.clone(), path.clone(), Vec::new())).collect();
    while let Some((at, link, mut through)) = pending.pop() {
        let Destination::Inside(target) = tree.follow(&link) else { continue };
        if let Some(file @ Node::File { .. }) = tree.nodes.get(&target) {
            copied.nodes.insert(at, file.clone());
            continue;
        }
        through.push(link);
        if !folders.contains(target.as_str()) || through.iter().any(|link| paths::below(&target, link).is_some()) {
            continue;
        }
        for (rest, node) in tree.below(&target) {
            copied.nodes.insert(paths::join(&at, rest), node.clone());
            if matches!(node, Node::Link { .. }) {
                pending.push((paths::join(&at, rest), paths::join(&target, rest), through.clone()));
            }
        }
        if copied.nodes.len() > MAX_ENTRIES {
            return Err(SourceError::NotOnWindows { path: at, reason: "copying its links makes too many files" });
        }
        copied.nodes.insert(at, Node::Folder);
    }
    Ok(copied)
}

fn check_windows_names(tree: &Tree) -> Result<(), SourceError> {
    let mut seen = BTreeSet::new();
    let mut all = tree.folders();
    all.extend(tree.nodes.keys().map(String::as_str));
    for path in all {
        let clash = (!seen.insert(path.to_uppercase())).then_some("another path differs from it only in case");
        if let Some(reason) = paths::windows_objection(path).or(clash) {
            return Err(SourceError::NotOnWindows { path: path.to_owned(), reason });
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tree::tests::tree;

    #[test]
    fn on_windows_links_become_copies() {
        let guard = tempfile::tempdir().unwrap();
        let dir = Utf8Path::from_path(guard.path()).unwrap();
        fs_err::write(dir.join(spokeshave_digest::Sha256::of("d/f").as_str()), "d/f").unwrap();
        let links =
            tree(&["d/f", "d/same -> f", "d/other -> ../e", "e/back -> ../d", "copy -> d", "top -> .", "lost -> x"]);
        write(&links, dir, &dir.join("out"), true).unwrap();
        let read = |path| fs_err::read_to_string(dir.join("out").join(path)).unwrap();
        assert_eq!(["d/same", "copy/f", "copy/same", "e/back/f"].map(read), ["d/f"; 4]);
        assert_eq!(["top", "lost", "copy/other/back"].map(read), [".", "x", "../d"]);
        assert!(!dir.join("out/copy").is_symlink());
    }

    #[test]
    fn on_windows_names_that_differ_in_case_are_refused() {
        assert!(check_windows_names(&tree(&["a/x", "a/y"])).is_ok());
        assert!(check_windows_names(&tree(&["a/x", "a/X"])).is_err());
    }
}
