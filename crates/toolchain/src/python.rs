//! Finds interpreters: those that uv sees or downloads, and pyenv's.

use std::sync::PoisonError;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use spokeshave_host::{Env, Host, Invocation, Output};
use spokeshave_recipe::{CellLock, CellPlan, Compiler, Identity, Os, PythonVersion, Sha256, Version};

use crate::{Result, ToolchainError, Uv, recorded, remembered, uv};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Interpreter {
    pub executable: Utf8PathBuf,
    pub prefix: Utf8PathBuf,
    pub include: Utf8PathBuf,
    pub version: String,
    build: String,
    settings: Vec<String>,
    usable: bool,
}

impl Interpreter {
    pub fn identity(&self) -> Identity {
        Identity::new("python", &self.version, &self.build, Some(Sha256::of_json(&self.settings)))
    }

    pub fn has_headers(&self) -> bool {
        self.include.join("Python.h").is_file()
    }

    fn probe(host: &Host, program: &Utf8Path) -> Option<Self> {
        let probe =
            Invocation::new(program, &host.env, &host.cwd).args(["-I", "-"]).stdin(include_str!("probe_python.py"));
        serde_json::from_str(&probe.read().ok()?).ok().filter(|found: &Self| found.usable)
    }
}

impl Uv {
    /// The interpreter that a cell builds with: the locked one, or the one in `wanted`, or any of its series.
    pub fn interpreter(&self, plan: &CellPlan, lock: &CellLock, wanted: &[Identity]) -> Result<Interpreter> {
        if plan.platform.compiler == Compiler::Conda {
            let program = self.conda_prefix(&lock.conda)?.join("bin/python3");
            return Interpreter::probe(&self.host, &program).ok_or_else(|| {
                let cure = "run it to see why; it needs x86-64 Linux with glibc 2.28 or later";
                ToolchainError::missing(format!("conda-forge's Python at `{program}` does not run here"), cure)
            });
        }
        let recorded = recorded::named(wanted, "python").map(|tool| self.recorded_python(plan.cell.python, tool));
        recorded.transpose()?.flatten().map_or_else(|| self.python(plan.cell.python), Ok)
    }

    /// Whether the cell can be built without uv downloading an interpreter.
    pub fn has_python(&self, plan: &CellPlan) -> Result<bool> {
        Ok(plan.platform.compiler == Compiler::Conda || self.installed_python(Some(plan.cell.python))?.is_some())
    }

    /// An installed interpreter of that series, or of any. One with C headers is preferred.
    pub fn installed_python(&self, series: Option<PythonVersion>) -> Result<Option<Interpreter>> {
        let mut known = self.pythons.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(answer) = known.get(&series) {
            return Ok(answer.clone());
        }
        let best = self.best_python(series)?;
        known.insert(series, best.clone());
        Ok(best)
    }

    fn best_python(&self, series: Option<PythonVersion>) -> Result<Option<Interpreter>> {
        let (host, env) = (&self.host, &self.host.env);
        let places = places(env, series);
        let settings: Vec<_> =
            env.iter().filter(|(name, _)| name.starts_with("UV_") && name.contains("PYTHON")).collect();
        let question = Sha256::of_json(&(env!("CARGO_PKG_VERSION"), series, &places, settings));
        if let Some(found) = remembered::recall(host, &question) {
            return Ok(Some(found));
        }
        let mut best = None;
        for found in self.list_pythons(series)? {
            if found.has_headers() {
                let own = [found.executable.clone(), found.include.join("Python.h"), found.prefix.join("lib")];
                remembered::remember(host, &question, &found, places.into_iter().chain(own).collect());
                return Ok(Some(found));
            }
            best = best.or(Some(found));
        }
        Ok(best)
    }

    /// That very version, which uv downloads if it can. Of several, the same build is preferred.
    fn recorded_python(&self, series: PythonVersion, wanted: &Identity) -> Result<Option<Interpreter>> {
        let look = || -> Result<Option<Interpreter>> {
            let mut all: Vec<Interpreter> = self.list_pythons(Some(series))?.collect();
            all.sort_by_key(|found| !found.has_headers());
            Ok(recorded::closest(wanted, all.into_iter().map(|found| (found.identity(), found))))
        };
        match (look()?, wanted.version.parse::<Version>()) {
            (None, Ok(version)) if !self.offline => self.download_python(&version.to_string()).and_then(|_| look()),
            (found, _) => Ok(found),
        }
    }

    fn download_python(&self, version: &str) -> Result<Output> {
        let folder = self.folder("")?;
        let install = ["python", "install", "--no-bin", "--no-registry", &format!("cpython@{version}")];
        let attempt = self.local(folder.path())?.args(install).output()?;
        self.pythons.lock().unwrap_or_else(PoisonError::into_inner).clear();
        Ok(attempt)
    }

    /// In uv's order. Each is run only when it is asked for.
    fn list_pythons(&self, series: Option<PythonVersion>) -> Result<impl Iterator<Item = Interpreter>> {
        #[derive(Deserialize)]
        struct Listed {
            path: Option<Utf8PathBuf>,
        }
        let folder = self.folder("")?;
        let mut list =
            self.local(folder.path())?.args(["python", "list", "--only-installed", "--output-format", "json"]);
        list = list.args(series.map(|series| format!("cpython@{series}")));
        let path = search_path(&list.env, series);
        let listed = uv::run(&list.env("PATH", path), "list Python interpreters", "check that `uv python list` works")?;
        let listed: Vec<Listed> = serde_json::from_str(&listed).unwrap_or_default();
        Ok(listed.into_iter().filter_map(move |entry| Interpreter::probe(&self.host, &folder.path().join(entry.path?))))
    }

    /// An interpreter of that series, which uv downloads when none is installed.
    pub fn python(&self, series: PythonVersion) -> Result<Interpreter> {
        if let Some(found) = self.installed_python(Some(series))? {
            return Ok(found);
        }
        let attempt = self.download_python(&series.to_string())?;
        self.installed_python(Some(series))?.ok_or_else(|| {
            let reason =
                attempt.stderr_end().lines().next().unwrap_or_default().trim_start_matches("error: ").to_owned();
            ToolchainError::missing(
                format!("Python {series} is not installed, and uv could not download it ({reason})"),
                format!(
                    "install CPython {series} for x86-64 (on PATH, or with uv or pyenv), or pick cells with `--python`"
                ),
            )
        })
    }
}

/// The paths that change when an interpreter is installed or removed, or a link comes to lead to another.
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

/// `python -m pip`, from the first Python on PATH that has pip.
pub(crate) fn pip(host: &Host) -> Option<Invocation> {
    let has_pip = ["-c", "import importlib.util, sys; sys.exit(not importlib.util.find_spec('pip'))"];
    let cwd = host.exe.parent().unwrap_or(&host.cwd);
    let pythons = ["python3", "python", "py"].into_iter().filter_map(|name| host.env.which(name));
    let mut commands = pythons.map(|python| Invocation::new(python, &host.env, cwd));
    commands.find(|python| python.clone().args(has_pip).read().is_ok()).map(|python| python.args(["-m", "pip"]))
}
