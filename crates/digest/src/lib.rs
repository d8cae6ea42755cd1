//! SHA-256 digests, and the lists that keys are taken over.
//!
//! This crate is internal to spokeshave, and its interface may change in any release.

mod cache_key;
mod compat;
mod key_input;
mod sha256;

pub use cache_key::CacheKey;
pub use key_input::{KeyInput, ToKeyInput};
pub use sha256::{Hasher, Sha256};
