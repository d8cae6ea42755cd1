//! Names of release 0.1.0, kept so that programs written against it still compile.

use spokeshave_recipe::{CellPlan, Identity, Rules, TorchVersion};

use crate::{PatchDigest, Record, SourceRecord};

impl Record {
    #[deprecated(note = "use `Record::pure`")]
    pub fn new(plan: &CellPlan, torch: Option<TorchVersion>, source: SourceRecord, patches: Vec<PatchDigest>) -> Self {
        Self::pure(Rules::NEWEST, plan, torch, source, patches)
    }

    #[deprecated(note = "use `Record::with_tools`")]
    pub fn native(self, cell: &str, identities: &[Identity]) -> Self {
        self.with_tools(Rules::NEWEST, cell, identities)
    }
}
