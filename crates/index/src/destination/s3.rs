//! An index in an S3 bucket. Conditional writes keep publishers from undoing each other.

use std::{cell::Cell, time::Duration};

use rusty_s3::{Credentials, S3Action, UrlStyle};
use spokeshave_digest::Sha256;
use spokeshave_host::{Body, Host, HostError, Reply, Request};
use spokeshave_recipe::Problem;

use super::ledger::Ledger;
use super::storage::{Found, Pages, State, Storage, address_in_files};
use crate::{Candidate, IndexError, Manifest, Result, Say};

/// How long a signed URL is valid: long enough for every retry of a large upload to start.
const SIGNED_FOR: Duration = Duration::from_secs(12 * 3600);
/// The metadata that holds a file's SHA-256, which an ETag does not.
const DIGEST: &str = "x-amz-meta-sha256";
/// The object that conditional writes are tried on.
const CONDITIONS_TEST: &str = "conditions-test";
const WITHOUT_CONDITIONS: &str =
    "use a server that has conditional writes, or pass `--sole-publisher` if only one publish ever runs at a time";
const EMPTY_HTML: &str = "<!DOCTYPE html>\n<html><body></body></html>\n";
const EMPTY_JSON: &str = r#"{"meta":{"api-version":"1.1"},"projects":[],"name":"","versions":[],"files":[]}"#;
/// How often a request is made again after "too many requests".
const MOST_WAITS: u32 = 6;

/// What is known of the server's conditional writes.
#[derive(Clone, Copy, PartialEq)]
enum Conditions {
    Untested,
    Honoured,
    NotNeeded,
}

/// How an object is written.
#[derive(Clone, Copy)]
enum Write<'a> {
    /// A wheel or a file beside it, with its digest.
    Lasting(&'a Sha256),
    /// The manifest or a page, provided that it is still in this state.
    From(&'a State),
}

pub(super) struct Bucket<'a> {
    host: &'a Host,
    bucket: rusty_s3::Bucket,
    /// Without credentials, a public bucket can still be read.
    credentials: Option<Credentials>,
    prefix: String,
    conditions: Cell<Conditions>,
    say: Say<'a>,
}

impl<'a> Bucket<'a> {
    /// Keys come from the variables alone. No profile is read, and no machine's metadata service is asked.
    pub(super) fn open(host: &'a Host, path: &[&str], say: Say<'a>) -> Result<Self> {
        let setting = |names: &[&str]| names.iter().find_map(|name| host.env.non_empty(name)).map(str::to_owned);
        let region = setting(&["AWS_REGION", "AWS_DEFAULT_REGION"]).unwrap_or_else(|| "us-east-1".to_owned());
        let own = setting(&["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"]);
        // Amazon's certificate does not cover a bucket with a dot in its name.
        let style = if own.is_some() || path[0].contains('.') { UrlStyle::Path } else { UrlStyle::VirtualHost };
        let endpoint = own.unwrap_or_else(|| format!("https://s3.{region}.amazonaws.com"));
        let bucket =
            endpoint.parse().ok().and_then(|url| rusty_s3::Bucket::new(url, style, path[0].to_owned(), region).ok());
        let bucket = bucket.ok_or_else(|| {
            Problem::new("the S3 endpoint is not an HTTP address", "correct `AWS_ENDPOINT_URL` or `AWS_REGION`")
        })?;
        let keys = setting(&["AWS_ACCESS_KEY_ID"]).zip(setting(&["AWS_SECRET_ACCESS_KEY"]));
        let credentials = keys.map(|(key, secret)| match setting(&["AWS_SESSION_TOKEN"]) {
            Some(token) => Credentials::new_with_token(key, secret, token),
            None => Credentials::new(key, secret),
        });
        let prefix = path[1..].iter().map(|part| format!("{part}/")).collect();
        Ok(Self { host, bucket, credentials, prefix, conditions: Cell::new(Conditions::Untested), say })
    }

    /// Cloudflare R2 answers 429 to the second write of a key within a second.
    fn send(&self, request: &Request) -> Result<Reply> {
        let mut waits = 0;
        loop {
            let reply = self.host.send(request)?;
            if reply.status != 429 || waits == MOST_WAITS {
                return Ok(reply);
            }
            let asked = reply.headers.get("retry-after").and_then(|seconds| seconds.parse().ok()).unwrap_or(0);
            // The odd milliseconds keep two publishers from coming back together.
            let apart = Duration::from_millis(u64::from(std::process::id() % 251));
            spokeshave_host::sleep(Duration::from_secs(u64::clamp(asked, 1 << waits, 60)) + apart)?;
            waits += 1;
        }
    }

    /// `None` when there is no such object.
    fn ask(&self, method: &'static str, path: &str) -> Result<Option<Reply>> {
        let (key, credentials) = (format!("{}{path}", self.prefix), self.credentials.as_ref());
        let url = match method {
            "HEAD" => self.bucket.head_object(credentials, &key).sign(SIGNED_FOR),
            _ => self.bucket.get_object(credentials, &key).sign(SIGNED_FOR),
        };
        let request = Request { method, url, headers: Vec::new(), body: Body::Bytes(&[]) };
        match self.send(&request)? {
            reply if reply.status == 200 => Ok(Some(reply)),
            reply if reply.status == 404 && code(&reply) != "NoSuchBucket" => Ok(None),
            reply => Err(refusal(&request, &reply)),
        }
    }

    fn state_of(&self, path: &str) -> Result<State> {
        Ok(self.ask("HEAD", path)?.as_ref().map(tag))
    }

    /// Some servers, such as Google Cloud Storage, take a write whatever its condition says.
    fn test_conditions_once(&self) -> Result<()> {
        if self.conditions.get() != Conditions::Untested {
            return Ok(());
        }
        let is_written = |state: State| {
            Ok::<_, IndexError>(self.put(CONDITIONS_TEST, Body::Bytes(b"\n"), Write::From(&state))?.is_some())
        };
        // The first try may make the object. From then on both conditions are false.
        if (is_written(None)? && is_written(None)?) || is_written(Some(format!("\"{:032}\"", 0)))? {
            let what = "this S3 server has no conditional writes, so publishers that run at once would lose wheels";
            return Err(IndexError::unavailable(what, WITHOUT_CONDITIONS));
        }
        self.conditions.set(Conditions::Honoured);
        Ok(())
    }

    /// Returns the object's new ETag, or `None` if another publisher changed it first.
    fn write(&self, path: &str, body: Body, write: Write) -> Result<Option<String>> {
        self.test_conditions_once()?;
        self.put(path, body, write)
    }

    fn put(&self, path: &str, body: Body, write: Write) -> Result<Option<String>> {
        let key = format!("{}{path}", self.prefix);
        let kind = match path.rsplit('.').next() {
            Some("html") => "text/html; charset=utf-8",
            Some("json") => "application/json",
            Some("js") => "text/javascript",
            Some("css") => "text/css",
            _ => "application/octet-stream",
        };
        let (lifetime, extra) = match write {
            Write::Lasting(sha256) => ("max-age=31536000, immutable", Some((DIGEST, sha256.to_string()))),
            Write::From(_) if self.conditions.get() == Conditions::NotNeeded => ("no-cache", None),
            Write::From(None) => ("no-cache", Some(("if-none-match", "*".to_owned()))),
            Write::From(Some(tag)) => ("no-cache", Some(("if-match", tag.clone()))),
        };
        let mut headers = vec![("content-type", kind.to_owned()), ("cache-control", lifetime.to_owned())];
        headers.extend(extra);
        let mut action = self.bucket.put_object(self.credentials.as_ref(), &key);
        headers.iter().for_each(|(name, value)| action.headers_mut().insert(*name, value.clone()));
        let request = Request { method: "PUT", url: action.sign(SIGNED_FOR), headers, body };
        match self.send(&request)? {
            reply if reply.status == 200 => Ok(Some(tag(&reply))),
            reply if matches!(write, Write::From(_)) && [409, 412].contains(&reply.status) => Ok(None),
            reply => Err(refusal(&request, &reply)),
        }
    }

    /// Reads the whole object, without holding it in memory.
    fn digest(&self, path: &str) -> Result<Sha256> {
        let key = format!("{}{path}", self.prefix);
        let url = self.bucket.get_object(self.credentials.as_ref(), &key).sign(SIGNED_FOR);
        match self.host.download(url.as_str(), &|_, _| ()) {
            Ok(blob) => Ok(blob.digest().clone()),
            Err(HostError::Cancelled) => Err(HostError::Cancelled.into()),
            // The address's query grants access, so it is kept out of the message.
            Err(error) => {
                let what = error.to_string().replace(url.query().unwrap_or("?"), "");
                Err(IndexError::unavailable(what, "publish again"))
            }
        }
    }

    fn store(&self, candidate: &Candidate) -> Result<String> {
        (self.say)(&format!("uploading {}", candidate.entry.file));
        for part in candidate.parts() {
            let path = format!("{}/{}", candidate.folder(), part.name);
            let stored = self.ask("HEAD", &path)?;
            if stored.as_ref().and_then(stated_digest).as_ref() == Some(&part.sha256) {
                continue;
            }
            part.send(self.host, |body| self.write(&path, body, Write::Lasting(&part.sha256)))?;
            if stored.is_some() {
                (self.say)(&format!("note: `{path}` was written again; purge it from any CDN in front of the bucket"));
            }
        }
        Ok(address_in_files(candidate))
    }
}

impl Storage for Bucket<'_> {
    fn load(&self) -> Result<(Option<Vec<u8>>, State)> {
        Ok(self
            .ask("GET", Manifest::FILE)?
            .map(|reply| (tag(&reply), reply.body))
            .map(|(tag, body)| (body, tag))
            .unzip())
    }

    fn find(&self, shelf: &str, name: &str) -> Result<Found> {
        let path = format!("{shelf}/{name}");
        let Some(reply) = self.ask("HEAD", &path)? else { return Ok(Found::Nothing) };
        // Release 0.1.0 stated none.
        stated_digest(&reply).map_or_else(|| self.digest(&path), Ok).map(Found::Digest)
    }

    fn read(&self, shelf: &str, name: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.ask("GET", &format!("{shelf}/{name}"))?.map(|reply| reply.body))
    }

    fn upload(&self, candidates: &[&Candidate]) -> Result<Vec<String>> {
        candidates.iter().map(|candidate| self.store(candidate)).collect()
    }

    fn delete(&self, shelf: &str, names: &[String]) -> Result<bool> {
        for key in names.iter().map(|name| format!("{}{shelf}/{name}", self.prefix)) {
            let url = self.bucket.delete_object(self.credentials.as_ref(), &key).sign(SIGNED_FOR);
            let request = Request { method: "DELETE", url, headers: Vec::new(), body: Body::Bytes(&[]) };
            match self.send(&request)? {
                reply if [200, 204, 404].contains(&reply.status) => {}
                reply => return Err(refusal(&request, &reply)),
            }
        }
        Ok(true)
    }

    /// Each page's state is read while our manifest is still the newest, so a write that finds it unchanged cannot
    /// replace a newer publisher's page.
    fn commit(&self, state: &State, manifest: Option<&[u8]>, pages: &Pages) -> Result<bool> {
        let ours = match manifest {
            None => state.clone(),
            Some(bytes) => match self.write(Manifest::FILE, Body::Bytes(bytes), Write::From(state))? {
                None => return Ok(false),
                written => written,
            },
        };
        let ledger = self.ask("GET", Ledger::FILE)?;
        let written = Ledger::parse(ledger.as_ref().map(|reply| reply.body.as_slice()));
        let mut stale = written.stale(pages);
        // Few servers delete on a condition, and another publisher may be bringing the page back, so it is emptied.
        stale.extend(
            written
                .ended(pages)
                .into_iter()
                .map(|path| (path, if path.ends_with(".json") { EMPTY_JSON } else { EMPTY_HTML })),
        );
        let states = stale.iter().map(|(path, _)| self.state_of(path)).collect::<Result<Vec<_>>>()?;
        if self.state_of(Manifest::FILE)? != ours {
            return Ok(false);
        }
        let text = Ledger::text_for(pages);
        let last = (!stale.is_empty()).then(|| ((Ledger::FILE, text.as_str()), ledger.as_ref().map(tag)));
        for ((path, text), state) in stale.into_iter().zip(states).chain(last) {
            if self.write(path, Body::Bytes(text.as_bytes()), Write::From(&state))?.is_none() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn limit(&self) -> Option<(u64, &'static str)> {
        Some((5 << 30, "one upload to S3"))
    }

    fn assume_sole_publisher(&mut self) {
        self.conditions.set(Conditions::NotNeeded);
    }
}

fn stated_digest(reply: &Reply) -> Option<Sha256> {
    reply.headers.get(DIGEST)?.parse().ok()
}

fn tag(reply: &Reply) -> String {
    // A proxy that compresses marks the ETag as weak, and S3 does not match weak ones.
    reply.headers.get("etag").map(|tag| tag.trim_start_matches("W/").to_owned()).unwrap_or_default()
}

/// Only the code is shown, since the rest of an error can quote the keys.
fn code(reply: &Reply) -> String {
    let text = String::from_utf8_lossy(&reply.body);
    text.split_once("<Code>").and_then(|(_, rest)| rest.split('<').next()).unwrap_or_default().to_owned()
}

fn refusal(request: &Request, reply: &Reply) -> IndexError {
    let cure = match reply.status {
        404 => "make the bucket first",
        429 => "publish again later; what is uploaded stays",
        status if status == 501 || code(reply) == "NotImplemented" => WITHOUT_CONDITIONS,
        403 if request.method == "DELETE" => "the wheels are published; let the keys delete objects, and publish again",
        _ => {
            "check `AWS_ACCESS_KEY_ID`, `AWS_SECRET_ACCESS_KEY` and `AWS_REGION`; the keys must get, put and list objects"
        }
    };
    let answer = format!("{} {}", reply.status, code(reply));
    IndexError::unavailable(
        format!("S3 answered {} to {} `{}`", answer.trim(), request.method, request.address()),
        cure,
    )
}
