//! A cell's settings as they were resolved for its build, and their form in a statement.

use serde::{Deserialize, Serialize};
use spokeshave_digest::{CacheKey, KeyInput, ToKeyInput, key_list};
use spokeshave_recipe::{Cell, CellLock, CellPlan, Problem, Rules, TargetSet, Version};

use crate::RecordedPlan;

/// What planning decided for one cell. A rebuild starts from this, so later changes to planning cannot reach it.
#[derive(Debug, Clone)]
pub struct Resolution {
    pub rules: &'static Rules,
    /// The recipe's and toolchain file's settings, with overrides applied and GPU families expanded.
    pub plan: CellPlan,
    /// The wheel's version, with its label.
    pub version: Version,
    /// What the wheel requires beyond upstream's list and the wheels of `build.wheels`.
    pub requires: Vec<String>,
    pub platform_tag: PlatformTag,
}

/// Which platform tag replaces the build backend's.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum PlatformTag {
    /// Not yet known: the one that the modules' symbols earn under today's manylinux policy.
    FromSymbols,
    /// The one that a build gave. `None` if it kept the backend's.
    Given(Option<String>),
    /// The one in the wheel's name. Release 0.1.0 gave it only to wheels with Linux modules.
    OfFileName(String),
}

impl PlatformTag {
    /// `earned` is today's tag for the wheel's Linux modules, if it has any.
    pub fn decide(&self, earned: Option<String>) -> Option<String> {
        match self {
            Self::FromSymbols => earned,
            Self::Given(tag) => tag.clone(),
            Self::OfFileName(tag) => earned.map(|_| tag.clone()).filter(|tag| tag != "any"),
        }
    }
}

impl Resolution {
    /// Without a lock, a torch series stays a series in the version.
    pub fn new(rules: &'static Rules, plan: CellPlan, lock: Option<&CellLock>) -> Result<Self, Problem> {
        let torch = lock.and_then(CellLock::torch);
        let (version, requires) = (plan.version(torch.as_ref())?, plan.requirements(torch.as_ref()));
        Ok(Self { rules, plan, version, requires, platform_tag: PlatformTag::FromSymbols })
    }

    pub fn with_platform_tag(self, platform_tag: PlatformTag) -> Self {
        Self { platform_tag, ..self }
    }

    pub(crate) fn changes_since(&self, other: &Self) -> Vec<String> {
        let [ours, theirs] = [self, other].map(|Self { plan, version, requires, .. }| {
            let version = KeyInput::text(version).versioned("the version", version);
            key_list![
                plan,
                plan.finishing_key_input(),
                version,
                requires.key_input().named("the list of the wheel's requirements")
            ]
        });
        let changes = CacheKey::of(&ours).changes_since(&CacheKey::of(&theirs));
        // Each patch has a name of its own, so their order is the one difference that no name explains.
        if changes.is_empty() && ours.digest() != theirs.digest() {
            return vec!["the order of the patches changed".to_owned()];
        }
        changes
    }
}

/// Takes out of a fresh plan the GPU targets that the recorded one lacks. A family may gain a card while its set of
/// rules is still unreleased, and that is no fault of a statement.
pub(crate) fn without_new_cards(mut planned: CellPlan, recorded: &CellPlan) -> CellPlan {
    for (now, then) in target_sets(&mut planned).zip(target_sets(&mut recorded.clone())) {
        *now = now.within(then);
    }
    planned
}

fn target_sets(plan: &mut CellPlan) -> impl Iterator<Item = &mut TargetSet> {
    let of_flags = plan.build.flags.0.iter_mut().filter_map(|rule| rule.targets.as_mut());
    let of_sdk = plan.sdk.iter_mut().flat_map(|sdk| sdk.families.values_mut());
    [&mut plan.cell.targets].into_iter().chain(of_flags).chain(plan.verify.targets.values_mut()).chain(of_sdk)
}

/// A [`Resolution`] in a statement.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct RecordedResolution {
    #[serde(flatten)]
    plan: RecordedPlan,
    version: Version,
    requires: Vec<String>,
    platform_tag: Option<String>,
}

impl RecordedResolution {
    pub(crate) fn new(resolution: &Resolution) -> Self {
        let Resolution { plan, version, requires, platform_tag, rules: _ } = resolution;
        let platform_tag = match platform_tag {
            PlatformTag::FromSymbols => None,
            PlatformTag::Given(tag) => tag.clone(),
            PlatformTag::OfFileName(tag) => Some(tag.clone()),
        };
        Self { plan: RecordedPlan::new(plan), version: version.clone(), requires: requires.clone(), platform_tag }
    }

    pub(crate) fn read(&self, rules: &'static Rules, cell: &Cell) -> Result<Resolution, Problem> {
        const ORIGIN: &str = "the provenance's resolved cell";
        let unreadable = |error| {
            let help = "upgrade spokeshave; if it is the newest, fetch the provenance again";
            Problem::new(format!("{ORIGIN} cannot be read: {error}"), help)
        };
        let plan = self.plan.read().map_err(unreadable)?;
        if plan.cell != *cell {
            return Err(Problem::new("the provenance names two different cells", "fetch it again"));
        }
        Ok(Resolution {
            rules,
            plan: plan.checked(ORIGIN)?,
            version: self.version.clone(),
            requires: self.requires.clone(),
            platform_tag: PlatformTag::Given(self.platform_tag.clone()),
        })
    }
}
