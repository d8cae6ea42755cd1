//! The kinds of sandbox.

use std::fmt;

use serde::{Deserialize, Serialize};

/// What enforces the closed view. The wheel is the same with each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Sandbox {
    Bubblewrap,
    Unshare,
    Landlock,
    None,
}

impl Sandbox {
    /// Those that enforce the view, in the order in which `auto` tries them.
    pub const ENFORCING: [Self; 3] = [Self::Bubblewrap, Self::Unshare, Self::Landlock];

    /// Whether each build gets the build path as a mount of its own, so that several can run at once.
    pub fn has_mounts(self) -> bool {
        matches!(self, Self::Bubblewrap | Self::Unshare)
    }
}

impl fmt::Display for Sandbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Bubblewrap => "bubblewrap",
            Self::Unshare => "unshare",
            Self::Landlock => "landlock",
            Self::None => "none",
        })
    }
}
