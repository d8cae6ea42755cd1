//! The kind of processor that a wheel, a torch build or an SDK is for.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// No GPU, AMD's or NVIDIA's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Backend {
    Cpu,
    Rocm,
    Cuda,
}

impl fmt::Display for Backend {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Cpu => "CPU",
            Self::Rocm => "ROCm",
            Self::Cuda => "CUDA",
        })
    }
}
