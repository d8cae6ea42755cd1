//! `verify.test`: the package's own tests, run from its source against the installed wheel.

use camino::Utf8Path;
use spokeshave_recipe::{CellPlan, Check, Layout, Template};
use spokeshave_source::{Fetched, Patch};
use spokeshave_wheel::Wheel;

use super::installation::Installation;
use crate::{build_dir::source, session::Result};

pub(crate) const TESTS: &str = "tests";
const LINES_SHOWN: usize = 20;

/// A recipe's test command, with the source that holds the tests.
#[derive(Clone)]
pub(crate) struct OwnTests<'a> {
    command: Vec<Template>,
    source: &'a Fetched,
    patches: Vec<Patch>,
}

impl<'a> OwnTests<'a> {
    /// `None` if the recipe has no command. The source is fetched only if it has one.
    pub(crate) fn of(
        command: &[Template],
        source: impl FnOnce() -> Result<(&'a Fetched, Vec<Patch>)>,
    ) -> Result<Option<Self>> {
        let found = (!command.is_empty()).then(source).transpose()?;
        Ok(found.map(|(source, patches)| Self { command: command.to_vec(), source, patches }))
    }

    pub(super) fn run(
        &self,
        installation: &Installation,
        plan: &CellPlan,
        wheel: &Wheel,
        jobs: usize,
    ) -> Result<Check> {
        let Some(layout) = installation.layout() else {
            return Ok(Check::not_run(TESTS, "the wheel is not installed"));
        };
        let top = layout.outside(Layout::SOURCE);
        self.source.checkout(&top)?;
        source::apply(&self.patches, plan, &top)?;
        remove_packaged_modules(&top, wheel)?;

        let mut values = plan.values(None);
        values.set("src", layout.inside(Layout::SOURCE));
        values.set("env", layout.inside(Layout::ENV));
        values.set("jobs", jobs);
        let words = self.command.iter().map(|word| word.expand(&values)).collect::<Result<Vec<_>, _>>()?;
        let Some(output) = installation.run_without_gpus(&words, &source::project_folder(plan))? else {
            let help = "list the package that has it in `verify.requires`, and give each argument as a word of its own";
            return Ok(Check::failed(
                TESTS,
                format!("the program `{}` is not in the tests' environment", words[0]),
                help,
            ));
        };
        let text = format!("{}\n{}", output.stdout_text(), output.stderr_text());
        let lines: Vec<&str> = text.lines().filter(|line| !line.trim().is_empty()).collect();
        let end = |count: usize| lines[lines.len().saturating_sub(count)..].join("\n");
        if output.success() {
            return Ok(Check::passed(TESTS, format!("`{}`\n{}", words[0], end(1)).trim_end()));
        }
        let help = "mend the package with a patch, or leave out the tests that need a GPU or the network; \
                    the packages that they import go in `verify.requires`";
        Ok(Check::failed(TESTS, format!("`{}` failed:\n{}", words.join(" "), end(LINES_SHOWN)), help))
    }
}

/// Test runners put the source first on Python's path, and would then test its copy of the package, not the wheel's.
fn remove_packaged_modules(top: &Utf8Path, wheel: &Wheel) -> Result<()> {
    let is_test = |part: &str| ["test", "tests", "testing", "conftest.py"].contains(&part) || part.starts_with("test_");
    for entry in walkdir::WalkDir::new(top) {
        let entry = entry.map_err(std::io::Error::from)?;
        let Some(path) = entry.path().strip_prefix(top).ok().and_then(Utf8Path::from_path) else { continue };
        let parts: Vec<&str> = path.iter().collect();
        let is_packaged = (0..parts.len()).any(|start| wheel.member(&parts[start..].join("/")).is_some());
        if path.extension() == Some("py") && is_packaged && !parts.iter().copied().any(is_test) {
            fs_err::remove_file(entry.path())?;
        }
    }
    Ok(())
}
