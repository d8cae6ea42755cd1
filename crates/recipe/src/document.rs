//! Text files as people save them, and problems that point into them.

use std::ops::Range;

use crate::problem::{Problem, nearest};

/// The only format number that recipes, toolchain files and locks have had.
pub(crate) const FORMAT: u32 = 1;

/// A named text with LF line endings and no byte-order mark, however it was saved.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Document {
    pub name: String,
    pub text: String,
}

impl Document {
    pub const MAX_BYTES: usize = 16 << 20;

    pub fn decode(name: &str, bytes: &[u8]) -> Result<Self, Problem> {
        if bytes.len() > Self::MAX_BYTES {
            return Err(Problem::new(format!("`{name}` is larger than 16 MiB"), "check that this is the right file"));
        }
        // A byte-order mark switches to UTF-16. Release 0.1.0 ignored an odd last byte there, as from `echo >>`.
        let odd_byte = if matches!(bytes, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) { bytes.len() % 2 } else { 0 };
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes[..bytes.len() - odd_byte]);
        let text = Some(text)
            .filter(|text| !is_malformed && !text.contains('\0'))
            .ok_or_else(|| Problem::new(format!("`{name}` is not UTF-8 or UTF-16 text"), "save it as UTF-8"))?;
        let text = if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text.into_owned() };
        Ok(Self { name: name.to_owned(), text })
    }

    /// These files are copied whole into the provenance, comments and all, so no address in them may hold a secret.
    pub(crate) fn refuse_credentials(&self) -> Result<(), Problem> {
        const SECRET_KEYS: [&str; 5] = ["token", "password", "secret", "signature", "apikey"];
        let has_secret = |word: &str| {
            let Some((_, address)) = word.split_once("http://").or(word.split_once("https://")) else { return false };
            let keys = address
                .split(['?', '&'])
                .skip(1)
                .filter_map(|pair| Some(pair.split_once('=')?.0.to_lowercase().replace('_', "")));
            address.split('/').next().is_some_and(|server| server.contains('@'))
                || keys.into_iter().any(|key| key == "sig" || SECRET_KEYS.iter().any(|secret| key.ends_with(secret)))
        };
        match self.text.lines().position(|line| line.split([' ', '"', '\'']).any(has_secret)) {
            None => Ok(()),
            // No span: the excerpt would print the secret.
            Some(index) => Err(Problem::new(
                format!(
                    "{}:{}: an address holds credentials, and this file is published with its wheels",
                    self.name,
                    index + 1
                ),
                "remove them: use a git credential helper, `SPOKESHAVE_SDK_INDEX`, or a downloaded copy with a `file://` URL",
            )),
        }
    }

    /// A problem at a key, or at the nearest table that is there.
    pub fn problem(&self, keys: &[&str], message: impl Into<String>, help: impl Into<String>) -> Problem {
        self.problem_at(self.locate(keys).1, message.into(), help.into())
    }

    /// How many of the nested keys the file has, and the place of the last of those.
    pub(crate) fn locate(&self, keys: &[&str]) -> (usize, Option<Range<usize>>) {
        let (mut depth, mut span) = (0, None);
        if let Ok(parsed) = toml_edit::Document::parse(self.text.as_str()) {
            let mut item = parsed.as_item();
            for key in keys {
                let Some(next) = item.get(key) else { break };
                (item, depth) = (next, depth + 1);
                span = item.span().or(span);
            }
        }
        (depth, span)
    }

    fn problem_at(&self, span: Option<Range<usize>>, message: String, help: String) -> Problem {
        let message = if span.is_some() { message } else { format!("{}: {message}", self.name) };
        Problem::new(message, help).in_file(&self.name, &self.text, span)
    }

    pub(crate) fn toml_problem(&self, error: &toml::de::Error, span: Option<Range<usize>>) -> Problem {
        let text = error.message();
        let quoted: Vec<&str> = text.split('`').skip(1).step_by(2).collect();
        let unknown = [("unknown field", "key"), ("unknown variant", "value")];
        let (message, help) = match (unknown.iter().find(|(start, _)| text.starts_with(start)), quoted.split_first()) {
            (Some((_, noun)), Some((found, known))) => {
                (format!("unknown {noun} `{found}`"), nearest(found, known.iter().copied()))
            }
            (None, Some((key, _))) if text.starts_with("missing field") => {
                (format!("the key `{key}` is missing"), format!("add `{key}`; docs/recipes.md describes it"))
            }
            _ if text.starts_with("cannot recurse") => {
                ("values are nested more than 80 deep".to_owned(), "check the brackets".to_owned())
            }
            // Our own value types put their next step after a semicolon.
            _ => match text.split_once("; ") {
                Some((message, help)) => (message.to_owned(), help.to_owned()),
                None if text.starts_with("invalid type") && text.ends_with("string") => {
                    (text.to_owned(), "put the value in quotes".to_owned())
                }
                None if text.starts_with("invalid type") && text.ends_with("a sequence") => (
                    text.to_owned(),
                    "write a list of words, as in `test = [\"make\", \"check\"]` or `steps = [[\"make\", \"all\"]]`"
                        .to_owned(),
                ),
                None if text.contains("escape") || text.contains("unicode") => (
                    text.to_owned(),
                    "in double quotes a backslash starts an escape: use `/`, or 'single quotes'".to_owned(),
                ),
                None => (text.to_owned(), "correct the marked text; docs/recipes.md has the format".to_owned()),
            },
        };
        self.problem_at(span, message, help)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn utf16_may_end_in_an_odd_byte_but_a_legacy_code_page_is_refused() {
        let text = |bytes: &[u8]| Document::decode("a", bytes).ok().map(|file| file.text);
        assert_eq!(
            [text(b"\xff\xfea\0\n"), text(b"\xfe\xff\0a"), text(b"\xef\xbb\xbfa")],
            [(); 3].map(|()| Some("a".into()))
        );
        assert_eq!(text(b"caf\xe9"), None);
    }
}
