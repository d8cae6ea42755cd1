//! What is said about a wheel: a small record inside it, and a full statement beside it.

mod file;
mod record;
mod recorded_plan;
mod resolution;
mod sbom;
mod signing;
mod statement;

pub use file::File;
pub use record::{PatchDigest, Record, SourceRecord};
pub use recorded_plan::RecordedPlan;
pub use resolution::{PlatformTag, Resolution};
pub use sbom::Sbom;
pub use signing::{Bundle, PrivateKey, PublicKey, SignatureError};
pub use statement::{Conditions, Inputs, Run, Statement};

/// The format number of a statement's parameters.
pub const FORMAT: u32 = 1;

/// The name of the statement that lies beside a wheel.
pub fn statement_name(wheel_file: &str) -> String {
    format!("{wheel_file}.provenance.json")
}

/// The name of the signature that lies beside a wheel.
pub fn bundle_name(wheel_file: &str) -> String {
    format!("{wheel_file}.sigstore.json")
}

fn to_json(value: &impl serde::Serialize) -> Vec<u8> {
    let mut text = serde_json::to_vec_pretty(value).expect("maps have text keys");
    text.push(b'\n');
    text
}
