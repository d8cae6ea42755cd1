//! How far a recipe has been proven.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How far a recipe has been proven on one system.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Rehearsed,
    Sampled,
    Built,
    RanOnGpu,
}

impl fmt::Display for Status {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Rehearsed => "only rehearsed",
            Self::Sampled => "sampled from real source",
            Self::Built => "built from real source",
            Self::RanOnGpu => "built, and run on a GPU",
        })
    }
}
