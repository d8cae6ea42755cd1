//! Resolves and fetches conda packages through the user's micromamba, which knows their mirrors and credentials.

use std::{
    collections::BTreeMap,
    sync::{Mutex, PoisonError},
};

use camino::{Utf8Path, Utf8PathBuf};
use serde::Deserialize;
use spokeshave_digest::Sha256;
use spokeshave_host::{FileLock, Host, Invocation, files};
use spokeshave_recipe::{Conda, CondaPackage, CondaRole, Problem, PythonVersion};

use crate::error::{Result, ToolchainError};

pub(super) const NAME: &str = "conda-forge";
const INDEX: &str = "conda-index";
const GONE_CURE: &str =
    "use `--vendor` with inputs that were saved in time, or a mirror that kept it, or run `spokeshave lock --upgrade`";

#[derive(Deserialize)]
struct Solution {
    actions: Actions,
}

#[derive(Deserialize)]
struct Actions {
    #[serde(rename = "LINK")]
    link: Vec<Record>,
}

#[derive(Deserialize)]
struct Record {
    name: String,
    version: String,
    #[serde(rename = "fn")]
    file: String,
    sha256: Sha256,
}

/// conda-forge, as micromamba reaches it.
pub(crate) struct CondaChannel {
    host: Host,
    offline: bool,
    /// This run's solutions by their specs, since most cells of a recipe ask for the same.
    solved: Mutex<BTreeMap<Vec<String>, Vec<CondaPackage>>>,
}

impl CondaChannel {
    pub(crate) fn new(host: &Host, offline: bool) -> Self {
        Self { host: host.clone(), offline, solved: Mutex::default() }
    }

    pub(crate) fn lock(&self, conda: &Conda, python: PythonVersion) -> Result<Vec<CondaPackage>> {
        let requires = [conda.requires.to_vec(), vec![format!("python={python}.*=*_cp*")]].concat();
        let groups = [
            self.solve(CondaRole::Requires, requires)?,
            self.solve(CondaRole::LinkAgainst, conda.link_against.to_vec())?,
            self.solve(CondaRole::Installer, vec![conda.installer.clone()])?,
        ];
        Ok(groups.concat())
    }

    fn solve(&self, role: CondaRole, specs: Vec<String>) -> Result<Vec<CondaPackage>> {
        let mut solved = self.solved.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = solved.get(&specs) {
            return Ok(known.clone());
        }
        if specs.is_empty() {
            return Ok(Vec::new());
        }
        let scratch = self.host.store.temp_dir()?;
        let command = self.create(scratch.path(), &specs)?.args(["--dry-run", "--json"]);
        let command = command.args((role != CondaRole::Requires).then_some("--no-deps"));
        let answer = self.run_micromamba(&command, &format!("resolve `{}`", specs.join(" ")), |what| {
            Problem::new(what, "correct the toolchain's `[conda]` table, or exclude this Python from the matrix").into()
        })?;
        let solution: Solution = serde_json::from_str(&answer).map_err(|error| {
            ToolchainError::missing(format!("micromamba's answer cannot be read: {error}"), "use micromamba 2")
        })?;
        let package = |Record { name, version, file, sha256 }| CondaPackage { name, version, file, sha256, role };
        let mut packages: Vec<CondaPackage> = solution.actions.link.into_iter().map(package).collect();
        packages.sort_by(|one, other| one.name.cmp(&other.name));
        solved.insert(specs, packages.clone());
        Ok(packages)
    }

    /// Each package's file in the store or among the vendored inputs, fetched if it is in neither.
    pub(crate) fn files(&self, packages: &[CondaPackage]) -> Result<Vec<Utf8PathBuf>> {
        let stored = |package: &CondaPackage| self.host.store.find_blob(&package.sha256);
        let mut found = packages.iter().map(stored).collect::<Result<Vec<_>, _>>()?;
        // One role at a time, because the old libraries and the compiler cannot share an environment.
        for role in [CondaRole::Installer, CondaRole::LinkAgainst, CondaRole::Requires] {
            let is_absent = |(package, file): &(&CondaPackage, &mut Option<_>)| package.role == role && file.is_none();
            let absent: Vec<_> = packages.iter().zip(&mut found).filter(is_absent).collect();
            let Some((first, _)) = absent.first() else { continue };
            if self.offline {
                let what = format!("`{}` is not in the store, and `--offline` forbids fetching it", first.file);
                return Err(ToolchainError::missing(what, "run once without `--offline`, or give `--vendor`"));
            }
            let exact = |package: &CondaPackage| {
                format!("{}=={}={}", package.name, package.version, package.build().unwrap_or_default())
            };
            let specs: Vec<String> = absent.iter().map(|(package, _)| exact(package)).collect();
            let scratch = self.host.store.temp_dir()?;
            let command = self.create(scratch.path(), &specs)?.args(["--download-only", "--no-deps", "--quiet"]);
            self.run_micromamba(&command, "fetch the locked conda packages", |what| {
                ToolchainError::missing(format!("a locked file has left its index, so spokeshave {what}"), GONE_CURE)
            })?;
            for (package, file) in absent {
                *file = Some(self.add_to_store(package, scratch.path())?);
            }
        }
        Ok(found.into_iter().flatten().collect())
    }

    fn add_to_store(&self, package: &CondaPackage, downloads: &Utf8Path) -> Result<Utf8PathBuf> {
        let mut entries = walkdir::WalkDir::new(downloads).into_iter().flatten();
        let file = entries.find(|entry| entry.file_name() == package.file.as_str());
        let address = file.and_then(|entry| url::Url::from_file_path(entry.path()).ok()).ok_or_else(|| {
            let what = format!("micromamba did not fetch the locked file `{}`", package.file);
            ToolchainError::missing(what, format!("take `pkgs_dirs` out of its settings; or {GONE_CURE}"))
        })?;
        let blob = self.host.download(address.as_str(), &|_, _| ())?;
        if *blob.digest() != package.sha256 {
            let what = format!("`{}` has the digest {}, but {} is locked", package.file, blob.digest(), package.sha256);
            return Err(ToolchainError::mismatch(
                what,
                "the channel serves other bytes: find out why before locking again",
            ));
        }
        Ok(self.host.store.keep_blob(blob)?)
    }

    pub(super) fn program(&self) -> Result<Utf8PathBuf> {
        let named = self.host.env.non_empty("MAMBA_EXE").map(Utf8PathBuf::from).filter(|program| program.is_file());
        self.host.env.which("micromamba").or(named).ok_or_else(|| {
            ToolchainError::missing(
                "`micromamba` is not on PATH, and this toolchain's packages come from conda-forge",
                "install micromamba 2, which is a single file, or give `--vendor` inputs that were saved elsewhere",
            )
        })
    }

    /// `micromamba create`, solving for the oldest supported Linux, so that every machine gets the same solution.
    fn create(&self, scratch: &Utf8Path, specs: &[String]) -> Result<Invocation> {
        if let Some(option) = specs.iter().find(|spec| spec.starts_with('-')) {
            return Err(
                Problem::new(format!("`{option}` names no conda package"), "correct the `[conda]` table").into()
            );
        }
        let program = self.program()?;
        // Only the channel's index is cached between runs, since the packages go into the store.
        let (packages, index) = (scratch.join("pkgs"), self.host.store.root().join(INDEX));
        fs_err::create_dir_all(&packages)?;
        fs_err::create_dir_all(&index)?;
        // If Windows refuses the symlink, the index is fetched each time.
        let _ = files::symlink(&index, packages.join("cache"));
        Ok(Invocation::new(program, &self.host.env, scratch)
            .env("CONDA_PKGS_DIRS", packages.as_str())
            .env("CONDA_OVERRIDE_GLIBC", "2.28")
            .env("CONDA_OVERRIDE_LINUX", "4.18")
            .env("CONDA_OVERRIDE_ARCHSPEC", "x86_64")
            .env("MAMBA_ADD_PIP_AS_PYTHON_DEPENDENCY", "false")
            .args(["create", "--yes", "--platform", "linux-64", "--override-channels", "--channel", NAME, "--no-pin"])
            .args(["--prefix", scratch.join("unused").as_str()])
            .args(self.offline.then_some("--offline"))
            .args(specs))
    }

    /// `unsolvable` makes the error for a channel that answers but lacks what was asked for.
    fn run_micromamba(
        &self,
        command: &Invocation,
        doing: &str,
        unsolvable: impl Fn(String) -> ToolchainError,
    ) -> Result<String> {
        // Concurrent runs share the cached index, and one must not read it while another writes it.
        let _lock = FileLock::acquire(&self.host.store.root().join("locks").join(INDEX), &|| {})?;
        let output = command.output()?;
        if output.success() {
            return Ok(output.stdout_text());
        }
        let text = [output.stderr_end(), spokeshave_host::redact(output.stdout_text().trim())].join("\n");
        let what = format!("could not {doing}:\n{}", text.trim());
        let has = |signs: &[&str]| signs.iter().any(|sign| text.to_lowercase().contains(sign));
        Err(if command.args.iter().any(|arg| arg == "--offline") {
            ToolchainError::missing(what, "run once without `--offline`")
        } else if has(&["could not solve", "solver_problems"]) && !has(&["download error", "not loaded"]) {
            unsolvable(what)
        } else {
            ToolchainError::missing(what, "check the network, the free disk space, and micromamba's mirror settings")
        })
    }
}
