//! The state of the machine's files that a build can read.

use std::sync::{Mutex, OnceLock, PoisonError};

use camino::Utf8PathBuf;
use spokeshave_digest::{KeyInput, ToKeyInput};
use spokeshave_host::{FolderStates, Host, Sandbox, folder_states, system_state};

/// What a build can see of the machine. A finished wheel is reused only while this stays the same.
#[derive(Debug, Clone, Default)]
pub struct MachineState {
    folders: FolderStates,
    /// Whether the user has turned the sandbox off, so that a build may have read anything.
    is_open: bool,
}

impl ToKeyInput for MachineState {
    fn key_input(&self) -> KeyInput {
        let folder = |(path, state): (_, &u64)| state.key_input().named(format!("the machine's `{path}`"));
        KeyInput::list(self.folders.iter().map(folder).chain([self.is_open.key_input().named("the use of a sandbox")]))
    }
}

/// Looks at each folder once in a run.
#[derive(Default)]
pub(crate) struct MachineSurvey {
    system: OnceLock<FolderStates>,
    others: Mutex<FolderStates>,
}

impl MachineSurvey {
    pub(crate) fn system(&self) -> &FolderStates {
        self.system.get_or_init(system_state)
    }

    /// The state of the system's folders, those of `--allow-read`, and `tools`.
    pub(crate) fn state(&self, host: &Host, tools: Vec<Utf8PathBuf>) -> MachineState {
        let (mut folders, wanted) = (self.system().clone(), [tools, host.policy.allowed.clone()].concat());
        let mut known = self.others.lock().unwrap_or_else(PoisonError::into_inner);
        let new = folder_states(wanted.iter().filter(|folder| !known.contains_key(*folder)).cloned());
        known.extend(new);
        folders.extend(wanted.into_iter().map(|folder| (folder.clone(), known[&folder])));
        MachineState { folders, is_open: cfg!(target_os = "linux") && host.policy.wanted == Some(Sandbox::None) }
    }
}
