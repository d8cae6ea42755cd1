//! Text with placeholders from a closed set.

use std::{collections::BTreeMap, fmt, str::FromStr};

use crate::Problem;

/// Placeholders that stand for several values. They join with `;`, or with what follows a colon: `{gfx:,}`.
const LISTS: [&str; 4] = ["gfx", "sm", "sm-dotted", "device-extras"];
const SINGLE: [&str; 22] = [
    "os",
    "python",
    "torch",
    "torch-label",
    "targets",
    "family",
    "first-gfx",
    "hip-digits",
    "sdk-slashed",
    "revision",
    "version",
    "sdk-version",
    "sdk-specifier",
    "hip-version",
    "src",
    "env",
    "sdk",
    "jobs",
    "commit",
    "commit-date",
    "wheel",
    "wheel-out",
];

/// Text from a recipe that may hold placeholders such as `{gfx}`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Template {
    text: String,
}

/// What each placeholder stands for in one cell.
#[derive(Debug, Clone, Default)]
pub struct Values(BTreeMap<&'static str, Vec<String>>);

impl Values {
    pub fn set(&mut self, name: &'static str, value: impl ToString) {
        self.set_list(name, vec![value.to_string()]);
    }

    pub fn set_list(&mut self, name: &'static str, values: Vec<String>) {
        debug_assert!(LISTS.contains(&name) || SINGLE.contains(&name));
        self.0.insert(name, values);
    }
}

impl Template {
    pub fn expand(&self, values: &Values) -> Result<String, Problem> {
        substitute(&self.text, |name, separator| {
            values.0.get(name).map(|values| values.join(separator)).ok_or_else(|| name.to_owned())
        })
        .map_err(|name| {
            Problem::new(
                format!("`{{{name}}}` has no value in `{self}`"),
                "docs/recipes.md says where each placeholder can be used",
            )
        })
    }

    /// The same template, with this text in place of a placeholder.
    pub(crate) fn with(&self, placeholder: &str, value: &str) -> Self {
        // A doubled brace is a literal one, and starts no placeholder.
        let parts = self.text.split("{{").map(|part| part.replace(&format!("{{{placeholder}}}"), value));
        Self { text: parts.collect::<Vec<_>>().join("{{") }
    }

    /// Whether the text is one of these placeholders and nothing else.
    pub fn is_one_of(&self, placeholders: &[&str]) -> bool {
        let without = |name: &str, _: &str| placeholders.contains(&name).then(String::new).ok_or_else(String::new);
        !self.text.is_empty() && substitute(&self.text, without).is_ok_and(|rest| rest.is_empty())
    }

    pub fn uses(&self, placeholder: &str) -> bool {
        substitute(&self.text, |name, _| if name == placeholder { Err(String::new()) } else { Ok(String::new()) })
            .is_err()
    }
}

fn substitute(text: &str, mut value: impl FnMut(&str, &str) -> Result<String, String>) -> Result<String, String> {
    let mut result = String::new();
    let mut rest = text;
    while let Some(at) = rest.find(['{', '}']) {
        result.push_str(&rest[..at]);
        rest = &rest[at..];
        if rest.starts_with("{{") || rest.starts_with("}}") {
            result.push_str(&rest[..1]);
            rest = &rest[2..];
            continue;
        }
        let (inside, after) = rest
            .strip_prefix('{')
            .and_then(|rest| rest.split_once('}'))
            .ok_or_else(|| format!("a brace in `{text}` has no partner; write a literal brace twice"))?;
        let (name, separator) = inside.split_once(':').unwrap_or((inside, ";"));
        result.push_str(&value(name, separator)?);
        rest = after;
    }
    Ok(result + rest)
}

impl FromStr for Template {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        substitute(text, |name, _| {
            if LISTS.contains(&name) || SINGLE.contains(&name) {
                return Ok(String::new());
            }
            let hint = crate::nearest(name, LISTS.into_iter().chain(SINGLE));
            Err(format!("unknown placeholder `{{{name}}}`; {hint} (a literal brace is written twice)"))
        })?;
        Ok(Self { text: text.to_owned() })
    }
}

impl fmt::Display for Template {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

crate::text_value::serde_as_text!(Template, "text", { "type": ["string", "integer"] });
