//! Applies a recipe's `[wheel]` table to the backend's wheel, in the build's folder.

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::{Invocation, files};
use spokeshave_recipe::{Layout, Template};
use spokeshave_wheel::{Format, Inspection, Module, Rework, Wheel, rework};

use super::backend::wheels_in;
use crate::{
    build_dir::BuildDir,
    resolve::ResolvedCell,
    session::{BuildError, Result, Session},
};

/// The edits of one cell's wheel.
pub(super) struct Editor<'a> {
    pub(super) session: &'a Session<'a>,
    pub(super) cell: &'a ResolvedCell,
    pub(super) build_dir: &'a BuildDir,
    /// Runs a command of the build under a name, and logs it.
    pub(super) run: &'a mut dyn FnMut(&str, Invocation) -> Result<()>,
}

impl Editor<'_> {
    /// Returns the edited wheel. `raw` is not changed.
    pub(super) fn apply(&mut self, raw: &Utf8Path) -> Result<Utf8PathBuf> {
        let mut folder = self.folder("edited")?;
        let mut wheel = rework(self.cell.resolution.rules, raw, &self.plan(raw)?, &self.build_dir.own(&folder)?)?;
        for (position, step) in self.cell.plan().wheel.steps.iter().enumerate() {
            let (out, name) = (self.folder(&format!("step{position}"))?, wheel.file_name().unwrap_or_default());
            let (layout, mut values) = (&self.build_dir.layout, self.build_dir.env.values.clone());
            values.set("wheel", layout.inside(&format!("{folder}/{name}")));
            values.set("wheel-out", layout.inside(&out));
            (self.run)(&format!("wheel step `{}`", step[0]), self.build_dir.step(step, &values)?)?;
            if step.iter().any(|word| word.uses("wheel-out")) {
                folder = out;
            }
            wheel = only_wheel(self.build_dir, &folder, &step[0])?;
        }
        Ok(wheel)
    }

    fn plan(&mut self, raw: &Utf8Path) -> Result<Rework> {
        let (edits, wheel, mut plan) = (&self.cell.plan().wheel, Wheel::open(raw)?, Rework::default());
        plan.tag =
            edits.tag.as_ref().and_then(|tag| tag.split_once('-')).map(|(python, abi)| (python.into(), abi.into()));
        let payload =
            || wheel.members().iter().filter(|member| member.name.split('/').next() != Some(wheel.dist_info()));
        for glob in edits.exclude.iter().filter_map(|text| glob::Pattern::new(text).ok()) {
            let matching: Vec<_> = payload().filter(|member| glob.matches(&member.name)).collect();
            if matching.is_empty() {
                let id = self.cell.id();
                self.session.note(&format!("{id}: warning: `{glob}` of `wheel.exclude` matched no member"));
            }
            plan.left_out.extend(matching.into_iter().map(|member| member.name.clone()));
        }
        if edits.strip {
            self.strip(&wheel, &wheel.inspect()?, &mut plan)?;
        }
        Ok(plan)
    }

    fn strip(&mut self, wheel: &Wheel, inspection: &Inspection, plan: &mut Rework) -> Result<()> {
        plan.left_out.extend(wheel.debug_files(inspection).map(|member| member.name.clone()));
        let folder = self.folder("stripped")?;
        let is_for_linux = |module: &&Module| module.format == Format::Elf && module.linkage.machine == "x86_64";
        let modules = inspection.modules.iter().filter(is_for_linux).filter_map(|module| wheel.member(&module.path));
        for (number, member) in modules.filter(|member| !plan.left_out.contains(&member.name)).enumerate() {
            let copy = format!("{folder}/{number}");
            std::io::copy(&mut wheel.reader(member)?, &mut fs_err::File::create(self.build_dir.own(&copy)?)?)?;
            let strip = self.build_dir.program("strip")?.args(["--strip-unneeded", "--enable-deterministic-archives"]);
            (self.run)(&format!("`strip` on `{}`", member.name), strip.arg(self.build_dir.layout.inside(&copy)))?;
            plan.replaced.insert(member.name.clone(), self.build_dir.own(&copy)?);
        }
        Ok(())
    }

    /// Makes an empty folder, and returns its path from the build's root.
    fn folder(&self, name: &str) -> Result<String> {
        let folder = format!("{}/wheel/{name}", Layout::SCRATCH);
        files::remove_tree(self.build_dir.own(&folder)?)?;
        fs_err::create_dir_all(self.build_dir.own(&folder)?)?;
        Ok(folder)
    }
}

fn only_wheel(build_dir: &BuildDir, folder: &str, program: &Template) -> Result<Utf8PathBuf> {
    match wheels_in(build_dir, folder)?.as_slice() {
        [wheel] => Ok(wheel.clone()),
        wheels => Err(BuildError::failed(
            format!("the wheel step `{program}` left {} wheels, not one", wheels.len()),
            "a step must write one wheel into `{wheel-out}`, or else edit `{wheel}` in its place",
        )),
    }
}
