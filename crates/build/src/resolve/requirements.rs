//! The build requirements that a source declares in its files.

use camino::Utf8Path;
use serde::Deserialize;
use spokeshave_recipe::{Document, Problem, VersionSpecifiers, normalize_name, requirement_name};

use crate::session::Result;

const LEGACY_BACKEND: &str = "setuptools.build_meta:__legacy__";

/// The `[build-system]` table of `pyproject.toml`.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(crate) struct Declared {
    pub(crate) requires: Vec<String>,
    build_backend: Option<String>,
    pub(crate) backend_path: Vec<String>,
    /// The backend may add to `requires` when it is run, so locking has to ask it.
    #[serde(skip)]
    pub(crate) backend_asks_for_more: bool,
    /// `requires-python` of the `[project]` table.
    #[serde(skip)]
    pub(crate) requires_python: Option<VersionSpecifiers>,
    /// The requirements that `tool.uv.sources` assigns to an index, each with that index's address.
    #[serde(skip)]
    pub(crate) assigned: Vec<(String, String)>,
}

impl Declared {
    pub(crate) fn read(project: &Utf8Path) -> Result<Self> {
        #[derive(Deserialize)]
        #[serde(rename_all = "kebab-case")]
        struct Pyproject {
            build_system: Option<Declared>,
            project: Option<toml::Value>,
            tool: Option<toml::Value>,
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
        declared.requires_python =
            pyproject.project.and_then(|table| table.get("requires-python")?.as_str()?.parse().ok());
        if declared
            .requires
            .iter()
            .any(|text| !text.trim().starts_with(|c: char| c.is_ascii_alphanumeric()) || text.contains('\n'))
        {
            return Err(file
                .problem(&["build-system", "requires"], "this is not a list of requirements", "patch it")
                .into());
        }
        if let Some(uv) = pyproject.tool.as_ref().and_then(|tool| tool.get("uv")) {
            let names = declared.requires.iter().map(|line| requirement_name(line));
            declared.assigned = names.filter_map(|name| Some((name.clone(), assigned_index(uv, &name)?))).collect();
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

    pub(crate) fn backend(&self) -> &str {
        self.build_backend.as_deref().unwrap_or(LEGACY_BACKEND)
    }
}

/// `uv` is the table `tool.uv`.
fn assigned_index(uv: &toml::Value, name: &str) -> Option<String> {
    let (_, source) = uv.get("sources")?.as_table()?.iter().find(|(key, _)| normalize_name(key) == name)?;
    let choices = source.as_array().map_or(std::slice::from_ref(source), Vec::as_slice);
    let wanted = choices.iter().find_map(|choice| choice.get("index"))?;
    let index = uv.get("index")?.as_array()?.iter().find(|index| index.get("name") == Some(wanted))?;
    Some(index.get("url")?.as_str()?.to_owned())
}
