//! A cell's fingerprint: its inputs digest, and what this machine and this program add. The store is keyed by it.

use spokeshave_digest::{CacheKey, KeyInput, Sha256, ToKeyInput, key_list};
use spokeshave_provenance::Statement;
use spokeshave_recipe::{CellPlan, Identity, Rules};

use super::pinned::PinnedInputs;
use crate::session::Options;

/// The checks that run only on request. A stored wheel that skipped them is not reused.
#[derive(Clone, Copy, Default)]
pub(crate) struct ExtraChecks {
    opt_in: bool,
    second_build: bool,
}

impl ExtraChecks {
    pub(crate) fn asked(options: &Options, plan: &CellPlan) -> Self {
        Self { opt_in: plan.verify.opt_in && options.all_checks, second_build: options.check_reproducible }
    }

    /// These checks, and then each larger set of them.
    pub(crate) fn or_more(self) -> impl Iterator<Item = Self> {
        let sets = [(false, false), (true, false), (false, true), (true, true)].into_iter();
        let covering = sets.filter(move |(opt_in, second)| *opt_in >= self.opt_in && *second >= self.second_build);
        covering.map(|(opt_in, second_build)| Self { opt_in, second_build })
    }
}

/// The one list of all that makes a wheel stale. It gives both the store's key and the reasons for a rebuild.
#[derive(Clone)]
pub(crate) struct Fingerprint([KeyInput; 5]);

impl Fingerprint {
    /// `wheels` are the statements of the wheels of `build.wheels`.
    pub(crate) fn new<'a>(
        rules: &Rules,
        plan: &CellPlan,
        pinned: &PinnedInputs,
        tools: &[Identity],
        wheels: impl Iterator<Item = &'a Statement>,
    ) -> Self {
        let wheel = |other: &Statement| {
            other.wheel_sha256().key_input().named(format!("the wheel of `{}`", other.inputs().recipe.name))
        };
        Self([
            rules.number.key_input().versioned("the set of rules", rules.number),
            KeyInput::text(env!("CARGO_PKG_VERSION")).versioned("spokeshave", env!("CARGO_PKG_VERSION")),
            pinned.key_input(plan).digested(),
            tools.key_input(),
            KeyInput::list(wheels.map(wheel)),
        ])
    }

    /// The fingerprint that another version of spokeshave would have computed.
    #[cfg(test)]
    pub(super) fn of_version(mut self, version: &str) -> Self {
        self.0[1] = KeyInput::text(version).versioned("spokeshave", version);
        self
    }

    pub(crate) fn digest(&self, checks: ExtraChecks) -> Sha256 {
        let checks = key_list![checks.opt_in, checks.second_build];
        KeyInput::list(self.0.iter().chain([&checks])).digest()
    }

    /// Each input's digest by name, for saying later which of them changed.
    pub(crate) fn named_inputs(&self) -> CacheKey {
        let inputs = KeyInput::list(&self.0);
        debug_assert!(inputs.is_all_named(), "an input without a name would make a cell stale for no stated reason");
        CacheKey::of(&inputs)
    }
}
