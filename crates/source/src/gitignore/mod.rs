//! `.gitignore` files, for the folders that git itself cannot be asked about.

mod respell;

use std::collections::BTreeMap;
use std::io;

use camino::Utf8Path;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use self::respell::{Alphabet, respell};
use crate::paths;

/// A name that only a pattern for all names matches.
const ANY_NAME: &str = "any-name-at-all";

/// The rules of each folder that has some.
#[derive(Default)]
pub(crate) struct Ignores(BTreeMap<String, File>);

struct File {
    rules: Gitignore,
    alphabet: Alphabet,
}

impl Ignores {
    /// Reads the `.gitignore` of a folder below `root`, if there is one.
    pub(crate) fn load(&mut self, root: &Utf8Path, folder: &str) -> io::Result<()> {
        self.load_lines(root, folder, &|_| true)
    }

    /// The same for a folder above `source`, less the lines that would ignore everything in it, such as `*`.
    pub(crate) fn load_above(&mut self, root: &Utf8Path, folder: &str, source: &str) -> io::Result<()> {
        let any_file = paths::join(paths::below(folder, source).unwrap_or(source), ANY_NAME);
        self.load_lines(root, folder, &|line| {
            !line.contains('*') || !File::parse(line).is_ok_and(|file| file.decides(&any_file, false) == Some(true))
        })
    }

    fn load_lines(&mut self, root: &Utf8Path, folder: &str, is_wanted: &dyn Fn(&str) -> bool) -> io::Result<()> {
        let path = root.join(folder).join(".gitignore");
        if path.is_file() && !path.is_symlink() {
            let text = String::from_utf8_lossy(&fs_err::read(&path)?).into_owned();
            let file = File::parse(&String::from_iter(text.split_inclusive('\n').filter(|line| is_wanted(line))))
                .map_err(|error| io::Error::other(format!("cannot use `{path}`: {error}")))?;
            self.0.insert(folder.to_owned(), file);
        }
        Ok(())
    }

    pub(crate) fn matches(&self, path: &str, is_dir: bool) -> bool {
        self.decides(path, is_dir) == Some(true)
    }

    /// Whether a `!` line names the file or a folder above it, and not just any. A path that ends in `/` is a folder's.
    pub(crate) fn includes_by_name(&self, path: &str) -> bool {
        let names = |path: &str, is_dir| {
            let other = paths::join(paths::folder(path), ANY_NAME);
            self.decides(path, is_dir) == Some(false) && self.decides(&other, is_dir) != Some(false)
        };
        paths::parents(path).any(|folder| names(folder, true)) || (!path.ends_with('/') && names(path, false))
    }

    /// The last matching rule of the nearest folder decides.
    fn decides(&self, path: &str, is_dir: bool) -> Option<bool> {
        let mut folders = paths::parents(path).rev().chain([""]);
        folders.find_map(|folder| self.0.get(folder)?.decides(paths::below(folder, path)?, is_dir))
    }
}

impl File {
    /// Whether the path is ignored. `None` if no rule matches it.
    fn decides(&self, path: &str, is_dir: bool) -> Option<bool> {
        let found = self.rules.matched(self.alphabet.reduce(path), is_dir);
        (!found.is_none()).then(|| found.is_ignore())
    }

    fn parse(text: &str) -> Result<Self, ignore::Error> {
        let lines = text.trim_start_matches('\u{feff}').lines().filter(|line| !line.starts_with('#'));
        let alphabet = Alphabet::of(lines.clone());
        let mut builder = GitignoreBuilder::new(".");
        for line in lines.filter_map(|line| respell(line, &alphabet)) {
            builder.add_line(None, &line)?;
        }
        Ok(Self { rules: builder.build()?, alphabet })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// These decide the tree digests of `path` sources, so they never change.
    #[test]
    fn odd_patterns_match_as_in_the_first_release() {
        for (pattern, ignored, included) in [
            ("*.{o,a}", "x.{o,a}", "x.o"),
            ("a{", "a{", "a"),
            ("?.c", "é.c", "ab.c"),
            ("??", "é中", "é"),
            ("[é]", "é", "è"),
            ("[!é]", "è", "é"),
            ("[а-я]", "ю", "ё"),
            ("a[!x]b", "a-b", "a/b"),
            ("a[.-0]b", "a.b", "a/b"),
            ("[z-ab]", "b", "z"),
            ("[]a]", "]", "b"),
            ("a[\nb", "b", "a["),
            ("a\\\nb", "b", "a"),
            ("a\t", "a\t", "a"),
            ("a\\  ", "a ", "a"),
            ("a**b", "axb", "a/b"),
            ("a.", "d/a.", "a"),
            ("*\n!\\!a", "a", "!a"),
        ] {
            let ignores = Ignores([(String::new(), File::parse(pattern).unwrap())].into());
            assert_eq!([ignored, included].map(|path| ignores.matches(path, false)), [true, false], "{pattern:?}");
        }
    }
}
