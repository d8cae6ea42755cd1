//! Downloads. A broken one goes on from its last byte, in this run or a later one, if the server's file is the same.

use std::io::Write;
use std::time::Duration;

use camino::Utf8Path;
use reqwest::header::{CONTENT_RANGE, ETAG, HeaderMap, IF_RANGE, LAST_MODIFIED, RANGE, RETRY_AFTER};
use reqwest::{Client, Response, StatusCode};
use spokeshave_digest::Sha256;
use url::Url;

use crate::client::{Timeout, cancelled, describe, runtime};
use crate::partial_download::PartialDownload;
use crate::retries::LONGEST_PAUSE;
use crate::{Blob, Host, HostError, cancel, files, redact};

enum Failure {
    Transient { reason: String, retry_after: Duration },
    Final(HostError),
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        Self::Transient { reason: describe(error), retry_after: Duration::ZERO }
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Self::Final(error.into())
    }
}

enum Arrival {
    /// In one response of a stated size.
    Whole,
    /// The parts may be of two files, or the end may be missing.
    Doubtful,
}

/// What a server says of a file without sending it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RemoteFile {
    pub size: u64,
    /// Changes whenever the file does. `None` if the server has no such header.
    pub version: Option<String>,
}

impl Host {
    /// Asks once, with `HEAD`. `None` if that gives no size, for whatever reason.
    pub fn remote_file(&self, url: &str) -> Option<RemoteFile> {
        let url = Url::parse(url).ok().filter(|url| url.scheme().starts_with("http"))?;
        let client = self.client(Timeout::WhenSilent).ok()?;
        let response = runtime().ok()?.block_on(async {
            tokio::select! {
                response = client.head(url).send() => response.ok()?.error_for_status().ok(),
                () = cancelled() => None,
            }
        })?;
        let size = response.headers().get("content-length")?.to_str().ok()?.parse().ok()?;
        Some(RemoteFile { size, version: version_in(response.headers()) })
    }

    /// Fetches an `https`, `http` or `file` URL. `progress` gets the bytes so far and the total, if known.
    ///
    /// Check the blob's digest, then give it to [`crate::Store::keep_blob`].
    pub fn download(&self, url: &str, progress: &dyn Fn(u64, Option<u64>)) -> Result<Blob, HostError> {
        self.fetch(url, progress).map(|(blob, _)| blob)
    }

    /// As [`Self::download`], but a file that came in parts, or with no stated size, gets a second try if its digest is
    /// not `expected`. The caller still checks the digest.
    pub fn download_pinned(
        &self,
        url: &str,
        expected: &Sha256,
        progress: &dyn Fn(u64, Option<u64>),
    ) -> Result<Blob, HostError> {
        match self.fetch(url, progress)? {
            (blob, Arrival::Doubtful) if blob.digest() != expected => self.download(url, progress),
            (blob, _) => Ok(blob),
        }
    }

    fn fetch(&self, url: &str, progress: &dyn Fn(u64, Option<u64>)) -> Result<(Blob, Arrival), HostError> {
        cancel::check()?;
        let parsed = Url::parse(url).map_err(|error| bad_url(url, &error.to_string()))?;
        let folder = self.store.temp_dir()?;
        let path = folder.path().join("download");
        let (sha256, arrival) = match parsed.scheme() {
            "file" => (copy_local(&parsed, &path, progress)?, Arrival::Whole),
            "http" | "https" => self.retry(&parsed, &path, progress)?,
            scheme => return Err(bad_url(url, &format!("the scheme `{scheme}` is not supported"))),
        };
        Ok((Blob::new(sha256, path, folder), arrival))
    }

    fn retry(
        &self,
        url: &Url,
        path: &Utf8Path,
        progress: &dyn Fn(u64, Option<u64>),
    ) -> Result<(Sha256, Arrival), HostError> {
        let (runtime, client) = (runtime()?, self.client(Timeout::WhenSilent)?);
        let partial = PartialDownload::open(&self.store, url)?;
        let (mut attempts, mut furthest, mut may_resume) = (0, 0, true);
        loop {
            let resume_point = partial.resume_point().filter(|_| may_resume);
            let resumed_at = resume_point.as_ref().map(|(length, _)| *length);
            let outcome = runtime.block_on(async {
                tokio::select! {
                    outcome = attempt(client, url, &partial, resume_point, progress) => outcome,
                    () = cancelled() => Err(Failure::Final(HostError::Cancelled)),
                }
            });
            // A link that breaks often, and gets further each time, is not given up on.
            let reached = partial.resume_point().map_or(0, |(length, _)| length);
            attempts = if reached > furthest { 1 } else { attempts + 1 };
            furthest = furthest.max(reached);
            // A server or proxy may refuse `Range` in any way, and still serve a plain request.
            let got_nothing = resumed_at == Some(reached);
            match outcome {
                Ok(arrival) => return Ok((partial.finish(path)?, arrival)),
                Err(Failure::Final(HostError::Refused { .. } | HostError::Gone { .. })) if got_nothing => {
                    may_resume = false
                }
                Err(Failure::Transient { .. }) if got_nothing && attempts >= self.retries.attempts => {
                    may_resume = false
                }
                Err(Failure::Final(error)) => return Err(error),
                Err(Failure::Transient { reason, .. }) if attempts >= self.retries.attempts => {
                    return Err(HostError::Network { url: redact(url.as_str()), attempts, reason });
                }
                Err(Failure::Transient { retry_after, .. }) => {
                    cancel::sleep(retry_after.min(LONGEST_PAUSE))?;
                    self.retries.back_off(attempts)?;
                }
            }
        }
    }
}

async fn attempt(
    client: &Client,
    url: &Url,
    partial: &PartialDownload,
    resume_point: Option<(u64, String)>,
    progress: &dyn Fn(u64, Option<u64>),
) -> Result<Arrival, Failure> {
    // reqwest sends the URL's credentials as basic auth, and drops them on a redirect to another host.
    let mut request = client.get(url.clone());
    if let Some((length, version)) = &resume_point {
        request = request.header(RANGE, format!("bytes={length}-")).header(IF_RANGE, version);
    }
    let mut response = request.send().await?;
    let (version, status) = (version_in(response.headers()), response.status());
    let (mut file, mut done, total) = match resume_point {
        Some((length, known)) if [StatusCode::PARTIAL_CONTENT, StatusCode::RANGE_NOT_SATISFIABLE].contains(&status) => {
            // Some servers ignore `If-Range`, and would send the rest of another file. One that obeys may omit the date.
            let is_same = version.as_ref().is_none_or(|version| *version == known);
            let total = size_if_rest_from(length, response.headers()).filter(|_| is_same);
            if total.is_none() {
                partial.discard()?;
                let reason = "the server did not send the rest of the file".to_owned();
                return Err(Failure::Transient { reason, retry_after: Duration::ZERO });
            }
            (partial.append()?, length, total)
        }
        _ => {
            check_status(url, &response)?;
            (partial.restart(version.as_deref())?, 0, response.content_length())
        }
    };
    let arrival = if done == 0 && total.is_some() { Arrival::Whole } else { Arrival::Doubtful };
    progress(done, total);
    while let Some(chunk) = response.chunk().await? {
        file.write_all(&chunk)?;
        done += chunk.len() as u64;
        progress(done, total);
    }
    match total.filter(|total| *total != done) {
        Some(total) => {
            let reason = format!("the server sent {done} bytes of {total}");
            Err(Failure::Transient { reason, retry_after: Duration::ZERO })
        }
        None => Ok(arrival),
    }
}

/// What `If-Range` accepts: a strong entity tag, or else the file's date.
fn version_in(headers: &HeaderMap) -> Option<String> {
    let text = |name| headers.get(name)?.to_str().ok();
    text(ETAG).filter(|tag| !tag.starts_with("W/")).or(text(LAST_MODIFIED)).map(Into::into)
}

/// The whole file's size, if the response starts at byte `start`.
fn size_if_rest_from(start: u64, headers: &HeaderMap) -> Option<u64> {
    let range = headers.get(CONTENT_RANGE)?.to_str().ok()?.strip_prefix(&format!("bytes {start}-"))?;
    range.split_once('/')?.1.parse().ok()
}

fn check_status(url: &Url, response: &Response) -> Result<(), Failure> {
    let (url, status) = (redact(url.as_str()), response.status());
    if status.is_success() {
        Ok(())
    } else if matches!(status, StatusCode::NOT_FOUND | StatusCode::GONE) {
        Err(Failure::Final(HostError::Gone { url, reason: status.to_string() }))
    } else if status.is_server_error() || matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT)
    {
        let seconds = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        let retry_after = Duration::from_secs(seconds.unwrap_or(0));
        Err(Failure::Transient { reason: format!("the server answered {status}"), retry_after })
    } else {
        Err(Failure::Final(HostError::Refused { url, status: status.to_string() }))
    }
}

fn copy_local(url: &Url, to: &Utf8Path, progress: &dyn Fn(u64, Option<u64>)) -> Result<Sha256, HostError> {
    let from = url.to_file_path().map_err(|()| bad_url(url.as_str(), "it is not an absolute path on this machine"))?;
    if !from.is_file() {
        return Err(HostError::Gone { url: redact(url.as_str()), reason: "no such file".to_owned() });
    }
    let sha256 = files::copy_with_digest(&mut fs_err::File::open(from)?, &mut fs_err::File::create(to)?)?;
    let size = fs_err::metadata(to)?.len();
    progress(size, Some(size));
    Ok(sha256)
}

fn bad_url(url: &str, reason: &str) -> HostError {
    // In a URL that does not parse, a password may hold the characters at which `redact` stops.
    let url = url.rsplit_once('@').map_or_else(|| url.to_owned(), |(_, rest)| format!("...@{rest}"));
    HostError::BadUrl { url, reason: reason.to_owned() }
}
