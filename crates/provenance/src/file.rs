//! Files that a statement holds in full.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};
use spokeshave_recipe::{Document, Problem};

/// A file in full: as text where it is UTF-8, so that people can read it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct File {
    pub name: String,
    #[serde(flatten)]
    content: Content,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Content {
    Text(String),
    Base64(String),
}

impl File {
    pub fn new(name: &str, bytes: &[u8]) -> Self {
        let content = match str::from_utf8(bytes) {
            Ok(text) => Content::Text(text.to_owned()),
            Err(_) => Content::Base64(BASE64_STANDARD.encode(bytes)),
        };
        Self { name: name.to_owned(), content }
    }

    /// The file as text. `path` names it in errors.
    pub fn document(&self, path: &str) -> Result<Document, Problem> {
        Document::decode(path, &self.bytes()?)
    }

    pub fn bytes(&self) -> Result<Vec<u8>, Problem> {
        match &self.content {
            Content::Text(text) => Ok(text.clone().into_bytes()),
            Content::Base64(encoded) => BASE64_STANDARD
                .decode(encoded)
                .map_err(|_| Problem::new(format!("{:?} is damaged in the provenance", self.name), "fetch it again")),
        }
    }
}
