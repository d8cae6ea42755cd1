//! A cell with every input resolved, and its two keys.

use spokeshave_host::Host;
use spokeshave_provenance::PatchDigest;
use spokeshave_recipe::{CellLock, CellPlan, Origin, Sha256, Version};
use spokeshave_source::Patch;
use spokeshave_toolchain::Found;

use crate::{Pins, RULES, Result, dependencies::Dependency, dist::Kept};

pub(crate) struct Job {
    pub(crate) plan: CellPlan,
    pub(crate) patches: Vec<Patch>,
    pub(crate) lock: CellLock,
    pub(crate) found: Found,
    pub(crate) inputs: Sha256,
    /// The wheels of `build.wheels`, once they are built.
    pub(crate) wheels: Vec<Kept>,
    /// Whether opt-in checks, and a second build, were asked for. A wheel made without them does not do.
    pub(crate) extra_checks: [bool; 2],
}

/// Covers the recipe, patches, lock and toolchain file. Any machine computes the same.
pub(crate) fn inputs_digest(pins: &Pins, plan: &CellPlan, lock: &CellLock) -> Result<Sha256> {
    let local_tree = match plan.source.origin {
        Origin::Path { .. } => Some(&pins.source()?.tree_sha256),
        _ => None,
    };
    let patches: Vec<String> = pins.project.patches(plan)?.iter().map(Patch::sha256).collect();
    let gpu_test = pins.project.gpu_test(plan)?.map(|script| script.text);
    Ok(Sha256::of_json(&(plan, patches, lock, local_tree, gpu_test)))
}

impl Pins<'_> {
    /// `None` for a cell that is not locked. Only a `path` source is read, and nothing is fetched.
    pub fn inputs_digest(&self, plan: &CellPlan) -> Result<Option<Sha256>> {
        let Some(lock) = self.project.lock.cells.get(&plan.cell.id) else { return Ok(None) };
        // Its lock names the other recipes' inputs as they were when it was written.
        for (other, locked) in Dependency::all(self, plan)?.iter().zip(&lock.wheels) {
            if other.pins.inputs_digest(&other.plan)?.as_ref() != Some(&locked.inputs) {
                return Ok(None);
            }
        }
        inputs_digest(self, plan, lock).map(Some)
    }
}

impl Job {
    pub(crate) fn new(pins: &Pins, plan: &CellPlan, lock: CellLock) -> Result<Self> {
        let options = &pins.session.options;
        let recorded = pins.project.recorded().map_or(&[][..], |statement| &statement.conditions().tools);
        if pins.session.uv.must_install(&lock.conda) {
            pins.session.stage(&plan.cell.id, "installing Python and gcc from conda-forge");
        }
        let found = pins.session.toolchain(plan, &lock, recorded)?;
        match found.lacks(recorded) {
            Some(lack) if options.any_toolchain => {
                pins.session.note(&format!("{lack}\ngoing on, although the bytes may differ"))
            }
            Some(lack) => return Err(lack.into()),
            None => {}
        }
        Ok(Self {
            found,
            patches: pins.project.patches(plan)?,
            inputs: inputs_digest(pins, plan, &lock)?,
            plan: plan.clone(),
            lock,
            wheels: Vec::new(),
            extra_checks: [plan.verify.opt_in && options.all_checks, options.check_reproducible],
        })
    }

    /// Adds this machine's interpreter and compilers, and decides whether the cell is built already.
    pub(crate) fn fingerprint(&self) -> Sha256 {
        self.fingerprint_with(self.extra_checks)
    }

    /// The cell's wheel in the store. One that passed more checks than are asked for does too.
    pub(crate) fn kept(&self, host: &Host) -> Option<Kept> {
        let [opt_in, second_build] = self.extra_checks;
        let mut enough = [[opt_in, second_build], [true, second_build], [opt_in, true], [true, true]].into_iter();
        let kept = enough.find_map(|checks| Kept::find(host, &self.fingerprint_with(checks)))?;
        Some(Kept { needs: self.wheels.clone(), ..kept })
    }

    fn fingerprint_with(&self, extra_checks: [bool; 2]) -> Sha256 {
        let wheels: Vec<&str> = self.wheels.iter().map(|kept| kept.statement.wheel_sha256()).collect();
        Sha256::of_json(&(RULES, env!("CARGO_PKG_VERSION"), &self.inputs, &self.found.identities, wheels, extra_checks))
    }

    pub(crate) fn version(&self) -> Result<Version> {
        Ok(self.plan.version(self.lock.torch().as_ref())?)
    }

    pub(crate) fn patch_digests(&self) -> Vec<PatchDigest> {
        self.patches.iter().map(|patch| PatchDigest { name: patch.name().to_owned(), sha256: patch.sha256() }).collect()
    }
}
