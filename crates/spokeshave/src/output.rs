//! Results, on stdout.

use std::io::Write;

/// A reader that has left, as `head` does, is no reason to fail. Text from a wheel must not steer the terminal.
pub(crate) fn line(text: &str) {
    let text = text.replace(|c: char| c.is_control() && c != '\n', "?");
    let _ = writeln!(std::io::stdout(), "{text}");
}

pub(crate) fn json(document: &serde_json::Value) {
    line(&format!("{document:#}"));
}

/// For a command that the user will paste into any shell.
pub(crate) fn word(text: &str) -> String {
    if text.chars().all(|c| c.is_alphanumeric() || "-_./+".contains(c)) {
        text.to_owned()
    } else {
        format!("\"{text}\"")
    }
}

pub(crate) fn checks(checks: &[spokeshave_recipe::Check]) {
    let rows = checks.iter().flat_map(|check| {
        let mut heads = std::iter::once((check.name.clone(), check.status.to_string()));
        check.detail.lines().map(move |line| {
            let (name, status) = heads.next().unwrap_or_default();
            vec![name, status, line.to_owned()]
        })
    });
    table(&["CHECK", "RESULT", "DETAIL"], rows);
}

pub(crate) fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) {
    let rows: Vec<Vec<String>> =
        std::iter::once(header.iter().map(|&title| title.to_owned()).collect()).chain(rows).collect();
    let width = |column| rows.iter().filter_map(|row| row.get(column)).map(|cell: &String| cell.chars().count()).max();
    let widths: Vec<usize> = (0..header.len()).filter_map(width).collect();
    for row in &rows {
        let cells: Vec<String> = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        line(cells.join("  ").trim_end());
    }
}
