//! Finished wheels: kept by fingerprint, delivered to the output folder, and explained when they are stale.

mod folders;
mod last_build;
mod lookup;
mod wheels;

pub use folders::STORE_FOLDERS;
pub(crate) use last_build::LastBuild;
pub use lookup::{Freshness, freshness, was_built};
pub(crate) use lookup::{Lookup, look_up};
pub(crate) use wheels::StoredWheel;
