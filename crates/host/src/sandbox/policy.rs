//! The user's choices about the sandbox. No recipe can change them.

use std::sync::{Arc, Mutex};

use camino::Utf8PathBuf;

use super::kind::Sandbox;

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
    pub(super) working: Arc<Mutex<Option<Sandbox>>>,
}

impl Policy {
    pub fn new(wanted: Option<Sandbox>, allowed: Vec<Utf8PathBuf>, private: Vec<Utf8PathBuf>) -> Self {
        Self { wanted, allowed, private, working: Arc::default() }
    }
}
