//! Which torches a wheel serves, besides the one that it was built with.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{TorchVersion, Version};

/// How closely a wheel is tied to its torch, from the closest to the loosest.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum TorchPin {
    #[default]
    Exact,
    Series,
    Stable,
}

impl TorchPin {
    /// The first torch that has the stable C interface.
    pub const FIRST_STABLE: [u64; 2] = [2, 9];

    pub fn is_exact(&self) -> bool {
        *self == Self::Exact
    }

    /// The part of `built_with` that the wheel is tied to.
    pub fn pinned(self, built_with: &TorchVersion) -> TorchVersion {
        if self.is_exact() { built_with.clone() } else { TorchVersion::Series(series_of(built_with)) }
    }

    /// As labels and the names of indexes spell it: `2.13.0`, `2.13` or `2.13.stable`.
    pub fn label(self, built_with: &TorchVersion) -> String {
        format!("{}{}", self.pinned(built_with).public(), if self == Self::Stable { ".stable" } else { "" })
    }

    /// For people: `2.13.0+cu130`, `2.13.*` or `2.13 and later`.
    pub fn describe(self, built_with: &TorchVersion) -> String {
        match self {
            Self::Exact | Self::Series => self.pinned(built_with).to_string(),
            Self::Stable => format!("{} and later", series_of(built_with)),
        }
    }

    /// The wheel's line of `Requires-Dist`.
    pub fn requirement(self, built_with: &TorchVersion) -> String {
        match self {
            Self::Exact | Self::Series => format!("torch=={}", self.pinned(built_with)),
            Self::Stable => format!("torch>={}", series_of(built_with)),
        }
    }

    /// The SDK is not compared. A pre-release's C++ interface is not yet that of its series.
    pub fn serves(self, built_with: &TorchVersion, other: &TorchVersion) -> bool {
        match self {
            Self::Exact => built_with.covers(other),
            Self::Series => self.pinned(built_with).covers(other) && !other.version().any_prerelease(),
            Self::Stable => *other.version() >= series_of(built_with),
        }
    }

    /// How many parts of the SDK's version must agree. torch's C++ interface is tied to one release of the runtime.
    pub fn sdk_parts(self) -> usize {
        if self == Self::Stable { 1 } else { 2 }
    }
}

fn series_of(torch: &TorchVersion) -> Version {
    Version::new(torch.version().release().iter().take(2))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_pin_serves_its_own_releases() {
        let built_with = "2.11.1+cu130".parse().unwrap();
        let torches = ["2.10.0", "2.11.0.dev1", "2.11.0", "2.11.1+cu130", "2.12.0.dev1", "2.13.0+cu130"];
        let served = |pin: TorchPin| torches.map(|torch| u8::from(pin.serves(&built_with, &torch.parse().unwrap())));
        assert_eq!(served(TorchPin::Exact), [0, 0, 0, 1, 0, 0]);
        assert_eq!(served(TorchPin::Series), [0, 0, 1, 1, 0, 0]);
        assert_eq!(served(TorchPin::Stable), [0, 0, 1, 1, 1, 1]);
    }
}
