//! One Python interpreter.

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use spokeshave_digest::ToKeyInput;
use spokeshave_host::{Enclosure, Host, Invocation};
use spokeshave_recipe::{CellPlan, Compiler, Identity};

use crate::{error::ToolchainError, listing::names_in, tool_view};

/// A base CPython installation, as `probe_python.py` describes it.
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
    /// Fails if the cell compiles, and this Python has no C headers.
    pub(crate) fn check_headers(&self, plan: &CellPlan) -> Result<(), ToolchainError> {
        if plan.platform.compiler == Compiler::None || self.has_headers() {
            return Ok(());
        }
        Err(ToolchainError::missing(
            format!("Python {} at `{}` has no C headers", self.version, self.executable),
            format!("install them (on Debian and Ubuntu, `python{}-dev`)", plan.cell.python),
        ))
    }

    pub fn identity(&self) -> Identity {
        Identity::new("python", &self.version, &self.build, Some(self.settings.key_input().digest()))
    }

    /// Brings this Python into a sandbox's view.
    pub fn show_to(&self, enclosure: &mut Enclosure) {
        tool_view::show_program(enclosure, &self.executable);
        enclosure.show_installation(&self.prefix);
        let series = self.version.rsplit_once('.').map_or("", |(series, _)| series);
        tool_view::show_libraries_of(enclosure, &self.prefix.join(format!("lib/python{series}/lib-dynload")));
    }

    pub fn has_headers(&self) -> bool {
        self.include.join("Python.h").is_file()
    }

    /// Whether it is an embedded Python, such as that of ComfyUI's portable edition. Its `._pth` file fixes where
    /// modules come from, so it cannot be the base of a build's environment, even once headers are copied into it.
    pub(super) fn is_embedded(&self) -> bool {
        let beside = self.executable.parent().and_then(|folder| names_in(folder).ok());
        beside.unwrap_or_default().iter().any(|name| name.ends_with("._pth"))
    }

    /// Runs the program. `None` unless it is a regular x86-64 CPython: not a debug or free-threaded build.
    pub(crate) fn probe(host: &Host, program: &Utf8Path) -> Option<Self> {
        Self::from_probe(Invocation::new(program, &host.env, &host.cwd))
    }

    /// [`Interpreter::probe`] for a Python that a lock has brought, whose packages are other people's code.
    pub(crate) fn probe_enclosed(host: &Host, program: &Utf8Path) -> Result<Option<Self>, ToolchainError> {
        let mut enclosure = host.enclosure()?;
        enclosure.show_program(program);
        let scratch = enclosure.scratch()?;
        let env = tool_view::plain_variables(&host.env, &scratch);
        Ok(Self::from_probe(enclosure.wrap(Invocation::new(program, &env, scratch))))
    }

    fn from_probe(python: Invocation) -> Option<Self> {
        let probe = python.args(["-I", "-B", "-c", include_str!("probe_python.py")]);
        serde_json::from_str(&probe.read().ok()?).ok().filter(|found: &Self| found.usable)
    }
}
