//! Learns what an sdist requires by running its backend in the sandbox.
//!
//! uv would run it beside the user's credentials. So uv is stopped whenever it tries, and is told the answer instead.

use camino::Utf8Path;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use spokeshave_host::{Invocation, files};
use spokeshave_recipe::{Document, Layout, Os, Problem};

use super::{interpreter::Interpreter, pins::requirement_for, uv::Uv, vendor_index::VendorIndex};
use crate::{error::Result, tool_view};

const HELP: &str =
    "require a version of it that has a wheel, or one whose sdist needs no network to state its requirements";

/// How many sdists may each be built with the next.
const DEEPEST: usize = 8;

/// One entry of uv's setting `dependency-metadata`.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct SdistMetadata {
    name: String,
    version: String,
    requires_python: Option<String>,
    requires_dist: Vec<String>,
    provides_extra: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Pyproject {
    build_system: BuildSystem,
}

#[derive(Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct BuildSystem {
    requires: Vec<String>,
    build_backend: String,
    backend_path: Vec<String>,
}

impl Default for BuildSystem {
    fn default() -> Self {
        let (requires, build_backend) = (vec!["setuptools".to_owned()], "setuptools.build_meta:__legacy__".to_owned());
        Self { requires, build_backend, backend_path: Vec::new() }
    }
}

impl SdistMetadata {
    /// These entries as text for `uv.toml`.
    pub(super) fn setting(entries: &[Self]) -> String {
        let entry = |entry| format!("[[dependency-metadata]]\n{}", toml::to_string(entry).unwrap_or_default());
        entries.iter().map(entry).collect()
    }

    /// `source` is an unpacked sdist of our own, which its backend may change.
    pub(super) fn ask(uv: &Uv, source: &Utf8Path, python: &Interpreter, vendor: Option<&VendorIndex>) -> Result<Self> {
        Backends { uv, python, vendor }.ask(source, "metadata", 0)
    }
}

/// Runs sdists' build backends in the sandbox, each with the packages that it needs.
struct Backends<'a> {
    uv: &'a Uv,
    python: &'a Interpreter,
    vendor: Option<&'a VendorIndex>,
}

impl Backends<'_> {
    /// `depth` counts the sdists that are waiting for this one to be built.
    fn ask<T: DeserializeOwned>(&self, source: &Utf8Path, question: &str, depth: usize) -> Result<T> {
        let (host, mut enclosure) = (self.uv.host(), self.uv.host().enclosure()?);
        let stated = fs_err::read_to_string(source.join("PKG-INFO")).unwrap_or_default();
        let name =
            stated.lines().find_map(|line| line.strip_prefix("Name:")).unwrap_or("a requirement").trim().escape_debug();
        let failure =
            |reason: &str| Problem::new(format!("the build backend of the sdist of {name} failed:\n{reason}"), HELP);
        if depth > DEEPEST {
            return Err(failure("the sdists that it is built with need each other").into());
        }
        let text = files::read_up_to(source.join("pyproject.toml"), Document::MAX_BYTES).unwrap_or_default();
        let Pyproject { build_system } = toml::from_str(&Document::decode("its pyproject.toml", &text)?.text)
            .map_err(|error: toml::de::Error| failure(error.message()))?;

        // The backend may only read its packages, since uv writes there from outside the sandbox.
        let (packages, doing) = (host.store.temp_dir()?, format!("install what the sdist of {name} is built with"));
        self.install(&build_system.requires, packages.path(), &doing, depth)?;
        enclosure.show(packages.path());
        enclosure.allow_writes(source)?;
        self.python.show_to(&mut enclosure);
        let mut env = tool_view::plain_variables(&host.env, &enclosure.scratch()?);
        env.prepend_path("PATH", packages.path().join(Layout::scripts(Os::Linux)));
        let hook = |question: &str| {
            let python = Invocation::new(&self.python.executable, &env, source).args(["-I", "-S", "-X", "utf8", "-c"]);
            let script =
                [include_str!("ask_sdist.py"), question, packages.path().as_str(), &build_system.build_backend];
            enclosure
                .wrap(VendorIndex::with_variables(self.vendor, python.args(script).args(&build_system.backend_path)))
        };
        let more: Vec<String> = answer(&hook("requires"))?.map_err(|reason| failure(&reason))?;
        self.install(&more, packages.path(), &doing, depth)?;
        Ok(answer(&hook(question))?.map_err(|reason| failure(&reason))?)
    }

    /// A requirement that is an sdist too is built in the sandbox, and then offered to uv as a wheel.
    fn install(&self, requirements: &[String], target: &Utf8Path, doing: &str, depth: usize) -> Result<()> {
        if requirements.is_empty() {
            return Ok(());
        }
        let folder = self.uv.folder("")?;
        let wheels = folder.path().join("wheels");
        fs_err::create_dir(&wheels)?;
        let mut command = self.uv.with_vendor(None, folder.path())?.args(["pip", "install", "--link-mode", "copy"]);
        command = command.args(["--target", target.as_str(), "--python", self.python.executable.as_str()]);
        let mut built = Vec::new();
        loop {
            let (installed, known) = (
                self.uv.ask_index(&command.clone().arg("--").args(requirements).args(&built), doing, HELP),
                built.len(),
            );
            for source in Uv::stopped_sdists(folder.path()).iter().filter(|_| installed.is_err()) {
                let file: String = self.ask(source, "wheel", depth + 1)?;
                let made = source.join(&file);
                if made.file_name() == Some(&file) && !made.is_symlink() && !wheels.join(&file).exists() {
                    files::rename(made, wheels.join(&file))?;
                    built.push(requirement_for(&wheels.join(&file)));
                }
                files::remove_tree(source)?;
            }
            if built.len() == known {
                return installed.map(drop);
            }
        }
    }
}

/// The hook's answer, or else the end of its errors.
fn answer<T: DeserializeOwned>(hook: &Invocation) -> Result<Result<T, String>> {
    let output = hook.output_end()?;
    let answer = output.stdout_text().lines().rev().find_map(|line| serde_json::from_str(line).ok());
    Ok(answer.filter(|_| output.success()).ok_or_else(|| output.stderr_end()))
}
