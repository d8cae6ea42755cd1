//! Paths as text, so that either system's can be worked on anywhere.

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_recipe::Os;

/// `file` as seen from `cwd`, with `/` separators and without `.` or `..`.
pub(super) fn absolute(os: Os, cwd: &Utf8Path, file: &str) -> String {
    let (cwd, file) = (slashed(os, cwd.as_str()), slashed(os, file));
    let has_drive = os == Os::Windows && file.get(1..2) == Some(":");
    let whole = if has_drive || file.starts_with('/') { file } else { format!("{cwd}/{file}") };
    let mut parts = Vec::new();
    for (position, part) in whole.split('/').enumerate() {
        match part {
            ".." if parts.len() > 1 => drop(parts.pop()),
            "" | "." | ".." if position > 0 => {}
            part => parts.push(part),
        }
    }
    parts.join("/")
}

/// `path` below `top` with `/` separators, or all of it when it is elsewhere.
pub(super) fn below(os: Os, path: &str, top: &Utf8Path) -> String {
    let (path, top) = (slashed(os, path), slashed(os, top.as_str()) + "/");
    let is_top = |start: &str| start == top || (os == Os::Windows && start.eq_ignore_ascii_case(&top));
    match path.split_at_checked(top.len()) {
        Some((start, rest)) if is_top(start) => rest.to_owned(),
        _ => path,
    }
}

/// Adds `/`-separated parts with the system's own separator.
pub(super) fn join(os: Os, top: &Utf8Path, relative: &str) -> Utf8PathBuf {
    match os {
        Os::Linux => format!("{top}/{relative}").into(),
        Os::Windows => format!("{top}\\{}", relative.replace('/', "\\")).into(),
    }
}

pub(super) fn slashed(os: Os, path: &str) -> String {
    if os == Os::Windows { path.replace('\\', "/") } else { path.to_owned() }
}
