//! Judges a finished wheel, anyone's: its contents, provenance and signature, and its files once installed.
//!
//! No wheel is imported here, although starting the user's Python runs that environment's `.pth` files.

mod error;
mod installed;
mod published;
pub mod secrets;
mod sidecars;
pub mod signing;
mod static_checks;
mod verification;

pub use error::VerifyError;
pub use installed::verify_installed;
pub use published::{PublishedWheel, published_statement};
pub use sidecars::{check_provenance, check_signature};
pub use static_checks::{StaticChecks, TorchLibraries};
pub use verification::{Refusal, Verification};
