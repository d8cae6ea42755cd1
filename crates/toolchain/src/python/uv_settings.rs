//! The part of the user's uv settings that reaches our uv: where packages and Pythons are, and how to get there.
//!
//! All else is left out, such as `resolution`, `exclude-newer` or constraints, so that a lock is the same for everyone.

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::{Env, Host};
use spokeshave_recipe::Document;
use toml::{Table, Value};

use super::pins::address_of;

/// A name that ends in `_` stands for all that start so.
const KEPT_VARIABLES: &str = "UV_DEFAULT_INDEX UV_INDEX UV_INDEX_ UV_EXTRA_INDEX_URL UV_FIND_LINKS UV_KEYRING_PROVIDER \
    UV_CREDENTIALS_DIR UV_INSECURE_HOST UV_NATIVE_TLS UV_SYSTEM_CERTS UV_HTTP_ UV_REQUEST_TIMEOUT UV_CONCURRENT_ \
    UV_OFFLINE UV_S3_ENDPOINT_URL UV_GCS_ENDPOINT_URL UV_AZURE_ENDPOINT_URL UV_CACHE_DIR UV_NO_CACHE UV_LOCK_TIMEOUT \
    UV_PYTHON_ UV_MANAGED_PYTHON UV_NO_MANAGED_PYTHON UV_ASTRAL_MIRROR_URL UV_STACK_SIZE";
/// These change where uv installs packages.
const DROPPED_VARIABLES: [&str; 4] = ["VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONHOME", "PYTHONPATH"];
/// Variables that list places, each with what separates them.
const PLACE_VARIABLES: [(&str, &str); 5] = [
    ("UV_DEFAULT_INDEX", "\n"),
    ("UV_INDEX_URL", "\n"),
    ("UV_INDEX", " "),
    ("UV_EXTRA_INDEX_URL", " "),
    ("UV_FIND_LINKS", ","),
];
/// Keys that name places, which may be folders relative to the settings' file.
const PLACES: [&str; 4] = ["index", "index-url", "extra-index-url", "find-links"];
const OTHER_KEYS: &str = "no-index index-strategy keyring-provider allow-insecure-host http-proxy https-proxy no-proxy offline \
    concurrent-downloads python-downloads python-preference python-install-mirror python-downloads-json-url";

pub(super) fn variables(host: &Host) -> Env {
    let user = &host.env;
    let is_kept = |name: &str| {
        KEPT_VARIABLES.split_whitespace().any(|kept| name == kept || (kept.ends_with('_') && name.starts_with(kept)))
    };
    let mut env = user.clone();
    for (name, _) in user.iter() {
        // Windows ignores the case of a variable's name.
        let upper = name.to_ascii_uppercase();
        if DROPPED_VARIABLES.contains(&upper.as_str()) || (upper.starts_with("UV_") && !is_kept(&upper)) {
            env.remove(name);
        }
    }
    // Our uv runs in another folder than the user's.
    for (name, separator) in PLACE_VARIABLES {
        if let Some(places) = user.get(name) {
            let places =
                places.split(separator).filter(|place| !place.is_empty()).map(|place| match place.split_once('=') {
                    Some((index, place)) if !index.contains([':', '/']) => {
                        format!("{index}={}", address(place, &host.cwd))
                    }
                    _ => address(place, &host.cwd),
                });
            env.set(name, Vec::from_iter(places).join(separator));
        }
    }
    for name in ["UV_CACHE_DIR", "UV_CREDENTIALS_DIR"] {
        if let Some(folder) = user.non_empty(name) {
            env.set(name, host.cwd.join(folder));
        }
    }
    env
}

/// A place as an address. One that is none already is a path from `folder`.
pub(super) fn address(place: &str, folder: &Utf8Path) -> String {
    if place.contains("://") || place.starts_with("file:") { place.to_owned() } else { address_of(&folder.join(place)) }
}

/// The kept keys of the project's, the user's and the system's settings, merged as uv merges them: lists are joined.
pub(super) fn from_files(host: &Host) -> Result<Table, String> {
    let mut kept = Table::new();
    for path in files(host) {
        let Some(all) = read(&path)? else { continue };
        // Our commands are those of `uv pip`, for which this table wins.
        let for_pip = all.get("pip").and_then(Value::as_table).cloned().unwrap_or_default();
        for (key, mut value) in for_pip.into_iter().chain(all) {
            if PLACES.contains(&key.as_str()) {
                tidy_place(&mut value, path.parent().unwrap_or(&path));
            } else if !OTHER_KEYS.split_whitespace().any(|other| other == key) {
                continue;
            }
            match (kept.get_mut(&key), value) {
                (Some(Value::Array(earlier)), Value::Array(more)) => earlier.extend(more),
                (None, value) => drop(kept.insert(key, value)),
                _ => {}
            }
        }
    }
    Ok(kept)
}

/// The settings in a `uv.toml` or a `pyproject.toml`. `None` if there is no such file, or it has none.
fn read(path: &Utf8Path) -> Result<Option<Table>, String> {
    let Ok(bytes) = fs_err::read(path) else { return Ok(None) };
    let parsed = Document::decode(path.as_str(), &bytes).map_err(|problem| problem.message).and_then(|file| {
        file.text.parse::<Table>().map_err(|error| format!("`{path}` is not TOML: {}", error.message()))
    });
    if path.file_name() != Some("pyproject.toml") {
        return parsed.map(Some);
    }
    // uv too passes over a `pyproject.toml` that it cannot read.
    Ok(parsed.ok().and_then(|project| project.get("tool")?.get("uv")?.as_table().cloned()))
}

/// Makes folders absolute, and takes an index's own `exclude-newer` away.
fn tidy_place(value: &mut Value, folder: &Utf8Path) {
    match value {
        Value::String(place) => *place = address(place, folder),
        Value::Array(places) => places.iter_mut().for_each(|place| tidy_place(place, folder)),
        Value::Table(index) => {
            index.remove("exclude-newer");
            index.get_mut("url").into_iter().for_each(|url| tidy_place(url, folder));
        }
        _ => {}
    }
}

pub(super) fn files(host: &Host) -> Vec<Utf8PathBuf> {
    let env = &host.env;
    if let Some(file) = env.non_empty("UV_CONFIG_FILE") {
        let absolute = std::path::absolute(file).ok().and_then(|path| Utf8PathBuf::from_path_buf(path).ok());
        return absolute.into_iter().collect();
    }
    if env.get("UV_NO_CONFIG").is_some_and(is_on) {
        return Vec::new();
    }
    let user = env.non_empty("XDG_CONFIG_HOME").map(Utf8PathBuf::from);
    let user = user.or(env.get("HOME").map(|home| format!("{home}/.config").into()));
    let shared = env.non_empty("XDG_CONFIG_DIRS").unwrap_or("/etc/xdg").split(':').chain(["/etc"]);
    let others = [env.get("APPDATA"), env.get("PROGRAMDATA")].into_iter().flatten().chain(shared);
    let mut above = host.cwd.ancestors().flat_map(|folder| ["uv.toml", "pyproject.toml"].map(|name| folder.join(name)));
    let project = above.find(|path| !matches!(read(path), Ok(None)));
    project
        .into_iter()
        .chain(user.into_iter().chain(others.map(Into::into)).map(|dir| dir.join("uv/uv.toml")))
        .collect()
}

/// Whether uv and pip read a setting's text as true.
pub(super) fn is_on(value: &str) -> bool {
    ["1", "true", "t", "yes", "y", "on"].contains(&value.to_lowercase().as_str())
}
