//! Reads, inspects, checks and compares wheels, and rewrites them so that their bytes depend on their contents alone.
//!
//! This crate runs no process and nothing from a wheel, so it is safe on anyone's file.

mod check;
mod diff;
mod error;
mod extension;
mod gpu;
mod hashing;
mod headers;
mod inflate;
mod inspect;
mod manylinux;
mod module;
mod name;
mod normalize;
mod torch_abi;
mod wheel;
mod zip;

pub use check::{
    Confidential, Expectations, KeyId, RecipeExpectations, SECRETS_CHECK, SECRETS_CURE, STABLE_CHECK, Secret, Secrets,
    check, check_foreign, check_stable, has_token_prefix,
};
pub use diff::{Cause, Comparison, Difference, NativeDifference, Verdict, diff};
pub use error::WheelError;
pub use gpu::{Card, Code, CodeObject, Unit};
pub use headers::Headers;
pub use inspect::{Inspection, Runs, is_legal_file};
pub use module::{CxxAbi, Format, Linkage, Module};
pub use name::WheelName;
pub use normalize::{Normalize, Normalized, Rework, normalize, rework};
pub use torch_abi::TorchAbi;
pub use wheel::Wheel;
pub use zip::{Member, MemberReader, compressor};
