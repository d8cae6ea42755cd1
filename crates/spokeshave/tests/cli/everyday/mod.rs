//! What a user does on any machine with a C compiler and one Python.

pub(crate) mod first_command;
pub(crate) mod fixtures;
pub(crate) mod server;

mod backend;
mod catalogue;
mod extension;
mod failures;
mod interruption;
mod locks;
mod planning;
mod progress;
mod recorded_tools;
mod sources;
mod staleness;
mod torch;
