//! Tells a licence's text from other files that are named like one, such as a product key or a module.

use spokeshave_wheel::is_legal_file;

/// The endings of documents. A file may have another, as `COPYING.LESSER` and `LICENSE.zlib` do.
const DOCUMENT_ENDINGS: &str = "txt md markdown mkd rst adoc asciidoc org html htm rtf";
/// Code and data, which often start with a licence's words.
const OTHER_ENDINGS: &str = "key keys lic dat bin pem crt cer der p12 pfx jwt sig token secret env db sqlite log bak \
    orig rej json jsonl xml yml yaml toml ini cfg conf properties csv tsv in tmpl j2 py pyi pyx pxd ipynb c h cc cpp \
    cxx hpp cu cuh hip rs go java js mjs ts css rb pl php lua sh bat cmd ps1 cmake bzl mk sql";
/// Every licence and notice has one of these, in lower case.
const LEGAL_WORDS: &str = "licen lizenz copyright copying (c) © permission permitted warrant distribut rights \
    terms domain trademark patent software responsib author notice 许可 版权 著作権 лиценз";
/// Words that introduce a credential.
const LABELS: &str = "key serial token secret password signature sign";
/// A text with fewer words is a note, which has no reason to hold a digest.
const FEWEST_WORDS_OF_A_TEXT: usize = 60;

/// `name` is the file's own.
pub(super) fn is_licence_text(name: &str, bytes: &[u8]) -> bool {
    let has = |list: &str, word: &str| list.split_whitespace().any(|own| own == word);
    let name = name.to_ascii_lowercase();
    let ending = name.rsplit_once('.').map_or("", |(_, ending)| ending);
    let Some(text) = decode(bytes).filter(|_| !has(OTHER_ENDINGS, ending)) else { return false };
    let words: Vec<&str> = text.split(|c: char| c.is_whitespace() || "=\"'<>,;()[]`".contains(c)).collect();
    let words: Vec<&str> = words.into_iter().filter(|word| word.contains(char::is_alphanumeric)).collect();

    let opaque: usize = words.iter().filter(|word| is_opaque(word)).map(|word| word.len()).sum();
    let is_prose = if words.len() < FEWEST_WORDS_OF_A_TEXT { opaque == 0 } else { opaque * 10 < text.len() };
    let is_label =
        |word: &str| word.trim_end_matches(':').rsplit(['_', '-']).next().is_some_and(|end| has(LABELS, end));
    let has_credential =
        text.contains("private key-----") || words.windows(2).any(|pair| is_opaque(pair[1]) && is_label(pair[0]));
    // Under a licence's usual name, any short note in plain words will do.
    let is_plain = |word: &&str| word.len() < 16 && word.trim_end_matches(['.', '!']).chars().all(char::is_alphabetic);
    let is_note =
        is_legal_file(&name) && (ending.is_empty() || has(DOCUMENT_ENDINGS, ending)) && words.iter().all(is_plain);
    let is_legal = is_note
        || LEGAL_WORDS.split_whitespace().any(|word| text.contains(word))
        || ["authors", "contributors"].iter().any(|start| name.starts_with(start))
        || words.iter().take(4).any(|word| names_a_licence(word))
        || (words.len() >= FEWEST_WORDS_OF_A_TEXT && has(DOCUMENT_ENDINGS, ending));
    is_prose && is_legal && !has_credential
}

/// The text in lower case. `None` for a binary file. Old licences are in Latin-1, and some from Windows in UTF-16.
fn decode(bytes: &[u8]) -> Option<String> {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    let is_binary = |c: char| c.is_ascii_control() && !"\t\n\r\x0b\x0c\x1a".contains(c);
    let text = text.trim_end_matches('\0');
    (!text.contains('\0') && text.matches(is_binary).count() * 100 <= text.len()).then(|| text.to_lowercase())
}

/// Whether a word is a key, a digest or encoded data. Addresses, file names and versions have a dot.
fn is_opaque(word: &str) -> bool {
    let word = word.trim_matches(|c: char| !c.is_alphanumeric());
    let digits = word.bytes().filter(u8::is_ascii_digit).count();
    let is_dates =
        word.split(['-', '/', ':']).all(|part| part.len() <= 4 && part.parse::<u16>().is_ok_and(|n| n < 2100));
    let is_long = word.len() >= 40 && !word.contains(['.', '/', '-', '_']);
    word.is_ascii() && (is_long || (word.len() >= 14 && digits >= 3 && !word.contains('.') && !is_dates))
}

/// Such as `MIT`, `BSD` or `GPLv3`.
fn names_a_licence(word: &str) -> bool {
    let family = |id: &str| id.split(['-', '.', ' ']).next().unwrap_or_default().to_ascii_lowercase();
    let word = family(word);
    let word = word.trim_end_matches(|c: char| c.is_ascii_digit() || "v+".contains(c));
    "mit bsd apache gpl lgpl agpl mpl epl isc zlib psf bsl cc wtfpl proprietary".split(' ').any(|known| known == word)
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIT: &str = include_str!("../../../../LICENSE");

    #[test]
    fn licences_and_notices_count_in_any_encoding_and_length() {
        let utf16: Vec<u8> = format!("\u{feff}{MIT}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let with_commit = format!("{MIT}\nTaken from commit 4032c40f53baed97a8aff8a3fc45a2a8b1839b2c");
        let cases: [(&str, &[u8]); 10] = [
            ("LICENSE", MIT.as_bytes()),
            ("LICENSE.zlib", MIT.as_bytes()),
            ("license.txt", &utf16),
            ("LICENSE-THIRD-PARTY", with_commit.as_bytes()),
            ("LICENSE", b"MIT\n"),
            ("COPYING", b"GPLv3+"),
            ("COPYING", b"Do as you like."),
            ("COPYING", b"Copyright 2001-2004-2009-2011 Andr\xe9\x0c"),
            ("NOTICE", b"This product includes software developed at https://example.org/a1b2c3d4e5f6a7b8."),
            ("LICENSE", "版权所有，保留一切权利。".as_bytes()),
        ];
        for (name, bytes) in cases {
            assert!(is_licence_text(name, bytes), "{name}: {}", String::from_utf8_lossy(bytes));
        }
    }

    #[test]
    fn keys_code_and_data_do_not() {
        let with_key = format!("{MIT}\nLicense key: A1B2C-3D4E5-F6G7H");
        let encoded =
            format!("-----BEGIN LICENSE-----\n{}", "TWFkZSB1cCwgYW5kIG5vdCBhIGxpY2VuY2UncyB0ZXh0\n".repeat(70));
        let cases: [(&str, &[u8]); 10] = [
            ("license.key", b"made-up"),
            ("license.py", MIT.as_bytes()),
            ("LICENSE.dat", b"FEATURE solver vendor permanent NOTICE=licensed"),
            ("server.pem", MIT.as_bytes()),
            ("LICENSE", b"made-up-token-51c0ffee"),
            ("license.txt", b"Licensed to Acme\n8273-6451-9928-3746"),
            ("license.txt", with_key.as_bytes()),
            ("LICENSE.acme", encoded.as_bytes()),
            ("license-manager", b"\x7fELF\0\0Copyright"),
            ("customers.txt", b"alice opensesame\nbob swordfish"),
        ];
        for (name, bytes) in cases {
            assert!(!is_licence_text(name, bytes), "{name}: {}", String::from_utf8_lossy(bytes));
        }
    }
}
