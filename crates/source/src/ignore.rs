//! `.gitignore` files, and nothing else: libgit2's matcher would also bring in the user's global excludes.

use std::collections::BTreeMap;

use camino::Utf8Path;
use glob::{MatchOptions, Pattern};

use crate::paths;

const AS_GIT: MatchOptions =
    MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: false };

/// The rules of each folder that has some.
#[derive(Default)]
pub(crate) struct Ignores(BTreeMap<String, Vec<Rule>>);

struct Rule {
    pattern: Pattern,
    negated: bool,
    folders_only: bool,
    /// Matches the path from the rule's folder, not just the last name.
    anchored: bool,
}

impl Ignores {
    /// Reads the `.gitignore` of a folder below `root`, if there is one.
    pub(crate) fn load(&mut self, root: &Utf8Path, folder: &str) -> std::io::Result<()> {
        let file = root.join(folder).join(".gitignore");
        if file.is_file() && !file.is_symlink() {
            let bytes = fs_err::read(file)?;
            let rules = String::from_utf8_lossy(&bytes)
                .trim_start_matches('\u{feff}')
                .lines()
                .filter_map(Rule::parse)
                .collect();
            self.0.insert(folder.to_owned(), rules);
        }
        Ok(())
    }

    /// The last matching rule of the nearest folder decides.
    pub(crate) fn matches(&self, path: &str, is_dir: bool) -> bool {
        let deciding = paths::parents(path).rev().chain([""]).find_map(|folder| {
            let rest = paths::below(folder, path)?;
            self.0.get(folder)?.iter().rfind(|rule| rule.matches(rest, is_dir))
        });
        deciding.is_some_and(|rule| !rule.negated)
    }
}

impl Rule {
    /// `None` for comments, and for malformed patterns, which in git match nothing.
    fn parse(line: &str) -> Option<Self> {
        let trimmed = line.trim_end_matches(' ');
        let line = if trimmed.ends_with('\\') { line.get(..=trimmed.len())? } else { trimmed };
        if line.is_empty() || line.starts_with('#') {
            return None;
        }
        let (negated, line) = line.strip_prefix('!').map_or((false, line), |rest| (true, rest));
        let (folders_only, line) = line.strip_suffix('/').map_or((false, line), |rest| (true, rest));
        let parts: Vec<String> = line.strip_prefix('/').unwrap_or(line).split('/').map(to_glob).collect();
        Some(Self {
            pattern: Pattern::new(&parts.join("/")).ok()?,
            negated,
            folders_only,
            anchored: line.contains('/'),
        })
    }

    fn matches(&self, path: &str, is_dir: bool) -> bool {
        let subject = if self.anchored { path } else { path.rsplit('/').next().unwrap_or(path) };
        (is_dir || !self.folders_only) && self.pattern.matches_with(subject, AS_GIT)
    }
}

/// Respells one component for the glob crate, which has no `\` or `[^`, and allows `**` only on its own.
fn to_glob(part: &str) -> String {
    if part == "**" {
        return part.to_owned();
    }
    let (mut glob, mut chars) = (String::new(), part.chars());
    while let Some(c) = chars.next() {
        match c {
            '\\' => glob.extend(chars.next().map(|c| Pattern::escape(&c.to_string()))),
            '*' if glob.ends_with('*') => {}
            '^' if glob.ends_with('[') => glob.push('!'),
            c => glob.push(c),
        }
    }
    glob
}
