//! A source's own `.gitignore` files. The user's global excludes never count, since they differ between machines.

mod respell;

use std::collections::BTreeMap;
use std::io;

use camino::Utf8Path;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use self::respell::{Alphabet, respell};
use crate::paths;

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
        let path = root.join(folder).join(".gitignore");
        if path.is_file() && !path.is_symlink() {
            let file = File::parse(&String::from_utf8_lossy(&fs_err::read(&path)?))
                .map_err(|error| io::Error::other(format!("cannot use `{path}`: {error}")))?;
            self.0.insert(folder.to_owned(), file);
        }
        Ok(())
    }

    /// The last matching rule of the nearest folder decides.
    pub(crate) fn matches(&self, path: &str, is_dir: bool) -> bool {
        let deciding = paths::parents(path).rev().chain([""]).find_map(|folder| {
            let (file, rest) = (self.0.get(folder)?, paths::below(folder, path)?);
            Some(file.rules.matched(file.alphabet.reduce(rest), is_dir)).filter(|found| !found.is_none())
        });
        deciding.is_some_and(|found| found.is_ignore())
    }
}

impl File {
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
