//! The pipeline from recipe to wheel, and the compiler shim.

mod catalogue;
mod compile;
mod dependencies;
mod diagnose;
mod dist;
pub mod doctor;
mod error;
mod event;
mod fetch;
mod gate;
mod job;
pub mod keys;
mod log;
mod pins;
mod pipeline;
mod preflight;
mod project;
mod published;
mod recorded;
mod reproduce;
mod requirements;
mod schedule;
mod session;
pub mod shim;
mod site;
mod vendor;

pub use catalogue::Catalogue;
pub use error::BuildError;
pub use event::{Event, Reporter};
pub use gate::{Verification, refusal, verify, verify_installed};
pub use pins::{Pins, Relock};
pub use project::Project;
pub use published::Published;
pub use reproduce::{Reproduction, reproduce};
pub use schedule::{Compiles, Delivered, Outcome, build};
pub use session::{Options, Session};
pub use vendor::{Manifest, Vendored, vendor};

/// The set of rules that decide a wheel's bytes: the build path, the environment, the shim's flags and the container.
/// Provenance records the number, and a release that changes any of them must keep this set beside the new one.
const RULES: u32 = 1;

type Result<T, E = BuildError> = std::result::Result<T, E>;
