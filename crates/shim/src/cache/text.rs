//! C's text below the level of directives: joined lines, comments and literals.

use memchr::{memchr, memchr_iter, memchr3, memmem};

use super::macros::{is_word_letter, split_word};

/// A backslash at the end of a line joins the next one to it.
pub(super) fn join_lines(text: &str) -> String {
    let (mut joined, mut from) = (String::with_capacity(text.len()), 0);
    for at in memchr_iter(b'\\', text.as_bytes()) {
        if let Some(next) = text[at + 1..].trim_start_matches([' ', '\t', '\r']).strip_prefix('\n') {
            joined.push_str(&text[from..at]);
            from = text.len() - next.len();
        }
    }
    joined + &text[from..]
}

/// The text with a space for each comment, and its strings' contents as the compiler would join them.
pub(super) fn without_comments(text: &str) -> (String, String) {
    let (mut code, mut strings, mut rest) = (String::with_capacity(text.len()), String::new(), text);
    let mut end_of_string = 0;
    while let Some(at) = memchr3(b'/', b'"', b'\'', rest.as_bytes()) {
        code.push_str(&rest[..at]);
        rest = &rest[at..];
        let end_of = |mark: &str, from: usize| {
            memmem::find(&rest.as_bytes()[from..], mark.as_bytes()).map_or(rest.len(), |at| from + at + mark.len())
        };
        let line = &rest[..memchr(b'\n', rest.as_bytes()).unwrap_or(rest.len())];
        let length = match rest.as_bytes() {
            [b'/', kind @ (b'/' | b'*'), ..] if !is_in_header_name(&code) && !is_in_message(&code) => {
                rest = &rest[if *kind == b'/' { line.len() } else { end_of("*/", 2) }..];
                code.push(' ');
                continue;
            }
            [b'"', ..] => {
                let length = match line.split_once('(').filter(|_| starts_raw_string(&code)) {
                    Some((delimiter, _)) => end_of(&format!("){}\"", &delimiter[1..]), delimiter.len()),
                    None => quoted_length(line).unwrap_or(line.len()),
                };
                if !code[end_of_string..].trim_start().is_empty() {
                    strings.push(';');
                }
                strings.push_str(rest[1..length].strip_suffix('"').unwrap_or_default());
                end_of_string = code.len() + length;
                length
            }
            [b'\'', ..] if last_word(&code).starts_with(|letter: char| letter.is_ascii_digit()) => {
                // It separates digits, and the next group may start with a letter.
                line[1..].find(|letter| !is_word_letter(letter) && letter != '\'').map_or(line.len(), |end| end + 1)
            }
            [b'\'', ..] => quoted_length(line).unwrap_or(line.len()),
            _ => 1,
        };
        code.push_str(&rest[..length]);
        rest = &rest[length..];
    }
    (code + rest, strings)
}

/// As after `#include <sys`, where `//` starts no comment.
fn is_in_header_name(code: &str) -> bool {
    let word = code.rsplit(|letter: char| letter.is_ascii_whitespace()).next().unwrap_or_default();
    let line = || code.rsplit('\n').next().unwrap_or_default();
    word.rsplit_once('<')
        .is_some_and(|(_, name)| !name.contains('>') && line().contains('#') && line().contains("include"))
}

/// clang takes the rest of such a line as it is, and gcc finds comments in it. Leaving a comment in hides nothing.
fn is_in_message(code: &str) -> bool {
    let line = &code[memchr::memrchr(b'\n', code.as_bytes()).map_or(0, |end| end + 1)..];
    line.trim_start()
        .strip_prefix('#')
        .is_some_and(|rest| ["error", "warning"].contains(&split_word(rest.trim_start()).0))
}

fn starts_raw_string(code: &str) -> bool {
    ["R", "LR", "uR", "UR", "u8R"].contains(&last_word(code))
}

fn last_word(code: &str) -> &str {
    code.rsplit(|letter| !is_word_letter(letter)).next().unwrap_or_default()
}

/// The length of the string or character that `line` starts with.
fn quoted_length(line: &str) -> Option<usize> {
    let mut bytes = line.bytes().enumerate();
    let (_, quote) = bytes.next()?;
    while let Some((at, byte)) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            _ if byte == quote => return Some(at + 1),
            _ => {}
        }
    }
    None
}

/// The contents of the string literal that `code` starts with, as they are written, and the code after it.
pub(super) fn literal_at_start(code: &str) -> Option<(&str, &str)> {
    if let Some((delimiter, rest)) = code.strip_prefix("R\"").and_then(|rest| rest.split_once('(')) {
        return rest.split_once(&format!("){delimiter}\""));
    }
    let length = code.starts_with('"').then(|| quoted_length(code))??;
    Some((&code[1..length - 1], &code[length..]))
}
