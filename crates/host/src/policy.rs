//! The user's choices about the sandbox. No recipe can change them.

use std::fmt;
use std::sync::{Arc, Mutex};

use camino::Utf8PathBuf;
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

/// Which sandbox a run uses, and what it shows and hides besides the defaults.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    /// `None` takes the first one that works.
    pub wanted: Option<Sandbox>,
    /// The absolute paths of `--allow-read`.
    pub allowed: Vec<Utf8PathBuf>,
    /// Folders that stay hidden even inside one that is shown, as the home folder and the store do.
    pub private: Vec<Utf8PathBuf>,
    /// The sandbox that has passed its trial run.
    pub(crate) working: Arc<Mutex<Option<Sandbox>>>,
}

impl Policy {
    pub fn new(wanted: Option<Sandbox>, allowed: Vec<Utf8PathBuf>, private: Vec<Utf8PathBuf>) -> Self {
        Self { wanted, allowed, private, working: Arc::default() }
    }
}
