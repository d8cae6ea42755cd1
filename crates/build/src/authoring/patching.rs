//! The edits made in `shell`. They wait in the store as a diff until they are saved as a patch or discarded.

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_digest::Sha256;
use spokeshave_host::{FileLock, Host, files};
use spokeshave_recipe::{Problem, normalize_name};
use spokeshave_source::{Patch, SourceError};

use crate::{
    catalogue::LoadedRecipe,
    session::{BuildError, Result, Session},
};

/// Starts a line above the waiting diff, which names a stale patch that the edits take the place of.
const MENDS: &str = "Mends: ";

/// Adds the waiting edits to `source.patches`, or to the list of the patch that they mend.
/// Returns the new patch's path below the root.
pub fn save_patch(session: &Session, loaded: &LoadedRecipe, title: &str, message: Option<&str>) -> Result<String> {
    let (waiting, _edits_lock) = claim_edits(session, loaded)?;
    let edits = waiting_edits(&waiting, loaded)?.ok_or_else(|| no_edits(loaded))?;
    // The recipe may have been edited while we waited.
    let file = loaded.catalogue.document(&loaded.recipe.text.own().name)?.unwrap_or(loaded.recipe.text.own().clone());
    let loaded = &LoadedRecipe::from_file(loaded.catalogue.clone(), file)?;
    let LoadedRecipe { catalogue, recipe, plans, .. } = loaded;

    let mended = mended_in(&edits);
    let replaces = mended.first().map(String::as_str);
    let diff = edits.text().splitn(mended.len() + 1, |byte| *byte == b'\n').last().unwrap_or_default();
    let folder = recipe.text.patch_folder(recipe.text.patch_list(replaces));
    let on_disk = catalogue.root.join(&folder).read_dir_utf8().into_iter().flatten().flatten();
    let listed = plans.iter().flat_map(|plan| plan.source.patches.clone());
    let names = on_disk.map(|entry| entry.file_name().to_owned()).chain(listed);
    let last = names.filter_map(|name| name.split('-').next()?.parse::<u16>().ok()).max().unwrap_or(0);
    let slug = normalize_name(&title.trim_end_matches(".patch").replace(|c: char| !c.is_ascii_alphanumeric(), "-"));
    let name = format!("{:04}-{}.patch", u32::from(last) + 1, if slug.is_empty() { "edits" } else { &slug });

    let reason = message.map(|message| format!("{}\n\n", message.trim())).unwrap_or_default();
    let (path, text) = (format!("{folder}/{name}"), [reason.as_bytes(), diff].concat());
    if message.is_some_and(|message| {
        message.lines().any(|line| ["diff ", "--- ", "+++ ", "@@ "].iter().any(|start| line.starts_with(start)))
    }) {
        return Err(Problem::new("a line of the message would be read as part of the diff", "indent it").into());
    }
    loaded.write(session, &path, &text)?;
    let edited = loaded.write_text(session, &recipe.text.with_patch(&name, replaces)?)?;
    files::remove_tree(&waiting)?;
    if !mended.is_empty() {
        session.note(&format!("once every hunk is mended, take `{}` out of `{edited}`", mended.join("` and `")));
    } else if plans.iter().any(|plan| plan.source.patches != recipe.source.patches) {
        session.note("it applies before the overrides' patches; `spokeshave check --fetch` tries them together");
    }
    Ok(path)
}

/// Throws the waiting edits away.
pub fn discard_edits(session: &Session, loaded: &LoadedRecipe) -> Result<()> {
    let (waiting, _edits_lock) = claim_edits(session, loaded)?;
    if !waiting.exists() {
        return Err(no_edits(loaded));
    }
    Ok(files::remove_tree(waiting)?)
}

/// The diff of edits that are not yet a patch, if there are any.
pub fn unsaved_edits(host: &Host, loaded: &LoadedRecipe) -> Option<Utf8PathBuf> {
    Some(edits_file(host, loaded)).filter(|file| file.exists())
}

fn no_edits(loaded: &LoadedRecipe) -> BuildError {
    let name = &loaded.recipe.name;
    let help = format!(
        "edit the source in `spokeshave shell --recipe {name}`, and leave the shell; \
        those of a root that has moved are in the store's `edits` folder"
    );
    Problem::new(format!("no edits of `{name}` are waiting"), help).into()
}

pub(super) fn edits_file(host: &Host, loaded: &LoadedRecipe) -> Utf8PathBuf {
    let root = files::canonicalize(&loaded.catalogue.root).unwrap_or(loaded.catalogue.root.clone());
    let name = format!("{}-{}.patch", loaded.recipe.name, Sha256::of(root.as_str()).short(12));
    host.store.root().join("edits").join(name)
}

pub(super) fn waiting_edits(file: &Utf8Path, loaded: &LoadedRecipe) -> Result<Option<Patch>> {
    let read = || Patch::parse("edits", &fs_err::read(file)?).map_err(|error| unusable(file, loaded, &error));
    file.exists().then(read).transpose()
}

pub(super) fn write_edits(file: &Utf8Path, mended: &[String], diff: &[u8]) -> Result<()> {
    let names: String = mended.iter().map(|name| format!("{MENDS}{name}\n")).collect();
    Ok(files::write_atomic(file, &[names.as_bytes(), diff].concat())?)
}

pub(super) fn mended_in(edits: &Patch) -> Vec<String> {
    String::from_utf8_lossy(edits.text()).lines().map_while(|line| line.strip_prefix(MENDS)).map(Into::into).collect()
}

pub(super) fn unusable(file: &Utf8Path, loaded: &LoadedRecipe, error: &SourceError) -> BuildError {
    let name = &loaded.recipe.name;
    let help = format!(
        "they are in `{file}`; `spokeshave patch --recipe {name}` saves them as a patch to mend, and with `--discard` drops them"
    );
    Problem::new(format!("your earlier edits cannot be used: {error}"), help).into()
}

/// One shell or `patch` at a time for each recipe.
pub(super) fn claim_edits(session: &Session, loaded: &LoadedRecipe) -> Result<(Utf8PathBuf, FileLock)> {
    let file = edits_file(session.host, loaded);
    let file_lock = session.lock_file(&file, &|| session.note("waiting for this recipe's open shell to end"))?;
    Ok((file, file_lock))
}
