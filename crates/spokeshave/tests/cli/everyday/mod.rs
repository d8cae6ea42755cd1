//! What a user does on any machine with a C compiler and one Python.

pub(crate) mod first_command;
pub(crate) mod fixtures;
pub(crate) mod server;

mod backend;
mod catalogue;
#[cfg(unix)]
mod ctrl_c;
mod downloads;
mod extension;
mod failures;
mod finishing;
mod first_look;
mod interruption;
#[cfg(unix)]
mod local_sources;
mod locks;
#[cfg(unix)]
mod many_recipes;
#[cfg(unix)]
mod patch_dates;
mod planning;
#[cfg(unix)]
mod progress;
#[cfg(unix)]
mod recorded_tools;
pub(crate) mod sources;
mod staleness;
mod torch;
