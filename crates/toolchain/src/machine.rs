//! The state of the machine's files that a build can read.

use std::collections::BTreeMap;
use std::sync::{Mutex, OnceLock, PoisonError};

use camino::Utf8PathBuf;
use spokeshave_digest::{KeyInput, ToKeyInput};
use spokeshave_host::{FolderStates, Host, Sandbox, SystemState, folder_state, installation_state};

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

/// A place outside the system's folders that a build reads a tool from.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum ToolFiles {
    Folder(Utf8PathBuf),
    Installation(Utf8PathBuf),
}

/// Looks at each folder once in a run.
#[derive(Default)]
pub(crate) struct MachineSurvey {
    system: OnceLock<SystemState>,
    others: Mutex<BTreeMap<ToolFiles, FolderStates>>,
}

impl MachineSurvey {
    pub(crate) fn system(&self, host: &Host) -> &SystemState {
        self.system.get_or_init(|| SystemState::read(&host.store))
    }

    /// The state of the system's folders, those of `--allow-read`, and those of the tools.
    pub(crate) fn state(&self, host: &Host, tools: Vec<ToolFiles>) -> MachineState {
        let mut state = self.beyond_the_system(host, tools);
        state.folders.extend(self.system(host).sums());
        state
    }

    pub(crate) fn beyond_the_system(&self, host: &Host, tools: Vec<ToolFiles>) -> MachineState {
        let mut folders = FolderStates::new();
        let mut known = self.others.lock().unwrap_or_else(PoisonError::into_inner);
        for files in tools.into_iter().chain(host.policy.allowed.iter().cloned().map(ToolFiles::Folder)) {
            let state = known.entry(files).or_insert_with_key(|files| match files {
                ToolFiles::Folder(folder) => folder_state(folder),
                ToolFiles::Installation(prefix) => installation_state(prefix),
            });
            folders.extend(state.clone());
        }
        MachineState { folders, is_open: cfg!(target_os = "linux") && host.policy.wanted == Some(Sandbox::None) }
    }
}
