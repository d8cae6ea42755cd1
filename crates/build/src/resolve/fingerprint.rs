//! A cell's fingerprint: its inputs digest, and what this machine and this program add. The store is keyed by it.

use spokeshave_digest::{CacheKey, KeyInput, Sha256, ToKeyInput};
use spokeshave_provenance::Statement;
use spokeshave_recipe::{CellPlan, Identity, Rules};
use spokeshave_toolchain::MachineState;

use super::pinned::PinnedInputs;
use crate::session::Options;

/// The check that takes a build of its own. A stored wheel that skipped it is not reused when it is asked for.
#[derive(Clone, Copy, Default)]
pub(crate) struct ExtraChecks {
    second_build: bool,
}

impl ExtraChecks {
    pub(crate) fn asked(options: &Options) -> Self {
        Self { second_build: options.check_reproducible }
    }

    /// These checks, and then each larger set of them.
    pub(crate) fn or_more(self) -> impl Iterator<Item = Self> {
        [false, true]
            .into_iter()
            .filter(move |second| *second >= self.second_build)
            .map(|second_build| Self { second_build })
    }
}

/// The one list of all that makes a wheel stale. It gives both the store's key and the reasons for a rebuild.
#[derive(Clone)]
pub(crate) struct Fingerprint([KeyInput; 7]);

impl Fingerprint {
    /// `wheels` are the statements of the wheels of `build.wheels`.
    pub(crate) fn new<'a>(
        rules: &Rules,
        plan: &CellPlan,
        pinned: &PinnedInputs,
        tools: &[Identity],
        machine: &MachineState,
        wheels: impl Iterator<Item = &'a Statement>,
    ) -> Self {
        let wheel = |other: &Statement| {
            other.wheel_sha256().key_input().named(format!("the wheel of `{}`", other.inputs().recipe.name))
        };
        Self([
            rules.number.key_input().versioned("the set of rules", rules.number),
            KeyInput::text(env!("CARGO_PKG_VERSION")).versioned("spokeshave", env!("CARGO_PKG_VERSION")),
            pinned.key_input(plan).digested(),
            KeyInput::text(&pinned.local_order).named("the order of the source's file times"),
            tools.key_input(),
            machine.key_input(),
            KeyInput::list(wheels.map(wheel)),
        ])
    }

    pub(crate) fn digest(&self, checks: ExtraChecks) -> Sha256 {
        let checks = checks.second_build.key_input();
        KeyInput::list(self.0.iter().chain([&checks])).digest()
    }

    /// Each input's digest by name, for saying later which of them changed.
    pub(crate) fn named_inputs(&self) -> CacheKey {
        let inputs = KeyInput::list(&self.0);
        debug_assert!(inputs.is_all_named(), "an input without a name would make a cell stale for no stated reason");
        CacheKey::of(&inputs)
    }
}
