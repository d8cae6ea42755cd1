//! Response files of cl, clang-cl and link. They are read so that every argument can be edited, and written when a
//! command line is too long.

/// Windows allows 32,767 characters. The rest is for the program's path, and for wrappers.
const LONGEST_LINE: usize = 30_000;

/// Replaces each `@file` with its words. One that `read` cannot give, or that is in a legacy code page, stays.
pub(crate) fn expand(words: &[String], read: impl Fn(&str) -> Option<Vec<u8>>) -> Vec<String> {
    let contents = |word: &String| Some(split(&decode(&read(word.strip_prefix('@')?)?)?));
    words.iter().flat_map(|word| contents(word).unwrap_or_else(|| vec![word.clone()])).collect()
}

fn decode(bytes: &[u8]) -> Option<String> {
    // A byte-order mark switches this to UTF-16.
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    (!is_malformed).then(|| text.into_owned())
}

/// Microsoft's rules: backslashes are special only before a quote.
fn split(text: &str) -> Vec<String> {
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

fn quote(word: &str) -> String {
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

/// The contents of a response file for `words`, if they are too many for a command line.
pub(crate) fn overflow(words: &[String]) -> Option<Vec<u8>> {
    let mut text = String::from('\u{feff}');
    let mut for_linker = false;
    for word in words {
        // link limits a line's length, but cl's `/link` reaches only to the end of its line.
        for_linker |= super::msvc::starts_linker_options(word);
        text.push_str(&quote(word));
        text.push_str(if for_linker { " " } else { "\r\n" });
    }
    let bytes: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    (bytes.len() / 2 > LONGEST_LINE).then_some(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expanded(bytes: &[u8]) -> Vec<String> {
        expand(&["@r".to_owned()], |_| Some(bytes.to_vec()))
    }

    #[test]
    fn reads_microsofts_quoting_and_leaves_a_legacy_code_page_alone() {
        let text = "\u{feff}/I\"C:\\a b\\\\\"  -DX=\\\"é\\\"\r\nC:\\c\\d.obj \"\"";
        assert_eq!(expanded(text.as_bytes()), [r"/IC:\a b\", "-DX=\"é\"", r"C:\c\d.obj", ""]);
        assert_eq!(expanded(b"caf\xe9.obj"), ["@r"]);
    }

    #[test]
    fn only_a_long_line_overflows_and_it_reads_back() {
        let odd = [r"C:\日本 語\", r#"a\"b"#, "/link", r"\\server\x"].map(String::from);
        assert_eq!(overflow(&odd), None);
        let words: Vec<String> = (0..3000).map(|number| format!("build\\{number}.obj")).chain(odd).collect();
        assert_eq!(expanded(&overflow(&words).unwrap()), words);
    }
}
