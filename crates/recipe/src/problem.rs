//! Faults in what the user wrote, each with its place and a next step.

use std::ops::Range;

use miette::{Diagnostic, NamedSource, SourceSpan};

/// How many faults of one kind are reported for one file.
pub const MOST_FAULTS: usize = 50;

/// A fault in a file that the user wrote.
#[derive(Debug, Clone, thiserror::Error, Diagnostic)]
#[error("{message}")]
#[diagnostic(code(input::file))]
pub struct Problem {
    pub message: String,
    #[help]
    pub help: String,
    #[source_code]
    file: Option<std::sync::Arc<NamedSource<String>>>,
    #[label]
    at: Option<SourceSpan>,
}

impl Problem {
    pub fn new(message: impl Into<String>, help: impl Into<String>) -> Self {
        Self { message: message.into(), help: help.into(), file: None, at: None }
    }

    /// Attaches the file that the problem is in, and the bytes to mark.
    pub(crate) fn in_file(self, name: &str, text: &str, span: Option<Range<usize>>) -> Self {
        Self { file: Some(NamedSource::new(name, text.to_owned()).into()), at: span.map(Into::into), ..self }
    }

    /// The file, and the line from 1, that the problem points at.
    pub fn place(&self) -> Option<(&str, usize)> {
        let (file, at) = self.file.as_ref().zip(self.at)?;
        Some((file.name(), file.inner().get(..at.offset())?.matches('\n').count() + 1))
    }
}

/// The next step after a misspelt word: the closest known one, or else all of them.
pub fn nearest<'a>(found: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let found = found.to_lowercase();
    let closest = known.iter().map(|word| (strsim::damerau_levenshtein(&found, &word.to_lowercase()), word)).min();
    match closest {
        Some((distance, word)) if distance <= 2.max(found.len() / 3) => format!("did you mean `{word}`?"),
        Some(_) => format!("use one of `{}`", known.join("`, `")),
        None => "remove it".to_owned(),
    }
}
