//! The user's package indexes. uv ignores pip's settings, so we pass them on.

use std::collections::BTreeMap;

use camino::Utf8PathBuf;
use spokeshave_digest::Sha256;
use spokeshave_host::{Body, Env, Host, Request, files, redact};
use url::Url;

use super::{pip_settings, uv_settings};
use crate::error::ToolchainError;

/// The variable that names a mirror of the vendor's index. It replaces the server's address, and no lock depends on it.
pub(super) const SDK_MIRROR: &str = "SPOKESHAVE_SDK_INDEX";

/// The files in which pip, uv or the project's own tool may find an index and its password. Some need not exist.
pub fn index_settings_files(host: &Host) -> Vec<Utf8PathBuf> {
    let on_path = std::env::split_paths(host.env.get("PATH").unwrap_or_default());
    let on_path = on_path.filter_map(|folder| Utf8PathBuf::from_path_buf(folder).ok());
    let prefixes = on_path.flat_map(|folder| [folder.with_file_name(""), folder]);
    let folders = host.cwd.ancestors().chain(host.root.as_deref());
    let of_project = folders.flat_map(|folder| ["uv.toml", "pyproject.toml"].map(|name| folder.join(name))).collect();
    [pip_settings::files(host, prefixes), uv_settings::files(host), of_project].concat()
}

/// pip's files for the Python on PATH, which is run to find them. A shim may pick another Python each time.
pub fn index_settings_files_of_python(host: &Host) -> Vec<Utf8PathBuf> {
    pip_settings::files(host, pip_settings::prefix_of_python(host, None))
}

/// The indexes and credentials in the user's settings for uv or pip.
#[derive(Debug, Default)]
pub(super) struct Indexes {
    /// Every index that uv is set to use, credentials included; the default one comes first.
    own: Vec<String>,
    own_links: Vec<String>,
    pip_default: Option<String>,
    pip_extra: Vec<String>,
    pip_links: Vec<String>,
    pip_trusted: Vec<String>,
    pip_cert: Option<String>,
    /// Whether `no-index` is set, so that packages come only from `find-links`.
    is_off: bool,
    is_offline: bool,
    sdk_mirror: Option<String>,
    /// Why a file of pip's settings cannot be read.
    unreadable: Option<String>,
}

impl Indexes {
    pub(super) fn find(
        host: &Host,
        spare_python: Option<&Utf8PathBuf>,
        settings: &toml::Table,
        is_offline: bool,
    ) -> Self {
        let (env, of_uv) = (&host.env, uv_settings::variables(host));
        let listed = |names: &[&str], separator: char| {
            let places = names.iter().filter_map(|name| of_uv.non_empty(name)).flat_map(|list| list.split(separator));
            Vec::from_iter(places.map(without_index_name))
        };
        let (default, extra) = indexes_in_uv_settings(settings);
        let default = [listed(&["UV_DEFAULT_INDEX", "UV_INDEX_URL"], '\n'), default].concat();
        let mut found = Self {
            own: [default.clone(), listed(&["UV_INDEX", "UV_EXTRA_INDEX_URL"], ' '), extra].concat(),
            own_links: [listed(&["UV_FIND_LINKS"], ','), texts(settings.get("find-links"))].concat(),
            is_off: settings.get("no-index").and_then(toml::Value::as_bool) == Some(true),
            is_offline,
            sdk_mirror: env.non_empty(SDK_MIRROR).map(Into::into),
            ..Self::default()
        };
        match pip_settings::read(host, spare_python) {
            Ok(settings) => found.add_pip_settings(host, &settings, default.is_empty()),
            Err(reason) => found.unreadable = Some(reason),
        }
        found
    }

    fn add_pip_settings(&mut self, host: &Host, settings: &BTreeMap<String, String>, takes_indexes: bool) {
        let words =
            |key: &str| settings.get(key).into_iter().flat_map(|list| list.split_whitespace()).map(str::to_owned);
        let home = host.env.non_empty("HOME").or(host.env.non_empty("USERPROFILE"));
        let address = |place: String| match place.strip_prefix("~/").zip(home) {
            Some((below, home)) => uv_settings::address(below, home.into()),
            None => uv_settings::address(&place, &host.cwd),
        };
        self.pip_links =
            words("find-links").filter_map(|place| as_page_of_links(host, address(place), self.is_offline)).collect();
        self.pip_trusted = words("trusted-host").filter_map(|value| trusted_host(&value)).collect();
        self.pip_cert = settings.get("cert").cloned();
        self.is_off |= settings.get("no-index").is_some_and(|value| uv_settings::is_on(value));
        if takes_indexes && !self.is_off {
            self.pip_default = settings.get("index-url").cloned().map(address);
            self.pip_extra = words("extra-index-url").map(address).collect();
        }
    }

    /// Without pip's settings, a private name might be asked of the public index.
    pub(super) fn check(&self) -> Result<(), ToolchainError> {
        let refusal =
            |reason| ToolchainError::missing(format!("pip's settings cannot be read: {reason}"), "correct that file");
        self.unreadable.as_ref().map_or(Ok(()), |reason| Err(refusal(reason)))
    }

    /// Passes pip's settings to uv as variables, so that no password shows on a command line.
    pub(super) fn apply(&self, env: &mut Env) {
        if let Some(index) = &self.pip_default {
            env.set("UV_DEFAULT_INDEX", index);
        }
        let lists = [
            ("UV_EXTRA_INDEX_URL", &self.pip_extra, " "),
            ("UV_FIND_LINKS", &self.pip_links, ","),
            ("UV_INSECURE_HOST", &self.pip_trusted, " "),
        ];
        for (name, more, separator) in lists.into_iter().filter(|(_, more, _)| !more.is_empty()) {
            let all = Vec::from_iter(env.non_empty(name).into_iter().chain(more.iter().map(String::as_str)));
            env.set(name, all.join(separator));
        }
        // pip takes the best version of all indexes, and uv by default that of the first to have the package.
        if self.has_pip_extras() {
            env.set("UV_INDEX_STRATEGY", "unsafe-best-match");
        }
        if let Some(cert) = self.pip_cert.as_ref().filter(|_| env.get("SSL_CERT_FILE").is_none()) {
            env.set("SSL_CERT_FILE", cert);
        }
    }

    pub(super) fn is_off(&self) -> bool {
        self.is_off
    }

    /// Whether the user has an index of their own, on which a name may be private.
    pub(super) fn has_own(&self) -> bool {
        !self.is_off && self.all().next().is_some()
    }

    pub(super) fn searches(&self, index: &str) -> bool {
        let plain = |address: &str| redact(address).trim_end_matches('/').to_owned();
        self.is_off || self.all().any(|own| plain(own) == plain(index))
    }

    fn all(&self) -> impl Iterator<Item = &String> {
        self.own.iter().chain(&self.pip_default).chain(&self.pip_extra)
    }

    /// Whether several indexes are searched as pip does. With one of uv's own, a name that it has goes no further.
    pub(super) fn has_pip_extras(&self) -> bool {
        !self.pip_extra.is_empty() && self.own.is_empty()
    }

    /// An index of the user's that answers with a login page, which uv reads as a list with no files.
    pub(super) fn asking_for_login(&self, host: &Host) -> Option<String> {
        let asks = |index: &&String| {
            let url = Url::parse(&format!("{}/pip/", index.trim_end_matches('/')))
                .ok()
                .filter(|url| url.scheme().starts_with("http"));
            let reply = url.and_then(|url| {
                host.send(&Request { method: "GET", url, headers: Vec::new(), body: Body::Bytes(&[]) }).ok()
            });
            let page = reply
                .filter(|reply| reply.status == 200)
                .map(|reply| String::from_utf8_lossy(&reply.body).to_lowercase());
            let is_login = |page: &str| {
                ["<form", "password", "login", "log in", "sign in", "signin"].iter().any(|sign| page.contains(sign))
            };
            page.is_some_and(|page| is_login(&page) && !page.contains("pip-"))
        };
        self.all().find(asks).map(|index| redact(index))
    }

    /// Passes uv's index to pip, for a user who set one only for uv and needs pip to install uv.
    pub(super) fn lend_to_pip(&self, env: &mut Env) {
        if let Some(index) =
            self.own.first().filter(|_| env.get("PIP_INDEX_URL").is_none() && self.pip_default.is_none())
        {
            env.set("PIP_INDEX_URL", index);
        }
        let links = [self.own_links.as_slice(), &self.pip_links].concat();
        if !links.is_empty() {
            env.set("PIP_FIND_LINKS", links.join(" "));
        }
        if self.is_off {
            env.set("PIP_NO_INDEX", "1");
        }
    }

    /// uv prints addresses without credentials, so add those of a configured index on the same server.
    pub(super) fn authorize(&self, address: &str) -> String {
        let Ok(mut url) = Url::parse(address) else { return address.to_owned() };
        let known = self.all().chain(&self.own_links).chain(&self.pip_links).chain(&self.sdk_mirror);
        let mut known = known.filter_map(|index| Url::parse(index).ok());
        if let Some(index) = known.find(|index| index.origin() == url.origin() && !index.username().is_empty()) {
            // Both fail only for an address without a host, which has no origin to match.
            let _ = (url.set_username(index.username()), url.set_password(index.password()));
        }
        url.into()
    }
}

/// The host and port that pip reads from a `trusted-host`. uv refuses to start with anything else, or with an IPv6 address.
fn trusted_host(value: &str) -> Option<String> {
    // A scheme without a default port keeps every port.
    let url = Url::parse(&format!("any://{value}")).ok()?;
    // To uv, `*` would mean every host.
    let host = url.host_str().filter(|host| !host.contains(['[', '*']))?;
    Some(url.port().map_or(host.to_owned(), |port| format!("{host}:{port}")))
}

/// uv also takes an index as `NAME=URL`.
fn without_index_name(index: &str) -> String {
    index.split_once('=').filter(|(name, _)| !name.contains([':', '/'])).map_or(index, |(_, url)| url).to_owned()
}

/// The default indexes, and the others.
fn indexes_in_uv_settings(settings: &toml::Table) -> (Vec<String>, Vec<String>) {
    let is = |index: &toml::Value, key| index.get(key).and_then(toml::Value::as_bool) == Some(true);
    let (mut default, mut others) = (texts(settings.get("index-url")), texts(settings.get("extra-index-url")));
    for index in settings.get("index").and_then(toml::Value::as_array).into_iter().flatten() {
        if is(index, "default") {
            default.extend(texts(index.get("url")));
        // uv asks an explicit index only for the packages that a project assigns to it.
        } else if !is(index, "explicit") {
            others.extend(texts(index.get("url")));
        }
    }
    (default, others)
}

/// A setting that is one text or a list of them.
fn texts(setting: Option<&toml::Value>) -> Vec<String> {
    let items = setting.map(|setting| setting.as_array().map_or(std::slice::from_ref(setting), Vec::as_slice));
    items.into_iter().flatten().filter_map(|item| Some(item.as_str()?.to_owned())).collect()
}

/// One of pip's `find-links` as uv takes it. pip passes over a place that is not there, and also takes a single wheel.
fn as_page_of_links(host: &Host, place: String, is_offline: bool) -> Option<String> {
    let url = Url::parse(&place).ok()?;
    if [".whl", ".tar.gz", ".zip"].iter().any(|ending| url.path().ends_with(ending)) {
        let page = host.store.root().join("probes").join(format!("{}.html", Sha256::of(&place).short(20)));
        let link = format!("<a href=\"{}\"></a>", html_escape::encode_double_quoted_attribute(&redact(&place)));
        return files::write_atomic(&page, link.as_bytes())
            .ok()
            .map(|()| uv_settings::address(page.as_str(), &host.cwd));
    }
    let is_there = match url.scheme() {
        "file" => url.to_file_path().is_ok_and(|path| path.exists()),
        _ if is_offline => true,
        _ => {
            let reply = host.send(&Request { method: "HEAD", url, headers: Vec::new(), body: Body::Bytes(&[]) });
            !reply.is_ok_and(|reply| reply.status == 404)
        }
    };
    is_there.then_some(place)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_go_only_to_their_own_server() {
        let indexes =
            Indexes { own: vec![without_index_name("corp=https://me:p%40ss@a.test/simple")], ..Indexes::default() };
        assert_eq!(indexes.authorize("https://a.test/f/x.tar.gz"), "https://me:p%40ss@a.test/f/x.tar.gz");
        assert_eq!(indexes.authorize("https://b.test/x.tar.gz"), "https://b.test/x.tar.gz");
        assert_eq!(indexes.authorize("http://a.test/x.tar.gz"), "http://a.test/x.tar.gz");
    }
}
