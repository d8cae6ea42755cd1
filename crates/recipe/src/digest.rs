//! Digests and commit ids, in one spelling.

use std::{fmt, str::FromStr};

use serde::Serialize;
use sha2::Digest;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sha256(String);

impl Sha256 {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(hex::encode(sha2::Sha256::digest(bytes)))
    }

    /// The digest of a value's JSON. Our types hold only ordered maps with text keys, which always serialise.
    pub fn of_json(value: &impl Serialize) -> Self {
        Self::of(serde_json::to_vec(value).expect("maps have text keys"))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Sha256 {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.trim().to_ascii_lowercase();
        let digits = lower.strip_prefix("sha256:").or(lower.strip_prefix("sha256=")).unwrap_or(&lower).trim();
        if is_hex(digits, 64) {
            Ok(Self(digits.to_owned()))
        } else {
            Err(format!("`{text}` is not a SHA-256 digest; write the 64 hexadecimal digits that `sha256sum` prints"))
        }
    }
}

impl fmt::Display for Sha256 {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CommitId(String);

impl FromStr for CommitId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let digits = text.trim().to_ascii_lowercase();
        if is_hex(&digits, 40) {
            Ok(Self(digits))
        } else {
            Err(format!(
                "`{text}` is not a full commit id, and a short id, tag or branch can move; \
                 write the 40 digits that `git rev-parse` prints"
            ))
        }
    }
}

impl fmt::Display for CommitId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

fn is_hex(text: &str, length: usize) -> bool {
    text.len() == length && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

crate::serde_as_text!(Sha256, "a SHA-256 digest in quotes", { "type": "string", "pattern": "[0-9a-fA-F]{64}" });
crate::serde_as_text!(CommitId, "a commit id in quotes", { "type": "string", "pattern": "[0-9a-fA-F]{40}" });
