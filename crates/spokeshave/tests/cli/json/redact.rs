//! Replaces what differs between machines and runs, and keeps every key and type.

use camino::Utf8Path;
use serde_json::Value;

use crate::support::PYTHON;

/// Sentences for people, whose wording is not promised.
const PROSE: [&str; 9] = ["message", "help", "detail", "reasons", "why", "miss", "script", "lacks", "warnings"];
/// Times, sizes, and facts about the machine.
const MEASURED: [&str; 10] = [
    "seconds",
    "estimated_seconds",
    "remaining_seconds",
    "memory",
    "peak_memory",
    "size",
    "bytes",
    "freed",
    "folders",
    "platform",
];

pub(super) fn document(top: &Utf8Path, document: Value) -> Value {
    redact(top, "", document)
}

/// `key` is that of the nearest object's entry.
fn redact(top: &Utf8Path, key: &str, value: Value) -> Value {
    match value {
        Value::Object(entries) => {
            let entry = |(name, value): (String, Value)| {
                let value = match (key, name.as_str()) {
                    ("folders", _) | ("environment", "python" | "glibc") => type_of(&value),
                    _ => redact(top, &name, value),
                };
                (text(top, &name), value)
            };
            entries.into_iter().map(entry).collect()
        }
        Value::Array(items) => items.into_iter().map(|item| redact(top, key, item)).collect(),
        _ if PROSE.contains(&key) || MEASURED.contains(&key) => type_of(&value),
        Value::String(own) => text(top, &own).into(),
        other => other,
    }
}

pub(super) fn type_of(value: &Value) -> Value {
    match value {
        Value::String(_) => "[string]".into(),
        Value::Number(number) if number.is_f64() => "[float]".into(),
        Value::Number(_) => "[integer]".into(),
        other => other.clone(),
    }
}

fn text(top: &Utf8Path, text: &str) -> String {
    let text = if text == *PYTHON { "3.X" } else { text };
    let is_hex = |word: &str| word.len() >= 12 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_python_tag = |word: &str| word.strip_prefix("cp3").is_some_and(|minor| minor.parse::<u8>().is_ok());
    let word = |piece: &str| {
        let word = piece.trim_end_matches(|c: char| !c.is_ascii_alphanumeric());
        match word {
            _ if is_hex(word) => format!("[{} hex digits]{}", word.len(), &piece[word.len()..]),
            _ if is_python_tag(word) => format!("cp3X{}", &piece[word.len()..]),
            _ => piece.to_owned(),
        }
    };
    text.replace(top.as_str(), "[top]").split_inclusive(|c: char| !c.is_ascii_alphanumeric()).map(word).collect()
}
