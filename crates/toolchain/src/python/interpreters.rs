//! Finds interpreters: those that uv sees or downloads, and pyenv's.

use std::{
    collections::BTreeMap,
    sync::{Mutex, PoisonError},
};

use camino::{Utf8Path, Utf8PathBuf};
use serde::Deserialize;
use spokeshave_digest::{KeyInput, key_list};
use spokeshave_host::{Env, Output};
use spokeshave_recipe::{Identity, Os, PythonVersion, Version};

use super::{
    interpreter::Interpreter,
    uv::{self, Uv},
};
use crate::{
    error::{Result, ToolchainError},
    probe_cache, recorded,
};

/// The machine's Python interpreters.
pub struct Interpreters {
    uv: Uv,
    /// This run's answers of [`Interpreters::installed`], by series.
    known: Mutex<BTreeMap<Option<PythonVersion>, Option<Interpreter>>>,
}

impl Interpreters {
    pub(crate) fn new(uv: &Uv) -> Self {
        Self { uv: uv.clone(), known: Mutex::default() }
    }

    /// An installed interpreter of that series, or of any. One with C headers is preferred.
    pub fn installed(&self, series: Option<PythonVersion>) -> Result<Option<Interpreter>> {
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(answer) = known.get(&series) {
            return Ok(answer.clone());
        }
        let best = self.best(series)?;
        known.insert(series, best.clone());
        Ok(best)
    }

    fn best(&self, series: Option<PythonVersion>) -> Result<Option<Interpreter>> {
        let (host, env) = (self.uv.host(), &self.uv.host().env);
        let places = places(env, series);
        let settings = env.iter().filter(|(name, _)| name.starts_with("UV_") && name.contains("PYTHON"));
        let settings = KeyInput::list(settings.map(|(name, value)| key_list![name, value]));
        let searched = KeyInput::list(places.iter().chain(self.uv.spare_python()).map(KeyInput::text));
        let key = key_list![env!("CARGO_PKG_VERSION"), series, searched, settings].digest();
        if let Some(found) = probe_cache::read(host, &key) {
            return Ok(Some(found));
        }
        let mut best = None;
        for found in self.list(series)? {
            if found.has_headers() {
                let own = [found.executable.clone(), found.include.join("Python.h"), found.prefix.join("lib")];
                probe_cache::write(host, &key, &found, places.into_iter().chain(own).collect());
                return Ok(Some(found));
            }
            best = best.or(Some(found));
        }
        Ok(best)
    }

    /// The exact version that a statement records, which uv downloads if it can. The same build is preferred.
    pub(crate) fn recorded(&self, series: PythonVersion, wanted: &Identity) -> Result<Option<Interpreter>> {
        let look = || -> Result<Option<Interpreter>> {
            let mut all: Vec<Interpreter> = self.list(Some(series))?.collect();
            all.sort_by_key(|found| !found.has_headers());
            Ok(recorded::closest(wanted, all.into_iter().map(|found| (found.identity(), found))))
        };
        match (look()?, wanted.version.parse::<Version>()) {
            (None, Ok(version)) if !self.uv.is_offline() => self.download(&version.to_string()).and_then(|_| look()),
            (found, _) => Ok(found),
        }
    }

    fn download(&self, version: &str) -> Result<Output> {
        let folder = self.uv.folder("")?;
        let install = ["python", "install", "--no-bin", "--no-registry", &format!("cpython@{version}")];
        let attempt = self.uv.local(folder.path())?.args(install).output()?;
        self.forget();
        Ok(attempt)
    }

    /// Has the next question look at the machine again.
    pub fn forget(&self) {
        self.known.lock().unwrap_or_else(PoisonError::into_inner).clear();
    }

    /// The installed interpreters in uv's order of preference. The iterator is lazy, because probing runs each one.
    fn list(&self, series: Option<PythonVersion>) -> Result<impl Iterator<Item = Interpreter>> {
        #[derive(Deserialize)]
        struct Listed {
            path: Option<Utf8PathBuf>,
        }
        let folder = self.uv.folder("")?;
        let mut list =
            self.uv.local(folder.path())?.args(["python", "list", "--only-installed", "--output-format", "json"]);
        list = list.args(series.map(|series| format!("cpython@{series}")));
        let path = search_path(&list.env, series);
        let listed = uv::run(&list.env("PATH", path), "list Python interpreters", "check that `uv python list` works")?;
        let listed: Vec<Listed> = serde_json::from_str(&listed).unwrap_or_default();
        let programs = listed.into_iter().filter_map(|entry| entry.path).chain(self.uv.spare_python().cloned());
        let found = programs.filter_map(move |path| Interpreter::probe(self.uv.host(), &folder.path().join(path)));
        let can_build =
            |found: &Interpreter, series| found.version.starts_with(&format!("{series}.")) && !found.is_embedded();
        Ok(found.filter(move |found| series.is_none_or(|series| can_build(found, series))))
    }

    /// An interpreter of that series, which uv downloads when none is installed.
    pub fn find_or_download(&self, series: PythonVersion) -> Result<Interpreter> {
        if let Some(found) = self.installed(Some(series))? {
            return Ok(found);
        }
        let attempt = self.download(&series.to_string())?;
        self.installed(Some(series))?.ok_or_else(|| {
            let reason =
                attempt.stderr_end().lines().next().unwrap_or_default().trim_start_matches("error: ").to_owned();
            let otherwise = match self.uv.spare_python() {
                Some(_) => "; an embedded Python, such as ComfyUI's, cannot build",
                None => ", or pick cells with `--python`",
            };
            ToolchainError::missing(
                format!("Python {series} is not installed, and uv could not download it ({reason})"),
                format!("install CPython {series} for x86-64 (on PATH, or with uv or pyenv){otherwise}"),
            )
        })
    }
}

/// The paths that change when an interpreter is installed or removed, or a symlink to one is redirected.
fn places(env: &Env, series: Option<PythonVersion>) -> Vec<Utf8PathBuf> {
    let managed = [
        ("UV_PYTHON_INSTALL_DIR", ""),
        ("XDG_DATA_HOME", "uv/python"),
        ("HOME", ".local/share/uv/python"),
        ("APPDATA", "uv/python"),
    ];
    let managed = managed.into_iter().filter_map(|(name, below)| Some(Utf8Path::new(env.non_empty(name)?).join(below)));
    let names: Vec<String> = ["python", "python3"]
        .map(String::from)
        .into_iter()
        .chain(series.map(|series| format!("python{series}")))
        .collect();
    let folders = search_path(env, series);
    let programs = std::env::split_paths(&folders).filter_map(|folder| Utf8PathBuf::from_path_buf(folder).ok());
    let programs = programs.flat_map(|folder| names.iter().map(move |name| folder.join(Os::NATIVE.exe(name))));
    programs.chain(managed).collect()
}

/// PATH with pyenv's interpreters in place of its shims, which fail for every version but the selected one.
fn search_path(env: &Env, series: Option<PythonVersion>) -> String {
    let separator = if Os::NATIVE == Os::Windows { ";" } else { ":" };
    let home = env.get("HOME").or(env.get("USERPROFILE")).unwrap_or_default();
    let root = env.get("PYENV_ROOT").map_or_else(|| Utf8Path::new(home).join(".pyenv"), Into::into);
    let roots = [root.join("pyenv-win"), root];
    let is_shims = |dir: &&str| roots.iter().any(|root| Utf8Path::new(dir) == root.join("shims"));
    let mut dirs: Vec<String> =
        env.get("PATH").unwrap_or_default().split(separator).filter(|dir| !is_shims(dir)).map(str::to_owned).collect();
    let folders = roots.iter().filter_map(|root| root.join("versions").read_dir_utf8().ok()).flatten().flatten();
    let mut versions: Vec<(Version, Utf8PathBuf)> =
        folders.filter_map(|entry| Some((entry.file_name().parse().ok()?, entry.into_path()))).collect();
    versions.retain(|(version, _)| match series {
        Some(series) => version.release().starts_with(&[3, series.minor.into()]),
        None => *version >= Version::new([3, 8]),
    });
    versions.sort();
    dirs.extend(versions.iter().rev().flat_map(|(_, dir)| [dir.join("bin").into_string(), dir.to_string()]));
    dirs.join(separator)
}
