//! The HTTP client, with the user's proxies and certificates.

use std::sync::OnceLock;

use reqwest::{Certificate, Client, ClientBuilder, NoProxy, Proxy};
use tokio::runtime::Runtime;

use crate::{Env, Host, HostError, cancel, redact};

#[derive(Clone, Copy)]
pub(crate) enum Timeout {
    /// Gives up on a server that stays silent.
    WhenSilent,
    /// For uploads: a server answers only once it has the whole file, so the request sets a limit by its size.
    PerRequest,
}

impl Host {
    pub(crate) fn client(&self, timeout: Timeout) -> Result<&Client, HostError> {
        let known = &self.clients[timeout as usize];
        if let Some(client) = known.get() {
            return Ok(client);
        }
        // An error only says that a provider is installed already.
        #[allow(deprecated, reason = "the alternative, aws-lc, adds minutes of C compilation to the first build")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let bundle = self.env.non_empty("SSL_CERT_FILE").map(fs_err::read).transpose();
        let bundle = bundle.map_err(|error| HostError::NetworkSettings { reason: error.to_string() })?;
        let build = || {
            let extra = Certificate::from_pem_bundle(&bundle.unwrap_or_default())?;
            let builder = || {
                let builder = Client::builder().user_agent(concat!("spokeshave/", env!("CARGO_PKG_VERSION")));
                let builder = match timeout {
                    Timeout::WhenSilent => builder.read_timeout(self.retries.stall),
                    Timeout::PerRequest => builder,
                };
                with_proxies(builder.connect_timeout(self.retries.stall), &self.env)
            };
            // A machine with no certificates of its own can still use plain HTTP and the bundle.
            builder()?.tls_certs_merge(extra.clone()).build().or_else(|_| builder()?.tls_certs_only(extra).build())
        };
        let client = build().map_err(|error| HostError::NetworkSettings { reason: describe(error) })?;
        Ok(known.get_or_init(|| client))
    }
}

fn with_proxies(mut builder: ClientBuilder, env: &Env) -> reqwest::Result<ClientBuilder> {
    let setting = |name: &str| env.non_empty(name).or_else(|| env.non_empty(&name.to_uppercase()));
    // Windows keeps a proxy in its own settings, which reqwest uses unless we name one.
    if !cfg!(windows) {
        builder = builder.no_proxy();
    }
    let exceptions = setting("no_proxy").unwrap_or_default();
    // In reqwest a lone `*` covers names but not addresses.
    if exceptions.trim() == "*" {
        return Ok(builder.no_proxy());
    }
    let proxies = [
        setting("https_proxy").map(Proxy::https),
        setting("http_proxy").map(Proxy::http),
        setting("all_proxy").map(Proxy::all),
    ];
    for proxy in proxies.into_iter().flatten() {
        builder = builder.proxy(proxy?.no_proxy(NoProxy::from_string(exceptions)));
    }
    Ok(builder)
}

/// A runtime of our own, so that callers need none and pooled connections outlive each call.
pub(crate) fn runtime() -> std::io::Result<&'static Runtime> {
    static RUNTIME: OnceLock<std::io::Result<Runtime>> = OnceLock::new();
    let runtime =
        RUNTIME.get_or_init(|| tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build());
    runtime.as_ref().map_err(|error| std::io::Error::other(format!("failed to start the download thread: {error}")))
}

pub(crate) async fn cancelled() {
    while !cancel::is_cancelled() {
        tokio::time::sleep(cancel::POLL).await;
    }
}

/// The innermost cause, which is the one that says what happened.
pub(crate) fn describe(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    redact(&causes.last().map(ToString::to_string).unwrap_or_default())
}
