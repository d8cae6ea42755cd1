//! An index on GitHub: wheels as release assets, and the pages on the branch that Pages serves.

mod api;
mod releases;

use serde_json::{Value, json};
use spokeshave_host::Host;

use self::{api::Api, releases::Releases};
use super::ledger::Ledger;
use super::storage::{Pages, State, Storage};
use crate::{Candidate, Manifest, Result, Say};

const BRANCH: &str = "gh-pages";

pub(super) struct Repository<'a> {
    api: Api<'a>,
    releases: Releases,
    /// The index's folder on the branch, empty or ending in a slash.
    folder: String,
}

impl<'a> Repository<'a> {
    pub(super) fn open(host: &'a Host, path: &[&str], say: Say<'a>) -> Self {
        let folder = path[2..].iter().map(|part| format!("{part}/")).collect();
        Self { api: Api::new(host, path[0], path[1], say), releases: Releases::new(&path[2..]), folder }
    }

    fn file(&self, head: &State, name: &str) -> Result<Option<Vec<u8>>> {
        head.as_ref().map_or(Ok(None), |commit| self.api.file(&format!("{}{name}", self.folder), commit))
    }
}

impl Storage for Repository<'_> {
    /// The state is the branch's commit.
    fn load(&self) -> Result<(Option<Vec<u8>>, State)> {
        let branch = self.api.get(&format!("git/ref/heads/{BRANCH}"))?;
        let head = branch.and_then(|branch| Some(branch["object"]["sha"].as_str()?.to_owned()));
        Ok((self.file(&head, Manifest::FILE)?, head))
    }

    fn upload(&self, candidate: &Candidate) -> Result<String> {
        self.releases.upload(&self.api, candidate)
    }

    /// One commit holds the manifest and its pages, and the branch is updated only if it has not moved.
    fn commit(&self, head: &State, manifest: Option<&[u8]>, pages: &Pages) -> Result<bool> {
        let mut files = Ledger::parse(self.file(head, Ledger::FILE)?.as_deref()).stale(pages);
        let (manifest, ledger) = (manifest.map(String::from_utf8_lossy), Ledger::text_for(pages));
        files.extend(manifest.as_deref().map(|text| (Manifest::FILE, text)));
        if files.is_empty() {
            return Ok(true);
        }
        files.push((Ledger::FILE, &ledger));
        let blob =
            |path: String, text: &str| json!({ "path": path, "mode": "100644", "type": "blob", "content": text });
        let mut blobs: Vec<Value> =
            files.iter().map(|(path, text)| blob(format!("{}{path}", self.folder), text)).collect();
        let tree = match head {
            Some(commit) => {
                let parent =
                    self.api.call("GET", &format!("git/commits/{commit}"), &Value::Null, &[])?.unwrap_or_default();
                json!({ "base_tree": parent["tree"]["sha"], "tree": blobs })
            }
            None => {
                // Without this file, GitHub Pages would run the whole site through Jekyll.
                blobs.push(blob(".nojekyll".to_owned(), "\n"));
                json!({ "tree": blobs })
            }
        };
        let tree = self.api.post("git/trees", &tree)?;
        let commit = json!({ "message": "Publish wheels", "tree": tree["sha"], "parents": head.as_slice() });
        let commit = self.api.post("git/commits", &commit)?["sha"].take();
        let (method, path, body) = match head {
            Some(_) => ("PATCH", format!("git/refs/heads/{BRANCH}"), json!({ "sha": commit, "force": false })),
            None => ("POST", "git/refs".to_owned(), json!({ "ref": format!("refs/heads/{BRANCH}"), "sha": commit })),
        };
        // Branch protection gives the same status as a lost race. If the branch has not moved, report the refusal.
        if self.api.call(method, &path, &body, &[409, 422])?.is_some() {
            return Ok(true);
        }
        if self.load()?.1 == *head { self.api.call(method, &path, &body, &[]).map(|_| true) } else { Ok(false) }
    }

    fn limit(&self) -> Option<(u64, &'static str)> {
        Some((2 << 30, "a GitHub release asset"))
    }
}
