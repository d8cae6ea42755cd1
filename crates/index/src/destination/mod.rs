//! The places that an index can be published to.

mod folder;
mod github;
mod s3;

use std::collections::BTreeMap;

use camino::Utf8PathBuf;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use spokeshave_host::{Host, redact};
use spokeshave_recipe::{Problem, Sha256};

use crate::{Candidate, Manifest, Result, Say};

/// Text by its path below the index's top.
pub(crate) type Pages = BTreeMap<String, String>;

/// Tells one version of the manifest from every other. `None` when there is none yet.
pub(crate) type State = Option<String>;

trait Storage {
    /// The manifest's bytes, if there is one.
    fn load(&self) -> Result<(Option<Vec<u8>>, State)>;

    /// Stores a wheel with the files beside it, and returns its address.
    fn upload(&self, candidate: &Candidate) -> Result<String>;

    /// Writes the manifest if there is a new one, and each page that is out of date. False if another came first.
    fn commit(&self, state: &State, manifest: Option<&[u8]>, pages: &Pages) -> Result<bool>;

    /// The size from which a file is refused, and whose limit that is.
    fn limit(&self) -> Option<(u64, &'static str)> {
        None
    }
}

pub struct Destination<'a> {
    place: String,
    storage: Box<dyn Storage + 'a>,
}

impl<'a> Destination<'a> {
    /// A folder, `s3://BUCKET/PREFIX` or `github://OWNER/REPO/FOLDER`. Nothing is read or written yet.
    pub fn open(host: &'a Host, place: &str, say: Say<'a>) -> Result<Self> {
        let storage: Box<dyn Storage> = match place.split_once("://") {
            Some(("s3", path)) => Box::new(s3::Bucket::open(host, &segments(place, path, 1)?)?),
            Some(("github", path)) => Box::new(github::Repository::open(host, &segments(place, path, 2)?, say)),
            None | Some(("file", _)) => Box::new(folder::Folder(local_path(host, place)?)),
            Some(_) => return Err(malformed(place).into()),
        };
        Ok(Self { place: redact(place), storage })
    }

    /// Refuses a wheel that the place would refuse, before any time is spent on it.
    pub fn check_size(&self, wheel: &camino::Utf8Path) -> Result<()> {
        let size = fs_err::metadata(wheel)?.len();
        let Some((limit, whose)) = self.storage.limit().filter(|(limit, _)| size >= *limit) else { return Ok(()) };
        let message = format!("`{wheel}` has {size} bytes, and {whose} must be under {} GiB", limit >> 30);
        Err(Problem::new(message, "give each wheel fewer GPU targets, or publish to a folder").into())
    }

    pub(crate) fn load(&self) -> Result<(Manifest, State)> {
        let (bytes, state) = self.storage.load()?;
        Ok((bytes.map(|bytes| Manifest::parse(&self.place, &bytes)).transpose()?.unwrap_or_default(), state))
    }

    pub(crate) fn upload(&self, candidate: &Candidate) -> Result<String> {
        self.storage.upload(candidate)
    }

    pub(crate) fn commit(&self, state: &State, manifest: Option<&[u8]>, pages: &Pages) -> Result<bool> {
        self.storage.commit(state, manifest, pages)
    }
}

fn malformed(place: &str) -> Problem {
    let help =
        "give a folder, `s3://BUCKET/PREFIX` or `github://OWNER/REPO`, with letters, digits and `-_.` in each part";
    Problem::new(format!("`{}` is not a place to publish to", redact(place)), help)
}

fn segments<'p>(place: &str, path: &'p str, least: usize) -> Result<Vec<&'p str>, Problem> {
    let parts: Vec<&str> = path.split('/').filter(|part| !part.is_empty()).collect();
    let is_plain = |part: &&str| {
        !part.starts_with("..") && *part != "." && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    if parts.len() >= least && parts.iter().all(is_plain) { Ok(parts) } else { Err(malformed(place)) }
}

pub(crate) fn local_path(host: &Host, place: &str) -> Result<Utf8PathBuf, Problem> {
    if !place.starts_with("file://") {
        return Ok(host.cwd.join(place));
    }
    let path = url::Url::parse(place).ok().and_then(|url| Utf8PathBuf::from_path_buf(url.to_file_path().ok()?).ok());
    path.ok_or_else(|| malformed(place))
}

/// A raw `+` is a space to some servers.
fn encode(name: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(name, RESERVED).to_string()
}

/// What each page was when it was last written, for places where reading them all would be slow.
struct Ledger(BTreeMap<String, Sha256>);

impl Ledger {
    const FILE: &str = "pages.json";

    /// A damaged one costs only writing every page again.
    fn parse(bytes: Option<&[u8]>) -> Self {
        Self(bytes.and_then(|bytes| serde_json::from_slice(bytes).ok()).unwrap_or_default())
    }

    fn stale<'p>(&self, pages: &'p Pages) -> Vec<(&'p str, &'p str)> {
        let stale = pages.iter().filter(|(path, text)| self.0.get(*path) != Some(&Sha256::of(text)));
        let mut stale: Vec<(&str, &str)> = stale.map(|(path, text)| (path.as_str(), text.as_str())).collect();
        deepest_first(&mut stale);
        stale
    }

    fn text_for(pages: &Pages) -> String {
        let digests: BTreeMap<_, _> = pages.iter().map(|(path, text)| (path, Sha256::of(text))).collect();
        serde_json::json!(digests).to_string()
    }
}

/// So that no page links to one that is not there yet.
fn deepest_first(pages: &mut [(&str, &str)]) {
    pages.sort_by_key(|(path, _)| (std::cmp::Reverse(path.matches('/').count()), *path == "index.html"));
}
