//! Moves a recipe's pin to another revision.

use spokeshave_recipe::Origin;

use super::{
    address::Address,
    metadata::Metadata,
    stale::{self, TriedPatches},
};
use crate::{
    catalogue::LoadedRecipe,
    resolve::{RecipeGraph, git_pins},
    session::{BuildError, Result, Session},
};

/// `revision` is a tag, branch or commit for a git source, a version for an sdist, and an address for an archive.
/// Returns why each patch that no longer applies does not. The pin moves all the same, so that they can be mended.
pub fn repin(session: &Session, loaded: &LoadedRecipe, revision: &str) -> Result<Vec<BuildError>> {
    let LoadedRecipe { catalogue, recipe, .. } = loaded;
    let refuse = |message: &str, help: &str| Err(recipe.text.problem(&["source"], message, help).into());
    let mut text = recipe.text.clone();
    let address = match recipe.source.origin.clone() {
        Origin::Git { url, .. } => Address::Git { url, revision: Some(revision.to_owned()) },
        Origin::Pypi { name, .. } => Address::Pypi { name, version: Some(revision.to_owned()) },
        Origin::Archive { .. } if revision.contains("://") => {
            text = text.with("source", "commit", None)?;
            Address::Archive { url: revision.to_owned() }
        }
        Origin::Archive { .. } => return refuse("an archive has no revisions", "give `--rev` the new archive's URL"),
        Origin::Path { .. } => return refuse("a local folder has no revisions", "leave out `--rev`"),
    };
    let pinned = address.pin(session, catalogue, loaded.newest_python())?;
    for (key, value) in pinned.keys.iter().filter(|(key, _)| *key != "git") {
        text = text.with("source", key, Some(value))?;
    }
    if let Some(version) = &pinned.version {
        text = text.with("package", "version", Some(&version.to_string()))?;
    }

    let read_only = session.read_only();
    let unpinned = text.with("source", "tree-sha256", None)?.with("source", "commit-date", None)?;
    let unpinned = LoadedRecipe::from_text(catalogue.clone(), unpinned)?;
    let graph = RecipeGraph::new(&read_only, unpinned, None).with_tree_digests()?;
    let source = graph.source.get()?;
    if matches!(address, Address::Git { .. }) {
        text =
            git_pins::write_into(&text, session, &LoadedRecipe::from_text(catalogue.clone(), text.clone())?, source)?;
    }
    let native = graph.recipe().native_or_first_plan();
    let tried = TriedPatches::of(&graph, native)?;
    match Metadata::of(&graph, &tried.plan, &tried.source) {
        Ok(found) => text = text.with("package", "version", Some(&found.version.to_string()))?,
        Err(error) if spokeshave_host::is_cancelled() => return Err(error),
        Err(error) => session.note(&format!("check `package.version` by hand: {error}")),
    }
    let stale = stale::in_all_cells(&graph, native, tried.stale)?;
    let moved = LoadedRecipe::from_text(catalogue.clone(), text)?;
    let written = loaded.write_text(session, &moved.recipe.text)?;
    let version = |loaded: &LoadedRecipe| loaded.plans[0].version(None);
    let (from, to) = (&recipe.package.version, &moved.recipe.package.version);
    session.note(&match (recipe.source.origin == moved.recipe.source.origin, from == to) {
        (true, true) => format!("`{}` is at {revision} already", recipe.text.own().name),
        (false, true) if version(loaded)? == version(&moved)? => format!(
            "moved `{written}` to {revision}, still version {to}; if that is published, raise `revision`, or put \
             `{{commit-date}}` in `package.label`"
        ),
        (false, true) => format!("moved `{written}` to {revision}"),
        (_, false) => format!("moved `{written}` to {revision}: version {from} -> {to}"),
    });
    Ok(stale)
}
