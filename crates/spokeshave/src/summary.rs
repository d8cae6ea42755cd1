//! A table in Markdown, added to a file such as a CI job's summary.

use std::io::Write;

use camino::Utf8Path;
use spokeshave_host::HostError;

pub(crate) fn append(
    file: &Utf8Path,
    title: &str,
    header: &[&str],
    rows: impl Iterator<Item = Vec<String>>,
) -> Result<(), HostError> {
    let line =
        |cells: &[String]| format!("| {} |\n", cells.iter().map(|cell| literal(cell)).collect::<Vec<_>>().join(" | "));
    let header: Vec<String> = header.iter().map(|&title| title.to_owned()).collect();
    let body: String = rows.map(|row| line(&row)).collect();
    let text = format!("### {}\n\n{}|{}\n{body}\n", literal(title), line(&header), "---|".repeat(header.len()));
    Ok(fs_err::OpenOptions::new().create(true).append(true).open(file)?.write_all(text.as_bytes())?)
}

/// A compiler's message must not become markup.
fn literal(text: &str) -> String {
    let escape = |c: char| match c {
        '\n' => "<br>".to_owned(),
        _ if "\\`*_[]<>|&#~!$@:".contains(c) => format!("\\{c}"),
        _ => c.to_string(),
    };
    text.chars().map(escape).collect()
}
