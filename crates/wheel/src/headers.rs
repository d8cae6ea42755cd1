//! The e-mail header format of METADATA and WHEEL.

use std::fmt;

/// Header fields and the text after them. Printing gives back the parsed text, with LF line ends.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Headers {
    /// Name, and everything between the colon and the field's last line end.
    fields: Vec<(String, String)>,
    rest: String,
}

impl Headers {
    /// Like Python's parser, takes the first line that is no header for the start of the body.
    pub fn parse(text: &str) -> Self {
        let text = with_lf(text);
        let mut fields: Vec<(String, String)> = Vec::new();
        let mut rest = text.as_str();
        while !rest.is_empty() {
            let (line, after) = rest.split_once('\n').unwrap_or((rest, ""));
            if line.starts_with([' ', '\t'])
                && let Some((_, value)) = fields.last_mut()
            {
                value.push('\n');
                value.push_str(line);
            } else if let Some((name, value)) = line.split_once(':')
                && name.bytes().all(|byte| byte.is_ascii_graphic())
            {
                fields.push((name.to_owned(), value.to_owned()));
            } else {
                break;
            }
            rest = after;
        }
        Self { fields, rest: rest.to_owned() }
    }

    /// The first value of a field. Names match in any case.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.get_all(name).next()
    }

    /// Every value of a field, in order.
    pub fn get_all<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a str> {
        self.fields.iter().filter(move |(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim())
    }

    /// Gives a field exactly these values, where it first stood or else at the end.
    pub(crate) fn set(&mut self, name: &str, values: impl IntoIterator<Item = impl fmt::Display>) {
        let first = self.fields.iter().position(|(key, _)| key.eq_ignore_ascii_case(name));
        self.fields.retain(|(key, _)| !key.eq_ignore_ascii_case(name));
        let at = first.unwrap_or(self.fields.len());
        self.fields.splice(at..at, values.into_iter().map(|value| (name.to_owned(), format!(" {value}"))));
    }
}

impl fmt::Display for Headers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, value) in &self.fields {
            writeln!(f, "{name}:{value}")?;
        }
        f.write_str(&self.rest)
    }
}

/// Drops every CR that ends a line: CRLF text written in Windows' text mode has two.
pub(crate) fn with_lf(text: &str) -> String {
    text.split('\n').map(|line| line.trim_end_matches('\r')).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "Name: a\nLicense: one\n  \n  Version: two\nversion:1\nTag: x\nTag: y\n\nTag: in the body\n";

    #[test]
    fn reads_fields_but_not_continuations_or_the_body() {
        let headers = Headers::parse(TEXT);
        assert_eq!(headers.get("Version"), Some("1"));
        assert_eq!(headers.get_all("tag").collect::<Vec<_>>(), ["x", "y"]);
        assert_eq!(headers.get("Summary"), None);
    }

    #[test]
    fn prints_what_it_read_with_lf() {
        for end in ["\n", "\r\n", "\r\r\n"] {
            assert_eq!(Headers::parse(&TEXT.replace('\n', end)).to_string(), TEXT);
        }
    }

    #[test]
    fn sets_fields_in_place() {
        let mut headers = Headers::parse("A: 1\nB: 2\nA: 3\n\nbody");
        headers.set("A", [4]);
        headers.set("C", [5, 6]);
        assert_eq!(headers.to_string(), "A: 4\nB: 2\nC: 5\nC: 6\n\nbody");
    }
}
