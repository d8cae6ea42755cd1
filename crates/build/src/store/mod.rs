//! Finished wheels: kept by fingerprint, delivered to the output folder, and explained when they are stale.

mod folders;
mod freshness;
mod latest;
mod wheels;

pub use folders::STORE_FOLDERS;
pub use freshness::{Freshness, freshness, was_built};
pub(crate) use freshness::{Lookup, look_up};
pub(crate) use latest::LatestBuild;
pub(crate) use wheels::StoredWheel;
