//! Asks a recipe's upstream for what `source.track` follows. No code of the source runs.

use spokeshave_recipe::{Origin, Problem, Track, Version};
use spokeshave_source::SourceError;

use super::address::version_in;
use crate::{
    catalogue::LoadedRecipe,
    session::{Result, Session},
};

/// A pin that upstream has moved past.
#[derive(Debug, Clone)]
pub struct Outdated {
    /// A commit, or an sdist's version.
    pub pinned: String,
    pub newest: String,
    /// The tag of `newest`, for a git source that follows tags.
    pub tag: Option<String>,
}

impl Outdated {
    /// What to give [`repin`](super::repin).
    pub fn revision(&self) -> &str {
        self.tag.as_ref().unwrap_or(&self.newest)
    }
}

/// `None` if the recipe follows nothing, or has the newest. A pin that is ahead of the newest release stays.
pub fn outdated(session: &Session, loaded: &LoadedRecipe) -> Result<Option<Outdated>> {
    let LoadedRecipe { recipe, catalogue, .. } = loaded;
    let (pinned, newest, tag) = match (recipe.source.track.as_ref(), &recipe.source.origin) {
        (Some(Track::Branch(branch)), Origin::Git { url, commit, .. }) => {
            // By its full name, since a tag of the same name would win.
            let (url, name) = (catalogue.git_address(url), format!("refs/heads/{branch}"));
            match session.fetching(&recipe.name, |fetch| Ok(fetch.commit_of(&url, &name)))? {
                Err(SourceError::NoRevision { url, .. }) => {
                    let (message, help) = (format!("`{url}` has no branch `{branch}`"), "name one that it has");
                    return Err(recipe.text.problem(&["source", "track"], message, help).into());
                }
                newest => (commit.to_string(), newest?, None),
            }
        }
        (Some(_), Origin::Git { url, commit, .. }) => {
            let (url, pinned) = (catalogue.git_address(url), commit.to_string());
            let tags = session.fetching(&recipe.name, |fetch| Ok(fetch.tags(&url)?))?;
            let releases: Vec<_> =
                tags.into_iter().filter_map(|(tag, commit)| Some((release_of(&tag)?, tag, commit))).collect();
            let is_release = releases.iter().any(|(.., commit)| *commit == pinned);
            let (version, tag, newest) = releases.into_iter().max().ok_or_else(|| no_release(loaded))?;
            // A commit between releases keeps the last one's version, or has the next one's already.
            let time = |commit: &str| session.fetching(&recipe.name, |fetch| Ok(fetch.commit_time(&url, commit)?));
            let own = &recipe.package.version;
            if version < *own || (!is_release && (time(&newest)?, &version) <= (time(&pinned)?, own)) {
                return Ok(None);
            }
            (pinned, newest, Some(tag))
        }
        (Some(_), Origin::Pypi { name, version, .. }) => {
            let python = loaded.newest_python();
            let (newest, _) = session.toolbox.resolver.sdist(name, None, python, &session.any_python(python)?)?;
            (version.to_string(), newest.max(version.clone()).to_string(), None)
        }
        _ => return Ok(None),
    };
    Ok((pinned != newest).then_some(Outdated { pinned, newest, tag }))
}

/// Whether the source is a git repository with a tag or branch of this name.
pub fn has_revision(session: &Session, loaded: &LoadedRecipe, name: &str) -> Result<bool> {
    let Origin::Git { url, .. } = &loaded.recipe.source.origin else { return Ok(false) };
    match session
        .fetching(&loaded.recipe.name, |fetch| Ok(fetch.commit_of(&loaded.catalogue.git_address(url), name)))?
    {
        Err(SourceError::NoRevision { .. }) => Ok(false),
        found => Ok(found.map(|_| true)?),
    }
}

/// Only a tag such as `v1.2` or `1.2` counts. Others, such as `fa4-v4.0`, are often those of another package.
fn release_of(tag: &str) -> Option<Version> {
    let is_plain = tag.trim_start_matches(['v', 'V']).starts_with(|c: char| c.is_ascii_digit()) && !tag.contains('+');
    version_in(tag).filter(|version| is_plain && !version.any_prerelease())
}

fn no_release(loaded: &LoadedRecipe) -> Problem {
    let help = "follow a branch, or move the pin with `spokeshave lock --rev TAG`";
    loaded.recipe.text.problem(&["source", "track"], "the repository has no release's tag, such as `v1.2.0`", help)
}
