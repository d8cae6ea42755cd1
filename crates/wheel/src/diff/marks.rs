//! Finds the strings in a file that often differ between builds: paths, dates, compiler versions and temporary names.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, BufReader, Read},
};

use super::report::Cause;

const SHORTEST_RUN: usize = 8;
const LONGEST_RUN: usize = 4096;
const MOST_MARKS: usize = 20_000;
const LONGEST_MARK: usize = 160;
const COMPILERS: [&str; 4] = ["GCC: (", "clang version ", "Cuda compilation tools, release ", "rustc version "];
const MONTHS: &str = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec";

#[derive(Default)]
pub(super) struct Marks(BTreeMap<Cause, BTreeSet<String>>);

impl Marks {
    pub(super) fn read(data: impl Read) -> io::Result<Self> {
        let (mut marks, mut run) = (Self::default(), Vec::new());
        for byte in BufReader::new(data).bytes().chain([Ok(0)]) {
            let byte = byte?;
            if (byte == b' ' || byte.is_ascii_graphic()) && run.len() < LONGEST_RUN {
                run.push(byte);
                continue;
            }
            if run.len() >= SHORTEST_RUN {
                marks.search(&String::from_utf8_lossy(&run));
            }
            run.clear();
        }
        Ok(marks)
    }

    fn add(&mut self, cause: Cause, mark: &str) {
        let marks = self.0.entry(cause).or_default();
        if marks.len() < MOST_MARKS {
            marks.insert(mark.chars().take(LONGEST_MARK).collect());
        }
    }

    /// `text` is ASCII, so it can be cut anywhere.
    fn search(&mut self, text: &str) {
        if let Some(at) = COMPILERS.iter().find_map(|start| text.find(start)) {
            self.add(Cause::CompilerVersion, &text[at..]);
        }
        for (start, cause) in [("__hip_cuid_", Cause::HipCuid), ("tmpxft_", Cause::NvccTemporaryName)] {
            if let Some(at) = text.find(start) {
                self.add(
                    cause,
                    text[at..].split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next().unwrap_or_default(),
                );
            }
        }
        for word in text.split([' ', '"', '\'', '=', ',', '(', ')']) {
            // nvcc's temporary files are reported as `NvccTemporaryName` instead.
            if is_absolute_path(word.trim_start_matches("-I")) && !word.contains("tmpxft_") {
                self.add(Cause::BuildPath, word);
            }
        }
        let dates = MONTHS.split(' ').filter(|month| text.contains(month)).map(|month| format!("{month} _9 9999"));
        let times = ["99:99:99", "9999-99-99"].iter().filter(|_| text.contains([':', '-']));
        for shape in times.map(|shape| (*shape).to_owned()).chain(dates) {
            if let Some(at) = text.as_bytes().windows(shape.len()).position(|window| has_shape(window, &shape)) {
                self.add(Cause::Timestamp, &text[at..at + shape.len()]);
            }
        }
    }

    /// Each kind of mark that both files have and that differs, with an example from each.
    pub(super) fn compare(&self, other: &Self) -> Vec<(Cause, String)> {
        let example = |(cause, ours): (&Cause, &BTreeSet<String>)| {
            let theirs = other.0.get(cause)?;
            let (was, now) = (ours.difference(theirs).next(), theirs.difference(ours).next());
            // Both files name the compiler of the C runtime's start-up code, so only one may name another.
            let (was, now) = match cause {
                Cause::CompilerVersion if was.or(now).is_some() => (was.or(ours.first())?, now.or(theirs.first())?),
                _ => (was?, now?),
            };
            Some((*cause, format!("`{was}` against `{now}`")))
        };
        self.0.iter().filter_map(example).collect()
    }
}

/// Two folders deep at least, which machine code seldom spells by chance.
fn is_absolute_path(word: &str) -> bool {
    let below_drive = word
        .get(1..)
        .and_then(|rest| rest.strip_prefix(':'))
        .filter(|_| word.starts_with(|c: char| c.is_ascii_alphabetic()));
    let Some(path) = below_drive.unwrap_or(word).strip_prefix(['/', '\\']) else { return false };
    let is_name = |part: &str| part.chars().all(|c| c.is_ascii_alphanumeric() || "._-+".contains(c));
    word.len() >= SHORTEST_RUN
        && path.split(['/', '\\']).filter(|part| part.len() >= 2).count() >= 2
        && path.split(['/', '\\']).all(is_name)
}

/// In a shape, `9` is a digit and `_` is a digit or a space.
fn has_shape(text: &[u8], shape: &str) -> bool {
    text.iter().zip(shape.bytes()).all(|(byte, wanted)| match wanted {
        b'9' => byte.is_ascii_digit(),
        b'_' => byte.is_ascii_digit() || *byte == b' ',
        _ => *byte == wanted,
    })
}
