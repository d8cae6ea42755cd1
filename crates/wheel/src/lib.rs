//! Reads wheels, and rewrites them so that their bytes depend on their contents alone.
//!
//! This crate runs no process and nothing from a wheel, so it is safe on anyone's file.

mod error;
mod headers;
mod name;
mod normalize;
mod wheel;
mod zip;

pub use error::WheelError;
pub use headers::Headers;
pub use name::WheelName;
pub use normalize::{Normalize, Normalized, normalize};
pub use wheel::Wheel;
pub use zip::{COMPRESSOR, Member, MemberReader};
