//! Rewrites a wheel so that its bytes follow from its files' names and contents, and from the options.

mod dist_info;
mod layout;
mod licenses;
mod options;
mod pack;
mod requires;
mod rework;
mod run_path;

use std::fs::File;

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_digest::Sha256;
use spokeshave_recipe::Rules;

use self::layout::Layout;
pub use self::{options::Normalize, rework::Rework};
use crate::{Wheel, WheelError, WheelName, hashing};

/// A wheel that [`normalize`] wrote.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Normalized {
    pub path: Utf8PathBuf,
    pub name: WheelName,
    pub sha256: Sha256,
    /// The SHA-256 of RECORD, which covers every member's name and uncompressed bytes and nothing of the container.
    pub contents_sha256: Sha256,
    pub size: u64,
}

/// Writes the normal form of `raw` into `out_dir`, where it appears whole or not at all.
///
/// `rules` decide the compression, the modes and the `Tag` lines. The members' time is [`Normalize::epoch`].
pub fn normalize(
    rules: &Rules,
    raw: &Utf8Path,
    options: &Normalize,
    out_dir: &Utf8Path,
) -> Result<Normalized, WheelError> {
    write(rules, raw, options, None, out_dir)
}

/// Writes an edited copy of `raw` into `out_dir`. Its modules keep their run paths, which a later step may follow.
pub fn rework(rules: &Rules, raw: &Utf8Path, edits: &Rework, out_dir: &Utf8Path) -> Result<Utf8PathBuf, WheelError> {
    let options = Normalize { epoch: rules.epoch, ..Normalize::default() };
    Ok(write(rules, raw, &options, Some(edits), out_dir)?.path)
}

fn write(
    rules: &Rules,
    raw: &Utf8Path,
    options: &Normalize,
    edits: Option<&Rework>,
    out_dir: &Utf8Path,
) -> Result<Normalized, WheelError> {
    let write_error = |source| WheelError::Write { folder: out_dir.into(), source };
    let wheel = Wheel::open(raw)?;
    let layout = Layout::plan(rules, &wheel, options, edits)?;

    fs_err::create_dir_all(out_dir).map_err(write_error)?;
    // An ordinary file, since a temporary one would stay private to its owner after the rename.
    let mut out = tempfile::Builder::new()
        .suffix(".partial")
        .make_in(out_dir, |path| File::create_new(path))
        .map_err(write_error)?;
    let contents_sha256 = pack::pack(rules, &wheel, &layout, options, out.as_file_mut(), out_dir)?;
    let sha256 = fs_err::File::open(out.path()).and_then(hashing::digest).map_err(write_error)?;
    let size = out.as_file().metadata().map_err(write_error)?.len();

    let name = layout.name;
    let path = out_dir.join(name.to_string());
    // `path` may be `raw`, and Windows does not replace an open file.
    drop(wheel);
    out.into_temp_path().persist(&path).map_err(|failure| write_error(failure.error))?;
    Ok(Normalized { path, name, sha256, contents_sha256, size })
}
