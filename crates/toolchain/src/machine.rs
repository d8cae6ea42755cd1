//! The state of the machine's files that a build can read.

use std::collections::BTreeMap;
use std::sync::{Mutex, OnceLock, PoisonError};

use camino::Utf8PathBuf;
use spokeshave_digest::{KeyInput, Sha256, ToKeyInput};
use spokeshave_host::{Host, Sandbox, folder_state, system_state};

/// A digest of the stamps of all files in a folder, by folder.
type Folders = BTreeMap<Utf8PathBuf, Sha256>;

/// What a build can see of the machine. A finished wheel is reused only while this stays the same.
#[derive(Debug, Clone, Default)]
pub struct MachineState {
    folders: Folders,
    /// Whether the user has turned the sandbox off, so that a build may have read anything.
    is_open: bool,
}

impl ToKeyInput for MachineState {
    fn key_input(&self) -> KeyInput {
        let folder = |(path, state): (_, &Sha256)| state.key_input().named(format!("the machine's `{path}`"));
        KeyInput::list(self.folders.iter().map(folder).chain([self.is_open.key_input().named("the use of a sandbox")]))
    }
}

/// Looks at each folder once in a run.
#[derive(Default)]
pub(crate) struct MachineSurvey {
    system: OnceLock<Folders>,
    others: Mutex<Folders>,
}

impl MachineSurvey {
    /// The state of the system's folders, those of `--allow-read`, and `tools`.
    pub(crate) fn state(&self, host: &Host, tools: Vec<Utf8PathBuf>) -> MachineState {
        let mut folders = self.system.get_or_init(system_state).clone();
        let mut others = self.others.lock().unwrap_or_else(PoisonError::into_inner);
        for folder in tools.iter().chain(&host.policy.allowed) {
            let state = others.entry(folder.clone()).or_insert_with(|| folder_state(folder));
            folders.insert(folder.clone(), state.clone());
        }
        MachineState { folders, is_open: cfg!(target_os = "linux") && host.policy.wanted == Some(Sandbox::None) }
    }
}
