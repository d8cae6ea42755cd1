//! The GPU code in a module: clang's offload bundles and NVIDIA's fatbins.

mod bundle;
mod code;
mod fatbin;
mod input;
#[cfg(test)]
mod tests;

pub(crate) use bundle::{is_bundle, read_bundles};
pub use code::{Card, Code, CodeObject, Unit};
pub(crate) use fatbin::{is_fatbin, read_fatbins};
pub(crate) use input::{digest_of, invalid};

/// How closely code objects are read. Only a comparison needs their digests.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Depth {
    Targets,
    Digests,
}

/// The most bundles or fatbins in a module, and the most entries in one of them.
const MAX_UNITS: usize = 100_000;
const MAX_ENTRIES: u64 = 1024;
/// The most code objects in a module.
const MAX_OBJECTS: usize = 500_000;
