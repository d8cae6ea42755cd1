//! Environment variables as a value.

use std::collections::BTreeMap;
use std::fmt;

use camino::{Utf8Path, Utf8PathBuf};

/// Environment variables as a value, ordered by name. The default is empty and case-sensitive.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Env {
    ignore_case: bool,
    /// From the name (in upper case on Windows) to the name as first spelt, and the value.
    variables: BTreeMap<String, (String, String)>,
}

impl Env {
    /// Empty, with Unix's rules.
    pub fn case_sensitive() -> Self {
        Self::default()
    }

    /// Empty, with Windows' rules.
    pub fn case_insensitive() -> Self {
        Self { ignore_case: true, ..Self::default() }
    }

    /// Empty, with this OS's rules.
    pub fn native() -> Self {
        Self { ignore_case: cfg!(windows), ..Self::default() }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(&self.fold(name)).map(|(_, value)| value.as_str())
    }

    /// Like [`Env::get`], but an empty value counts as unset.
    pub fn non_empty(&self, name: &str) -> Option<&str> {
        self.get(name).filter(|value| !value.is_empty())
    }

    pub fn set(&mut self, name: impl Into<String>, value: impl Into<String>) {
        let name = name.into();
        self.variables.entry(self.fold(&name)).or_insert((name, String::new())).1 = value.into();
    }

    pub fn remove(&mut self, name: &str) {
        self.variables.remove(&self.fold(name));
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.variables.values().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// Puts `dir` first in a list such as `PATH`.
    pub fn prepend_path(&mut self, name: &str, dir: impl AsRef<Utf8Path>) {
        let separator = if self.ignore_case { ';' } else { ':' };
        let dir = dir.as_ref();
        // An empty element would mean the current folder.
        let value = self.non_empty(name).map_or_else(|| dir.to_string(), |rest| format!("{dir}{separator}{rest}"));
        self.set(name, value);
    }

    /// Finds a program on this environment's `PATH`.
    pub fn which(&self, program: &str) -> Option<Utf8PathBuf> {
        let found = which::which_in(program, self.get("PATH"), std::env::current_dir().unwrap_or_default()).ok()?;
        Utf8PathBuf::from_path_buf(std::path::absolute(found).ok()?).ok()
    }

    fn fold(&self, name: &str) -> String {
        if self.ignore_case { name.to_uppercase() } else { name.to_owned() }
    }
}

/// Names only, because values may be secrets.
impl fmt::Debug for Env {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter().map(|(name, _)| name)).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_rules_ignore_case_and_keep_the_first_spelling() {
        let mut env = Env::case_insensitive();
        env.set("Path", r"C:\a");
        env.prepend_path("PATH", r"C:\b");
        assert_eq!(env.iter().collect::<Vec<_>>(), [("Path", r"C:\b;C:\a")]);
        env.remove("path");
        assert_eq!(env.get("Path"), None);
    }

    #[test]
    fn unix_rules_tell_cases_apart_and_leave_no_empty_element() {
        let mut env = Env::case_sensitive();
        env.set("path", "x");
        env.set("PATH", "");
        env.prepend_path("PATH", "/a");
        env.prepend_path("PATH", "/b");
        assert_eq!(env.iter().collect::<Vec<_>>(), [("PATH", "/b:/a"), ("path", "x")]);
    }
}
