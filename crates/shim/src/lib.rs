//! The compiler shim: spokeshave under a compiler's name, which fixes each call's flags and runs the real compiler.
//!
//! `rewrite` decides the flags, `cache` reuses objects, and `budget` shares cores and memory between compiles. The
//! pipeline and the shim are separate processes, and speak only through `protocol`.
//!
//! This crate is internal to spokeshave, and its interface may change in any release.

mod budget;
mod cache;
mod error;
mod execute;
mod paths;
mod program;
pub mod protocol;
mod rewrite;
mod shard;

pub use error::ShimError;
pub use program::Shim;
