//! Finds the first real error in a log, and the cure for a known one.

use std::io::{BufRead, BufReader};

use camino::Utf8Path;

use super::known_errors::Matcher;
use crate::session::BuildError;

const LINES_SHOWN: usize = 4;
const LONGEST_LINE: usize = 300;
/// Kinds of error line, the most useful first: a compiler's or linker's, Python's, and pip's or setuptools' summary.
const ERROR_SIGNS: [&[&str]; 3] = [
    &[
        ": error",
        ": fatal error",
        "fatal   :",
        "undefined reference",
        "CMake Error",
        "cannot find -l",
        "ERROR: Problem",
    ],
    &["Error: ", "Exception: "],
    &["error: ", "ERROR: "],
];

pub(crate) fn failure(what: &str, log: &Utf8Path) -> BuildError {
    let (excerpt, cure) = explain(log, "fix this with a patch or in the recipe's `[build]`");
    BuildError::failed(format!("{what} failed:\n{excerpt}"), cure)
}

/// The preflight compiles nothing of the project's, so the machine is at fault.
pub(crate) fn toolchain_failure(log: &Utf8Path) -> BuildError {
    let (excerpt, cure) =
        explain(log, "check that the compiler and the SDK go together; `spokeshave doctor` lists them");
    BuildError::missing(format!("the toolchain cannot compile and link a small test file:\n{excerpt}"), cure)
}

fn explain(log: &Utf8Path, otherwise: &str) -> (String, String) {
    let lines =
        fs_err::File::open(log).into_iter().flat_map(|file| BufReader::new(file).split(b'\n').map_while(Result::ok));
    let (excerpt, cure) = read(lines.map(|line| String::from_utf8_lossy(&line).into_owned()));
    (excerpt, format!("{}\nthe full log is `{log}`", cure.as_deref().unwrap_or(otherwise)))
}

fn read(log: impl Iterator<Item = String>) -> (String, Option<String>) {
    let mut matcher = Matcher::default();
    let mut excerpt = Vec::new();
    let mut rank = ERROR_SIGNS.len();
    for line in log.filter(|line| !line.starts_with("# ")) {
        let line = line.trim_end();
        let has = |sign: &str| line.contains(sign);
        matcher.see(line);
        if let Some(better) = ERROR_SIGNS[..rank].iter().position(|signs| signs.iter().any(|sign| has(sign))) {
            (rank, excerpt) = (better, Vec::new());
        }
        // With no error line at all, the log's end is the best there is.
        if rank == ERROR_SIGNS.len() && excerpt.len() == LINES_SHOWN {
            excerpt.remove(0);
        }
        // Compilers, linkers and CMake explain an error on the lines that follow it.
        let room = if rank == 0 || rank == ERROR_SIGNS.len() { LINES_SHOWN } else { 1 };
        if excerpt.len() < room {
            excerpt.push(line.chars().take(LONGEST_LINE).collect::<String>());
        }
    }
    (excerpt.join("\n"), matcher.found().map(ToString::to_string))
}

#[cfg(test)]
mod tests {
    fn read(log: &str) -> (String, Option<String>) {
        super::read(log.lines().map(str::to_owned))
    }

    #[test]
    fn a_compiler_error_outranks_what_python_says_of_it() {
        let (excerpt, cure) =
            read("# CFLAGS=x: error\nValueError: harmless\na.c:1:2: error: no\n 1 | x\nerror: command failed");
        assert_eq!((excerpt.as_str(), cure), ("a.c:1:2: error: no\n 1 | x\nerror: command failed", None));
    }

    #[test]
    fn the_most_specific_known_error_gives_the_cure() {
        let (excerpt, cure) = read("Guessing wheel URL: x\nTraceback\nURLError: <urlopen error>\nerror: subprocess");
        assert_eq!(excerpt, "URLError: <urlopen error>");
        assert!(cure.unwrap().contains("FORCE_BUILD"));
    }

    #[test]
    fn a_log_without_an_error_line_shows_its_end() {
        assert_eq!(read("1\n2\n3\n4\n5\n6").0, "3\n4\n5\n6");
    }
}
