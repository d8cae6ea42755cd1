//! The keys of a git source that follow from its commit, and that spokeshave writes itself.

use std::time::{Duration, UNIX_EPOCH};

use spokeshave_recipe::{Origin, RecipeText};
use spokeshave_source::Fetched;

use crate::{
    catalogue::LoadedRecipe,
    session::{Result, Session},
};

/// The last second that has a year of four digits.
const LATEST: i64 = 253_402_300_799;

/// `text` with the tree digest of `source`, and with its commit's date if the recipe has a use for that.
pub(crate) fn write_into(
    text: &RecipeText,
    session: &Session,
    loaded: &LoadedRecipe,
    source: &Fetched,
) -> Result<RecipeText> {
    let (recipe, text) = (&loaded.recipe, text.with("source", "tree-sha256", Some(source.tree_digest().as_str()))?);
    let Origin::Git { url, commit, .. } = &recipe.source.origin else { return Ok(text) };
    if !recipe.uses_commit_date() && recipe.source.commit_date.as_deref().is_none() {
        return Ok(text);
    }
    let url = loaded.catalogue.git_address(url);
    let ask = || session.fetching(&recipe.name, |fetch| Ok(fetch.commit_time(&url, &commit.to_string())?));
    Ok(text.with("source", "commit-date", Some(&spell(source.commit_time().map_or_else(ask, Ok)?)))?)
}

/// A commit that was changed by hand must not keep the date of the one before, which would misplace its version.
pub(super) fn check_date(loaded: &LoadedRecipe, source: &Fetched) -> Result<()> {
    match loaded.recipe.source.commit_date.as_deref().zip(source.commit_time().map(spell)) {
        Some((written, real)) if written != real => {
            let (message, help) =
                (format!("the commit's date is {real}"), "remove the key, and `spokeshave lock` writes it");
            Err(loaded.recipe.text.problem(&["source", "commit-date"], message, help).into())
        }
        _ => Ok(()),
    }
}

fn spell(seconds: i64) -> String {
    let time = UNIX_EPOCH + Duration::from_secs(seconds.clamp(0, LATEST).unsigned_abs());
    humantime::format_rfc3339_seconds(time).to_string().replace(|c: char| !c.is_ascii_digit(), "")
}
