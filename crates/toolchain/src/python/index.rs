//! The user's package indexes. uv ignores pip's settings, so we pass them on unless uv has a default index of its own.

use camino::Utf8PathBuf;
use spokeshave_host::{Body, Env, Host, Invocation, Request, redact};
use url::Url;

use super::{pip, uv_settings};

/// The variable that names a mirror of the vendor's index. It replaces the server's address, and no lock depends on it.
pub(super) const SDK_MIRROR: &str = "SPOKESHAVE_SDK_INDEX";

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
    sdk_mirror: Option<String>,
}

impl Indexes {
    pub(super) fn find(host: &Host, spare_python: Option<&Utf8PathBuf>, settings: &toml::Table) -> Self {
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
            sdk_mirror: env.non_empty(SDK_MIRROR).map(Into::into),
            ..Self::default()
        };
        if default.is_empty() && !found.is_off {
            found.add_pip_settings(host, spare_python);
        }
        found
    }

    fn add_pip_settings(&mut self, host: &Host, spare_python: Option<&Utf8PathBuf>) {
        let mut env = host.env.clone();
        // A pip that is set to be quiet lists nothing.
        env.set("PIP_QUIET", "0");
        if let Some(file) =
            host.env.non_empty("PIP_CONFIG_FILE").map(|file| host.cwd.join(file)).filter(|file| file.is_file())
        {
            env.set("PIP_CONFIG_FILE", file);
        }
        let list = |mut pip: Invocation| {
            pip.env = env;
            pip.args(["config", "list"]).read().ok()
        };
        let listed = pip::command(host, spare_python).and_then(list).unwrap_or_default();
        let setting = |key: &str| {
            let variable = format!("PIP_{}", key.to_uppercase().replace('-', "_"));
            host.env.non_empty(&variable).map(str::to_owned).or(pip_setting(&listed, key))
        };
        let words = |key| Vec::from_iter(setting(key).unwrap_or_default().split_whitespace().map(str::to_owned));
        let home = host.env.non_empty("HOME").or(host.env.non_empty("USERPROFILE"));
        let address = |place: String| match place.strip_prefix("~/").zip(home) {
            Some((below, home)) => uv_settings::address(below, home.into()),
            None => uv_settings::address(&place, &host.cwd),
        };
        // pip passes over a folder that is not there, and uv would stop.
        let exists = |place: &String| {
            Url::parse(place)
                .ok()
                .filter(|url| url.scheme() == "file")
                .and_then(|url| url.to_file_path().ok())
                .is_none_or(|path| path.exists())
        };
        self.pip_links = words("find-links").into_iter().map(address).filter(exists).collect();
        self.pip_trusted = words("trusted-host");
        self.pip_cert = setting("cert");
        self.is_off = setting("no-index").is_some_and(|value| uv_settings::is_on(&value));
        if !self.is_off {
            self.pip_default = setting("index-url").map(address);
            self.pip_extra = words("extra-index-url").into_iter().map(address).collect();
        }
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

/// Reads `pip config list`, whose values are Python literals.
fn pip_setting(listed: &str, key: &str) -> Option<String> {
    ["install", "global"].iter().find_map(|section| {
        let value = listed.lines().find_map(|line| line.strip_prefix(&format!("{section}.{key}=")))?;
        let parts: Vec<String> =
            value.trim().trim_matches(['\'', '"']).split(r"\\").map(|part| part.replace(r"\n", " ")).collect();
        Some(parts.join("\\").trim().to_owned())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_pip_settings() {
        let listed = "global.cert='C:\\\\new\\\\ca.pem'\nglobal.extra-index-url='\\nhttp://a.test\\nhttp://b.test'\n\
                      global.index-url='http://g.test'\ninstall.index-url='http://i.test'\n";
        assert_eq!(pip_setting(listed, "index-url").unwrap(), "http://i.test");
        assert_eq!(pip_setting(listed, "extra-index-url").unwrap(), "http://a.test http://b.test");
        assert_eq!(pip_setting(listed, "cert").unwrap(), r"C:\new\ca.pem");
    }

    #[test]
    fn credentials_go_only_to_their_own_server() {
        let indexes =
            Indexes { own: vec![without_index_name("corp=https://me:p%40ss@a.test/simple")], ..Indexes::default() };
        assert_eq!(indexes.authorize("https://a.test/f/x.tar.gz"), "https://me:p%40ss@a.test/f/x.tar.gz");
        assert_eq!(indexes.authorize("https://b.test/x.tar.gz"), "https://b.test/x.tar.gz");
        assert_eq!(indexes.authorize("http://a.test/x.tar.gz"), "http://a.test/x.tar.gz");
    }
}
