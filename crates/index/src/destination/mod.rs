//! The places that an index can be published to.

mod folder;
mod github;
mod ledger;
mod s3;
mod storage;

use camino::Utf8PathBuf;
use spokeshave_host::{Host, redact};
use spokeshave_recipe::Problem;

pub(crate) use self::storage::Pages;
use self::storage::{State, Storage};
use crate::{Candidate, Manifest, Result, Say};

/// An index that can be written to: a folder, an S3 bucket or a GitHub repository.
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

    /// Refuses a wheel that is too large for this destination, before any time is spent on it.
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
