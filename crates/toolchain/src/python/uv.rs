//! Finds or installs uv, and runs it with the user's index.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_digest::Sha256;
use spokeshave_host::{Enclosure, Host, Invocation, TempFolder, files};
use spokeshave_recipe::{LockedPackage, Os, Problem, Version};

use super::{index::Indexes, pip, uv_settings, vendor_index::VendorIndex};
use crate::{
    error::{Result, ToolchainError},
    tool_view,
};

const PIN: &str = include_str!("../../../../toolchains/uv.txt");
const SETTINGS: &str = "spokeshave-uv.toml";
/// The folder, beside the settings, that holds `refuse_builds.py` and gets the sdists that uv wanted to run.
const GUARD: &str = "guard";
const REFUSED_CURE: &str = "the index or a proxy refuses this machine: check its credentials and its index settings";
/// An older uv on PATH lacks options that we use, and is ignored.
const OLDEST: [u64; 2] = [0, 11];

/// Runs uv. The program is located on first use, because a build with nothing to do never needs it.
///
/// Clones share what was located. [`Toolbox`](crate::Toolbox) holds the types that use it to do their work.
#[derive(Clone)]
pub struct Uv(Arc<Shared>);

struct Shared {
    host: Host,
    offline: bool,
    program: Mutex<Option<Utf8PathBuf>>,
    indexes: OnceLock<Indexes>,
    settings: OnceLock<Result<toml::Table, String>>,
    spare_python: OnceLock<Utf8PathBuf>,
}

impl Uv {
    pub fn new(host: &Host, offline: bool) -> Self {
        Self(Arc::new(Shared {
            host: host.clone(),
            offline,
            program: Mutex::default(),
            indexes: OnceLock::new(),
            settings: OnceLock::new(),
            spare_python: OnceLock::new(),
        }))
    }

    /// Names a Python that is not on PATH, for a machine that may have no other. Its pip may fetch uv, and its base
    /// installation may build.
    pub fn offer_python(&self, program: &Utf8Path) {
        self.0.spare_python.get_or_init(|| program.to_owned());
    }

    pub(super) fn spare_python(&self) -> Option<&Utf8PathBuf> {
        self.0.spare_python.get()
    }

    pub(crate) fn host(&self) -> &Host {
        &self.0.host
    }

    pub(crate) fn is_offline(&self) -> bool {
        self.0.offline
    }

    /// This uv with the store's cache, even if the user has named one that their other environments are linked to.
    pub(super) fn with_our_cache(&self) -> Result<Self> {
        if self.host().env.get("UV_CACHE_DIR").is_none() {
            return Ok(self.clone());
        }
        let mut host = self.host().clone();
        host.env.remove("UV_CACHE_DIR");
        let (program, spare_python) = (Mutex::new(Some(self.program()?)), self.0.spare_python.clone());
        let (indexes, settings) = (OnceLock::new(), self.0.settings.clone());
        Ok(Self(Arc::new(Shared { host, offline: self.is_offline(), program, indexes, settings, spare_python })))
    }

    /// Whether this index is among those that the user's settings have uv search.
    pub fn searches(&self, index: &str) -> bool {
        self.indexes().searches(index)
    }

    pub fn version(&self) -> Result<String> {
        Ok(self.local(&self.host().cwd)?.arg("--version").read()?)
    }

    /// `uv pip install` into an environment that has no pip, from the user's index.
    pub fn installer_for(&self, python: &Utf8Path) -> Result<Invocation> {
        let mut uv = self.local(&self.host().cwd)?;
        self.indexes().check()?;
        self.indexes().apply(&mut uv.env);
        let install = uv.args(["pip", "install", "--link-mode", "copy", "--python", python.as_str()]);
        Ok(install.args(self.indexes().is_off().then_some("--no-index")))
    }

    pub(super) fn indexes(&self) -> &Indexes {
        self.0.indexes.get_or_init(|| {
            Indexes::find(self.host(), self.spare_python(), &self.settings().unwrap_or_default(), self.is_offline())
        })
    }

    fn settings(&self) -> Result<toml::Table> {
        let read = self.0.settings.get_or_init(|| uv_settings::from_files(self.host())).clone();
        read.map_err(|reason| {
            ToolchainError::missing(format!("uv's settings cannot be read: {reason}"), "correct that file")
        })
    }

    /// A folder to run uv in. Its settings, which may hold credentials, are the only ones that uv reads there.
    pub(super) fn folder(&self, more: &str) -> Result<TempFolder> {
        let folder = self.host().store.temp_dir()?;
        files::set_mode(folder.path(), 0o700)?;
        fs_err::write(folder.path().join(SETTINGS), format!("{}\n{more}", self.settings()?))?;
        Ok(folder)
    }

    /// Adds tables to the settings of a [`Uv::folder`].
    pub(super) fn add_settings(folder: &Utf8Path, more: &str) -> Result<()> {
        let file = folder.join(SETTINGS);
        Ok(fs_err::write(&file, format!("{}\n{more}", fs_err::read_to_string(&file)?))?)
    }

    /// The unpacked sdists whose code uv was kept from running in a [`Uv::folder`]. The caller removes them.
    pub(super) fn stopped_sdists(folder: &Utf8Path) -> Vec<Utf8PathBuf> {
        let entries = folder.join(GUARD).read_dir_utf8().into_iter().flatten().flatten().map(|entry| entry.into_path());
        entries
            .filter(|path| {
                path.file_name().is_some_and(|name| name.starts_with("sdist-")) && path.extension().is_none()
            })
            .collect()
    }

    /// uv, for work that needs no index. In a folder that is not from [`Uv::folder`], it reads the user's settings.
    pub(super) fn local(&self, cwd: &Utf8Path) -> Result<Invocation> {
        let mut env = uv_settings::variables(self.host());
        let own = Some(cwd.join(SETTINGS)).filter(|file| file.is_file()).map(Utf8PathBuf::into_string);
        own.as_deref()
            .or(self.host().env.get("UV_CONFIG_FILE"))
            .into_iter()
            .for_each(|file| env.set("UV_CONFIG_FILE", file));
        if env.get("UV_CACHE_DIR").is_none() {
            env.set("UV_CACHE_DIR", self.host().store.root().join("uv-cache"));
        }
        env.set("UV_NO_PROGRESS", "1");
        env.set("UV_NO_WRAP", "1");
        env.set("NO_COLOR", "1");
        if self.is_offline() {
            env.set("UV_OFFLINE", "1");
        } else {
            // Only when online: with this set, uv refuses to start on a system that has no certificates.
            env.set("UV_SYSTEM_CERTS", "1");
        }
        Ok(Invocation::new(self.program()?, &env, cwd))
    }

    /// uv, for work that runs a package's code, to be wrapped by the enclosure. It has no index or settings,
    /// and its cache ends with the enclosure.
    pub(super) fn enclosed(&self, enclosure: &mut Enclosure) -> Result<Invocation> {
        let (program, scratch) = (self.program()?, enclosure.scratch()?);
        // uv is one file. The folder that it is in, such as `~/.local/bin`, is the user's.
        enclosure.show(&program);
        let mut env = tool_view::plain_variables(&self.host().env, &scratch);
        for name in ["UV_OFFLINE", "UV_NO_CONFIG", "UV_NO_PROGRESS", "UV_NO_WRAP", "NO_COLOR"] {
            env.set(name, "1");
        }
        env.set("UV_CACHE_DIR", scratch.join("cache"));
        Ok(Invocation::new(program, &env, scratch))
    }

    /// uv in a [`Uv::folder`], for work that needs the user's indexes, and before them the vendor's if there is one.
    /// It cannot run an sdist's code: see [`Uv::stopped_sdists`].
    pub(super) fn with_vendor(&self, vendor: Option<&VendorIndex>, folder: &Utf8Path) -> Result<Invocation> {
        let (mut command, indexes) = (self.local(folder)?, self.indexes());
        indexes.check()?;
        indexes.apply(&mut command.env);
        fs_err::create_dir_all(folder.join(GUARD))?;
        fs_err::write(folder.join(GUARD).join("sitecustomize.py"), include_str!("refuse_builds.py"))?;
        command.env.set("PYTHONPATH", folder.join(GUARD));
        command.env.set("UV_NO_BUILD_ISOLATION", "1");
        if indexes.is_off() {
            let (file, key) = (folder.join(SETTINGS), "no-index");
            let mut settings: toml::Table = fs_err::read_to_string(&file)?.parse().map_err(std::io::Error::other)?;
            settings.insert(key.to_owned(), true.into());
            fs_err::write(file, settings.to_string())?;
            return Ok(command);
        }
        Ok(VendorIndex::apply(vendor, command))
    }

    /// [`run`] for a command that asks the user's index, which is blamed if it wants a login.
    pub(super) fn ask_index(&self, command: &Invocation, doing: &str, otherwise: &str) -> Result<String> {
        run(command, doing, otherwise).map_err(|error| {
            let is_not_found = matches!(error, ToolchainError::Input(_)) && !self.is_offline();
            match is_not_found.then(|| self.indexes().asking_for_login(self.host())).flatten() {
                Some(index) => ToolchainError::missing(
                    format!("could not {doing}: `{index}` answers with a login page"),
                    REFUSED_CURE,
                ),
                None => error,
            }
        })
    }

    fn program(&self) -> Result<Utf8PathBuf> {
        let mut known = self.0.program.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(program) = &*known {
            return Ok(program.clone());
        }
        let program = match self
            .host()
            .env
            .which("uv")
            .filter(|program| self.is_recent(program))
            .and_then(|uv| self.behind(uv))
        {
            Some(program) => program,
            None => self.install()?,
        };
        Ok(known.insert(program).clone())
    }

    /// The program itself, where `uv` is a script such as pyenv's, which would not work in the sandbox.
    fn behind(&self, uv: Utf8PathBuf) -> Option<Utf8PathBuf> {
        if tool_view::interpreter_of(&uv).is_none() {
            return Some(uv);
        }
        let run = Invocation::new(uv, &uv_settings::variables(self.host()), &self.host().cwd);
        let run = run.args(["run", "--no-project", "--no-config", "--no-cache", "--offline", "--no-python-downloads"]);
        run.args(["/bin/sh", "-c", "echo \"$UV\""]).read().ok().map(Utf8PathBuf::from).filter(|real| real.is_file())
    }

    fn is_recent(&self, program: &Utf8Path) -> bool {
        let answer = Invocation::new(program, &self.host().env, &self.host().cwd).arg("--version").read();
        let version = answer.ok().and_then(|text| text.split_whitespace().nth(1)?.parse::<Version>().ok());
        version.is_some_and(|version| version >= Version::new(OLDEST))
    }

    fn install(&self) -> Result<Utf8PathBuf> {
        const CURE: &str = "put uv 0.11 or later on PATH, or install Python with pip so that it can be fetched";
        let name = Os::NATIVE.exe("uv");
        let key = Sha256::of(PIN);
        let folder = self.host().store.sealed_entry("uv", key.short(16), |folder, _| {
            if let Some(wheel) = self.host().store.find_blob(&pinned(Os::NATIVE)?.sha256)? {
                return unpack_program(&wheel, &folder.join(&name));
            }
            if self.is_offline() {
                return Err(ToolchainError::missing("uv is not installed, and `--offline` forbids fetching it", CURE));
            }
            let scratch = self.host().store.temp_dir()?;
            let pip = pip::command(self.host(), self.spare_python())
                .ok_or_else(|| ToolchainError::missing("neither uv nor pip was found", CURE))?;
            fs_err::write(scratch.path().join("uv.txt"), PIN)?;
            let mut pip = pip
                .args(["install", "--quiet", "--require-hashes", "--no-deps", "--only-binary", ":all:", "--no-user"])
                .args(["--target", scratch.path().join("target").as_str()])
                .args(["--requirement", scratch.path().join("uv.txt").as_str()])
                .env("PIP_REQUIRE_VIRTUALENV", "0");
            self.indexes().lend_to_pip(&mut pip.env);
            let output = pip.output()?;
            if !output.success() {
                let what = format!("pip could not install uv:\n{}", output.stderr_end());
                return Err(ToolchainError::missing(what, "check the network and pip's index, or put uv on PATH"));
            }
            let found = ["bin", "Scripts"].map(|bin| scratch.path().join("target").join(bin).join(&name));
            let program = found.iter().find(|path| path.is_file());
            let program = program.ok_or_else(|| ToolchainError::missing("pip installed no `uv` program", CURE))?;
            Ok(files::rename(program, folder.join(&name))?)
        })?;
        Ok(folder.join(name))
    }
}

/// The pinned uv as a locked package. The pin lists the Linux wheel's digest first.
pub(crate) fn pinned(os: Os) -> Result<LockedPackage> {
    let (index, platform) =
        if os == Os::Linux { (0, "manylinux2014_x86_64.manylinux_2_17_x86_64") } else { (1, "win_amd64") };
    let version: Option<Version> = PIN.split_whitespace().find_map(|word| word.strip_prefix("uv==")?.parse().ok());
    let sha256 = PIN.split_whitespace().filter_map(|word| word.strip_prefix("--hash=")?.parse().ok()).nth(index);
    let (version, sha256) =
        version.zip(sha256).ok_or_else(|| Problem::new("`toolchains/uv.txt` is malformed", "restore it"))?;
    Ok(LockedPackage { name: "uv".to_owned(), file: format!("uv-{version}-py3-none-{platform}.whl"), version, sha256 })
}

/// Takes the program out of a vendored uv wheel, which needs neither pip nor Python.
fn unpack_program(wheel: &Utf8Path, program: &Utf8Path) -> Result<()> {
    let mut archive = zip::ZipArchive::new(fs_err::File::open(wheel)?).map_err(std::io::Error::from)?;
    let member = format!("uv-{}.data/scripts/{}", pinned(Os::NATIVE)?.version, Os::NATIVE.exe("uv"));
    std::io::copy(&mut archive.by_name(&member).map_err(std::io::Error::from)?, &mut fs_err::File::create(program)?)?;
    Ok(files::make_executable(program)?)
}

/// Runs uv and returns its stdout. Failures of the network, of a digest and of the disk get their own advice. Any
/// other failure, such as a package that the index lacks, is an input error with the advice `otherwise`.
pub(super) fn run(command: &Invocation, doing: &str, otherwise: &str) -> Result<String> {
    let output = command.output()?;
    if output.success() {
        return Ok(output.stdout_text().to_string());
    }
    let text = output.stderr_end();
    let what = format!("could not {doing}:\n{text}");
    let has = |signs: &[&str]| signs.iter().any(|sign| text.to_lowercase().contains(sign));
    Err(if has(&["network connectivity is disabled", "network was disabled", "not found in the cache"]) {
        ToolchainError::missing(what, "run once without `--offline`")
    } else if has(&[
        "401 unauthorized",
        "403 forbidden",
        "407 proxy",
        "429 too many",
        "authentication credentials",
        "missing credentials",
    ]) {
        ToolchainError::missing(what, REFUSED_CURE)
    } else if has(&[
        "unsupported `content-type`",
        "unexpected html",
        "unexpected json",
        "error sending request",
        "dns error",
        "timed out",
        "request failed after",
        "server error",
    ]) {
        ToolchainError::missing(what, "the index cannot be reached: check the network, proxy and index settings")
    } else if has(&["hash mismatch"]) {
        ToolchainError::mismatch(
            what,
            "the index serves other bytes than were locked: find out why before locking again",
        )
    } else if has(&["no space left", "not enough space"]) {
        ToolchainError::missing(what, "free some disk space, or point `SPOKESHAVE_HOME` at a larger disk")
    } else {
        Problem::new(what, otherwise).into()
    })
}
