//! A cell's plan as a statement stores it.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use spokeshave_digest::ToKeyInput;
use spokeshave_recipe::{
    Build, Cell, CellPlan, Channel, Origin, Package, Platform, Sdk, Source, Template, TorchPin, Verify, WheelEdits,
};

/// Both entries are spelt as in the inputs digest. They stay JSON until they are needed, so that a later release's
/// statement still opens, and can be refused for its rules.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RecordedPlan {
    plan: Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    finishing: Option<Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PlanEntry {
    cell: Cell,
    package: Package,
    source: SourceEntry,
    build: Build,
    added_requires: Vec<String>,
    verify: Verify,
    platform: Platform,
    sdk: Option<Sdk>,
    channel: Option<Channel>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SourceEntry {
    origin: Origin,
    subdir: Option<String>,
    patches: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default, rename_all = "kebab-case")]
struct FinishingEntry {
    torch_pin: TorchPin,
    wheel: WheelEdits,
    test: Vec<Template>,
}

impl RecordedPlan {
    pub fn new(plan: &CellPlan) -> Self {
        Self {
            plan: json!(plan.key_input()),
            finishing: plan.has_finishing().then(|| json!(plan.finishing_key_input())),
        }
    }

    /// The plan may be a stranger's, so pass it through [`CellPlan::checked`].
    pub fn read(&self) -> serde_json::Result<CellPlan> {
        let PlanEntry { cell, package, source, build, added_requires, verify, platform, sdk, channel } =
            PlanEntry::deserialize(&self.plan)?;
        let SourceEntry { origin, subdir, patches } = source;
        let FinishingEntry { torch_pin, wheel, test } =
            self.finishing.as_ref().map(FinishingEntry::deserialize).transpose()?.unwrap_or_default();
        Ok(CellPlan {
            cell,
            package: Package { torch_pin, ..package },
            source: Source { origin, subdir, patches, track: None, commit_date: None },
            build,
            added_requires,
            wheel,
            verify: Verify { test, ..verify },
            platform,
            sdk,
            channel,
            conda: None,
        })
    }
}
