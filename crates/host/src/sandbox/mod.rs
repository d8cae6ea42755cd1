//! The one closed view in which other people's code runs, and the three ways to enforce it.
//!
//! An [`Enclosure`] lists what a command may see. bubblewrap and our own `unshare` mount that list and nothing else.
//! Landlock needs no namespace, and forbids the rest where it is.

mod bubblewrap;
mod enclosure;
mod launcher;
#[cfg(target_os = "linux")]
mod linux;
mod machine_state;
mod probe;
mod system;
mod view;

pub use enclosure::Enclosure;
pub use launcher::launch_if_asked;
pub use machine_state::{FolderStates, folder_states, installation_state, system_state};
