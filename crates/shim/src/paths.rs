//! Paths as text, so that Windows paths can be tested on Linux.

use camino::Utf8Path;
use spokeshave_recipe::Os;

const SOURCE_ENDINGS: [&str; 10] = ["c", "cc", "cpp", "cxx", "c++", "C", "cu", "hip", "s", "S"];

pub(crate) fn is_source(file: &str) -> bool {
    file.rsplit_once('.').is_some_and(|(_, ending)| SOURCE_ENDINGS.contains(&ending))
}

/// `file` as seen from `cwd`, with `/` separators and without `.` or `..`.
pub(crate) fn absolute(os: Os, cwd: &Utf8Path, file: &str) -> String {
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
pub(crate) fn below(os: Os, path: &str, top: &Utf8Path) -> String {
    let (path, top) = (slashed(os, path), slashed(os, top.as_str()) + "/");
    let is_top = |start: &str| start == top || (os == Os::Windows && start.eq_ignore_ascii_case(&top));
    match path.split_at_checked(top.len()) {
        Some((start, rest)) if is_top(start) => rest.to_owned(),
        _ => path,
    }
}

pub(crate) fn slashed(os: Os, path: &str) -> String {
    if os == Os::Windows { path.replace('\\', "/") } else { path.to_owned() }
}

/// The folders of a variable such as `PATH`. An empty one is the current folder.
pub(crate) fn split_list(os: Os, list: &str) -> impl Iterator<Item = &str> {
    list.split(if os == Os::Windows { ';' } else { ':' })
}
