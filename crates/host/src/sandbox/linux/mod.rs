//! The inside of a launcher: the system calls that turn a view into a sandbox.

mod attributes;
mod broker;
mod caller;
mod filter;
mod landlock;
mod namespaces;
mod outline;
mod privileges;
mod proc_files;
mod restarts;
mod view_paths;

use std::io;
use std::process::Command;

use super::view::View;
use crate::Sandbox;

/// Runs the command in the view, and returns its exit code. This process must have one thread.
pub(super) fn enter(sandbox: Sandbox, view: &View, command: &mut Command) -> io::Result<i32> {
    if sandbox == Sandbox::Unshare { namespaces::run(view, command) } else { landlock::run(view, command) }
}
