//! An index on GitHub: wheels as release assets, and the pages on the branch that Pages serves.

mod api;
mod pace;
mod release;
mod releases;

use std::cell::RefCell;

use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};
use spokeshave_host::Host;

use self::{api::Api, releases::Releases};
use super::ledger::Ledger;
use super::storage::{Found, Pages, State, Storage};
use crate::{Candidate, Manifest, Result, Say};

const BRANCH: &str = "gh-pages";

pub(super) struct Repository<'a> {
    api: Api<'a>,
    releases: RefCell<Releases>,
    /// The index's folder on the branch, empty or ending in a slash.
    folder: String,
}

#[derive(Deserialize)]
struct GitObject {
    sha: String,
}

#[derive(Deserialize)]
struct Branch {
    object: GitObject,
}

#[derive(Deserialize)]
struct Commit {
    tree: GitObject,
}

#[derive(Deserialize)]
struct PagesBuild {
    status: String,
    commit: Option<String>,
}

impl<'a> Repository<'a> {
    pub(super) fn open(host: &'a Host, path: &[&str], say: Say<'a>) -> Self {
        let folder = path[2..].iter().map(|part| format!("{part}/")).collect();
        Self { api: Api::new(host, path[0], path[1], say), releases: Releases::new(&path[2..]).into(), folder }
    }

    fn file(&self, head: &State, name: &str) -> Result<Option<Vec<u8>>> {
        head.as_ref().map_or(Ok(None), |commit| self.api.file(&format!("{}{name}", self.folder), commit))
    }

    fn head(&self) -> Result<State> {
        // An empty repository answers 409.
        let branch =
            self.api.attempt::<Branch>("GET", &format!("git/ref/heads/{BRANCH}"), &Value::Null, &[404, 409])?;
        Ok(branch.ok().map(|branch| branch.object.sha))
    }

    /// A commit by a workflow's token starts no Pages build. This also makes up for a run that ended before it asked.
    fn have_pages_serve(&self, commit: &str) -> Result<()> {
        let latest = self.api.attempt::<PagesBuild>("GET", "pages/builds/latest", &Value::Null, &[403, 404])?;
        if latest.is_ok_and(|build| build.commit.as_deref() == Some(commit) && build.status != "errored") {
            return Ok(());
        }
        let refusal =
            self.api.attempt::<IgnoredAny>("POST", "pages/builds", &Value::Null, &[400, 403, 404, 409, 422])?;
        if let Err(status) = refusal {
            let cure = match status {
                403 => "give the token `pages: write`".to_owned(),
                _ => format!("set Pages to serve the branch `{BRANCH}`"),
            };
            (self.api.say)(&format!(
                "note: GitHub answered {status} to a request for a Pages build; if the site stays old, {cure}"
            ));
        }
        Ok(())
    }
}

impl Storage for Repository<'_> {
    /// The state is the branch's commit.
    fn load(&self) -> Result<(Option<Vec<u8>>, State)> {
        self.releases.borrow_mut().forget();
        let head = self.head()?;
        Ok((self.file(&head, Manifest::FILE)?, head))
    }

    fn shelf_of(&self, url: &str, _: &str) -> Option<String> {
        Some(url.split_once("/releases/download/")?.1.split_once('/')?.0.to_owned())
    }

    fn find(&self, shelf: &str, name: &str) -> Result<Found> {
        let mut releases = self.releases.borrow_mut();
        releases.published(&self.api, shelf)?.map_or(Ok(Found::Nothing), |release| release.find(&self.api, name))
    }

    fn read(&self, shelf: &str, name: &str) -> Result<Option<Vec<u8>>> {
        let mut releases = self.releases.borrow_mut();
        releases.published(&self.api, shelf)?.map_or(Ok(None), |release| release.read(&self.api, name))
    }

    fn upload(&self, candidates: &[&Candidate]) -> Result<Vec<String>> {
        self.releases.borrow_mut().upload(&self.api, candidates)
    }

    fn delete(&self, shelf: &str, names: &[String]) -> Result<bool> {
        let mut releases = self.releases.borrow_mut();
        releases.published(&self.api, shelf)?.map_or(Ok(true), |release| release.delete(&self.api, names))
    }

    /// One commit holds the manifest and its pages, and the branch is updated only if it has not moved.
    fn commit(&self, head: &State, manifest: Option<&[u8]>, pages: &Pages) -> Result<bool> {
        let written = Ledger::parse(self.file(head, Ledger::FILE)?.as_deref());
        let (mut files, ended) = (written.stale(pages), written.ended(pages));
        let (manifest, ledger) = (manifest.map(String::from_utf8_lossy), Ledger::text_for(pages));
        files.extend(manifest.as_deref().map(|text| (Manifest::FILE, text)));
        if files.is_empty() && ended.is_empty() {
            head.iter().try_for_each(|commit| self.have_pages_serve(commit))?;
            return Ok(true);
        }
        files.push((Ledger::FILE, &ledger));
        let blob =
            |path: String, text: &str| json!({ "path": path, "mode": "100644", "type": "blob", "content": text });
        let mut blobs: Vec<Value> =
            files.iter().map(|(path, text)| blob(format!("{}{path}", self.folder), text)).collect();
        let removal =
            |path| json!({ "path": format!("{}{path}", self.folder), "mode": "100644", "type": "blob", "sha": null });
        blobs.extend(ended.into_iter().map(removal));
        let tree = match head {
            Some(commit) => {
                let parent: Commit = self.api.call("GET", &format!("git/commits/{commit}"), &Value::Null)?;
                json!({ "base_tree": parent.tree.sha, "tree": blobs })
            }
            None => {
                // Without this file, GitHub Pages would run the whole site through Jekyll.
                blobs.push(blob(".nojekyll".to_owned(), "\n"));
                json!({ "tree": blobs })
            }
        };
        let tree: GitObject = self.api.call("POST", "git/trees", &tree)?;
        let commit = json!({ "message": "Publish wheels", "tree": tree.sha, "parents": head.as_slice() });
        let commit = self.api.call::<GitObject>("POST", "git/commits", &commit)?.sha;
        let (method, path, body) = match head {
            Some(_) => ("PATCH", format!("git/refs/heads/{BRANCH}"), json!({ "sha": commit, "force": false })),
            None => ("POST", "git/refs".to_owned(), json!({ "ref": format!("refs/heads/{BRANCH}"), "sha": commit })),
        };
        // Branch protection gives the same status as a lost race. If the branch has not moved, report the refusal.
        if self.api.attempt::<IgnoredAny>(method, &path, &body, &[409, 422])?.is_err() {
            if self.head()? != *head {
                return Ok(false);
            }
            self.api.call::<IgnoredAny>(method, &path, &body)?;
        }
        self.have_pages_serve(&commit)?;
        Ok(true)
    }

    fn limit(&self) -> Option<(u64, &'static str)> {
        Some((2 << 30, "a GitHub release asset"))
    }
}
