//! A source's own build requirements: those in `pyproject.toml`, and those that its backend asks for when run.

use camino::Utf8Path;
use serde::{Deserialize, de::DeserializeOwned};
use spokeshave_recipe::{Document, Problem, requirement_name};
use spokeshave_toolchain::Layout;

use crate::{Pins, Result, job::Job, site::Site};

const LEGACY_BACKEND: &str = "setuptools.build_meta:__legacy__";

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(crate) struct Declared {
    pub(crate) requires: Vec<String>,
    build_backend: Option<String>,
    backend_path: Vec<String>,
    #[serde(skip)]
    pub(crate) backend_asks_for_more: bool,
}

impl Declared {
    pub(crate) fn read(project: &Utf8Path) -> Result<Self> {
        #[derive(Deserialize)]
        #[serde(rename_all = "kebab-case")]
        struct Pyproject {
            build_system: Option<Declared>,
        }
        let read = |name: &str| fs_err::read(project.join(name)).ok();
        if read("pyproject.toml").is_none() && read("setup.py").is_none() {
            let help = "set `source.subdir` (for `new`, `--subdir`) to the folder that holds one";
            return Err(Problem::new("the source has neither `pyproject.toml` nor `setup.py`", help).into());
        }
        let file = Document::decode("the source's pyproject.toml", &read("pyproject.toml").unwrap_or_default())?;
        let pyproject: Pyproject = toml::from_str(&file.text)
            .map_err(|error| file.problem(&[], error.message(), "patch it, or list `build.requires` in the recipe"))?;
        let mut declared = pyproject.build_system.unwrap_or_default();
        if declared
            .requires
            .iter()
            .any(|text| !text.trim().starts_with(|c: char| c.is_ascii_alphanumeric()) || text.contains('\n'))
        {
            return Err(file
                .problem(&["build-system", "requires"], "this is not a list of requirements", "patch it")
                .into());
        }
        let uses_setuptools = declared.backend().starts_with("setuptools.build_meta");
        if uses_setuptools {
            declared.requires.extend(["setuptools".to_owned(), "wheel".to_owned()]);
        }
        let has_setup_requires =
            |name| read(name).is_some_and(|text| String::from_utf8_lossy(&text).contains("setup_requires"));
        declared.backend_asks_for_more =
            !uses_setuptools || has_setup_requires("setup.py") || has_setup_requires("setup.cfg");
        Ok(declared)
    }

    fn backend(&self) -> &str {
        self.build_backend.as_deref().unwrap_or(LEGACY_BACKEND)
    }
}

/// The backend's answer, or else the last thing that it said.
fn ask<T: DeserializeOwned>(pins: &Pins, job: &Job, declared: &Declared, question: &str) -> Result<Result<T, String>> {
    let site = Site::open(pins, job)?;
    let answer = format!("{}/answer.json", Layout::OUTPUT);
    let mut ask = site
        .python()
        .args([
            "-c",
            include_str!("ask_backend.py"),
            question,
            site.layout.inside(&answer).as_str(),
            declared.backend(),
        ])
        .args(&declared.backend_path);
    if question == "requires" {
        // With the system's programs hidden, a backend asks for cmake and ninja, and so they are locked.
        ask.env.set("PATH", site.layout.python(Layout::ENV).parent().unwrap_or(&site.layout.inside).as_str());
        ask.env.prepend_path("PATH", site.layout.inside(Layout::SHIMS));
    }
    let output = site.workspace.wrap(ask).output()?;
    let answer = fs_err::read(site.layout.outside(&answer)).ok().and_then(|text| serde_json::from_slice(&text).ok());
    Ok(answer.ok_or_else(|| output.stderr_text().lines().last().unwrap_or_default().to_owned()))
}

/// The METADATA that the wheel would get, or else the last thing that the backend said.
pub(crate) fn ask_for_metadata(pins: &Pins, job: &Job, declared: &Declared) -> Result<Result<String, String>> {
    ask(pins, job, declared, "metadata")
}

pub(crate) fn ask_backend(pins: &Pins, job: &Job, declared: &Declared) -> Result<Vec<String>> {
    let asked: Vec<String> = ask(pins, job, declared, "requires")?.unwrap_or_else(|reason| {
        pins.session
            .note(&format!("the build backend did not list its requirements ({reason}); using the declared ones"));
        Vec::new()
    });
    let for_every_system = |requirement: String| match requirement_name(&requirement).as_str() {
        "patchelf" if !requirement.contains(';') => format!("{requirement}; sys_platform == 'linux'"),
        _ => requirement,
    };
    Ok(asked.into_iter().map(for_every_system).collect())
}
