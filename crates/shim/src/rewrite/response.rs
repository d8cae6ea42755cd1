//! Response files. They are read so that every argument can be edited, and written when a command line is too long.

use spokeshave_host::raw_text;
use spokeshave_recipe::{Os, ToolKind};

use super::{
    arguments::{self, Argument},
    context::Context,
};

/// Windows allows 32,767 characters. The rest is for the program's path, and for wrappers.
pub(crate) const LONGEST_MICROSOFT_LINE: usize = 30_000;
/// hipcc and nvcc hand their line to a shell: cmd takes 8,191 characters, and Linux 128 KiB in one argument.
const LONGEST_LINE_ON_WINDOWS: usize = 7_000;
const LONGEST_LINE_ON_LINUX: usize = 100_000;
/// A file that names itself is left to the compiler, which reports it.
const DEEPEST_NESTING: usize = 16;
const NVCC_OPTIONS_FILE: [&str; 2] = ["--options-file", "-optf"];

type Read<'a> = &'a dyn Fn(&str) -> Option<Vec<u8>>;

/// Replaces each response file with its words. One that `read` cannot give, or whose words are uncertain, stays.
pub(crate) fn expand(context: &Context, words: &[String], read: Read) -> Vec<String> {
    let depth = match context.settings.rules.edits_nested_flags {
        true => DEEPEST_NESTING,
        false => usize::from(context.kind.is_microsoft_style()),
    };
    let split = |bytes: Vec<u8>| match context.kind {
        ToolKind::Nvcc => split_for_nvcc(context.settings.os, &decode(&bytes)?),
        kind if kind.is_microsoft_style() || words.iter().any(|word| word == "--rsp-quoting=windows") => {
            decode(&bytes).map(|text| split_microsoft(&text))
        }
        _ => Some(split_gnu(&decode(&bytes).unwrap_or_else(|| raw_text::from_bytes(&bytes)))),
    };
    expand_to(depth, context.kind, words, &|file| split(read(file)?))
}

fn expand_to(
    depth: usize,
    kind: ToolKind,
    words: &[String],
    words_in: &dyn Fn(&str) -> Option<Vec<String>>,
) -> Vec<String> {
    let (mut words, mut expanded) = (words.iter(), Vec::new());
    while let Some(word) = words.next() {
        let is_option = |name: &str| kind == ToolKind::Nvcc && NVCC_OPTIONS_FILE.contains(&name);
        let value = if is_option(word) { words.next() } else { None };
        let files: Vec<&str> = match (value, word.split_once('=')) {
            (Some(list), _) => list.split(',').collect(),
            (None, Some((name, list))) if is_option(name) => list.split(',').collect(),
            _ => word.strip_prefix('@').into_iter().collect(),
        };
        let inner =
            (depth > 0 && !files.is_empty()).then(|| files.into_iter().map(words_in).collect::<Option<Vec<_>>>());
        match inner.flatten() {
            Some(inner) => expanded.extend(expand_to(depth - 1, kind, &inner.concat(), words_in)),
            None => expanded.extend([word].into_iter().chain(value).cloned()),
        }
    }
    expanded
}

/// `None` for a legacy code page.
fn decode(bytes: &[u8]) -> Option<String> {
    // A byte-order mark switches this to UTF-16.
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    (!is_malformed).then(|| text.into_owned())
}

/// The rules of gcc and clang: either quote groups, and a backslash escapes anything.
pub(crate) fn split_gnu(text: &str) -> Vec<String> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    let mut letters = text.chars();
    while let Some(letter) = letters.next() {
        match letter {
            '\\' => word.get_or_insert_default().extend(letters.next()),
            '"' | '\'' if quote.is_none_or(|open| open == letter) => {
                word.get_or_insert_default();
                quote = quote.xor(Some(letter));
            }
            _ if letter.is_ascii_whitespace() && quote.is_none() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(letter),
        }
    }
    words.extend(word);
    words
}

/// nvcc's escapes are not documented, so only a file without any is read.
fn split_for_nvcc(os: Os, text: &str) -> Option<Vec<String>> {
    let escape = if os == Os::Windows { "\\\"" } else { "\\" };
    (!text.contains('\'') && !text.contains(escape)).then(|| split_microsoft(text))
}

/// Microsoft's rules: backslashes are special only before a quote.
fn split_microsoft(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    for line in text.lines() {
        let (mut word, mut quoted, mut backslashes) = (None::<String>, false, 0);
        let mut letters = line.chars().peekable();
        while let Some(letter) = letters.next() {
            match letter {
                ' ' | '\t' if !quoted => words.extend(word.take()),
                '"' => {
                    let word = word.get_or_insert_default();
                    word.truncate(word.len() - usize::div_ceil(backslashes, 2));
                    if backslashes % 2 == 1 || (quoted && letters.next_if_eq(&'"').is_some()) {
                        word.push('"');
                    } else {
                        quoted = !quoted;
                    }
                }
                _ => word.get_or_insert_default().push(letter),
            }
            backslashes = if letter == '\\' { backslashes + 1 } else { 0 };
        }
        words.extend(word);
    }
    words
}

fn quote_microsoft(word: &str) -> String {
    let mut quoted = String::from('"');
    let mut backslashes = 0;
    for letter in word.chars() {
        if letter == '"' {
            quoted.push_str(&"\\".repeat(backslashes + 1));
        }
        quoted.push(letter);
        backslashes = if letter == '\\' { backslashes + 1 } else { 0 };
    }
    quoted + &"\\".repeat(backslashes) + "\""
}

/// Words of a command line, or the contents of a response file that takes their place.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Piece {
    Words(Vec<String>),
    /// The file's path follows `option` without a space.
    File {
        option: &'static str,
        contents: Vec<u8>,
    },
}

/// Moves words into response files if they are too many for a command line.
pub(crate) fn fit(os: Os, kind: ToolKind, words: &[String], had_response_file: bool) -> Vec<Piece> {
    let length: usize = words.iter().map(|word| word.len() + 3).sum();
    let longest = if os == Os::Windows { LONGEST_LINE_ON_WINDOWS } else { LONGEST_LINE_ON_LINUX };
    if kind.is_microsoft_style() && length > LONGEST_MICROSOFT_LINE {
        vec![Piece::File { option: "@", contents: microsoft_file(words) }]
    } else if !kind.is_microsoft_style() && had_response_file && length > longest {
        // hipcc reads no response file, and must still see the sources and what is to be done with them.
        let arguments = arguments::parse(kind, words.iter().cloned());
        let piece = |run: &[Argument]| gnu_piece(kind, arguments::words(run), is_bulk(&run[0]));
        arguments.chunk_by(|one, next| is_bulk(one) == is_bulk(next)).map(piece).collect()
    } else {
        vec![Piece::Words(words.to_vec())]
    }
}

/// Objects, libraries, folders and macros are what makes a line long. Those with quotes stay on it.
fn is_bulk(argument: &Argument) -> bool {
    let is_listed = match argument {
        Argument::Input(file) => !file.starts_with('@'),
        Argument::Flag(name) | Argument::Pair(name, _) => {
            ["-I", "-isystem", "-D", "-L"].iter().any(|start| name.starts_with(start))
        }
        Argument::Source(_) => false,
    };
    is_listed && argument.words().iter().all(|word| !word.contains(['"', '\'']) && !word.ends_with('\\'))
}

fn gnu_piece(kind: ToolKind, words: Vec<String>, is_bulk: bool) -> Piece {
    let (option, backslash) = if kind == ToolKind::Nvcc { ("--options-file=", "\\") } else { ("@", "\\\\") };
    let line = |word: &String| raw_text::to_bytes(&format!("\"{}\"\n", word.replace('\\', backslash)));
    if is_bulk { Piece::File { option, contents: words.iter().flat_map(line).collect() } } else { Piece::Words(words) }
}

fn microsoft_file(words: &[String]) -> Vec<u8> {
    let mut text = String::from('\u{feff}');
    let mut for_linker = false;
    for word in words {
        // link limits a line's length, but cl's `/link` reaches only to the end of its line.
        for_linker |= super::msvc::starts_linker_options(word);
        text.push_str(&quote_microsoft(word));
        text.push_str(if for_linker { " " } else { "\r\n" });
    }
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[cfg(test)]
mod tests {
    use spokeshave_recipe::ToolKind::{Cl, Gcc, Hipcc, Nvcc};

    use super::*;
    use crate::rewrite::tests::{context, settings};

    /// File `r` holds `bytes`, and `inner` one flag.
    fn expanded(kind: ToolKind, line: &str, bytes: &[u8]) -> Vec<String> {
        let read = |file: &str| [("r", bytes), ("inner", b"-g")].into_iter().find(|(name, _)| *name == file);
        let words: Vec<String> = line.split(' ').map(Into::into).collect();
        let settings = settings(Os::Linux, "/r", "/py", "", "[]");
        expand(&context(&settings, kind, "/r/src"), &words, &|file| Some(read(file)?.1.to_vec()))
    }

    #[test]
    fn reads_microsofts_quoting_and_leaves_a_legacy_code_page_alone() {
        let text = "\u{feff}/I\"C:\\a b\\\\\"  -DX=\\\"é\\\"\r\nC:\\c\\d.obj \"\"";
        assert_eq!(expanded(Cl, "@r", text.as_bytes()), [r"/IC:\a b\", "-DX=\"é\"", r"C:\c\d.obj", ""]);
        assert_eq!(expanded(Cl, "@r", b"caf\xe9.obj"), ["@r"]);
    }

    #[test]
    fn reads_gnu_quoting_nested_files_and_any_bytes() {
        let words = expanded(Gcc, "@r @absent", b"'-DA=\"a b\"'\r\n-Ix\\ y @inner \"it's\" -DB=\xe9");
        assert_eq!(words[..4], ["-DA=\"a b\"", "-Ix y", "-g", "it's"]);
        assert_eq!((raw_text::to_bytes(&words[4]), words[5].as_str()), (b"-DB=\xe9".to_vec(), "@absent"));
        assert_eq!(expanded(Gcc, "@r", b"@r"), ["@r"]);
    }

    #[test]
    fn reads_nvccs_files_unless_they_have_escapes() {
        assert_eq!(expanded(Nvcc, "-optf r,inner --options-file=inner", b"-I\"a b\""), ["-Ia b", "-g", "-g"]);
        assert_eq!(expanded(Nvcc, "-optf r", b"-DA=\\\"a\\\""), ["-optf", "r"]);
    }

    #[test]
    fn only_a_long_line_goes_into_files_and_they_read_back() {
        let odd = [r"C:\日本 語\", r#"a\"b"#, "/link", r"\\server\x", "k.hip"].map(String::from);
        let long: Vec<String> = (0..3000).map(|number| format!("build\\{number}.obj")).chain(odd.clone()).collect();
        for (kind, words_left) in [(Cl, 0), (Hipcc, 3)] {
            assert_eq!(fit(Os::Windows, kind, &odd, true), [Piece::Words(odd.to_vec())]);
            let (mut read_back, mut left) = (Vec::new(), 0);
            for piece in fit(Os::Windows, kind, &long, true) {
                match piece {
                    Piece::File { contents, .. } => read_back.extend(expanded(kind, "@r", &contents)),
                    Piece::Words(words) => read_back.extend(words.into_iter().inspect(|_| left += 1)),
                }
            }
            assert_eq!((&read_back, left), (&long, words_left));
        }
    }
}
