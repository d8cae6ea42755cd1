//! Other recipes whose wheels a cell builds with.

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_recipe::{CellPlan, LockedWheel, Problem, normalize_name};
use spokeshave_wheel::WheelName;

use crate::{Pins, Project, Relock, Result, job};

pub(crate) struct Dependency<'a> {
    pub(crate) pins: Pins<'a>,
    pub(crate) plan: CellPlan,
}

impl<'a> Dependency<'a> {
    /// For each of the cell's `build.wheels`, that recipe's cell with the same system, Python, torch and targets.
    pub(crate) fn all(pins: &Pins<'a>, plan: &CellPlan) -> Result<Vec<Self>> {
        plan.build.wheels.iter().map(|name| Self::open(pins, plan, name)).collect()
    }

    fn open(pins: &Pins<'a>, plan: &CellPlan, name: &str) -> Result<Self> {
        let recipe = &pins.project.recipe;
        let problem =
            |message: String, help: &str| -> Problem { recipe.file.problem(&["build", "wheels"], message, help) };
        let needed_by = [pins.needed_by.as_slice(), std::slice::from_ref(&recipe.name)].concat();
        let project = Project::open(pins.session.host, &pins.project.catalogue, name)?;
        if needed_by.contains(&project.recipe.name) {
            let message = format!("recipes need each other: {} -> {name}", needed_by.join(" -> "));
            return Err(problem(message, "take one of them out of `build.wheels`").into());
        }
        let mut theirs = Pins::new(pins.session, project, None)?;
        theirs.needed_by = needed_by;
        let ours = &plan.cell;
        let fits = theirs.project.plans.iter().find(|CellPlan { cell, .. }| {
            (cell.os, cell.python) == (ours.os, ours.python)
                && (cell.torch.is_none() || cell.torch == ours.torch)
                && (cell.targets.is_empty() || cell.targets == ours.targets)
        });
        let plan = fits.cloned().ok_or_else(|| {
            problem(format!("recipe `{name}` has no cell that fits `{}`", ours.id), "add one to that recipe's matrix")
        })?;
        Ok(Self { pins: theirs, plan })
    }

    /// Its wheel in the folder of another, where a build delivers it.
    pub(crate) fn wheel_beside(&self, other: &Utf8Path) -> Result<Utf8PathBuf> {
        let (distribution, version) = (self.plan.package.distribution(), self.pins.project.version(&self.plan)?);
        let is_ours = |name: WheelName| {
            normalize_name(&name.name) == normalize_name(distribution)
                && name.version == version
                && name.supports_python(self.plan.cell.python.minor)
        };
        let mut beside = other.parent().unwrap_or(other).read_dir_utf8()?.flatten();
        let found =
            beside.find(|entry| entry.file_name().parse().is_ok_and(is_ours)).map(camino::Utf8DirEntry::into_path);
        let help = format!("put the wheel of recipe `{}` in the same folder", self.pins.project.recipe.name);
        Ok(found.ok_or_else(|| {
            Problem::new(format!("the wheel needs {distribution} {version}, which is not beside it"), help)
        })?)
    }

    /// By inputs and not by the wheel's digest, which would take a build and depend on the machine's compilers.
    pub(crate) fn lock(&self) -> Result<LockedWheel> {
        let (lock, _) = self.pins.lock(&self.plan, Relock::IfStale)?;
        Ok(LockedWheel {
            recipe: self.pins.project.recipe.name.clone(),
            cell: self.plan.cell.id.clone(),
            inputs: job::inputs_digest(&self.pins, &self.plan, &lock)?,
        })
    }
}
