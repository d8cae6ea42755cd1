//! Calls to a storage service's API. Failed calls are retried, so each must be idempotent.

use std::collections::BTreeMap;
use std::time::Duration;

use camino::Utf8Path;
use reqwest::Client;
use url::Url;

use crate::client::{Timeout, cancelled, describe, runtime};
use crate::{Host, HostError, redact};

/// The slowest link that an upload is given time for, in bytes a second.
const SLOWEST_UPLOAD: u64 = 50_000;

/// An HTTP request for [`Host::send`].
pub struct Request<'a> {
    pub method: &'static str,
    pub url: Url,
    pub headers: Vec<(&'static str, String)>,
    pub body: Body<'a>,
}

/// A request's contents. A file is streamed.
#[derive(Clone, Copy)]
pub enum Body<'a> {
    Bytes(&'a [u8]),
    File(&'a Utf8Path),
}

/// An HTTP response, read in full.
pub struct Reply {
    pub status: u16,
    /// By lower-case name.
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

impl Body<'_> {
    pub fn size(self) -> Result<u64, HostError> {
        Ok(match self {
            Self::Bytes(bytes) => bytes.len() as u64,
            Self::File(path) => fs_err::metadata(path)?.len(),
        })
    }
}

impl Request<'_> {
    /// For messages: without credentials, or the query that may hold a signature.
    pub fn address(&self) -> String {
        redact(self.url.as_str().split('?').next().unwrap_or_default())
    }
}

impl Host {
    /// Tries again after a broken connection or a server's error. Any other status is returned as a reply.
    pub fn send(&self, request: &Request) -> Result<Reply, HostError> {
        let size = request.body.size()?;
        let client = self.client(if size == 0 { Timeout::WhenSilent } else { Timeout::PerRequest })?;
        let limit = (size > 0).then(|| self.retries.stall + Duration::from_secs(size / SLOWEST_UPLOAD));
        let mut attempts = 0;
        loop {
            attempts += 1;
            let body = match request.body {
                Body::Bytes(bytes) => bytes.to_vec().into(),
                Body::File(path) => tokio::fs::File::from_std(fs_err::File::open(path)?.into_file()).into(),
            };
            let outcome = runtime()?.block_on(async {
                tokio::select! {
                    outcome = attempt(client, request, body, size, limit) => Ok(outcome),
                    () = cancelled() => Err(HostError::Cancelled),
                }
            })?;
            let reason = match outcome {
                Ok(reply) if reply.status < 500 || reply.status == 501 => return Ok(reply),
                Ok(reply) => format!("the server answered {}", reply.status),
                Err(error) => describe(error),
            };
            if attempts >= self.retries.attempts {
                return Err(HostError::Network { url: request.address(), attempts, reason });
            }
            self.retries.back_off(attempts)?;
        }
    }
}

async fn attempt(
    client: &Client,
    request: &Request<'_>,
    body: reqwest::Body,
    size: u64,
    limit: Option<Duration>,
) -> reqwest::Result<Reply> {
    let mut builder = client.request(request.method.parse().unwrap_or_default(), request.url.clone());
    if let Some(limit) = limit {
        builder = builder.header("content-length", size).body(body).timeout(limit);
    }
    let response =
        request.headers.iter().fold(builder, |builder, (name, value)| builder.header(*name, value)).send().await?;
    let headers =
        response.headers().iter().filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.to_owned())));
    let (status, headers) = (response.status().as_u16(), headers.collect());
    Ok(Reply { status, headers, body: response.bytes().await?.to_vec() })
}
