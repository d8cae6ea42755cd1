//! SHA-256 digests, and the lists that keys are taken over.

mod cache_key;
mod key_input;
mod sha256;

pub use cache_key::CacheKey;
pub use key_input::{KeyInput, ToKeyInput};
pub use sha256::{Hasher, Sha256};
