//! Explains a failure from its log: the message that matters, and the cure for a known one.

use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};

use camino::Utf8Path;

use super::{
    excerpt::Excerpt,
    known_errors::{self, Matcher},
};
use crate::session::BuildError;

/// Of a longer line, only this start is looked at.
const LONGEST_READ: u64 = 64 << 10;
const READ_AT_EACH_END: u64 = 32 << 20;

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

pub(crate) fn torch_failure(log: &Utf8Path) -> BuildError {
    let (excerpt, cure) = explain(log, "this torch does not run on this machine: name another in the matrix");
    BuildError::missing(format!("`import torch` fails in the build's environment:\n{excerpt}"), cure)
}

/// A line for the log's note of how a command ended, if it crashed. A sandbox reports signal N as code 128 + N, and
/// Windows' exceptions are negative.
fn crash_in(ending: &str) -> Option<String> {
    const ENDED: &str = "the program was ended by a signal";
    Some(match ending.strip_prefix("exit code ").map(str::parse::<i32>) {
        Some(Ok(code @ ..0)) => format!("the program crashed with status {code:#010X}"),
        Some(Ok(code @ (132..=136 | 139))) => format!("the program crashed with signal {}", code - 128),
        Some(Ok(137 | 143)) => ENDED.to_owned(),
        None if ending == "ended by a signal" => ENDED.to_owned(),
        _ => return None,
    })
}

/// The whole of an ordinary log. Of an enormous one, its start and its end, which hold the first error and the last.
fn both_ends(log: &Utf8Path) -> std::io::Result<impl Read> {
    let (start, mut end) = (fs_err::File::open(log)?, fs_err::File::open(log)?);
    end.seek(SeekFrom::Start(end.metadata()?.len().saturating_sub(READ_AT_EACH_END).max(READ_AT_EACH_END)))?;
    Ok(start.take(READ_AT_EACH_END).chain(end))
}

fn explain(log: &Utf8Path, otherwise: &str) -> (String, String) {
    let (mut matcher, mut excerpt) = (Matcher::default(), Excerpt::default());
    let (mut file, mut line, mut is_start) = (both_ends(log).map(BufReader::new), Vec::new(), true);
    let mut crash = None;
    while let Ok(file) = &mut file
        && file.take(LONGEST_READ).read_until(b'\n', &mut line).is_ok_and(|length| length > 0)
    {
        let text = String::from_utf8_lossy(&line);
        match text.strip_prefix("# ") {
            // Only the last command has failed, and an earlier one may have printed errors that it got over.
            Some(own) if own.starts_with("$ ") => (matcher, excerpt) = Default::default(),
            Some(own) => {
                excerpt.close();
                crash = crash_in(own.trim_end());
            }
            None if is_start => {
                matcher.see(text.trim_end());
                excerpt.see(&text);
            }
            None => {}
        }
        is_start = line.ends_with(b"\n");
        line.clear();
    }
    let known = match matcher.found() {
        Some(known) if known.often_harmless && excerpt.is_of_a_compiler_or_cmake() => {
            known_errors::find(&excerpt.text())
        }
        known => known,
    };
    let cure = known.map(ToString::to_string);
    let lines: Vec<String> = [excerpt.text()].into_iter().filter(|text| !text.is_empty()).chain(crash).collect();
    (lines.join("\n"), format!("{}\nthe full log is `{log}`", cure.as_deref().unwrap_or(otherwise)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_harmless_word_from_git_does_not_explain_cmakes_error() {
        let folder = tempfile::tempdir().unwrap();
        let log = Utf8Path::from_path(folder.path()).unwrap().join("log");
        let blames_git = |last: &str| {
            fs_err::write(&log, format!("fatal: not a git repository\n{last}\n")).unwrap();
            explain(&log, "").1.contains("version from git")
        };
        assert!(blames_git("ValueError: no version"));
        assert!(!blames_git("CMake Error at hipblas-targets.cmake:94"));
    }
}
