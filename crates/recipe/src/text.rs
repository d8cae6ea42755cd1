//! A recipe's text: its own file, and the files that it extends.

use crate::{document::Document, problem::Problem};

/// The files of one recipe. Their tables merge, and a later file's values win.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RecipeText {
    /// Never empty. The recipe's own file is last.
    pub(crate) files: Vec<Document>,
}

impl From<Document> for RecipeText {
    fn from(own: Document) -> Self {
        Self { files: vec![own] }
    }
}

impl RecipeText {
    pub fn own(&self) -> &Document {
        &self.files[self.files.len() - 1]
    }

    /// Each is named by its path from the root, and comes before the files that extend it.
    pub fn extended(&self) -> &[Document] {
        &self.files[..self.files.len() - 1]
    }

    /// The extended files, and then the recipe's own.
    pub fn files(&self) -> &[Document] {
        &self.files
    }

    /// A problem at a key, in the file whose value counts; or else at the nearest table that is there.
    pub fn problem(&self, keys: &[&str], message: impl Into<String>, help: impl Into<String>) -> Problem {
        let nearest = self.files.iter().max_by_key(|file| file.locate(keys).0);
        nearest.unwrap_or(self.own()).problem(keys, message, help)
    }

    /// The position of the last file that sets one of these keys of a table.
    pub(crate) fn holder(&self, table: &str, keys: &[&str]) -> Option<usize> {
        let sets = |file: &Document| keys.iter().any(|key| file.locate(&[table, key]).0 == 2);
        self.files.iter().rposition(|file| file.refuse_if_long().is_ok() && sets(file))
    }
}
