//! An index in an S3 bucket. Conditional writes keep publishers from undoing each other.

use std::time::Duration;

use rusty_s3::{Credentials, S3Action, UrlStyle};
use spokeshave_host::{Body, Host, Reply, Request};
use spokeshave_recipe::Problem;

use super::ledger::Ledger;
use super::storage::{Pages, State, Storage, encode};
use crate::{Candidate, IndexError, Manifest, Result};

/// How long a signed URL is valid: long enough for every retry of a large upload to start.
const SIGNED_FOR: Duration = Duration::from_secs(12 * 3600);

pub(super) struct Bucket<'a> {
    host: &'a Host,
    bucket: rusty_s3::Bucket,
    /// Without credentials, a public bucket can still be read.
    credentials: Option<Credentials>,
    prefix: String,
}

impl<'a> Bucket<'a> {
    /// Keys come from the variables alone. No profile is read, and no machine's metadata service is asked.
    pub(super) fn open(host: &'a Host, path: &[&str]) -> Result<Self> {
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
        Ok(Self { host, bucket, credentials, prefix: path[1..].iter().map(|part| format!("{part}/")).collect() })
    }

    /// `None` when there is no such object.
    fn read(&self, method: &'static str, path: &str) -> Result<Option<Reply>> {
        let (key, credentials) = (format!("{}{path}", self.prefix), self.credentials.as_ref());
        let url = match method {
            "HEAD" => self.bucket.head_object(credentials, &key).sign(SIGNED_FOR),
            _ => self.bucket.get_object(credentials, &key).sign(SIGNED_FOR),
        };
        let request = Request { method, url, headers: Vec::new(), body: Body::Bytes(&[]) };
        match self.host.send(&request)? {
            reply if reply.status == 200 => Ok(Some(reply)),
            reply if reply.status == 404 && code(&reply) != "NoSuchBucket" => Ok(None),
            reply => Err(refusal(&request, &reply)),
        }
    }

    fn state_of(&self, path: &str) -> Result<State> {
        Ok(self.read("HEAD", path)?.as_ref().map(tag))
    }

    /// Returns the object's new ETag. With `expected` the write is conditional, and `None` means that it lost.
    fn write(&self, path: &str, body: Body, expected: Option<&State>) -> Result<Option<String>> {
        let key = format!("{}{path}", self.prefix);
        let kind = match path.rsplit('.').next() {
            Some("html") => "text/html; charset=utf-8",
            Some("json") => "application/json",
            Some("js") => "text/javascript",
            Some("css") => "text/css",
            _ => "application/octet-stream",
        };
        let lifetime = if expected.is_some() { "no-cache" } else { "max-age=31536000, immutable" };
        let mut headers = vec![("content-type", kind.to_owned()), ("cache-control", lifetime.to_owned())];
        headers.extend(
            expected.map(|state| state.clone().map_or(("if-none-match", "*".to_owned()), |tag| ("if-match", tag))),
        );
        let mut action = self.bucket.put_object(self.credentials.as_ref(), &key);
        headers.iter().for_each(|(name, value)| action.headers_mut().insert(*name, value.clone()));
        let request = Request { method: "PUT", url: action.sign(SIGNED_FOR), headers, body };
        match self.host.send(&request)? {
            reply if reply.status == 200 => Ok(Some(tag(&reply))),
            reply if expected.is_some() && [409, 412].contains(&reply.status) => Ok(None),
            reply => Err(refusal(&request, &reply)),
        }
    }
}

impl Storage for Bucket<'_> {
    fn load(&self) -> Result<(Option<Vec<u8>>, State)> {
        Ok(self
            .read("GET", Manifest::FILE)?
            .map(|reply| (tag(&reply), reply.body))
            .map(|(tag, body)| (body, tag))
            .unzip())
    }

    fn upload(&self, candidate: &Candidate) -> Result<String> {
        for (name, body) in candidate.files() {
            let path = format!("{}/{name}", candidate.folder());
            if self.state_of(&path)?.is_none() {
                self.write(&path, body, None)?;
            }
        }
        Ok(format!("{}/{}", candidate.folder(), encode(&candidate.entry.file)))
    }

    /// Each page's state is read while our manifest is still the newest, so a write that finds it unchanged cannot
    /// replace a newer publisher's page.
    fn commit(&self, state: &State, manifest: Option<&[u8]>, pages: &Pages) -> Result<bool> {
        let ours = match manifest {
            None => state.clone(),
            Some(bytes) => match self.write(Manifest::FILE, Body::Bytes(bytes), Some(state))? {
                None => return Ok(false),
                written => written,
            },
        };
        let ledger = self.read("GET", Ledger::FILE)?;
        let stale = Ledger::parse(ledger.as_ref().map(|reply| reply.body.as_slice())).stale(pages);
        let states = stale.iter().map(|(path, _)| self.state_of(path)).collect::<Result<Vec<_>>>()?;
        if self.state_of(Manifest::FILE)? != ours {
            return Ok(false);
        }
        let text = Ledger::text_for(pages);
        let last = (!stale.is_empty()).then(|| ((Ledger::FILE, text.as_str()), ledger.as_ref().map(tag)));
        for ((path, text), state) in stale.into_iter().zip(states).chain(last) {
            if self.write(path, Body::Bytes(text.as_bytes()), Some(&state))?.is_none() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn limit(&self) -> Option<(u64, &'static str)> {
        Some((5 << 30, "one upload to S3"))
    }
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
        501 => "use a server that has conditional writes",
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
