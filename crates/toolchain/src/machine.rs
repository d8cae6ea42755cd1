//! The state of the machine's files that a build can read.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_digest::{KeyInput, ToKeyInput};
use spokeshave_host::{FolderStates, Host, ReadWatch, Sandbox, SystemState, files, folder_state, installation_state};

use crate::tool_view;

/// What a build can see of the machine. A finished wheel is reused only while this stays the same.
#[derive(Debug, Clone)]
pub struct MachineState(KeyInput);

impl MachineState {
    /// `is_open` says that the user has turned the sandbox off, so that a build may have read anything.
    fn new(folders: &FolderStates, is_open: bool) -> Self {
        let folder = |(path, state): (_, &u64)| state.key_input().named(format!("the machine's `{path}`"));
        let inputs = folders.iter().map(folder).chain([is_open.key_input().named("the use of a sandbox")]);
        // Digested here, since every cell of a matrix has it in its fingerprint.
        Self(KeyInput::list(inputs).digested())
    }
}

impl Default for MachineState {
    fn default() -> Self {
        Self::new(&FolderStates::new(), false)
    }
}

impl ToKeyInput for MachineState {
    fn key_input(&self) -> KeyInput {
        self.0.clone()
    }
}

/// A place outside the system's folders that a build reads a tool from.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum ToolFiles {
    Folder(Utf8PathBuf),
    Installation(Utf8PathBuf),
}

impl ToolFiles {
    /// The tools beside these compilers, and the installation of each compiler or tool that is not part of the system.
    pub(crate) fn of_compilers<'a>(compilers: impl Iterator<Item = &'a Utf8PathBuf>) -> impl Iterator<Item = Self> {
        compilers.flat_map(|compiler| {
            let beside = tool_view::programs_beside(compiler);
            let programs = tool_view::programs_behind(compiler).into_iter().chain(beside.clone());
            let prefixes =
                programs.filter_map(|program| Some(files::canonicalize(program).ok()?.parent()?.parent()?.to_owned()));
            prefixes.filter(is_apart_from_system).map(Self::Installation).chain(beside.into_iter().map(Self::Folder))
        })
    }

    /// The compilers that a locked sdist finds, whatever the cell's toolchain is.
    pub(crate) fn of_sdists(host: &Host) -> Vec<Self> {
        let compilers = tool_view::compilers_on_path(&host.env);
        compilers.iter().cloned().map(Self::Folder).chain(Self::of_compilers(compilers.iter())).collect()
    }
}

pub(crate) fn is_apart_from_system(prefix: &Utf8PathBuf) -> bool {
    !["/", "/usr", "/usr/local"].contains(&prefix.as_str())
}

/// Looks at each folder once in a run.
#[derive(Default)]
pub(crate) struct MachineSurvey {
    system: OnceLock<SystemState>,
    pythons: Mutex<BTreeMap<Utf8PathBuf, Arc<SystemState>>>,
    others: Mutex<BTreeMap<ToolFiles, FolderStates>>,
}

impl MachineSurvey {
    pub(crate) fn system(&self, host: &Host) -> &SystemState {
        self.system.get_or_init(|| SystemState::read(&host.store))
    }

    /// Empty for the system's Python, and for one in the store, which checks its files by itself.
    fn python(&self, host: &Host, prefix: &Utf8Path) -> Arc<SystemState> {
        let read = |prefix: &Utf8PathBuf| match is_apart_from_system(prefix) && !prefix.starts_with(host.store.root()) {
            true => SystemState::of_python(&host.store, prefix).into(),
            false => Arc::default(),
        };
        let mut known = self.pythons.lock().unwrap_or_else(PoisonError::into_inner);
        Arc::clone(known.entry(prefix.to_owned()).or_insert_with_key(read))
    }

    fn sums(&self, host: &Host, python_prefix: &Utf8Path) -> FolderStates {
        self.system(host).sums().into_iter().chain(self.python(host, python_prefix).sums()).collect()
    }

    /// Starts to note which of the system's and this Python's files are read.
    pub(crate) fn watch_reads(&self, host: &Host, python_prefix: &Utf8Path) -> ReadWatch {
        ReadWatch::start(&[self.system(host), &self.python(host, python_prefix)])
    }

    /// The state of the system's and Python's folders, those of `--allow-read`, and those of the tools.
    pub(crate) fn state(&self, host: &Host, python_prefix: &Utf8Path, tools: Vec<ToolFiles>) -> MachineState {
        self.with_folders(self.sums(host, python_prefix), host, tools)
    }

    pub(crate) fn beyond_the_system(&self, host: &Host) -> MachineState {
        self.with_folders(FolderStates::new(), host, Vec::new())
    }

    /// The sums of the system's and Python's folders, and of the compilers that a locked sdist finds.
    pub(crate) fn for_sdists(&self, host: &Host, python_prefix: &Utf8Path) -> FolderStates {
        self.add_tools(self.sums(host, python_prefix), ToolFiles::of_sdists(host).into_iter())
    }

    fn with_folders(&self, folders: FolderStates, host: &Host, tools: Vec<ToolFiles>) -> MachineState {
        let tools = tools.into_iter().chain(host.policy.allowed.iter().cloned().map(ToolFiles::Folder));
        MachineState::new(
            &self.add_tools(folders, tools),
            cfg!(target_os = "linux") && host.policy.wanted == Some(Sandbox::None),
        )
    }

    fn add_tools(&self, mut folders: FolderStates, tools: impl Iterator<Item = ToolFiles>) -> FolderStates {
        let mut known = self.others.lock().unwrap_or_else(PoisonError::into_inner);
        for files in tools {
            let state = known.entry(files).or_insert_with_key(|files| match files {
                ToolFiles::Folder(folder) => folder_state(folder),
                ToolFiles::Installation(prefix) => installation_state(prefix),
            });
            folders.extend(state.clone());
        }
        folders
    }
}
