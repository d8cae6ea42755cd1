//! Paths inside a source: relative, UTF-8 and separated by `/` on every OS.

/// The longest path or link target in a source.
pub const MAX_PATH_BYTES: usize = 4096;

/// Drops `.` and empty components, so the top folder is `""`. The error says why the path is not safe to write.
pub(crate) fn clean(raw: &[u8]) -> Result<String, String> {
    if raw.len() > MAX_PATH_BYTES {
        return Err(format!("a path is longer than {MAX_PATH_BYTES} bytes"));
    }
    let Some(path) = str::from_utf8(raw).ok().filter(|path| !path.contains('\0')) else {
        return Err(format!("the path `{}` is not UTF-8 text", raw.escape_ascii()));
    };
    // Windows' separators and drives are refused on every OS, so that all machines accept the same sources.
    if is_absolute(path) || path.split(['/', '\\']).any(|part| part == "..") {
        return Err(format!("the path `{path}` leads outside the source"));
    }
    Ok(path.split('/').filter(|part| !matches!(*part, "" | ".")).collect::<Vec<_>>().join("/"))
}

pub(crate) fn is_absolute(path: &str) -> bool {
    matches!(path.as_bytes(), [b'/' | b'\\', ..] | [b'A'..=b'Z' | b'a'..=b'z', b':', b'/' | b'\\', ..])
}

pub(crate) fn is_in_git_folder(path: &str) -> bool {
    path.split('/').any(|part| part.eq_ignore_ascii_case(".git"))
}

pub(crate) fn is_makefile(path: &str) -> bool {
    let name = name(path).to_ascii_lowercase();
    name.starts_with("makefile") || name == "gnumakefile" || name.rsplit('.').next() == Some("mk")
}

pub(crate) fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") }
}

/// The last part of a path.
pub(crate) fn name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The folder that holds `path`, which is `""` at the top.
pub(crate) fn folder(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// The folders that hold `path`, outermost first, without the top one.
pub(crate) fn parents(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    path.match_indices('/').map(|(slash, _)| &path[..slash])
}

/// What is left of `path` below `folder`.
pub(crate) fn below<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    if folder.is_empty() { Some(path) } else { path.strip_prefix(folder)?.strip_prefix('/') }
}

/// Why Windows would refuse the path, or take it for another.
pub(crate) fn windows_objection(path: &str) -> Option<&'static str> {
    let is_device = |part: &str| {
        let stem = part.split('.').next().unwrap_or_default().trim_end().to_ascii_uppercase();
        matches!(
            stem.as_bytes(),
            b"CON" | b"PRN" | b"AUX" | b"NUL" | [b'C', b'O', b'M', b'1'..=b'9'] | [b'L', b'P', b'T', b'1'..=b'9']
        )
    };
    if path.contains(|c: char| c < ' ' || r#"<>:"\|?*"#.contains(c)) {
        Some("it holds a character that file names may not have")
    } else if path.split('/').any(|part| part.ends_with(['.', ' '])) {
        Some("a name may not end in a dot or a space")
    } else {
        path.split('/').any(is_device).then_some("it is the name of a device")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cleans_harmless_paths_and_refuses_the_rest() {
        assert_eq!(clean(b"./a//b..c/./").unwrap(), "a/b..c");
        for path in [&b"/a"[..], b"a/../b", b"..", br"a\..\..\b", br"C:\a", b"c:/a", br"\\host\a", b"a\0", b"\xff"] {
            assert!(clean(path).is_err(), "{}", path.escape_ascii());
        }
    }

    #[test]
    fn knows_what_windows_cannot_name() {
        for path in ["a/aux.c", "COM1", "a:stream", "dot./a", r"a\b"] {
            assert!(windows_objection(path).is_some(), "{path}");
        }
        assert_eq!(windows_objection("auxiliary/.com10 x.c"), None);
    }
}
