//! The wheels that an index no longer lists. Their digests stay for ever, so that no name gets other bytes.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use spokeshave_digest::Sha256;

/// By file name.
pub(crate) type Retired = BTreeMap<String, RetiredWheel>;

/// A wheel that `publish --keep` took off the index.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct RetiredWheel {
    pub(crate) sha256: Sha256,
    /// Where its files are, until they are deleted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) url: Option<String>,
    /// The reason, if the wheel was yanked. Publishing the wheel again keeps the yank.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) yanked: Option<String>,
    /// A publisher has begun to delete its files, so the wheel cannot be listed again before that ends.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) deleting: bool,
}
