//! What a user does on any machine with a C compiler and one Python.

mod fixtures;
mod server;

mod extension;
mod failures;
mod first_command;
mod interruption;
mod locks;
mod planning;
mod progress;
mod sources;
mod torch;
