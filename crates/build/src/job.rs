//! A cell with every input resolved, and its two keys.

use spokeshave_provenance::PatchDigest;
use spokeshave_recipe::{CellLock, CellPlan, Origin, Sha256, Version};
use spokeshave_source::Patch;
use spokeshave_toolchain::{Found, Interpreter};

use crate::{Pins, RULES, Result};

pub(crate) struct Job {
    pub(crate) plan: CellPlan,
    pub(crate) patches: Vec<Patch>,
    pub(crate) lock: CellLock,
    pub(crate) found: Found,
    /// Covers the recipe, patches, lock and toolchain file. Any machine computes the same.
    pub(crate) inputs: Sha256,
}

impl Job {
    pub(crate) fn new(pins: &Pins, plan: &CellPlan, lock: CellLock, python: Interpreter) -> Result<Self> {
        let found = Found::probe(pins.session.host, plan, &lock, python)?;
        let patches = pins.project.patches(plan)?;
        let local_tree = match plan.source.origin {
            Origin::Path { .. } => Some(&pins.source()?.tree_sha256),
            _ => None,
        };
        let digests: Vec<String> = patches.iter().map(Patch::sha256).collect();
        let inputs = Sha256::of_json(&(plan, digests, &lock, local_tree));
        Ok(Self { plan: plan.clone(), patches, lock, found, inputs })
    }

    /// Adds this machine's interpreter and compilers, and decides whether the cell is built already.
    pub(crate) fn fingerprint(&self) -> Sha256 {
        Sha256::of_json(&(RULES, env!("CARGO_PKG_VERSION"), &self.inputs, &self.found.identities))
    }

    pub(crate) fn version(&self) -> Result<Version> {
        Ok(self.plan.version(self.lock.torch().as_ref())?)
    }

    pub(crate) fn patch_digests(&self) -> Vec<PatchDigest> {
        self.patches.iter().map(|patch| PatchDigest { name: patch.name().to_owned(), sha256: patch.sha256() }).collect()
    }
}
