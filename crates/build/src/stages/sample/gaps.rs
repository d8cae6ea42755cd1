//! What the whole build would lack, judged from its listing and from the wheel of empty modules that came with it.

use std::collections::BTreeSet;

use glob::Pattern;
use spokeshave_recipe::{CellPlan, GpuTarget, Layout, TargetSet};
use spokeshave_toolchain::Environment;
use spokeshave_verify::{StaticChecks, TorchLibraries};
use spokeshave_wheel::{Secrets, Wheel};

use crate::{
    build_dir::BuildDir,
    resolve::ResolvedCell,
    session::{BuildError, Result, Session},
    stages::{compile::Listing, compiled_wheel::CompiledWheel, normalise::normalise},
};

/// The gate's checks that fail with the real modules if they fail with empty ones.
const WITHOUT_CODE: [&str; 4] = ["metadata", "members", "licences", "libraries"];
const OTHER_TARGETS: &str =
    "pass the cell's targets to the project in `build.env`, and make `build.flags` and `verify.targets` agree";

#[derive(Default)]
pub(super) struct Gaps {
    pub(super) lacks: Vec<String>,
    cures: Vec<String>,
    pub(super) warnings: Vec<String>,
}

impl Gaps {
    /// `test_env` is where the wheel would be imported.
    pub(super) fn find(
        session: &Session,
        cell: &ResolvedCell,
        build_dir: &BuildDir,
        compiled: &CompiledWheel,
        listing: &Listing,
        test_env: &Environment,
    ) -> Result<Self> {
        let (folder, mut gaps) = (session.host.store.temp_dir()?, Self::default());
        let wheel = Wheel::open(&normalise(session, cell, compiled, folder.path())?.0.path)?;
        let (inspection, torch) = (&wheel.inspect()?, TorchLibraries::Absent("this is a sample".to_owned()));
        let checks = StaticChecks { wheel: &wheel, inspection, torch, secrets: Secrets::default() }
            .against_cell(&cell.resolution, &build_dir.env.values)?;
        let edits = &cell.plan().wheel;
        let may_be_mended = !edits.steps.is_empty() || !edits.exclude.is_empty() || edits.tag.is_some();
        for check in checks.iter().filter(|check| check.has_failed() && WITHOUT_CODE.contains(&check.name.as_str())) {
            for fault in check.detail.lines() {
                match may_be_mended {
                    true => {
                        gaps.warnings.push(format!("{fault}, unless `[wheel]` mends that; a sample does not apply it"))
                    }
                    false => gaps.add(fault.to_owned(), check.help.as_deref().unwrap_or_default()),
                }
            }
        }
        let members: Vec<&str> = wheel.members().iter().map(|member| member.name.as_str()).collect();
        gaps.find_modules(cell, &members, test_env);
        if let Some(module) = inspection.modules.iter().find(|module| !module.units.is_empty()) {
            gaps.warnings.push(format!(
                "`{}` has GPU code that was really compiled, past the shim or in a call that cannot be skipped, so the \
                 targets were not judged; torch calls hipcc past the shim when it is told `use_ninja=False`",
                module.path
            ));
        } else if cell.plan().compiles_kernels() {
            gaps.find_targets(cell.plan(), &members, listing);
        }
        Ok(gaps)
    }

    fn add(&mut self, lack: String, cure: &str) {
        self.lacks.push(lack);
        if !self.cures.iter().any(|known| known == cure) {
            self.cures.push(cure.to_owned());
        }
    }

    fn find_modules(&mut self, cell: &ResolvedCell, members: &[&str], test_env: &Environment) {
        let packages = test_env.path().join(Layout::site_packages(cell.plan().cell.os));
        let others: Vec<String> = packages
            .read_dir_utf8()
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.file_name().to_owned())
            .collect();
        for module in cell.plan().verify.imports.iter() {
            let (path, top) = (module.replace('.', "/"), module.split('.').next().unwrap_or_default());
            let is_own = members.iter().any(|member| holds(member, top));
            let is_of_another =
                !is_own && (!cell.wheels.is_empty() || others.iter().any(|name| holds(name, top) || name == top));
            // An extension module may define modules below itself.
            let is_inside_a_file =
                path.match_indices('/').any(|(at, _)| members.iter().any(|member| is_file_of(member, &path[..at])));
            if !is_of_another && !is_inside_a_file && !members.iter().any(|member| holds(member, &path)) {
                let cure =
                    "the build left a module out, and may only have warned: see its log, or correct `verify.imports`";
                self.add(format!("no member is the module `{module}`"), cure);
            }
        }
    }

    fn find_targets(&mut self, plan: &CellPlan, members: &[&str], listing: &Listing) {
        let wanted = &plan.cell.targets;
        let kernels: Vec<_> = listing.compiles.iter().filter(|compile| !compile.targets.is_empty()).collect();
        for target in wanted.iter().filter(|target| !kernels.iter().any(|kernel| has(&kernel.targets, target))) {
            self.add(format!("no file is compiled for {target}"), OTHER_TARGETS);
        }
        let expectation = |member: &str| {
            let mut listed = plan.verify.targets.iter();
            let own = listed.find(|(glob, _)| Pattern::new(glob).is_ok_and(|glob| glob.matches(member)));
            own.map(|(_, own)| Some(own.within(wanted)).filter(|shared| !shared.is_empty()).unwrap_or(own.clone()))
        };
        for member in members {
            let name = |path: &str| path.rsplit('/').next().unwrap_or_default().to_owned();
            let links = listing.links.iter().filter(|link| name(&link.output) == name(member));
            let inputs: BTreeSet<&String> = links.flat_map(|link| &link.inputs).collect();
            let own = kernels.iter().filter(|kernel| inputs.contains(&kernel.object));
            let expected = expectation(member).unwrap_or(wanted.clone());
            for found in BTreeSet::from_iter(own.map(|kernel| kernel.targets.to_string())) {
                if found != expected.to_string() {
                    self.add(format!("`{member}` would hold {found}, not {expected}"), OTHER_TARGETS);
                }
            }
        }
        for (glob, own) in plan.verify.targets.iter().filter(|(_, own)| !own.within(wanted).is_empty()) {
            if !members.iter().any(|member| Pattern::new(glob).is_ok_and(|glob| glob.matches(member))) {
                let cure = "see the log for why that module was left out, or correct the glob in `verify.targets`";
                self.add(format!("no module matches `{glob}`, which is to hold {}", own.within(wanted)), cure);
            }
        }
        let asked: TargetSet = kernels.iter().flat_map(|kernel| kernel.asked_targets.iter().cloned()).collect();
        let unasked: TargetSet =
            wanted.iter().filter(|target| !asked.is_empty() && !has(&asked, target)).cloned().collect();
        if !unasked.is_empty() {
            self.warnings.push(format!(
                "the project asks for {asked}, and not for {unasked}. Its files get the cell's targets all the same; \
                 if it also picks its files or macros by target, pass it the cell's in `build.env`"
            ));
        }
    }

    pub(super) fn into_result(self) -> Result<()> {
        if self.lacks.is_empty() {
            return Ok(());
        }
        Err(BuildError::failed(
            format!("the whole build would be refused:\n{}", self.lacks.join("\n")),
            self.cures.join("\n"),
        ))
    }
}

fn has(targets: &TargetSet, wanted: &GpuTarget) -> bool {
    targets.iter().any(|target| target.same_processor(wanted))
}

/// A member's path once the wheel is installed.
fn installed(member: &str) -> &str {
    [".data/purelib/", ".data/platlib/"].iter().find_map(|mark| Some(member.split_once(mark)?.1)).unwrap_or(member)
}

fn is_file_of(member: &str, module: &str) -> bool {
    let ending = installed(member).strip_prefix(module).filter(|rest| rest.starts_with('.') && !rest.contains('/'));
    ending.is_some_and(|ending| [".py", ".pyc", ".so", ".pyd"].iter().any(|known| ending.ends_with(known)))
}

/// Whether the member is the module with this path, or is in the package with it.
fn holds(member: &str, module: &str) -> bool {
    is_file_of(member, module) || installed(member).strip_prefix(module).is_some_and(|rest| rest.starts_with('/'))
}
