//! The kinds of sandbox.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The program that gives a build its own mounts and turns off its network. The wheel is the same with each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Sandbox {
    Bubblewrap,
    Unshare,
    None,
}

impl fmt::Display for Sandbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Bubblewrap => "bubblewrap",
            Self::Unshare => "unshare",
            Self::None => "none",
        })
    }
}
