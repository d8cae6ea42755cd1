//! The one closed view in which other people's code runs, and the three ways to enforce it.
//!
//! An [`Enclosure`] lists what a command may see. bubblewrap and our own `unshare` mount that list and nothing else.
//! Landlock needs no namespace, and forbids the rest where it is.

mod bubblewrap;
mod enclosure;
mod files_read;
mod folder_state;
mod launcher;
#[cfg(target_os = "linux")]
mod linux;
mod probe;
mod system;
mod system_state;
mod view;

pub use enclosure::Enclosure;
pub use files_read::{CurrentStamps, FilesRead, ReadWatch};
pub use folder_state::{FolderStates, folder_state, installation_state};
pub use launcher::launch_if_asked;
pub use system::system_folders;
pub use system_state::SystemState;
