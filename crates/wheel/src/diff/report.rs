//! The result of comparing two wheels.

use std::fmt;

use serde::Serialize;

/// How alike two wheels are.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Identical,
    /// The same members in another container.
    Equivalent,
    Different,
}

/// The likely reason for a difference.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    ChangedInput,
    CompilerVersion,
    BuildPath,
    Timestamp,
    HipCuid,
    NvccTemporaryName,
    MemberOrder,
    Permissions,
    Compression,
    Added,
    Removed,
    Unknown,
}

/// One way in which two wheels differ.
#[derive(Debug, Clone, Serialize)]
pub struct Difference {
    /// A member, or empty for the archive as a whole.
    pub path: String,
    pub cause: Cause,
    pub detail: String,
    #[serde(flatten)]
    pub native: Option<NativeDifference>,
}

/// Where two builds of a native module differ.
#[derive(Debug, Clone, Default, Serialize)]
pub struct NativeDifference {
    pub sections: Vec<String>,
    /// The targets whose device code differs.
    pub gpu_targets: Vec<String>,
    /// The module has device code, and all of it is the same.
    pub only_host_code: bool,
}

/// The verdict on two wheels, and the differences behind it.
#[derive(Debug, Clone, Serialize)]
pub struct Comparison {
    pub verdict: Verdict,
    pub differences: Vec<Difference>,
}

impl Difference {
    pub(super) fn new(path: &str, cause: Cause, detail: impl Into<String>) -> Self {
        Self { path: path.to_owned(), cause, detail: detail.into(), native: None }
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let path = if self.path.is_empty() { "the archive" } else { &self.path };
        let cause = serde_json::to_value(self.cause).map_err(|_| fmt::Error)?;
        write!(formatter, "{path}: {}: {}", cause.as_str().unwrap_or_default(), self.detail)
    }
}
