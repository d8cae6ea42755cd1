//! What happens to a cell's wheel after the build backend has made it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{List, Template, TorchPin};

/// A cell's settings that [`CellPlan`](crate::CellPlan), which is released, has no fields for.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Finishing {
    pub torch_pin: TorchPin,
    pub wheel: WheelEdits,
    /// The program and arguments of `verify.test`. Empty if there is none.
    pub test: Vec<Template>,
}

/// The `[wheel]` table: changes to the backend's wheel, before it is checked.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct WheelEdits {
    /// Globs for members to leave out. `*` also matches `/`, and `.dist-info` always stays
    pub exclude: List<String>,
    /// `true` removes debug information and unneeded symbols from Linux modules, and leaves out `.pdb` files
    pub strip: bool,
    /// The Python and ABI tags, such as `"py3-none"` or `"cp310-abi3"`. The checks refuse one that the modules do not earn
    pub tag: Option<String>,
    /// Commands to run last, as `build.steps` are. Each edits `{wheel}`, or writes a new wheel into the folder `{wheel-out}`
    pub steps: Vec<Vec<Template>>,
}

impl Finishing {
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }
}
