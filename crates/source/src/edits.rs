//! What someone changed in a copy of a source, as a patch.

use std::collections::BTreeSet;

use camino::Utf8Path;
use git2::{DiffFormat, DiffOptions, FileMode, Repository, RepositoryInitOptions, build::TreeUpdateBuilder};

use crate::gitignore::Ignores;
use crate::tree::Node;
use crate::{SourceError, paths, walk};

const MAX_NEW_BYTES: u64 = 4 << 20;
const BUILD_FOLDERS: [&str; 4] = ["build", "dist", ".eggs", "_skbuild"];
/// Name endings of the files that Python and editors leave behind. They are skipped without a message.
const LITTER: [&str; 8] = ["__pycache__", ".pytest_cache", ".egg-info", ".dist-info", ".orig", ".rej", ".swp", "~"];

/// The differences between two copies of a source.
#[derive(Debug, Default)]
pub struct Edits {
    /// Empty if no file changed.
    pub patch: Vec<u8>,
    pub files: Vec<String>,
    /// Links, and new files that are ignored, binary, large, oddly named or in a build folder.
    pub left_out: Vec<String>,
}

impl Edits {
    /// New files count unless they look like a build's products. Line endings never count.
    pub fn between(before: &Utf8Path, after: &Utf8Path, scratch: &Utf8Path) -> Result<Self, SourceError> {
        let old = walk::scan(before, &mut |_, _| Ok(true))?;
        let (folders, mut ignores) = (old.folders(), Ignores::default());
        ignores.load(after, "")?;
        let mut edits = Self::default();
        let new = walk::scan(after, &mut |path, is_dir| {
            if folders.contains(path) {
                ignores.load(after, path)?;
                return Ok(true);
            }
            if old.nodes.contains_key(path) {
                return Ok(true);
            }
            if LITTER.iter().any(|ending| path.ends_with(ending)) {
                return Ok(false);
            }
            // Skip an unusable file rather than fail. A name that is not UTF-8 fails this look-up, and is skipped too.
            let is_small = after.join(path).symlink_metadata().is_ok_and(|found| found.len() <= MAX_NEW_BYTES);
            let is_product = is_build_folder(after, path) || ignores.matches(path, is_dir);
            let fits = !is_product && is_small && paths::clean(path.as_bytes()).is_ok();
            edits.left_out.extend((!fits).then(|| path.to_owned()));
            Ok(fits)
        })?;

        let repository =
            Repository::init_opts(scratch, RepositoryInitOptions::new().bare(true).external_template(false))?;
        let mut trees = [TreeUpdateBuilder::new(), TreeUpdateBuilder::new()];
        let all: BTreeSet<&String> = old.nodes.keys().chain(new.nodes.keys()).collect();
        for path in all.into_iter().filter(|path| old.nodes.get(*path) != new.nodes.get(*path)) {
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

fn is_build_folder(top: &Utf8Path, path: &str) -> bool {
    let path = top.join(path);
    path.file_name().is_some_and(|name| BUILD_FOLDERS.contains(&name))
        && ["setup.py", "pyproject.toml", "CMakeLists.txt"].iter().any(|name| path.with_file_name(name).exists())
}

/// A file's contents, with LF endings if it is text, and its mode.
fn file(top: &Utf8Path, path: &str, node: Option<&Node>) -> std::io::Result<Option<(Vec<u8>, FileMode)>> {
    let Some(Node::File { executable, .. }) = node else { return Ok(None) };
    let mut bytes = fs_err::read(top.join(path))?;
    if !bytes.contains(&0) {
        let wanted = (0..bytes.len()).filter(|at| !bytes[*at..].starts_with(b"\r\n"));
        bytes = wanted.map(|at| bytes[at]).collect();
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
