//! Respells `.gitignore` patterns so that the `ignore` crate matches the files that release 0.1.0 did.
//!
//! The matches decide the tree digest of a `path` source, so they cannot change. Left alone, the crate would expand
//! `{a,b}`, let `[!a]` match `/`, refuse `[z-a]`, and match `?` against one byte in place of one character.

use std::collections::BTreeSet;

const NAMED_CLASSES: [(&str, &str); 12] = [
    ("alnum", "0-9A-Za-z"),
    ("alpha", "A-Za-z"),
    ("blank", "\t-\t - "),
    ("cntrl", "\0-\x1f\x7f-\x7f"),
    ("digit", "0-9"),
    ("graph", "!-~"),
    ("lower", "a-z"),
    ("print", " -~"),
    ("punct", "!-/:-@[-`{-~"),
    ("space", "\t-\r - "),
    ("upper", "A-Z"),
    ("xdigit", "0-9A-Fa-f"),
];

/// ASCII, and one character for each run of other characters that a file's patterns cannot tell apart.
///
/// It is small, so `?` and `[...]` can be written as a choice between its members.
pub(super) struct Alphabet(BTreeSet<char>);

impl Alphabet {
    pub(super) fn of<'a>(patterns: impl Iterator<Item = &'a str>) -> Self {
        let run_starts = patterns.flat_map(str::chars).flat_map(|c| (c..=char::MAX).take(2));
        Self(('\0'..='\u{80}').chain(run_starts).collect())
    }

    /// Replaces each character with the one that stands for its run.
    pub(super) fn reduce(&self, path: &str) -> String {
        path.chars().filter_map(|c| self.0.range(..=c).next_back()).collect()
    }

    /// A pattern for one character that is `wanted`, and is not `/`.
    fn choice(&self, wanted: impl Fn(char) -> bool) -> Option<String> {
        let members: Vec<_> = self.0.iter().filter(|&&c| c != '/' && wanted(c)).map(|c| format!("\\{c}")).collect();
        (!members.is_empty()).then(|| format!("{{{}}}", members.join(",")))
    }
}

/// Whether `[[:digit:]]` means a digit, as it does to git.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum NamedClasses {
    #[default]
    Known,
    /// Sets 1 and 2 of the rules take the letters of the name for members.
    Unknown,
}

/// `None` for a pattern that is malformed or matches nothing.
pub(super) fn respell(line: &str, alphabet: &Alphabet, named_classes: NamedClasses) -> Option<String> {
    let trimmed = line.trim_end_matches(' ');
    let line = if trimmed.ends_with('\\') { line.get(..=trimmed.len())? } else { trimmed };
    let (negation, line) = line.strip_prefix('!').map_or(("", line), |rest| ("!", rest));
    let (line, folders_only) = line.strip_suffix('/').map_or((line, ""), |rest| (rest, "/"));
    let anchor = if line.contains('/') { "/" } else { "" };
    let parts: Vec<String> = line.strip_prefix('/').unwrap_or(line).split('/').map(without_escapes).collect();
    let chars: Vec<char> = parts.join("/").chars().collect();

    let (mut pattern, mut rest) = (String::new(), chars.as_slice());
    while let [c, after @ ..] = rest {
        rest = after;
        match c {
            '*' | '/' => pattern.push(*c),
            '?' => pattern += &alphabet.choice(|_| true)?,
            '[' => {
                let (is_negated, class) = rest.strip_prefix(&['!']).map_or((false, rest), |class| (true, class));
                let (members, after) = split_class(class, named_classes)?;
                pattern += &alphabet.choice(|c| is_in_class(&members, c) != is_negated)?;
                rest = after;
            }
            // The crate would take a final backslash for the escape of a folder's slash.
            '\\' => pattern += r"[\]",
            c => pattern.extend(['\\', *c]),
        }
    }
    let can_match = !pattern.is_empty() && (!pattern.ends_with('/') || pattern.ends_with("**/"));
    can_match.then(|| format!("{negation}{anchor}{}{folders_only}", pattern.trim_end_matches('/')))
}

/// Rewrites one path component with no `\` escape and no `[^`, and with `**` only on its own.
fn without_escapes(part: &str) -> String {
    if part == "**" {
        return part.to_owned();
    }
    let (mut plain, mut chars) = (String::new(), part.chars());
    while let Some(c) = chars.next() {
        match c {
            '\\' => match chars.next() {
                Some(special @ ('?' | '*' | '[' | ']')) => plain.extend(['[', special, ']']),
                other => plain.extend(other),
            },
            '*' if plain.ends_with('*') => {}
            '^' if plain.ends_with('[') => plain.push('!'),
            c => plain.push(c),
        }
    }
    plain
}

/// The members of a class, with each named class as its ranges, and what follows its `]`.
fn split_class(mut rest: &[char], named_classes: NamedClasses) -> Option<(Vec<char>, &[char])> {
    let mut members = Vec::new();
    loop {
        let named = NAMED_CLASSES.iter().filter(|_| named_classes == NamedClasses::Known).find_map(|(name, ranges)| {
            Some((ranges, rest.strip_prefix(Vec::from_iter(format!("[:{name}:]").chars()).as_slice())?))
        });
        rest = match (named, rest.split_first()?) {
            (Some((ranges, after)), _) => {
                members.extend(ranges.chars());
                after
            }
            // A `]` that comes first is a member.
            (None, (']', after)) if !members.is_empty() => return Some((members, after)),
            (None, (member, after)) => {
                members.push(*member);
                after
            }
        };
    }
}

fn is_in_class(mut class: &[char], c: char) -> bool {
    loop {
        class = match class {
            [] => return false,
            [low, '-', high, ..] if (*low..=*high).contains(&c) => return true,
            [_, '-', _, rest @ ..] => rest,
            [member, ..] if *member == c => return true,
            [_, rest @ ..] => rest,
        };
    }
}
