//! GitHub's REST API for one repository: its token, paging and rate limits.

use std::time::{Duration, SystemTime};

use serde_json::Value;
use spokeshave_host::{Body, Host, Reply, Request};
use spokeshave_recipe::Problem;
use url::Url;

use crate::{IndexError, Result, Say};

const JSON: &str = "application/vnd.github+json";
/// In seconds. GitHub's primary rate limit resets each hour.
const LONGEST_WAIT: u64 = 3700;
const MOST_WAITS: usize = 5;

pub(super) struct Api<'a> {
    host: &'a Host,
    /// The repository's own address in the API.
    base: String,
    say: Say<'a>,
}

impl<'a> Api<'a> {
    pub(super) fn new(host: &'a Host, owner: &str, name: &str, say: Say<'a>) -> Self {
        let server = host.env.non_empty("GITHUB_API_URL").unwrap_or("https://api.github.com");
        Self { host, base: format!("{}/repos/{owner}/{name}", server.trim_end_matches('/')), say }
    }

    /// `None` when the status is one of `expected`.
    pub(super) fn call(
        &self,
        method: &'static str,
        path: &str,
        body: &Value,
        expected: &[u16],
    ) -> Result<Option<Value>> {
        let text = if body.is_null() { String::new() } else { body.to_string() };
        let reply =
            self.send(method, &format!("{}/{path}", self.base), Body::Bytes(text.as_bytes()), JSON, expected)?;
        Ok(reply.as_ref().map(document))
    }

    pub(super) fn get(&self, path: &str) -> Result<Option<Value>> {
        // An empty repository answers 409.
        self.call("GET", path, &Value::Null, &[404, 409])
    }

    pub(super) fn post(&self, path: &str, body: &Value) -> Result<Value> {
        Ok(self.call("POST", path, body, &[])?.unwrap_or_default())
    }

    /// A file of any size, at a commit.
    pub(super) fn file(&self, path: &str, commit: &str) -> Result<Option<Vec<u8>>> {
        let url = format!("{}/contents/{path}?ref={commit}", self.base);
        Ok(self.send("GET", &url, Body::Bytes(&[]), "application/vnd.github.raw+json", &[404])?.map(|reply| reply.body))
    }

    pub(super) fn list(&self, path: &str) -> Result<Vec<Value>> {
        let mut items = Vec::new();
        for page in 1.. {
            let url = format!("{}/{path}?per_page=100&page={page}", self.base);
            let Some(reply) = self.send("GET", &url, Body::Bytes(&[]), JSON, &[])? else { break };
            items.extend(document(&reply).as_array().cloned().unwrap_or_default());
            if !reply.headers.get("link").is_some_and(|links| links.contains("rel=\"next\"")) {
                break;
            }
        }
        Ok(items)
    }

    /// `None` when the name is taken, or the release is full.
    pub(super) fn upload(&self, url: &str, body: Body) -> Result<Option<Value>> {
        Ok(self.send("POST", url, body, JSON, &[404, 422])?.as_ref().map(document))
    }

    fn send(
        &self,
        method: &'static str,
        url: &str,
        body: Body,
        accept: &str,
        expected: &[u16],
    ) -> Result<Option<Reply>> {
        let url =
            Url::parse(url).map_err(|_| Problem::new("GitHub's address is malformed", "correct `GITHUB_API_URL`"))?;
        let kind = if url.query().is_some_and(|query| query.starts_with("name=")) {
            "application/octet-stream"
        } else {
            "application/json"
        };
        let mut headers = vec![("accept", accept.to_owned()), ("content-type", kind.to_owned())];
        headers.push(("x-github-api-version", "2022-11-28".to_owned()));
        let token = self.host.env.non_empty("GH_TOKEN").or(self.host.env.non_empty("GITHUB_TOKEN"));
        headers.extend(token.map(|token| ("authorization", format!("Bearer {}", token.trim()))));
        let request = Request { method, url, headers, body };
        let mut waits = 0;
        loop {
            let reply = self.host.send(&request)?;
            match wait_for(&reply).filter(|seconds| *seconds <= LONGEST_WAIT && waits < MOST_WAITS) {
                Some(seconds) => {
                    (self.say)(&format!("GitHub's rate limit is reached; waiting {seconds} s"));
                    spokeshave_host::sleep(Duration::from_secs(seconds))?;
                    waits += 1;
                }
                None if reply.status < 300 => return Ok(Some(reply)),
                None if expected.contains(&reply.status) => return Ok(None),
                None => return Err(refusal(&request, &reply)),
            }
        }
    }
}

fn document(reply: &Reply) -> Value {
    serde_json::from_slice(&reply.body).unwrap_or_default()
}

/// The seconds to wait for a rate limit. Headers are tried in the order that GitHub's documentation gives.
fn wait_for(reply: &Reply) -> Option<u64> {
    let number = |name: &str| reply.headers.get(name)?.parse::<u64>().ok();
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    let until_reset = number("x-ratelimit-reset").filter(|_| number("x-ratelimit-remaining") == Some(0));
    let says_so = reply.status == 429 || String::from_utf8_lossy(&reply.body).contains("rate limit");
    let wait =
        number("retry-after").or(until_reset.map(|reset| reset.saturating_sub(now) + 1)).or(says_so.then_some(60));
    wait.filter(|_| [403, 429].contains(&reply.status))
}

fn refusal(request: &Request, reply: &Reply) -> IndexError {
    let message = document(reply)["message"].as_str().unwrap_or_default().to_owned();
    let cure = match wait_for(reply) {
        Some(_) => "publish again later; what is uploaded stays",
        None => "check the repository's name, and set `GH_TOKEN` to a token that may write its contents",
    };
    let what = format!("GitHub answered {} to {} `{}`: {message}", reply.status, request.method, request.address());
    IndexError::unavailable(what, cure)
}
