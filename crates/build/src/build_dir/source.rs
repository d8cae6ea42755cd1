//! Writes a source out with its patches applied.

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::{Host, TempFolder, files};
use spokeshave_recipe::{CellPlan, Layout, Problem, Rules};
use spokeshave_source::{Fetched, Patch, Patched};

use crate::session::Result;

/// A scratch copy of a cell's patched source.
pub(crate) struct PatchedSource {
    pub(crate) top: Utf8PathBuf,
    subdir: Option<String>,
    _scratch: TempFolder,
}

impl PatchedSource {
    pub(crate) fn new(host: &Host, source: &Fetched, patches: &[Patch], plan: &CellPlan) -> Result<Self> {
        let copy = Self::unpatched(host, source, plan)?;
        apply(patches, plan, &copy.top)?;
        Ok(copy)
    }

    /// A copy with no patch yet, for trying them one by one.
    pub(crate) fn unpatched(host: &Host, source: &Fetched, plan: &CellPlan) -> Result<Self> {
        let scratch = host.store.temp_dir()?;
        let top = scratch.path().join("s");
        source.checkout(&top)?;
        Ok(Self { top, subdir: plan.source.subdir.clone(), _scratch: scratch })
    }

    /// The folder with `setup.py` or `pyproject.toml`.
    pub(crate) fn project(&self) -> Result<Utf8PathBuf> {
        project_in(&self.top, self.subdir.as_deref())
    }
}

/// Patches a checkout, and checks that the project's folder is then in it.
pub(crate) fn apply(patches: &[Patch], plan: &CellPlan, top: &Utf8Path) -> Result<Patched> {
    let patched = patches.iter().map(|patch| patch.apply(top)).collect::<Result<Vec<_>, _>>()?;
    project_in(top, plan.source.subdir.as_deref())?;
    Ok(patched.concat())
}

/// Gives a checkout its fixed dates.
///
/// Each patch's files and their folders are later than all before them, as if someone had applied the patches by hand.
/// So make and Cython generate again what a patched file leads to, unless the same patch brings that too.
/// The edits in a `path` source count as the first patches.
pub(crate) fn set_dates(rules: &Rules, top: &Utf8Path, source: &Fetched, patched: &Patched) -> Result<()> {
    files::set_tree_mtime(top, rules.epoch)?;
    for (number, paths) in
        (1..).zip(source.later_files().iter().chain(patched)).filter(|_| rules.dates_patched_files_later)
    {
        for path in paths.iter().map(|path| top.join(path)) {
            // The patch, or a later one, may have removed the file with its folder.
            let folder = path.ancestors().skip(1).find(|folder| folder.is_dir());
            for changed in [Some(path.as_path()).filter(|path| path.exists()), folder].into_iter().flatten() {
                files::set_mtime(changed, rules.patch_time(number))?;
            }
        }
    }
    Ok(())
}

/// The folder with `setup.py` or `pyproject.toml`, from the build's root.
pub(crate) fn project_folder(plan: &CellPlan) -> String {
    plan.source.subdir.iter().fold(Layout::SOURCE.to_owned(), |top, subdir| format!("{top}/{subdir}"))
}

fn project_in(top: &Utf8Path, subdir: Option<&str>) -> Result<Utf8PathBuf> {
    match subdir {
        None => Ok(top.to_owned()),
        Some(subdir) if top.join(subdir).is_dir() => Ok(top.join(subdir)),
        Some(subdir) => {
            let help = "correct `source.subdir` (for `new`, `--subdir`)";
            Err(Problem::new(format!("the source has no folder `{subdir}`"), help).into())
        }
    }
}
