//! Downloads. A failed one starts again from its first byte, so a file never mixes two responses.

use std::io::Write;
use std::time::Duration;

use camino::Utf8Path;
use reqwest::header::RETRY_AFTER;
use reqwest::{Client, Response, StatusCode};
use spokeshave_digest::{Hasher, Sha256};
use url::Url;

use crate::client::{Timeout, cancelled, describe, runtime};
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

impl Host {
    /// Fetches an `https`, `http` or `file` URL. `progress` gets the bytes so far and the total, if known.
    ///
    /// Check the blob's digest, then give it to [`crate::Store::keep_blob`].
    pub fn download(&self, url: &str, progress: &dyn Fn(u64, Option<u64>)) -> Result<Blob, HostError> {
        cancel::check()?;
        let parsed = Url::parse(url).map_err(|error| bad_url(url, &error.to_string()))?;
        let folder = self.store.temp_dir()?;
        let path = folder.path().join("download");
        let sha256 = match parsed.scheme() {
            "file" => copy_local(&parsed, &path, progress)?,
            "http" | "https" => self.retry(&parsed, &path, progress)?,
            scheme => return Err(bad_url(url, &format!("the scheme `{scheme}` is not supported"))),
        };
        Ok(Blob::new(sha256, path, folder))
    }

    fn retry(&self, url: &Url, path: &Utf8Path, progress: &dyn Fn(u64, Option<u64>)) -> Result<Sha256, HostError> {
        let (runtime, client) = (runtime()?, self.client(Timeout::WhenSilent)?);
        let mut attempts = 0;
        loop {
            attempts += 1;
            let outcome = runtime.block_on(async {
                tokio::select! {
                    outcome = attempt(client, url, path, progress) => outcome,
                    () = cancelled() => Err(Failure::Final(HostError::Cancelled)),
                }
            });
            match outcome {
                Ok(sha256) => return Ok(sha256),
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
    path: &Utf8Path,
    progress: &dyn Fn(u64, Option<u64>),
) -> Result<Sha256, Failure> {
    // reqwest sends the URL's credentials as basic auth, and drops them on a redirect to another host.
    let mut response = client.get(url.clone()).send().await?;
    check_status(url, &response)?;
    let total = response.content_length();
    let (mut file, mut hasher, mut done) = (fs_err::File::create(path)?, Hasher::default(), 0);
    progress(done, total);
    while let Some(chunk) = response.chunk().await? {
        file.write_all(&chunk)?;
        hasher.update(&chunk);
        done += chunk.len() as u64;
        progress(done, total);
    }
    Ok(hasher.finish())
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
