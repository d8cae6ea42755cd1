//! Turns a source's address into the recipe keys that pin it.

use spokeshave_recipe::{Problem, PythonVersion, Version, is_distribution_name};

use crate::{
    catalogue::Catalogue,
    session::{Result, Session},
};

/// A source as a user names it on the command line.
pub enum Address {
    /// Without a revision, the default branch.
    Git {
        url: String,
        revision: Option<String>,
    },
    /// Without a version, the latest release.
    Pypi {
        name: String,
        version: Option<String>,
    },
    Archive {
        url: String,
    },
    Path {
        path: String,
    },
}

pub(super) struct Pinned {
    /// The keys of `[source]`, with their values.
    pub(super) keys: Vec<(&'static str, String)>,
    /// What the tag or release suggests. A project that takes its version from git gets this one.
    pub(super) version: Option<Version>,
}

impl Address {
    /// `python` is the newest that the release must support.
    pub(super) fn pin(&self, session: &Session, catalogue: &Catalogue, python: PythonVersion) -> Result<Pinned> {
        let digest = |url: &str| session.fetching("source", |fetch| Ok(fetch.download_archive(url)?.to_string()));
        Ok(match self {
            Self::Git { url, revision } => {
                let revision = revision.as_deref().unwrap_or("HEAD").trim();
                let commit =
                    session.fetching("source", |fetch| Ok(fetch.commit_of(&catalogue.git_address(url), revision)?))?;
                Pinned { keys: vec![("git", url.clone()), ("commit", commit)], version: version_in(revision) }
            }
            Self::Pypi { name, version } => {
                let wanted = version.as_deref().map(|text| text.trim().parse::<Version>()).transpose();
                let (Ok(wanted), true) = (wanted, is_distribution_name(name)) else {
                    let given = version.as_ref().map_or(name.clone(), |version| format!("{name}=={version}"));
                    let help = "write `NAME` or `NAME==VERSION`";
                    return Err(Problem::new(format!("`{given}` is not one release"), help).into());
                };
                let (version, url) =
                    session.toolbox.resolver.sdist(name, wanted.as_ref(), python, &session.any_python(python)?)?;
                let keys = vec![("pypi", format!("{name}=={version}")), ("sha256", digest(&url)?)];
                Pinned { keys, version: Some(version.without_local()) }
            }
            Self::Archive { url } => {
                Pinned { keys: vec![("url", url.clone()), ("sha256", digest(url)?)], version: None }
            }
            Self::Path { path } => Pinned { keys: vec![("path", path.clone())], version: None },
        })
    }
}

/// The version that a tag such as `v1.2.0` names.
pub(super) fn version_in(tag: &str) -> Option<Version> {
    let number = tag.trim_start_matches(|c: char| !c.is_ascii_digit());
    number.parse::<Version>().ok().filter(|_| number.contains('.')).map(Version::without_local)
}
