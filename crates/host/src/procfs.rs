//! The text of Linux's `/proc` and cgroup files.

/// The number after the word `name` at the start of a line.
pub(crate) fn field(text: &str, name: &str) -> Option<u64> {
    text.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        words.next().filter(|word| *word == name).and_then(|_| words.next()?.parse().ok())
    })
}

#[cfg(target_os = "linux")]
pub(crate) fn mount_points() -> std::io::Result<Vec<camino::Utf8PathBuf>> {
    let table = String::from_utf8_lossy(&fs_err::read("/proc/self/mountinfo")?).into_owned();
    let escapes = [(r"\040", " "), (r"\011", "\t"), (r"\012", "\n"), (r"\134", r"\")];
    let unescape = |path: &str| escapes.iter().fold(path.to_owned(), |path, (code, text)| path.replace(code, text));
    Ok(table.lines().filter_map(|line| Some(unescape(line.split(' ').nth(4)?).into())).collect())
}
