//! Learns what an sdist requires by running its backend in the sandbox.
//!
//! uv would run it beside the user's credentials. So uv is stopped whenever it tries, and is told the answer instead.

use camino::Utf8Path;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use spokeshave_host::{Invocation, files};
use spokeshave_recipe::{Document, Layout, Os, Problem};

use super::{interpreter::Interpreter, uv::Uv, vendor_index::VendorIndex};
use crate::{error::Result, tool_view};

const HELP: &str =
    "require a version of it that has a wheel, or one whose sdist needs no network to state its requirements";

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
        let (host, mut enclosure) = (uv.host(), uv.host().enclosure()?);
        let stated = fs_err::read_to_string(source.join("PKG-INFO")).unwrap_or_default();
        let name = stated.lines().find_map(|line| line.strip_prefix("Name:")).unwrap_or("a requirement").trim();
        let failure = |reason: &str| {
            Problem::new(
                format!("the sdist of {} did not state its requirements:\n{reason}", name.escape_debug()),
                HELP,
            )
        };
        let text = files::read_up_to(source.join("pyproject.toml"), Document::MAX_BYTES).unwrap_or_default();
        let Pyproject { build_system } = toml::from_str(&Document::decode("its pyproject.toml", &text)?.text)
            .map_err(|error: toml::de::Error| failure(error.message()))?;

        // The backend may only read its packages, since uv writes there from outside the sandbox.
        let packages = host.store.temp_dir()?;
        let install = |requirements: &[String]| {
            if requirements.is_empty() {
                return Ok(());
            }
            let folder = uv.folder("")?;
            let command = uv.with_vendor(None, folder.path())?.args(["pip", "install", "--no-build", "--target"]);
            let command = command.args([packages.path().as_str(), "--python", python.executable.as_str()]);
            let command = command.args(["--link-mode", "copy", "--"]).args(requirements);
            uv.ask_index(&command, &format!("install what the sdist of {} is built with", name.escape_debug()), HELP)
                .map(drop)
        };
        install(&build_system.requires)?;
        enclosure.show(packages.path());
        enclosure.allow_writes(source)?;
        python.show_to(&mut enclosure);
        let mut env = tool_view::plain_variables(&host.env, &enclosure.scratch()?);
        env.prepend_path("PATH", packages.path().join(Layout::scripts(Os::Linux)));
        let hook = |question: &str| {
            let python = Invocation::new(&python.executable, &env, source).args(["-I", "-S", "-X", "utf8", "-c"]);
            let script =
                [include_str!("ask_sdist.py"), question, packages.path().as_str(), &build_system.build_backend];
            enclosure.wrap(VendorIndex::with_variables(vendor, python.args(script).args(&build_system.backend_path)))
        };
        install(&answer::<Vec<String>>(&hook("requires"))?.map_err(|reason| failure(&reason))?)?;
        Ok(answer(&hook("metadata"))?.map_err(|reason| failure(&reason))?)
    }
}

/// The hook's answer, or else the end of its errors.
fn answer<T: DeserializeOwned>(hook: &Invocation) -> Result<Result<T, String>> {
    let output = hook.output_end()?;
    let answer = output.stdout_text().lines().rev().find_map(|line| serde_json::from_str(line).ok());
    Ok(answer.filter(|_| output.success()).ok_or_else(|| output.stderr_end()))
}
