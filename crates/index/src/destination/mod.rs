//! The places that an index can be published to.

mod folder;
mod github;
mod ledger;
mod s3;
mod storage;

use camino::Utf8PathBuf;
use spokeshave_host::{Host, redact};
use spokeshave_provenance::{bundle_name, statement_name};
use spokeshave_recipe::Problem;

pub(crate) use self::storage::{Found, Pages};
use self::storage::{State, Storage};
use crate::{Candidate, Entry, Manifest, Result, Say, candidate::METADATA};

/// An index that can be written to: a folder, an S3 bucket or a GitHub repository.
pub struct Destination<'a> {
    pub(crate) host: &'a Host,
    pub(crate) say: Say<'a>,
    place: String,
    storage: Box<dyn Storage + 'a>,
}

/// A published wheel and the files beside it, each known by what follows the wheel's name.
pub(crate) struct PublishedFiles<'a> {
    storage: &'a dyn Storage,
    shelf: String,
    wheel: &'a str,
}

impl PublishedFiles<'_> {
    pub(crate) fn find(&self, ending: &str) -> Result<Found> {
        self.storage.find(&self.shelf, &format!("{}{ending}", self.wheel))
    }

    pub(crate) fn read(&self, ending: &str) -> Result<Option<Vec<u8>>> {
        self.storage.read(&self.shelf, &format!("{}{ending}", self.wheel))
    }
}

impl<'a> Destination<'a> {
    /// A folder, `s3://BUCKET/PREFIX` or `github://OWNER/REPO/FOLDER`. Nothing is read or written yet.
    pub fn open(host: &'a Host, place: &str, say: Say<'a>) -> Result<Self> {
        let storage: Box<dyn Storage> = match place.split_once("://") {
            Some(("s3", path)) => Box::new(s3::Bucket::open(host, &segments(place, path, 1)?, say)?),
            Some(("github", path)) => Box::new(github::Repository::open(host, &segments(place, path, 2)?, say)),
            None | Some(("file", _)) => Box::new(folder::Folder { top: local_path(host, place)?, say }),
            Some(_) => return Err(malformed(place).into()),
        };
        Ok(Self { host, say, place: redact(place), storage })
    }

    /// Lets an S3 server without conditional writes be used. Publishers that run at once would then lose wheels.
    pub fn assume_sole_publisher(&mut self) {
        self.storage.assume_sole_publisher();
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

    /// `None` if the entry's address is somewhere else.
    pub(crate) fn files_of<'e>(&'e self, entry: &'e Entry) -> Option<PublishedFiles<'e>> {
        Some(PublishedFiles {
            storage: &*self.storage,
            shelf: self.storage.shelf_of(&entry.url, &entry.file)?,
            wheel: &entry.file,
        })
    }

    /// Deletes a wheel that no page lists, and the files beside it. Returns false if they have to stay.
    pub(crate) fn delete(&self, url: &str, wheel: &str) -> Result<bool> {
        let names = [wheel.to_owned(), format!("{wheel}{METADATA}"), statement_name(wheel), bundle_name(wheel)];
        self.storage.shelf_of(url, wheel).map_or(Ok(false), |shelf| self.storage.delete(&shelf, &names))
    }

    pub(crate) fn upload(&self, candidates: &[&Candidate]) -> Result<Vec<String>> {
        self.storage.upload(candidates)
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
