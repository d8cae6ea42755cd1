//! A cell with every input resolved, and its two keys.

use spokeshave_provenance::PatchDigest;
use spokeshave_recipe::{CellLock, CellPlan, Origin, Sha256, Version};
use spokeshave_source::Patch;
use spokeshave_toolchain::{Found, Interpreter};

use crate::{Pins, RULES, Result, dist::Kept};

pub(crate) struct Job {
    pub(crate) plan: CellPlan,
    pub(crate) patches: Vec<Patch>,
    pub(crate) lock: CellLock,
    pub(crate) found: Found,
    pub(crate) inputs: Sha256,
    /// The wheels of `build.wheels`, once they are built.
    pub(crate) wheels: Vec<Kept>,
    /// The recipe has checks that run only on request, and they were requested.
    opted_in: bool,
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

impl Job {
    pub(crate) fn new(pins: &Pins, plan: &CellPlan, lock: CellLock, python: Interpreter) -> Result<Self> {
        Ok(Self {
            found: Found::probe(pins.session.host, plan, &lock, python)?,
            patches: pins.project.patches(plan)?,
            inputs: inputs_digest(pins, plan, &lock)?,
            plan: plan.clone(),
            lock,
            wheels: Vec::new(),
            opted_in: plan.verify.opt_in && pins.session.options.all_checks,
        })
    }

    /// Adds this machine's interpreter and compilers, and decides whether the cell is built already.
    pub(crate) fn fingerprint(&self) -> Sha256 {
        let wheels: Vec<&str> = self.wheels.iter().map(|kept| kept.statement.wheel_sha256()).collect();
        Sha256::of_json(&(
            RULES,
            env!("CARGO_PKG_VERSION"),
            &self.inputs,
            &self.found.identities,
            wheels,
            self.opted_in,
        ))
    }

    pub(crate) fn version(&self) -> Result<Version> {
        Ok(self.plan.version(self.lock.torch().as_ref())?)
    }

    pub(crate) fn patch_digests(&self) -> Vec<PatchDigest> {
        self.patches.iter().map(|patch| PatchDigest { name: patch.name().to_owned(), sha256: patch.sha256() }).collect()
    }
}
