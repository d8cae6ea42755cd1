//! The machine as a value.

use std::sync::{Arc, OnceLock};

use camino::{Utf8Path, Utf8PathBuf};

use crate::files::utf8;
use crate::{Env, HostError, Policy, Retries, Store};

/// The machine as it was at start-up: environment, folders, store and network. Every side effect starts from it.
#[derive(Clone, Debug)]
pub struct Host {
    pub env: Env,
    pub cwd: Utf8PathBuf,
    /// The folder of the user's recipes, once the command line is read.
    pub root: Option<Utf8PathBuf>,
    /// This program.
    pub exe: Utf8PathBuf,
    pub cores: usize,
    pub store: Store,
    pub retries: Retries,
    pub policy: Policy,
    /// One HTTP client for each kind of timeout, made on first use from `env` as it is then.
    pub(crate) clients: Arc<[OnceLock<reqwest::Client>; 2]>,
}

impl Host {
    /// Reads the process's environment, less variables that are not Unicode. Creates nothing.
    pub fn capture() -> Result<Self, HostError> {
        let mut env = Env::native();
        for (name, value) in std::env::vars_os() {
            if let (Ok(name), Ok(value)) = (name.into_string(), value.into_string()) {
                env.set(name, value);
            }
        }
        Self::with_env(env)
    }

    /// This machine with another environment, which also decides where the store is.
    pub fn with_env(env: Env) -> Result<Self, HostError> {
        let root = store_root(&env, cfg!(windows)).ok_or(HostError::NoHome)?;
        Ok(Self {
            store: Store::new(utf8(std::path::absolute(root)?)?),
            cwd: utf8(std::env::current_dir()?)?,
            root: None,
            exe: utf8(std::env::current_exe()?)?,
            cores: std::thread::available_parallelism().map_or(1, usize::from),
            retries: Retries::default(),
            clients: Arc::default(),
            policy: Policy::default(),
            env,
        })
    }
}

fn store_root(env: &Env, windows: bool) -> Option<Utf8PathBuf> {
    let folder = |name| env.non_empty(name).map(Utf8Path::new);
    if let Some(home) = folder("SPOKESHAVE_HOME") {
        return Some(home.to_owned());
    }
    let cache = if windows {
        folder("LOCALAPPDATA").map(Utf8Path::to_owned).or_else(|| Some(folder("USERPROFILE")?.join("AppData/Local")))
    } else {
        // The XDG specification says to ignore a relative path.
        let xdg = folder("XDG_CACHE_HOME").filter(|dir| dir.has_root());
        xdg.map(Utf8Path::to_owned).or_else(|| Some(folder("HOME")?.join(".cache")))
    };
    Some(cache?.join("spokeshave"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_store_follows_each_systems_convention() {
        let mut env = Env::case_sensitive();
        assert_eq!(store_root(&env, false), None);
        for (name, value, windows, expected) in [
            ("HOME", "/home/a", false, "/home/a/.cache/spokeshave"),
            ("XDG_CACHE_HOME", "relative", false, "/home/a/.cache/spokeshave"),
            ("XDG_CACHE_HOME", "/cache", false, "/cache/spokeshave"),
            ("SPOKESHAVE_HOME", "", false, "/cache/spokeshave"),
            ("LOCALAPPDATA", "C:/Local", true, "C:/Local/spokeshave"),
            ("SPOKESHAVE_HOME", "/mine", true, "/mine"),
        ] {
            env.set(name, value);
            assert_eq!(store_root(&env, windows).unwrap(), Utf8Path::new(expected));
        }
    }
}
