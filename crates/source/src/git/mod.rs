//! A commit and its submodules as a tree. Blobs are read raw, so no setting, attribute, hook or filter can change them.

mod remote;
mod submodules;

pub(crate) use remote::{Network, commit_of, commit_time, program, tags};

use std::collections::BTreeMap;

use git2::{Oid, Repository};

pub(crate) use submodules::Selection;

use crate::fetched::Manifest;
use crate::intake::Intake;
use crate::{SourceError, paths};

/// A repository's commit, and where in the source it goes.
struct Checkout {
    path: String,
    url: String,
    commit: Oid,
}

/// Also returns whether a submodule was left out for its `update = none`.
pub(crate) fn read(
    network: Network,
    url: &str,
    commit: &str,
    selection: &Selection,
    intake: &mut Intake,
) -> Result<(Manifest, bool), SourceError> {
    let mut pending = vec![Checkout { path: String::new(), url: url.to_owned(), commit: commit.parse()? }];
    let (mut submodules, mut offered, mut has_skipped) = (BTreeMap::new(), Vec::new(), false);
    let mut commit_time = None;
    while let Some(checkout) = pending.pop() {
        let scratch = network.host.store.temp_dir()?;
        let repository = remote::fetch(network, &checkout.url, checkout.commit, scratch.path())?;
        let found = repository.find_commit(checkout.commit)?;
        commit_time.get_or_insert(found.time().seconds());
        let tree = found.tree()?;
        for (path, commit) in read_files(network, &repository, tree.id(), &checkout, intake)? {
            offered.push(path.clone());
            if !selection.wants(&path) {
                continue;
            }
            match submodules::declared(&repository, &tree, &checkout.path, &path, scratch.path())? {
                None => selection.pass_over_undeclared(&path)?,
                Some(declared) if selection.skips(&declared) => has_skipped = true,
                Some(declared) => {
                    submodules.insert(path.clone(), commit.to_string());
                    pending.push(Checkout { url: submodules::url(&declared, &checkout.url, &path)?, path, commit });
                }
            }
        }
    }
    selection.check_against(&offered)?;
    Ok((Manifest { tree: intake.finish()?, commit: Some(commit.to_owned()), submodules, commit_time }, has_skipped))
}

/// Adds one repository's files to the tree. Returns its submodules, which are empty folders so far.
fn read_files(
    network: Network,
    repository: &Repository,
    root: Oid,
    checkout: &Checkout,
    intake: &mut Intake,
) -> Result<Vec<(String, Oid)>, SourceError> {
    let (mut gitlinks, objects) = (Vec::new(), repository.odb()?);
    let mut pending = vec![(checkout.path.clone(), root)];
    while let Some((folder, id)) = pending.pop() {
        intake.folder(folder.as_bytes())?;
        for entry in &repository.find_tree(id)? {
            let path = intake.clean(&[paths::join(&folder, "").as_bytes(), entry.name_bytes()].concat())?;
            match entry.filemode() {
                0o040_000 => pending.push((path, entry.id())),
                0o160_000 => {
                    intake.folder(path.as_bytes())?;
                    gitlinks.push((path, entry.id()));
                }
                0o120_000 => intake.link(path.as_bytes(), repository.find_blob(entry.id())?.content())?,
                mode if objects.read_header(entry.id())?.0 > remote::LARGE_BLOB => {
                    let mut contents = remote::large_blob(network.host, repository, entry.id())?;
                    intake.file(path.as_bytes(), mode & 0o100 != 0, &mut contents)?;
                }
                mode => {
                    let blob = repository.find_blob(entry.id())?;
                    intake.file(path.as_bytes(), mode & 0o100 != 0, &mut blob.content())?;
                }
            }
        }
    }
    Ok(gitlinks)
}
