//! Wheels as release assets: one release for each package and upstream version, and more as those fill up.

use std::{cell::RefCell, collections::BTreeMap};

use serde_json::{Value, json};
use spokeshave_digest::Sha256;
use spokeshave_host::Body;

use super::api::Api;
use crate::{Candidate, IndexError, Result, destination::storage::encode};

const MOST_ASSETS: usize = 1000;
/// How often one wheel's upload may be refused, because of other publishers or broken connections.
const MOST_REFUSALS: usize = 10;

pub(super) struct Releases {
    /// The start of every tag. It must not match the `v*` that triggers release workflows.
    prefix: String,
    known: RefCell<BTreeMap<String, Release>>,
}

struct Release {
    upload_url: String,
    assets: BTreeMap<String, Value>,
}

enum Attempt {
    Stored(String),
    /// The release is full, or has a different file under one of the names.
    Elsewhere,
    Refused,
}

impl Releases {
    pub(super) fn new(folder: &[&str]) -> Self {
        Self { prefix: [&["wheels"], folder].concat().join("-"), known: RefCell::default() }
    }

    /// A wheel's files share a release, since installers find them by adding to the wheel's address.
    pub(super) fn upload(&self, api: &Api, candidate: &Candidate) -> Result<String> {
        let entry = &candidate.entry;
        let first =
            format!("{}-{}-{}", self.prefix, entry.name, entry.version.clone().without_local()).replace('!', "-");
        let (mut known, mut part, mut refusals) = (self.known.borrow_mut(), 1, 0);
        while refusals < MOST_REFUSALS {
            let tag = if part == 1 { first.clone() } else { format!("{first}-part{part}") };
            let mut release = known.remove(&tag).map_or_else(|| Release::open(api, &tag), Ok)?;
            match release.take(api, candidate)? {
                Attempt::Stored(url) => {
                    known.insert(tag, release);
                    return Ok(url);
                }
                Attempt::Elsewhere => part += 1,
                // The cached list of assets is out of date, so the next attempt reads it again.
                Attempt::Refused => {
                    refusals += 1;
                    continue;
                }
            }
            known.insert(tag, release);
        }
        let cure = "check that the repository's releases are not set to be immutable, and publish again";
        Err(IndexError::unavailable(format!("GitHub keeps refusing `{}`", entry.file), cure))
    }
}

impl Release {
    fn open(api: &Api, tag: &str) -> Result<Self> {
        let find = || api.get(&format!("releases/tags/{tag}"));
        let wanted = json!({
            "tag_name": tag, "name": tag, "make_latest": "false",
            "body": "Files of this repository's wheel index. Removing one breaks the index.",
        });
        let found = match find()? {
            Some(release) => Some(release),
            // Another publisher may make it first.
            None => api.call("POST", "releases", &wanted, &[422])?.map_or_else(find, |made| Ok(Some(made)))?,
        };
        let release = found.ok_or_else(|| {
            IndexError::unavailable(
                format!("GitHub will not make the release `{tag}`"),
                "push a first commit, and allow such tags",
            )
        })?;
        let assets = api.list(&format!("releases/{}/assets", release["id"]))?;
        Ok(Self {
            upload_url: text(&release["upload_url"]).split('{').next().unwrap_or_default().to_owned(),
            assets: assets.into_iter().map(|asset| (text(&asset["name"]).to_owned(), asset)).collect(),
        })
    }

    fn take(&mut self, api: &Api, candidate: &Candidate) -> Result<Attempt> {
        let mut missing = Vec::new();
        for (name, body) in candidate.files() {
            let sha256 = match body {
                Body::Bytes(bytes) => Sha256::of(bytes),
                Body::File(_) => candidate.entry.sha256.clone(),
            };
            match self.assets.get(&name) {
                Some(asset) if asset["digest"] == format!("sha256:{sha256}") => continue,
                Some(asset) if asset["state"] == "uploaded" => return Ok(Attempt::Elsewhere),
                // An interrupted upload left an incomplete asset.
                Some(asset) => {
                    drop(api.call("DELETE", &format!("releases/assets/{}", asset["id"]), &Value::Null, &[404])?)
                }
                None => {}
            }
            self.assets.remove(&name);
            missing.push((name, body));
        }
        if self.assets.len() + missing.len() > MOST_ASSETS {
            return Ok(Attempt::Elsewhere);
        }
        for (name, body) in missing {
            let Some(asset) = api.upload(&format!("{}?name={}", self.upload_url, encode(&name)), body)? else {
                return Ok(Attempt::Refused);
            };
            if asset["name"] != name {
                let what = format!("GitHub renamed `{name}` to {}, which pip would not install", asset["name"]);
                return Err(IndexError::failed(what, "delete that asset, and publish to a folder or to S3"));
            }
            self.assets.insert(name, asset);
        }
        let url = self.assets.get(&candidate.entry.file).map_or("", |asset| text(&asset["browser_download_url"]));
        Ok(Attempt::Stored(url.replace('+', "%2B")))
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
