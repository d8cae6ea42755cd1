//! Git commit ids.

use std::{fmt, str::FromStr};

/// A full commit id, in lower case.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CommitId(String);

impl CommitId {
    /// The first 12 digits, which the placeholder `{commit}` stands for.
    pub fn short(&self) -> &str {
        &self.0[..12]
    }
}

impl FromStr for CommitId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let digits = text.trim().to_ascii_lowercase();
        if digits.len() == 40 && digits.bytes().all(|byte| byte.is_ascii_hexdigit()) {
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

crate::text_value::serde_as_text!(CommitId, "a commit id in quotes", { "type": "string", "pattern": "[0-9a-fA-F]{40}" });
