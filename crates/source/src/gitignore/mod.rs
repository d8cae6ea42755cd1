//! `.gitignore` files, for the folders that git itself cannot be asked about.

mod respell;

use std::collections::BTreeMap;
use std::io;

use camino::Utf8Path;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use self::respell::{Alphabet, NamedClasses, respell};
use crate::paths;

/// A name that only a pattern for all names matches.
const ANY_NAME: &str = "any-name-at-all";

#[derive(Default)]
pub(crate) struct Ignores {
    /// The rules of each folder that has some.
    by_folder: BTreeMap<String, File>,
    /// The user's own rules, each with the folder that its patterns start from. The first decides before the second.
    excludes: Vec<(String, File)>,
    named_classes: NamedClasses,
}

struct File {
    rules: Gitignore,
    alphabet: Alphabet,
}

impl Ignores {
    /// As sets 1 and 2 of the rules read the files.
    pub(crate) fn of_earlier_rules() -> Self {
        Self { named_classes: NamedClasses::Unknown, ..Self::default() }
    }

    /// Reads the `.gitignore` of a folder below `root`, if there is one.
    pub(crate) fn load(&mut self, root: &Utf8Path, folder: &str) -> io::Result<()> {
        self.load_lines(root, folder, &|_| true)
    }

    /// The same for a folder above `source`, less the lines that would ignore everything in it, such as `*`.
    pub(crate) fn load_above(&mut self, root: &Utf8Path, folder: &str, source: &str) -> io::Result<()> {
        self.load_lines(root, folder, &|line| spares(line, folder, source))
    }

    /// Like [`Ignores::load_above`], for a file such as `info/exclude` of the repository in `folder`.
    pub(crate) fn load_excludes(&mut self, path: &Utf8Path, folder: &str, source: &str) -> io::Result<()> {
        if path.is_file() {
            self.excludes
                .push((folder.to_owned(), File::read(path, self.named_classes, &|line| spares(line, folder, source))?));
        }
        Ok(())
    }

    fn load_lines(&mut self, root: &Utf8Path, folder: &str, is_wanted: &dyn Fn(&str) -> bool) -> io::Result<()> {
        let path = root.join(folder).join(".gitignore");
        if path.is_file() && !path.is_symlink() {
            self.by_folder.insert(folder.to_owned(), File::read(&path, self.named_classes, is_wanted)?);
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
        let folders = paths::parents(path).rev().chain([""]);
        let own = folders.filter_map(|folder| self.by_folder.get_key_value(folder));
        let mut files = own.chain(self.excludes.iter().map(|(folder, file)| (folder, file)));
        files.find_map(|(folder, file)| file.decides(paths::below(folder, path)?, is_dir))
    }
}

/// Whether a line of `folder`'s rules leaves some files of `source` alone.
fn spares(line: &str, folder: &str, source: &str) -> bool {
    let any_file = paths::join(paths::below(folder, source).unwrap_or(source), ANY_NAME);
    !line.contains('*')
        || !File::parse(line, NamedClasses::Known).is_ok_and(|file| file.decides(&any_file, false) == Some(true))
}

impl File {
    fn read(path: &Utf8Path, named_classes: NamedClasses, is_wanted: &dyn Fn(&str) -> bool) -> io::Result<Self> {
        let text = String::from_utf8_lossy(&fs_err::read(path)?).into_owned();
        Self::parse(&String::from_iter(text.split_inclusive('\n').filter(|line| is_wanted(line))), named_classes)
            .map_err(|error| io::Error::other(format!("cannot use `{path}`: {error}")))
    }

    /// Whether the path is ignored. `None` if no rule matches it.
    fn decides(&self, path: &str, is_dir: bool) -> Option<bool> {
        let found = self.rules.matched(self.alphabet.reduce(path), is_dir);
        (!found.is_none()).then(|| found.is_ignore())
    }

    fn parse(text: &str, named_classes: NamedClasses) -> Result<Self, ignore::Error> {
        let lines = text.trim_start_matches('\u{feff}').lines().filter(|line| !line.starts_with('#'));
        let alphabet = Alphabet::of(lines.clone());
        let mut builder = GitignoreBuilder::new(".");
        for line in lines.filter_map(|line| respell(line, &alphabet, named_classes)) {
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
            for named_classes in [NamedClasses::Known, NamedClasses::Unknown] {
                let ignores = of_text(pattern, named_classes);
                assert_eq!([ignored, included].map(|path| ignores.matches(path, false)), [true, false], "{pattern:?}");
            }
        }
    }

    #[test]
    fn a_named_class_means_what_it_does_to_git_except_under_earlier_rules() {
        for (pattern, ignored, included) in [
            ("notes[[:digit:]].txt", "notes1.txt", "notesd.txt"),
            ("[![:upper:]_]", "a", "A"),
            ("[[:space:][:punct:]x]", "]", "y"),
        ] {
            let ignores = of_text(pattern, NamedClasses::Known);
            assert_eq!([ignored, included].map(|path| ignores.matches(path, false)), [true, false], "{pattern}");
            assert!(!of_text(pattern, NamedClasses::Unknown).matches(ignored, false), "{pattern}");
        }
    }

    fn of_text(text: &str, named_classes: NamedClasses) -> Ignores {
        Ignores { by_folder: [(String::new(), File::parse(text, named_classes).unwrap())].into(), ..Ignores::default() }
    }
}
