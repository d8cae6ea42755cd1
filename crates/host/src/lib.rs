//! The only door to the machine: processes, the environment as a value, the sandbox, downloads and the store.
//!
//! Everything here blocks, and is `Send + Sync`. Nothing prints.

mod cancel;
mod client;
mod download;
mod env;
mod error;
pub mod files;
mod host;
mod lock;
mod memory;
mod process;
mod prune;
mod redact;
mod request;
mod sandbox;
mod seal;
mod store;
mod sys;
mod temp;
mod workspace;

pub use cancel::{Pause, cancel, is_cancelled, sleep};
pub use download::Retries;
pub use env::Env;
pub use error::HostError;
pub use host::Host;
pub use lock::FileLock;
pub use memory::available_memory;
pub use process::{Invocation, Output};
pub use prune::{Grain, Usage};
pub use redact::redact;
pub use request::{Body, Reply, Request};
pub use sandbox::Sandbox;
pub use store::{Blob, Store};
pub use temp::TempFolder;
pub use workspace::Workspace;

/// Call once, first thing in `main`: fixes the umask at 022 and keeps orphaned descendants within reach of [`cancel`].
pub fn prepare_process() {
    sys::prepare_process();
}
