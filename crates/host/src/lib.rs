//! All access to the machine: processes, the environment as a value, the sandbox, downloads and the store.
//!
//! Everything here blocks, and is `Send + Sync`. Nothing prints.

mod cancel;
mod client;
mod digests;
mod download;
mod env;
mod error;
mod file_operations;
mod folder_lock;
mod host;
mod launch;
mod lock;
mod memory;
pub mod parallel;
mod partial_download;
mod policy;
mod process;
mod procfs;
mod prune;
pub mod raw_text;
mod redact;
mod request;
mod retries;
mod sandbox;
mod seal;
mod store;
mod supervisor;
mod sys;
mod temp;
mod workspace;

pub use cancel::{Pause, cancel, is_cancelled, sleep};
pub use digests::Digests;
pub use download::RemoteFile;
pub use env::Env;
pub use error::HostError;
pub use folder_lock::FolderLock;
pub use host::Host;
pub use launch::Launch;
pub use lock::FileLock;
pub use memory::available_memory;
pub use policy::{Policy, Sandbox};
pub use process::{Invocation, Output, Stream};
pub use prune::{Grain, Usage};
pub use redact::redact;
pub use request::{Body, Reply, Request};
pub use retries::Retries;
pub use sandbox::{
    CurrentStamps, Enclosure, FilesRead, FolderStates, ReadWatch, SystemState, folder_state, installation_state,
    launch_if_asked, system_folders,
};
pub use store::{Blob, Store};
pub use supervisor::supervise_if_asked;
pub use temp::TempFolder;
pub use workspace::Workspace;

/// File operations that behave alike on every OS, and whose errors name the path.
pub mod files {
    pub use crate::file_operations::*;
}

/// Call once, first thing in `main`: fixes the umask at 022 and keeps orphaned descendants within reach of [`cancel`].
pub fn prepare_process() {
    sys::prepare_process();
}
