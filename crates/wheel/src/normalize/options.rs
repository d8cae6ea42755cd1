//! The options of normalising.

use std::collections::BTreeMap;

use pep440_rs::Version;

/// What to change in a wheel, beyond its container.
#[derive(Debug, Clone, Default)]
pub struct Normalize {
    /// Replaces the version in the file name, `.dist-info`, `.data`, METADATA and RECORD.
    pub version: Option<Version>,
    /// Replaces the distribution's name. Import names stay.
    pub rename: Option<String>,
    /// Added to `Requires-Dist`. Each replaces upstream's requirements on the same distribution, outside extras.
    pub requires: Vec<String>,
    /// Replaces the platform tag in the file name and WHEEL.
    pub platform: Option<String>,
    /// Licence files by their path in the source, shipped as PEP 639 says unless they already are.
    pub licenses: BTreeMap<String, Vec<u8>>,
    /// More members, by their path inside `.dist-info`. They replace members of the same name.
    pub dist_info_files: BTreeMap<String, Vec<u8>>,
    /// Every member's time, in seconds since 1970, clamped to ZIP's range.
    pub epoch: u64,
    /// How many threads compress; 0 is one for each core. It never changes the bytes.
    pub threads: usize,
}
