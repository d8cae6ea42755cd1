//! Makes a tool's identity from its `--version` output.

use camino::Utf8Path;
use spokeshave_host::files;
use spokeshave_recipe::Identity;

use crate::error::Result;

/// The last dotted number of the banner's first line is the version.
pub(crate) fn identity(name: &str, banner: &str, program: Option<&Utf8Path>) -> Result<Identity> {
    let line = banner.lines().next().unwrap_or_default().trim();
    let is_version = |word: &&str| word.starts_with(|c: char| c.is_ascii_digit()) && word.contains('.');
    let version = line.split_whitespace().rfind(is_version).unwrap_or("unknown");
    let digest = program.map(files::digest_file).transpose()?;
    Ok(Identity::new(name, version, line, digest))
}
