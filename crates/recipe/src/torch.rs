//! A torch version as a recipe asks for it.

use std::{fmt, str::FromStr};

use pep440_rs::Version;

use crate::Backend;

/// A torch release, or a series of them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TorchVersion {
    /// `2.13.0`, or with its backend: `2.13.0+rocm10.0.0`.
    Exact(Version),
    /// `2.14.*`, which the lock resolves.
    Series(Version),
}

impl TorchVersion {
    /// Of a series, its first parts.
    pub fn version(&self) -> &Version {
        let (Self::Exact(version) | Self::Series(version)) = self;
        version
    }

    pub fn public(&self) -> String {
        self.version().clone().without_local().to_string()
    }

    /// What follows the `+`.
    pub fn local(&self) -> Option<String> {
        self.to_string().split_once('+').map(|(_, local)| local.to_owned())
    }

    /// The backend that the label names, with the SDK's version (empty for the CPU).
    pub fn backend(&self) -> Option<(Backend, String)> {
        let local = self.local()?;
        if let Some(rocm) = local.trim_start_matches("dev").strip_prefix("rocm") {
            return Some((Backend::Rocm, rocm.trim_start_matches("sdk").to_owned()));
        }
        match local.strip_prefix("cu").filter(|digits| digits.len() > 1 && digits.bytes().all(|b| b.is_ascii_digit())) {
            Some(digits) => {
                let (major, minor) = digits.split_at(digits.len() - 1);
                Some((Backend::Cuda, format!("{major}.{minor}")))
            }
            None => local.starts_with("cpu").then(|| (Backend::Cpu, String::new())),
        }
    }

    /// [`TorchVersion::backend`], with only the first parts of the SDK's version.
    pub(crate) fn runtime(&self, parts: usize) -> Option<String> {
        let (backend, sdk) = self.backend()?;
        Some(format!("{backend} {}", sdk.split('.').take(parts).collect::<Vec<_>>().join(".")))
    }

    /// Whether `other` is this version, or one of the builds that it leaves open.
    pub fn covers(&self, other: &Self) -> bool {
        let theirs = other.version();
        match self {
            Self::Series(series) => theirs.release().starts_with(series.release()),
            Self::Exact(ours) if ours.is_local() => ours == theirs,
            Self::Exact(ours) if ours.release().len() == 2 => theirs.release().starts_with(ours.release()),
            Self::Exact(ours) => *ours == theirs.clone().without_local(),
        }
    }
}

impl FromStr for TorchVersion {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let trimmed = text.trim().trim_start_matches("==");
        let parsed = match trimmed.strip_suffix(".*") {
            Some(series) => series.parse().ok().filter(|series: &Version| !series.is_local()).map(Self::Series),
            None => trimmed.parse().ok().map(Self::Exact),
        };
        parsed.ok_or_else(|| {
            format!("`{text}` is not a torch version; write \"2.13.0\", \"2.13.0+rocm10.0.0\" or \"2.14.*\"")
        })
    }
}

impl fmt::Display for TorchVersion {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Exact(version) => write!(formatter, "{version}"),
            Self::Series(series) => write!(formatter, "{series}.*"),
        }
    }
}

crate::text_value::serde_as_text!(TorchVersion, "\"2.10.0\"", { "type": "string", "examples": ["2.13.0+rocm10.0.0", "2.14.*"] });
