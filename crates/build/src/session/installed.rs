//! The distributions that an environment holds, as their own metadata describes them.

use std::collections::{BTreeMap, BTreeSet};

use camino::Utf8Path;
use spokeshave_recipe::{CellPlan, Dependency, LockedPackage, Os, normalize_name};
use spokeshave_toolchain::ToolchainError;
use spokeshave_wheel::Headers;

use super::error::Result;

/// A distribution in `site-packages`.
pub(crate) struct Installed {
    pub(crate) version: String,
    pub(crate) requires: Vec<Dependency>,
    pub(crate) extras: Vec<String>,
    /// The first parts of its files' paths, without endings, which are its top-level modules.
    pub(crate) modules: BTreeSet<String>,
}

impl Installed {
    /// Every distribution in a `site-packages` folder, by its normalised name.
    pub(crate) fn all_in(packages: &Utf8Path) -> Result<BTreeMap<String, Self>> {
        let mut installed = BTreeMap::new();
        for folder in packages.read_dir_utf8()?.flatten().filter(|entry| entry.file_name().ends_with(".dist-info")) {
            let text = |name| {
                String::from_utf8_lossy(&fs_err::read(folder.path().join(name)).unwrap_or_default()).into_owned()
            };
            let metadata = Headers::parse(&text("METADATA"));
            let Some(name) = metadata.get("Name") else { continue };
            let found = Self {
                version: metadata.get("Version").unwrap_or_default().to_owned(),
                requires: metadata.get_all("Requires-Dist").map(Dependency::parse).collect(),
                extras: metadata.get_all("Provides-Extra").map(str::to_owned).collect(),
                modules: text("RECORD")
                    .lines()
                    .filter_map(|row| row.split(['/', '.', ',']).next())
                    .filter(|top| !["", "bin", "Scripts", "__pycache__"].contains(top))
                    .map(Into::into)
                    .collect(),
            };
            installed.insert(normalize_name(name), found);
        }
        Ok(installed)
    }

    /// `roots` and the requirements that they lead to, met or not. `python` is the interpreter's full version.
    pub(crate) fn reached<'a>(
        installed: &'a BTreeMap<String, Self>,
        roots: &'a [Dependency],
        os: Os,
        python: &str,
    ) -> Vec<&'a Dependency> {
        let (mut seen, mut pending, mut reached) = (BTreeSet::new(), Vec::from_iter(roots), Vec::new());
        while let Some(wanted) = pending.pop() {
            for extra in wanted.extras.iter().map(|extra| Some(extra.as_str())).chain([None]) {
                if seen.insert((wanted.name.as_str(), extra)) {
                    let lines = installed.get(&wanted.name).into_iter().flat_map(|found| &found.requires);
                    pending.extend(lines.filter(|line| line.applies(os, python, extra)));
                }
            }
            reached.push(wanted);
        }
        reached
    }
}

/// An sdist may require more here than where it was locked. `python` is the interpreter's full version.
pub(super) fn check_sdists_requirements(
    plan: &CellPlan,
    locked: &[LockedPackage],
    packages: &Utf8Path,
    python: &str,
) -> Result<()> {
    if !locked.iter().any(LockedPackage::is_sdist) {
        return Ok(());
    }
    let installed = Installed::all_in(packages)?;
    let is_met = |line: &Dependency| installed.get(&line.name).is_some_and(|found| line.allows(&found.version));
    let listed = plan.build.requires.iter().flat_map(|list| list.iter()).chain(&plan.added_requires);
    let mut asked = Vec::from_iter(listed.map(|line| Dependency::parse(line)));
    asked.extend(installed.values().flat_map(|found| found.requires.iter().cloned()));
    for LockedPackage { name, .. } in locked.iter().filter(|package| package.is_sdist()) {
        let with_extras = asked.iter().filter(|line| line.name == *name && line.applies(plan.cell.os, python, None));
        let roots = Vec::from_iter(with_extras.cloned().chain([Dependency::parse(name)]));
        let mut reached = Installed::reached(&installed, &roots, plan.cell.os, python).into_iter();
        if let Some(unmet) = reached.find(|line| line.name != *name && !is_met(line)) {
            let what = format!(
                "the sdist of {name} requires `{unmet}`, directly or through another package, with this Python \
                 and system; the lock does not meet that"
            );
            let cure = "add that requirement to `build.extra-requires`; or, if another system wrote the lock, run \
                `spokeshave lock --upgrade` on this one";
            return Err(ToolchainError::mismatch(what, cure).into());
        }
    }
    Ok(())
}
