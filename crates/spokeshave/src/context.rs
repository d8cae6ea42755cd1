//! What every command gets.

use spokeshave_build::Catalogue;
use spokeshave_host::Host;

/// The machine, the root, and the global options.
pub(crate) struct Context {
    pub(crate) host: Host,
    pub(crate) catalogue: Catalogue,
    pub(crate) json: bool,
    /// Describes all commands, for `completions`.
    pub(crate) command_line: fn() -> clap::Command,
}
