//! Rewrites a wheel so that its bytes follow from its files' names and contents, and from the options.

mod layout;
mod licenses;
mod pack;
mod requires;
mod run_path;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};

use camino::{Utf8Path, Utf8PathBuf};
use pep440_rs::Version;
use sha2::{Digest, Sha256};

use self::layout::Layout;
use crate::{Wheel, WheelError, WheelName};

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

/// A wheel that [`normalize`] wrote.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Normalized {
    pub path: Utf8PathBuf,
    pub name: WheelName,
    pub sha256: String,
    /// The SHA-256 of RECORD, which covers every member's name and uncompressed bytes and nothing of the container.
    pub contents_sha256: String,
    pub size: u64,
}

/// Writes the normal form of `raw` into `out_dir`, where it appears whole or not at all.
pub fn normalize(raw: &Utf8Path, options: &Normalize, out_dir: &Utf8Path) -> Result<Normalized, WheelError> {
    let write_error = |source| WheelError::Write { folder: out_dir.into(), source };
    let wheel = Wheel::open(raw)?;
    let layout = Layout::plan(&wheel, options)?;

    fs_err::create_dir_all(out_dir).map_err(write_error)?;
    // An ordinary file, since a temporary one would stay private to its owner after the rename.
    let mut out = tempfile::Builder::new()
        .suffix(".partial")
        .make_in(out_dir, |path| File::create_new(path))
        .map_err(write_error)?;
    let contents_sha256 = pack::pack(&wheel, &layout, options, out.as_file_mut(), out_dir)?;
    let (sha256, size) = digest(&out).map_err(write_error)?;

    let name = layout.name;
    let path = out_dir.join(name.to_string());
    // `path` may be `raw`, and Windows does not replace an open file.
    drop(wheel);
    out.into_temp_path().persist(&path).map_err(|failure| write_error(failure.error))?;
    Ok(Normalized { path, name, sha256, contents_sha256, size })
}

fn digest(file: &tempfile::NamedTempFile) -> io::Result<(String, u64)> {
    let mut file = fs_err::File::open(file.path())?;
    let (mut sha256, mut size) = (Sha256::new(), 0);
    let mut buffer = vec![0; 1 << 18];
    loop {
        let count = file.read(&mut buffer)?;
        if count == 0 {
            return Ok((hex::encode(sha256.finalize()), size));
        }
        sha256.update(&buffer[..count]);
        size += count as u64;
    }
}
