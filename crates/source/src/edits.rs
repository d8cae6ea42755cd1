//! What someone changed in a copy of a source, as a patch.

use std::collections::BTreeSet;

use camino::Utf8Path;
use git2::{DiffFormat, DiffOptions, FileMode, Repository, RepositoryInitOptions, build::TreeUpdateBuilder};

use crate::ignore::Ignores;
use crate::tree::Node;
use crate::{SourceError, local};

const PRODUCT_FOLDERS: [&str; 6] = ["build", "dist", "__pycache__", ".eggs", "_skbuild", ".pytest_cache"];
const PRODUCT_ENDINGS: [&str; 6] = [".egg-info", ".dist-info", ".orig", ".rej", ".swp", "~"];

#[derive(Debug, Default)]
pub struct Edits {
    /// Empty if no file changed.
    pub patch: Vec<u8>,
    pub files: Vec<String>,
    /// Links, and new binary files, which most likely a build made.
    pub left_out: Vec<String>,
}

impl Edits {
    /// New files count unless they look like a build's products. Line endings never count.
    pub fn between(before: &Utf8Path, after: &Utf8Path, scratch: &Utf8Path) -> Result<Self, SourceError> {
        let old = local::scan(before, &mut |_, _| Ok(true))?;
        let (folders, mut ignores) = (old.folders(), Ignores::default());
        ignores.load(before, "")?;
        let new = local::scan(after, &mut |path, is_dir| {
            if folders.contains(path) {
                ignores.load(before, path)?;
                return Ok(true);
            }
            Ok(old.nodes.contains_key(path) || !(is_product(path) || ignores.matches(path, is_dir)))
        })?;

        let repository =
            Repository::init_opts(scratch, RepositoryInitOptions::new().bare(true).external_template(false))?;
        let (mut edits, mut trees) = (Self::default(), [TreeUpdateBuilder::new(), TreeUpdateBuilder::new()]);
        let paths: BTreeSet<&String> = old.nodes.keys().chain(new.nodes.keys()).collect();
        for path in paths.into_iter().filter(|path| old.nodes.get(*path) != new.nodes.get(*path)) {
            let nodes = [old.nodes.get(path), new.nodes.get(path)];
            let sides = [file(before, path, nodes[0])?, file(after, path, nodes[1])?];
            let is_new_binary = matches!(&sides, [None, Some((bytes, _))] if bytes.contains(&0));
            if is_new_binary || nodes.iter().any(|node| matches!(node, Some(Node::Link { .. }))) {
                edits.left_out.push(path.clone());
            } else if sides[0] != sides[1] {
                edits.files.push(path.clone());
                for (tree, side) in trees.iter_mut().zip(sides) {
                    if let Some((bytes, mode)) = side {
                        tree.upsert(path.as_str(), repository.blob(&bytes)?, mode);
                    }
                }
            }
        }
        edits.patch = diff(&repository, trees)?;
        Ok(edits)
    }
}

fn is_product(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    PRODUCT_FOLDERS.contains(&name) || PRODUCT_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// A file's contents, with LF endings if it is text, and its mode.
fn file(top: &Utf8Path, path: &str, node: Option<&Node>) -> std::io::Result<Option<(Vec<u8>, FileMode)>> {
    let Some(Node::File { executable, .. }) = node else { return Ok(None) };
    let mut bytes = fs_err::read(top.join(path))?;
    if !bytes.contains(&0) {
        let kept = (0..bytes.len()).filter(|at| !bytes[*at..].starts_with(b"\r\n"));
        bytes = kept.map(|at| bytes[at]).collect();
    }
    Ok(Some((bytes, if *executable { FileMode::BlobExecutable } else { FileMode::Blob })))
}

fn diff(repository: &Repository, trees: [TreeUpdateBuilder; 2]) -> Result<Vec<u8>, git2::Error> {
    let empty = repository.find_tree(repository.treebuilder(None)?.write()?)?;
    let [old, new] = trees.map(|mut tree| repository.find_tree(tree.create_updated(repository, &empty)?));
    let mut options = DiffOptions::new();
    options.show_binary(true).old_prefix("a/").new_prefix("b/").id_abbrev(7);
    let mut text = Vec::new();
    repository.diff_tree_to_tree(Some(&old?), Some(&new?), Some(&mut options))?.print(
        DiffFormat::Patch,
        |_, _, line| {
            text.extend(b"+- ".iter().find(|sign| char::from(**sign) == line.origin()));
            text.extend_from_slice(line.content());
            true
        },
    )?;
    Ok(text)
}
