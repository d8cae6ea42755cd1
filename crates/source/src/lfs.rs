//! Git LFS pointers: the few lines that stand in for a large file where it was not fetched.

use camino::Utf8Path;
use spokeshave_host::files;

/// The LFS specification keeps pointers under this size.
const MAX_BYTES: usize = 1024;
/// Today's first line, and those of LFS's earlier names.
const STARTS: [&str; 3] = [
    "version https://git-lfs.github.com/spec/",
    "version https://hawser.github.com/spec/",
    "version http://git-media.io/",
];

pub(crate) fn is_pointer(file: &Utf8Path) -> bool {
    let is_small = file.symlink_metadata().is_ok_and(|found| found.is_file() && found.len() < MAX_BYTES as u64);
    let text = is_small.then(|| String::from_utf8(files::read_up_to(file, MAX_BYTES).ok()?).ok()).flatten();
    text.is_some_and(|text| STARTS.iter().any(|start| text.starts_with(start)) && text.contains("\noid "))
}

/// Whether a patch's text might write a pointer.
pub(crate) fn is_mentioned_in(text: &[u8]) -> bool {
    let text = String::from_utf8_lossy(text);
    STARTS.iter().any(|start| text.contains(start))
}
