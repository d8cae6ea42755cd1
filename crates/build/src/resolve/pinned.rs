//! A cell's inputs digest: what was asked for, the same on every machine.

use spokeshave_digest::{KeyInput, Sha256, ToKeyInput};
use spokeshave_recipe::{CellLock, CellPlan, Document};
use spokeshave_source::{FileOrder, Patch};

/// The inputs of a cell besides its plan, such as the contents of the files that the plan only names.
#[derive(Clone)]
pub(crate) struct PinnedInputs {
    pub(crate) patches: Vec<Patch>,
    pub(crate) lock: CellLock,
    /// The tree digest of a `path` source. The plan pins every other kind.
    pub(crate) local_tree: Option<Sha256>,
    /// It comes from this machine's file times, so it is in the fingerprint and not in the inputs digest.
    pub(crate) local_order: FileOrder,
    pub(crate) gpu_test: Option<Document>,
}

impl PinnedInputs {
    /// Locks, provenance and indexes store this list's digest, so its order and spelling never change.
    pub(super) fn key_input(&self, plan: &CellPlan) -> KeyInput {
        let Self { patches, lock, local_tree, gpu_test, local_order: _ } = self;
        let patch = |patch: &Patch| patch.digest().key_input().named(format!("patch `{}`", patch.name()));
        let always = [
            plan.key_input(),
            KeyInput::list(patches.iter().map(patch)),
            lock.key_input(),
            local_tree.key_input().named("the source"),
            gpu_test.as_ref().map(|script| &script.text).key_input().named("the recipe's `[verify]`"),
        ];
        KeyInput::list(always.into_iter().chain(plan.has_finishing().then(|| plan.finishing_key_input())))
    }

    pub(crate) fn digest(&self, plan: &CellPlan) -> Sha256 {
        self.key_input(plan).digest()
    }
}
