//! `verify.test`: the package's own tests, run from its source against the installed wheel.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::files;
use spokeshave_recipe::{CellPlan, Check, Layout, Rules, Template};
use spokeshave_source::{Fetched, Patch};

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
        rules: &Rules,
        plan: &CellPlan,
        jobs: usize,
    ) -> Result<Check> {
        let Some(layout) = installation.layout() else {
            return Ok(Check::not_run(TESTS, "the wheel is not installed"));
        };
        let top = layout.outside(Layout::SOURCE);
        // The wheel's code has run in this folder, and may have left a link there.
        files::remove_tree(&top)?;
        self.source.checkout(&top)?;
        source::set_dates(rules, &top, self.source, &source::apply(&self.patches, plan, &top)?)?;

        let mut values = plan.values(None);
        values.set("src", layout.inside(Layout::SOURCE));
        values.set("env", layout.inside(Layout::ENV));
        values.set("jobs", jobs);
        let words = self.command.iter().map(|word| word.expand(&values)).collect::<Result<Vec<_>, _>>()?;
        let folder = source::project_folder(plan);
        let in_source = |word: &String| {
            Some(layout.inside(&folder).join(word).strip_prefix(layout.inside(Layout::SOURCE)).ok()?.to_owned())
        };
        remove_all_but_tests(&top, &Vec::from_iter(words.iter().filter_map(in_source)))?;
        let Some(output) = installation.run_without_gpus(&words, &folder)? else {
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
                    the packages that they import go in `verify.requires`\n\
                    of the source's Python files only the tests are left, so run those inside the package \
                    with `pytest --pyargs PACKAGE`";
        Ok(Check::failed(TESTS, format!("`{}` failed:\n{}", words.join(" "), end(LINES_SHOWN)), help))
    }
}

/// Test runners put the source first on Python's path. They would then test its copy of the package, and find there
/// what the wheel lacks. So only the tests' own Python files stay, and those that the command names.
fn remove_all_but_tests(top: &Utf8Path, named: &[Utf8PathBuf]) -> Result<()> {
    let is_test = |part: &str| {
        let words = ["test", "tests", "testing", "conftest"];
        part.trim_end_matches(".py").split(['_', '-']).any(|word| words.contains(&word))
    };
    let entries = walkdir::WalkDir::new(top).min_depth(1).contents_first(true).into_iter();
    let entries = entries.collect::<Result<Vec<_>, _>>().map_err(std::io::Error::from)?;
    let paths = entries.iter().filter_map(|entry| Utf8Path::from_path(entry.path())?.strip_prefix(top).ok());
    let paths: Vec<&Utf8Path> = paths.filter(|path| !path.iter().any(is_test)).collect();
    let packages = paths.iter().filter(|path| path.ends_with("__init__.py")).filter_map(|path| path.parent());
    let packages: BTreeSet<&Utf8Path> = packages.filter(|folder| !folder.as_str().is_empty()).collect();
    let is_in_package = |path: &Utf8Path| path.ancestors().any(|folder| packages.contains(folder));
    for path in paths.iter().filter(|path| !named.iter().any(|kept| path == &kept)) {
        if top.join(path).symlink_metadata()?.is_dir() {
            // An empty folder would still import, as a namespace.
            let _ = is_in_package(path).then(|| fs_err::remove_dir(top.join(path)));
        } else if path.extension() == Some("py") || is_in_package(path) {
            fs_err::remove_file(top.join(path))?;
        }
    }
    Ok(())
}
