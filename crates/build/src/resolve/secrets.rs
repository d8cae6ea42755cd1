//! Refuses inputs that would take a token or a signing key off this machine.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
};

use camino::Utf8Path;
use spokeshave_provenance::Statement;
use spokeshave_recipe::{CellPlan, Origin};
use spokeshave_source::{Fetched, is_users_secret_file};
use spokeshave_verify::secrets;
use spokeshave_wheel::{Confidential, SECRETS_CURE, Secret, Wheel};

use super::BuiltWheel;
use crate::{
    catalogue::LoadedRecipe,
    session::{BuildError, Result, Session},
};

const MOST_SHOWN: usize = 10;

/// The passwords in a `path` source's settings, and the tokens in its private files. People keep real ones in files that
/// git ignores, so those at the top of `folder` and of its `subdir` count too.
pub(super) fn of_local_source(source: &Fetched, folder: &Utf8Path, subdir: &str) -> Vec<Secret> {
    let mut files = BTreeMap::from_iter(source.files_and_links().map(|(path, file)| (Cow::from(path), file)));
    let mut private = source.private.clone();
    for top in BTreeSet::from(["", subdir]) {
        let dir = folder.join(top);
        for entry in dir.read_dir_utf8().into_iter().flatten().flatten() {
            let path = format!("{top}/{}", entry.file_name()).trim_start_matches('/').to_owned();
            if !files.contains_key(path.as_str()) {
                private.extend(is_users_secret_file(&dir, entry.file_name()).then(|| path.clone()));
                files.insert(path.into(), entry.into_path());
            }
        }
    }
    let tokens = private.iter().flat_map(|path| secrets::in_project_file(path, |path| files.get(path).cloned()));
    let settings = files.iter().map(|(path, file)| (path.as_ref(), file.clone()));
    secrets::in_source_settings(settings, subdir).into_iter().chain(tokens).collect()
}

/// Scans the files that the cell's provenance would hold in full. The source's own secrets are looked for too,
/// because a patch's context lines may repeat one.
pub(crate) fn refuse_in_recipe(
    session: &Session,
    recipe: &LoadedRecipe,
    plan: &CellPlan,
    of_source: &[Secret],
) -> Result<()> {
    let (gpu_test, patches) = (recipe.gpu_test(plan)?, recipe.patches(plan)?);
    let documents = recipe.recipe.text.files().iter().chain([&recipe.toolchain.file]);
    let documents = documents.chain(&recipe.host_file).chain(&gpu_test);
    let files = documents.map(|file| (file.name.as_str(), file.text.as_bytes()));
    let files = files.chain(patches.iter().map(|patch| (patch.name(), patch.text())));
    // The provenance is searched again before it leaves, but objects go to a shared cache as they are compiled.
    let is_shared = session.options.shared_cache.is_some();
    let mut confidential = if is_shared { session.confidential() } else { session.confidential_at_hand() }.clone();
    confidential.add(of_source.iter().cloned());
    let scan = |(name, bytes)| secrets::in_published_file(&confidential, name, bytes);
    let found: Vec<String> = files.flat_map(scan).collect();
    let found = if found.is_empty() { secrets::in_variables(plan) } else { found };
    let cure = format!("{SECRETS_CURE}\na build has no network, so fetch what needs a token beforehand");
    refuse("the wheel's provenance would publish a secret", &found, &cure)
}

/// A stored wheel may be older than a token, and its provenance also holds what its checks printed.
pub(crate) fn refuse_in_statement(session: &Session, statement: &Statement, of_source: &[Secret]) -> Result<()> {
    let mut confidential = session.confidential_at_hand().clone();
    confidential.add(of_source.iter().cloned());
    let what = format!("the provenance of `{}` would publish a secret", statement.wheel_file());
    let cure = format!("{SECRETS_CURE}\nthen build with `--no-cache`, since the store holds that provenance");
    refuse(&what, &secrets::in_statement(&confidential, statement), &cure)
}

/// A stored wheel was searched only for the tokens that were known when it was built.
pub(crate) fn refuse_in_stored_wheel(session: &Session, wheel: &BuiltWheel, of_source: &[Secret]) -> Result<()> {
    let BuiltWheel { path, statement, .. } = wheel;
    let confidential = beyond_upstreams(session, &statement.resolution()?.plan.source.origin, of_source);
    let what = format!("the stored `{}` would publish a secret", statement.wheel_file());
    refuse(&what, &secrets::in_wheel(&confidential, &Wheel::open(path)?)?, SECRETS_CURE)
}

fn beyond_upstreams(session: &Session, origin: &Origin, of_source: &[Secret]) -> Confidential {
    let mut confidential = session.confidential().clone();
    confidential.tokens.retain(|token| !secrets::may_be_upstreams(token, origin));
    confidential.add(of_source.iter().cloned());
    confidential
}

/// A build could copy a key in a form that no scan finds, so it must never see one. A key gets into a source on
/// the machine that has it, so a fetched source is spared the search.
pub(super) fn refuse_keys_in_local(session: &Session, origin: &Origin, source: &Fetched) -> Result<()> {
    let path = match origin {
        Origin::Path { path } => path,
        Origin::Git { url, .. } | Origin::Archive { url, .. } if !url.contains("://") || url.starts_with("file:") => {
            url
        }
        _ => return Ok(()),
    };
    let keys = Confidential { tokens: Vec::new(), keys: session.confidential_at_hand().keys.clone() };
    let cure = "move that file out of the source, or have git ignore it; if it was ever shared, sign with a new key";
    refuse(&format!("the source `{path}` would show a key to its build"), &in_source(&keys, origin, source)?, cure)
}

pub(super) fn refuse_in_vendored(
    session: &Session,
    origin: &Origin,
    source: &Fetched,
    of_source: &[Secret],
) -> Result<()> {
    let confidential = beyond_upstreams(session, origin, of_source);
    let cure = format!("{SECRETS_CURE}\nthen build the wheel again, since its source has changed");
    refuse("the vendored source would hand on a secret", &in_source(&confidential, origin, source)?, &cure)
}

fn in_source(confidential: &Confidential, origin: &Origin, source: &Fetched) -> Result<Vec<String>> {
    let mut found = Vec::new();
    for (path, contents) in source.files() {
        found.extend(secrets::in_source_file(confidential, origin, path, &contents)?);
    }
    Ok(found)
}

fn refuse(what: &str, found: &[String], cure: &str) -> Result<()> {
    match &found[..found.len().min(MOST_SHOWN)] {
        [] => Ok(()),
        shown => Err(BuildError::failed(format!("{what}:\n{}", shown.join("\n")), cure)),
    }
}
