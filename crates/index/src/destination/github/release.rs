//! One release and its assets.

use std::collections::BTreeMap;

use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};

use super::api::Api;
use crate::{
    Candidate, IndexError, Result,
    destination::storage::{Found, encode},
};

const MOST_ASSETS: usize = 1000;

#[derive(Deserialize)]
pub(super) struct Release {
    id: u64,
    pub(super) tag_name: String,
    pub(super) draft: bool,
    #[serde(default)]
    pub(super) immutable: bool,
    upload_url: String,
    /// By name. They are listed when first needed.
    #[serde(skip)]
    assets: Option<BTreeMap<String, Asset>>,
}

#[derive(Deserialize)]
struct Asset {
    id: u64,
    name: String,
    state: String,
    /// Older assets have none.
    digest: Option<String>,
    browser_download_url: String,
}

pub(super) enum Attempt {
    Stored,
    /// The release is full or immutable, or has a different file under one of the names.
    Elsewhere,
    /// What we knew of the release was out of date.
    Refused,
}

impl Release {
    /// Where releases are immutable, only a draft takes files.
    pub(super) fn draft(api: &Api, tag: &str) -> Result<Option<Self>> {
        let wanted = json!({
            "tag_name": tag, "name": tag, "draft": true,
            "body": "Files of this repository's wheel index. Removing one breaks the index.",
        });
        Ok(api.attempt("POST", "releases", &wanted, &[422])?.ok())
    }

    /// Returns whether the release is now published. A tag is refused when it is taken, or was an immutable release's.
    pub(super) fn publish_as(&mut self, api: &Api, tag: &str) -> Result<bool> {
        let wanted = json!({ "tag_name": tag, "name": tag, "draft": false, "make_latest": "false" });
        let path = format!("releases/{}", self.id);
        // Another publisher may have been filling the same draft, and have published it first.
        *self = api.attempt("PATCH", &path, &wanted, &[422])?.or_else(|_| api.call("GET", &path, &Value::Null))?;
        Ok(!self.draft)
    }

    pub(super) fn find(&mut self, api: &Api, name: &str) -> Result<Found> {
        let Some(asset) = self.whole_asset(api, name)? else { return Ok(Found::Nothing) };
        let digest = asset.digest.as_ref().and_then(|digest| digest.strip_prefix("sha256:")?.parse().ok());
        Ok(digest.map_or(Found::Unknown, Found::Digest))
    }

    pub(super) fn read(&mut self, api: &Api, name: &str) -> Result<Option<Vec<u8>>> {
        self.whole_asset(api, name)?.map_or(Ok(None), |asset| api.asset(asset.id))
    }

    /// A draft's addresses change when it is published.
    pub(super) fn address_of(&mut self, api: &Api, name: &str) -> Result<Option<String>> {
        Ok(self.whole_asset(api, name)?.map(|asset| asset.browser_download_url.replace('+', "%2B")))
    }

    /// A wheel's files share a release, since installers find them by adding to the wheel's address.
    pub(super) fn take(&mut self, api: &Api, candidate: &Candidate) -> Result<Attempt> {
        let mut missing = Vec::new();
        for part in candidate.parts() {
            match self.find(api, &part.name)? {
                Found::Nothing => missing.push(part),
                Found::Digest(sha256) if sha256 == part.sha256 => {}
                _ => return Ok(Attempt::Elsewhere),
            }
        }
        let (is_immutable, upload_url) =
            (self.immutable, self.upload_url.split('{').next().unwrap_or_default().to_owned());
        let assets = self.assets(api)?;
        let added = missing.iter().filter(|part| !assets.contains_key(&part.name)).count();
        if !missing.is_empty() && (is_immutable || assets.len() + added > MOST_ASSETS) {
            return Ok(Attempt::Elsewhere);
        }
        (api.say)(&format!("uploading {}", candidate.entry.file));
        for part in missing {
            // An interrupted upload left an incomplete asset.
            if let Some(Asset { id, .. }) = assets.remove(&part.name) {
                let _ =
                    api.attempt::<IgnoredAny>("DELETE", &format!("releases/assets/{id}"), &Value::Null, &[404, 422])?;
            }
            let url = format!("{upload_url}?name={}", encode(&part.name));
            let Some(asset) = part.send(api.host, |body| api.upload::<Asset>(&url, body))? else {
                return Ok(Attempt::Refused);
            };
            if asset.name != part.name {
                let what = format!("GitHub renamed `{}` to {:?}, which pip would not install", part.name, asset.name);
                return Err(IndexError::failed(what, "delete that asset, and publish to a folder or to S3"));
            }
            assets.insert(part.name, asset);
        }
        Ok(Attempt::Stored)
    }

    /// Returns false if the release is immutable.
    pub(super) fn delete(&mut self, api: &Api, names: &[String]) -> Result<bool> {
        if self.immutable {
            (api.say)(&format!("note: `{}` stays in the immutable release `{}`, unlisted", names[0], self.tag_name));
            return Ok(false);
        }
        let assets = self.assets(api)?;
        for Asset { id, .. } in names.iter().filter_map(|name| assets.remove(name)) {
            let _ = api.attempt::<IgnoredAny>("DELETE", &format!("releases/assets/{id}"), &Value::Null, &[404])?;
        }
        Ok(true)
    }

    fn whole_asset(&mut self, api: &Api, name: &str) -> Result<Option<&Asset>> {
        Ok(self.assets(api)?.get(name).filter(|asset| asset.state == "uploaded"))
    }

    fn assets(&mut self, api: &Api) -> Result<&mut BTreeMap<String, Asset>> {
        if self.assets.is_none() {
            let listed: Vec<Asset> = api.list(&format!("releases/{}/assets", self.id), 100)?;
            self.assets = Some(listed.into_iter().map(|asset| (asset.name.clone(), asset)).collect());
        }
        Ok(self.assets.get_or_insert_default())
    }
}
