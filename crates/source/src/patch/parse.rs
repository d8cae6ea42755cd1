//! Cuts a patch into one diff per file for diffy, and checks that diffy passed over nothing that looks like a change.

use diffy::Line;
use diffy::patch_set::{FileMode, FileOperation, FilePatch, ParseOptions, PatchKind, PatchSet};

use super::lines::lines as split_lines;
use crate::paths;

/// The lines that git writes between `diff --git` and `---`.
const GIT_HEADERS: [&str; 9] = [
    "index ",
    "old mode ",
    "new mode ",
    "new file ",
    "deleted file ",
    "rename ",
    "copy ",
    "similarity ",
    "dissimilarity ",
];

/// What happens to one file.
pub(super) struct Change<'a> {
    pub(super) operation: Operation,
    pub(super) body: PatchKind<'a, [u8]>,
    /// The executable bit, if the patch sets it.
    pub(super) executable: Option<bool>,
    /// The git id of the contents that the patch was made from, perhaps abbreviated.
    pub(super) old_blob: Option<&'a str>,
    /// Which commit of a `git format-patch` series it belongs to.
    pub(super) commit: usize,
    /// This file's part of the patch.
    pub(super) text: &'a [u8],
}

pub(super) enum Operation {
    Create(String),
    Delete(String),
    /// A plain diff may name the two sides differently, as in `f.orig` and `f`.
    Modify {
        old: String,
        new: String,
    },
    Rename {
        from: String,
        to: String,
    },
    Copy {
        from: String,
        to: String,
    },
}

/// One file's diff, and any text up to the next.
struct Section<'a> {
    /// Counted from 1.
    first_line: usize,
    lines: &'a [&'a [u8]],
}

/// The error says what is wrong with the text.
pub(super) fn changes(text: &[u8]) -> Result<Vec<Change<'_>>, String> {
    let lines = split_lines(text);
    if let Some(line) = lines.iter().position(|line| line.starts_with(b"Binary files ") && line.ends_with(b" differ\n"))
    {
        return Err(format!("line {}: a binary change without its data", line + 1));
    }
    let starts = section_starts(&lines);
    let Some(&first) = starts.first() else { return Err("it holds no diff".to_owned()) };
    Section { first_line: 1, lines: &lines[..first] }.check_nothing_follows(0)?;
    let length = |lines: &[&[u8]]| lines.iter().map(|line| line.len()).sum::<usize>();
    let (mut changes, mut offset, mut commit) = (Vec::new(), length(&lines[..first]), 0);
    for (&start, &end) in starts.iter().zip(starts[1..].iter().chain([&lines.len()])) {
        let section = Section { first_line: start + 1, lines: &lines[start..end] };
        let bytes = &text[offset..offset + length(section.lines)];
        changes.push(section.parse(bytes, commit)?);
        offset += bytes.len();
        commit += section.lines.iter().filter(|line| line.starts_with(b"From ")).count();
    }
    Ok(changes)
}

fn section_starts(lines: &[&[u8]]) -> Vec<usize> {
    let mut starts = Vec::new();
    let mut in_git_header = false;
    for (index, line) in lines.iter().enumerate() {
        let is_git = line.starts_with(b"diff --git ");
        let is_plain = matches!(&lines[index..], [old, new, hunk, ..] if old.starts_with(b"--- ") && new.starts_with(b"+++ ") && hunk.starts_with(b"@@ "));
        if is_git || (is_plain && !in_git_header) {
            starts.push(index);
        }
        in_git_header = is_git || (in_git_header && GIT_HEADERS.iter().any(|start| line.starts_with(start.as_bytes())));
    }
    starts
}

impl Section<'_> {
    fn parse<'a>(&self, bytes: &'a [u8], commit: usize) -> Result<Change<'a>, String> {
        let here = |reason: &dyn std::fmt::Display| format!("the diff at line {}: {reason}", self.first_line);
        let is_git = bytes.starts_with(b"diff --git ");
        let options = if is_git { ParseOptions::gitdiff() } else { ParseOptions::unidiff() };
        let diff = PatchSet::parse_bytes(bytes, options)
            .next()
            .ok_or_else(|| here(&"it is empty"))?
            .map_err(|error| here(&error))?;
        let hunks = diff.patch().as_text().map_or(&[][..], diffy::Patch::hunks);
        self.check_nothing_follows(self.end_of(hunks).ok_or_else(|| here(&"its hunks are cut short"))?)?;

        let mut header = split_lines(bytes).into_iter().take_while(|line| !line.starts_with(b"--- "));
        let index = header.find_map(|line| str::from_utf8(line.strip_prefix(b"index ")?).ok());
        let is_special = |mode| matches!(mode, Some(&FileMode::Symlink | &FileMode::Gitlink));
        let keeps_special = index.is_some_and(|index| index.ends_with(" 120000\n") || index.ends_with(" 160000\n"));
        if keeps_special || is_special(diff.old_mode()) || is_special(diff.new_mode()) {
            return Err(here(&"a patch cannot change links or submodules"));
        }
        let operation = self.operation(&diff).map_err(|reason| here(&reason))?;
        let keeps_text = diff.patch().as_text().is_some() && hunks.iter().all(changes_nothing);
        if keeps_text && matches!(operation, Operation::Modify { .. }) && diff.old_mode() == diff.new_mode() {
            return Err(here(&"it changes nothing, or only line endings, which takes a binary diff"));
        }
        Ok(Change {
            operation,
            executable: diff.new_mode().map(|mode| *mode == FileMode::Executable),
            old_blob: index.and_then(|index| Some(index.split_once("..")?.0)),
            body: diff.into_patch(),
            commit,
            text: bytes,
        })
    }

    /// The position of the line after the last hunk.
    fn end_of(&self, hunks: &[diffy::Hunk<[u8]>]) -> Option<usize> {
        if hunks.is_empty() {
            return Some(0);
        }
        let first = self.lines.iter().position(|line| line.starts_with(b"@@ "))?;
        let length: usize = hunks.iter().map(|hunk| 1 + hunk.lines().len()).sum();
        // diffy does not count `\ No newline at end of file` as a line.
        let mut counted = (first..self.lines.len()).filter(|&index| !self.lines[index].starts_with(b"\\"));
        Some(counted.nth(length).unwrap_or(self.lines.len()))
    }

    fn check_nothing_follows(&self, end: usize) -> Result<(), String> {
        let rest = &self.lines[end..];
        // `-- ` starts the signature of an email.
        let is_change = |line: &[u8]| matches!(line, [b'+' | b'-', ..]) && line.trim_ascii_end() != b"--";
        if let Some(stray) = rest.iter().position(|line| line.starts_with(b"@@ -")) {
            return Err(format!("line {}: a hunk that belongs to no file", self.first_line + end + stray));
        }
        let after_context = rest.iter().position(|line| !line.starts_with(b" "));
        match after_context.filter(|&stray| end > 0 && is_change(rest[stray])) {
            Some(stray) => {
                Err(format!("line {}: the hunk is longer than its header says", self.first_line + end + stray))
            }
            None => Ok(()),
        }
    }

    fn operation(&self, diff: &FilePatch<[u8]>) -> Result<Operation, String> {
        // `diff -N` gives an absent file the time zero, in the local zone.
        let is_absent = |line: usize, range: fn(&diffy::Hunk<[u8]>) -> diffy::HunkRange| {
            let stamp = self.lines.get(line).and_then(|line| line.split(|&byte| byte == b'\t').nth(1));
            stamp.is_some_and(|stamp| stamp.starts_with(b"1970-01-01") || stamp.starts_with(b"1969-12-31"))
                && matches!(diff.patch().as_text().map(diffy::Patch::hunks), Some([hunk]) if range(hunk).end() == 0)
        };
        Ok(match diff.operation() {
            FileOperation::Create(path) => Operation::Create(strip_one(path)?),
            FileOperation::Delete(path) => Operation::Delete(strip_one(path)?),
            FileOperation::Modify { modified, .. } if is_absent(0, |hunk| hunk.old_range()) => {
                Operation::Create(strip_one(modified)?)
            }
            FileOperation::Modify { original, .. } if is_absent(1, |hunk| hunk.new_range()) => {
                Operation::Delete(strip_one(original)?)
            }
            FileOperation::Modify { original, modified } => {
                Operation::Modify { old: strip_one(original)?, new: strip_one(modified)? }
            }
            // git writes these paths without `a/` and `b/`.
            FileOperation::Rename { from, to } => Operation::Rename { from: checked(from)?, to: checked(to)? },
            FileOperation::Copy { from, to } => Operation::Copy { from: checked(from)?, to: checked(to)? },
        })
    }
}

fn changes_nothing(hunk: &diffy::Hunk<[u8]>) -> bool {
    let old = hunk
        .lines()
        .iter()
        .filter_map(|line| if let Line::Context(text) | Line::Delete(text) = line { Some(text) } else { None });
    let new = hunk
        .lines()
        .iter()
        .filter_map(|line| if let Line::Context(text) | Line::Insert(text) = line { Some(text) } else { None });
    old.eq(new)
}

fn strip_one(path: &[u8]) -> Result<String, String> {
    match path.iter().position(|&byte| byte == b'/') {
        Some(0) => checked(path),
        Some(slash) => checked(&path[slash + 1..]),
        None => Err(format!("the path `{}` lacks a first folder such as `a/`", path.escape_ascii())),
    }
}

fn checked(path: &[u8]) -> Result<String, String> {
    match paths::clean(path)? {
        path if path.is_empty() => Err("a path is empty".to_owned()),
        path if paths::is_in_git_folder(&path) => Err(format!("the path `{path}` is in `.git`")),
        path => Ok(path),
    }
}
