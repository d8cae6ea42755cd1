//! The pipeline from recipe to wheel, and the compiler shim.

pub mod authoring;
mod catalogue;
mod cell;
mod compile;
mod dependencies;
mod diagnose;
mod dist;
pub mod doctor;
mod error;
mod event;
mod fetch;
mod freshness;
mod gate;
mod group;
mod job;
pub mod keys;
mod log;
mod outcome;
mod parts;
mod pins;
mod pipeline;
mod preflight;
mod project;
mod published;
mod recorded;
mod reproduce;
mod requirements;
mod resources;
mod schedule;
mod session;
mod sharing;
pub mod shim;
mod signatures;
mod site;
mod store_folders;
mod unit;
mod vendor;

pub use catalogue::Catalogue;
pub use error::BuildError;
pub use event::{Event, Reporter};
pub use freshness::{Freshness, freshness, was_built};
pub use gate::{Verification, refusal, verify, verify_installed};
pub use outcome::{Delivered, Outcome};
pub use pins::{Pins, Relock};
pub use project::Project;
pub use published::Published;
pub use reproduce::{Reproduction, reproduce};
pub use schedule::{build, kernel_groups};
pub use session::{Options, Session};
pub use sharing::{Shard, SharedCache};
pub use store_folders::STORE_FOLDERS;
pub use unit::{Compiles, Unit};
pub use vendor::{Manifest, Vendored, vendor};

/// The set of rules that decide a wheel's bytes: the build path, the environment, the shim's flags and the container.
/// Provenance records the number, and a release that changes any of them must keep this set beside the new one.
const RULES: u32 = 1;

type Result<T, E = BuildError> = std::result::Result<T, E>;
