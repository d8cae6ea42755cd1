//! Places hunks in a file. Lines must match exactly, but for their endings.

use std::ops::Range;

use diffy::{Hunk, Line};

use super::lines::{lines, without_ending};

/// The error names the hunk and says why it does not fit.
pub(super) fn apply(original: &[u8], hunks: &[Hunk<[u8]>]) -> Result<Vec<u8>, String> {
    let file = lines(original);
    let mut placed: Vec<(Range<usize>, &Hunk<[u8]>)> = Vec::new();
    // How far the last hunk had moved, which is the best guess for the next.
    let mut shift = 0;
    for (index, hunk) in hunks.iter().enumerate() {
        let (before, after) = (Side::old(hunk), Side::old(&hunk.reverse()));
        let expected = before.start.saturating_add_signed(shift).min(file.len());
        let is_free =
            |at: usize| placed.iter().all(|(range, _)| at >= range.end || at + before.lines.len() <= range.start);
        let nearest = |side: &Side, allowed: &dyn Fn(usize) -> bool| {
            let fitting = (0..=file.len()).rev().filter(|&at| side.fits(&file, at) && allowed(at));
            fitting.min_by_key(|at| at.abs_diff(expected))
        };
        let problem =
            |what: &str| format!("hunk {} (`@@ -{} +{} @@`) {what}", index + 1, hunk.old_range(), hunk.new_range());
        let at = match nearest(&before, &is_free) {
            Some(at) if at == expected => at,
            // Accept a match elsewhere only if the expected place does not already hold the hunk's result.
            Some(at) if !after.fits(&file, expected) => at,
            _ if !after.lines.is_empty() && nearest(&after, &|_| true).is_some() => {
                return Err(problem("is already applied"));
            }
            _ => return Err(problem(&before.explain(&file, expected))),
        };
        shift = at.cast_signed().saturating_sub_unsigned(before.start);
        placed.push((at..at + before.lines.len(), hunk));
    }
    placed.sort_by_key(|(range, _)| range.start);
    Ok(splice(&file, &placed))
}

fn splice(file: &[&[u8]], placed: &[(Range<usize>, &Hunk<[u8]>)]) -> Vec<u8> {
    let (mut result, mut next) = (Vec::new(), 0);
    for (range, hunk) in placed {
        result.extend(file[next..range.start].concat());
        next = range.start;
        for line in hunk.lines() {
            match line {
                Line::Context(_) => {
                    result.extend_from_slice(file[next]);
                    next += 1;
                }
                Line::Delete(_) => next += 1,
                Line::Insert(text) => {
                    // A new line ends like the one before it, which also suits files with mixed endings.
                    let neighbour = file[..next].iter().rev().chain(file).find(|line| line.ends_with(b"\n"));
                    result.extend_from_slice(without_ending(text));
                    if text.ends_with(b"\n") {
                        result.extend_from_slice(neighbour.map_or(b"\n", |line| &line[without_ending(line).len()..]));
                    }
                }
            }
        }
    }
    result.extend(file[next..].concat());
    result
}

/// The lines that a hunk expects to find.
struct Side<'a> {
    lines: Vec<&'a [u8]>,
    /// Where the header says that they are, counted from 0.
    start: usize,
    /// As in git, a hunk with no context on one side belongs at that end of the file.
    at_start: bool,
    at_end: bool,
}

impl<'a> Side<'a> {
    fn old(hunk: &Hunk<'a, [u8]>) -> Self {
        let old_text = |line: &Line<'a, [u8]>| {
            if let Line::Context(text) | Line::Delete(text) = *line { Some(text) } else { None }
        };
        let lines: Vec<_> = hunk.lines().iter().filter_map(old_text).collect();
        let start = hunk.old_range().start().saturating_sub(usize::from(!lines.is_empty()));
        let is_context = |line| matches!(line, Some(&Line::Context(_)));
        Self {
            lines,
            start,
            at_start: start == 0 && !is_context(hunk.lines().first()),
            at_end: !is_context(hunk.lines().last()),
        }
    }

    fn fits(&self, file: &[&[u8]], at: usize) -> bool {
        let is_placed = (!self.at_start || at == 0) && (!self.at_end || at + self.lines.len() == file.len());
        is_placed && self.matching(file, at) == self.lines.len()
    }

    /// How many lines match from `at` on.
    fn matching(&self, file: &[&[u8]], at: usize) -> usize {
        let is_same =
            |a: &[u8], b: &[u8]| without_ending(a) == without_ending(b) && a.ends_with(b"\n") == b.ends_with(b"\n");
        self.lines.iter().zip(&file[at..]).take_while(|(ours, theirs)| is_same(ours, theirs)).count()
    }

    /// Shows the first difference at the place that comes closest.
    fn explain(&self, file: &[&[u8]], expected: usize) -> String {
        let closeness = |&at: &usize| {
            let same = self.lines.iter().zip(&file[at..]).filter(|(a, b)| without_ending(a) == without_ending(b));
            (same.count(), std::cmp::Reverse(at.abs_diff(expected)))
        };
        let at = (0..=file.len()).max_by_key(closeness).unwrap_or_default();
        let matching = self.matching(file, at);
        let show = |line: &[u8]| {
            let note = if line.ends_with(b"\n") { "" } else { " with no final newline" };
            format!("`{}`{note}", String::from_utf8_lossy(without_ending(line)))
        };
        match self.lines.get(matching) {
            Some(wanted) => {
                let found = file.get(at + matching).map_or_else(|| "the end of the file".to_owned(), |line| show(line));
                format!("does not match at line {}\nexpected {}\nfound    {found}", at + matching + 1, show(wanted))
            }
            None if self.fits(file, at) => "overlaps an earlier hunk".to_owned(),
            None => "has no context on one side, so it fits only at that end of the file".to_owned(),
        }
    }
}

#[cfg(test)]
mod tests {
    fn apply(file: &str, hunks: &str) -> Result<String, String> {
        let patch = diffy::Patch::from_bytes(hunks.as_bytes()).unwrap();
        super::apply(file.as_bytes(), patch.hunks()).map(|bytes| String::from_utf8(bytes).unwrap())
    }

    const REPLACE: &str = "@@ -1,3 +1,3 @@\n a\n-b\n+B\n c\n";

    #[test]
    fn each_line_keeps_its_ending() {
        assert_eq!(apply("a\r\nb\r\nc\r\n", REPLACE).unwrap(), "a\r\nB\r\nc\r\n");
        assert_eq!(apply("moved\na\nb\r\nc\nd\r\n", REPLACE).unwrap(), "moved\na\nB\r\nc\nd\r\n");
    }

    #[test]
    fn drift_shows_the_line_that_differs() {
        let expected = "hunk 1 (`@@ -1,3 +1,3 @@`) does not match at line 4\nexpected `c`\nfound    `c `";
        assert_eq!(apply("moved\na\nb\nc \n", REPLACE).unwrap_err(), expected);
    }

    #[test]
    fn nothing_applies_twice() {
        for (file, hunk) in [
            ("a\nB\nc\na\nb\nc\n", REPLACE),
            ("new\na\n", "@@ -1 +1,2 @@\n+new\n a\n"),
            ("a\nnew\n", "@@ -1 +1,2 @@\n a\n+new\n"),
        ] {
            assert!(apply(file, hunk).unwrap_err().ends_with("is already applied"), "{hunk}");
        }
    }
}
