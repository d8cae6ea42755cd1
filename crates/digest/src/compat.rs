//! Names of release 0.1.0, kept so that programs written against it still compile.

use crate::sha256::Sha256;

impl Sha256 {
    /// The digest of a value's JSON, whose maps must have text keys.
    #[deprecated(note = "a new field would change the digest; write the inputs out as a `KeyInput`")]
    pub fn of_json(value: &impl serde::Serialize) -> Self {
        Self::of(serde_json::to_vec(value).expect("maps have text keys"))
    }
}
