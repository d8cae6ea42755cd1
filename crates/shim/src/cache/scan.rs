//! Reads sources and headers for the headers that they look for, and for inputs that no compiler lists.
//!
//! Conditions are not evaluated, so this finds more than a compiler would look for, and never less.

use std::collections::BTreeSet;

use memchr::{memchr, memchr_iter, memchr3, memmem};

use super::{
    Uncached,
    macros::{Asked, Macros, header_name, is_word_letter, split_word},
};

/// What the files of one compile look for.
#[derive(Default)]
pub(super) struct Scan {
    /// Header names, as they are written.
    pub(super) names: BTreeSet<String>,
    /// Those that `__has_include` is asked about.
    pub(super) asked: BTreeSet<Asked>,
    /// What follows each `#include` that takes its name from a macro.
    pub(super) computed_includes: Vec<String>,
    /// Whether `__DATE__` and `__TIME__` are the real ones.
    has_live_clock: bool,
    macros: Macros,
}

impl Scan {
    pub(super) fn new(has_live_clock: bool) -> Self {
        Self { has_live_clock, ..Self::default() }
    }

    /// Fails with what the file has that cannot be followed.
    pub(super) fn read(&mut self, bytes: &[u8]) -> Result<(), &'static str> {
        // A byte-order mark switches this to UTF-16, which cl reads.
        let text = encoding_rs::UTF_8.decode(bytes).0;
        let (code, strings) = without_comments(&join_lines(&text));
        let has = |word: &str| memmem::find(code.as_bytes(), word.as_bytes()).is_some();
        if has("__TIMESTAMP__") || (self.has_live_clock && (has("__DATE__") || has("__TIME__"))) {
            return Err("a macro for the time");
        }
        if has("__has_embed(") || has("__has_embed (") {
            return Err("`#embed`");
        }
        // These are older spellings of `#`, and of the backslash that joins lines.
        if has("??/\n") || (["%:", "??="].iter().any(|mark| has(mark)) && code.lines().any(is_respelt_directive)) {
            return Err("a digraph or trigraph in a directive");
        }
        [&code, &strings].into_iter().try_for_each(|text| refuse_assembler_inputs(&text.to_ascii_lowercase()))?;
        for at in memchr_iter(b'#', code.as_bytes()) {
            if code[..at]
                .trim_end_matches([' ', '\t', '\x0b', '\x0c'])
                .chars()
                .next_back()
                .is_none_or(|end| "\r\n".contains(end))
            {
                let rest = &code[at + 1..];
                self.directive(&rest[..memchr::memchr2(b'\n', b'\r', rest.as_bytes()).unwrap_or(rest.len())])?;
            }
        }
        Ok(())
    }

    fn directive(&mut self, line: &str) -> Result<(), &'static str> {
        let (name, rest) = split_word(line.trim_start());
        match (name, header_name(rest.trim_start())) {
            ("embed", _) => return Err("`#embed`"),
            // Objective-C imports headers. cl imports type libraries and assemblies.
            ("import" | "using", Some(file)) if !file.ends_with(".h") => return Err("`#import` or `#using`"),
            ("include" | "include_next" | "import", Some(file)) => drop(self.names.insert(file.to_owned())),
            ("include" | "include_next" | "import", None) => self.computed_includes.push(rest.to_owned()),
            ("define", _) => self.macros.define(rest),
            ("if" | "elif", _) => self.macros.test(rest),
            _ => {}
        }
        Ok(())
    }

    /// Adds the names that only macros tell. Call it after the last file.
    pub(super) fn finish(&mut self) -> Result<(), Uncached> {
        self.names.extend(self.macros.names_behind(&self.computed_includes).into_iter().map(Into::into));
        match self.macros.names_asked_about() {
            Ok(asked) => self.asked = asked,
            Err(question) => return Uncached::because(format!("the header in `{question}` cannot be told")),
        }
        self.names.extend(self.asked.iter().map(|asked| asked.name.clone()));
        Ok(())
    }
}

fn is_respelt_directive(line: &str) -> bool {
    ["%:", "??="].iter().any(|mark| line.trim_start().starts_with(mark))
}

/// A backslash at the end of a line joins the next one to it.
fn join_lines(text: &str) -> String {
    let (mut joined, mut from) = (String::with_capacity(text.len()), 0);
    for at in memchr_iter(b'\\', text.as_bytes()) {
        if let Some(next) = text[at + 1..].trim_start_matches([' ', '\t', '\r']).strip_prefix('\n') {
            joined.push_str(&text[from..at]);
            from = text.len() - next.len();
        }
    }
    joined + &text[from..]
}

/// The text with a space for each comment, and its strings' contents as the compiler would join them.
fn without_comments(text: &str) -> (String, String) {
    let (mut code, mut strings, mut rest) = (String::with_capacity(text.len()), String::new(), text);
    let mut end_of_string = 0;
    while let Some(at) = memchr3(b'/', b'"', b'\'', rest.as_bytes()) {
        code.push_str(&rest[..at]);
        rest = &rest[at..];
        let end_of = |mark: &str, from: usize| {
            memmem::find(&rest.as_bytes()[from..], mark.as_bytes()).map_or(rest.len(), |at| from + at + mark.len())
        };
        let line = &rest[..memchr(b'\n', rest.as_bytes()).unwrap_or(rest.len())];
        let length = match rest.as_bytes() {
            [b'/', kind @ (b'/' | b'*'), ..] if !is_in_header_name(&code) && !is_in_message(&code) => {
                rest = &rest[if *kind == b'/' { line.len() } else { end_of("*/", 2) }..];
                code.push(' ');
                continue;
            }
            [b'"', ..] => {
                let length = match line.split_once('(').filter(|_| starts_raw_string(&code)) {
                    Some((delimiter, _)) => end_of(&format!("){}\"", &delimiter[1..]), delimiter.len()),
                    None => quoted_length(line).unwrap_or(line.len()),
                };
                if !code[end_of_string..].trim_start().is_empty() {
                    strings.push(';');
                }
                strings.push_str(rest[1..length].strip_suffix('"').unwrap_or_default());
                end_of_string = code.len() + length;
                length
            }
            [b'\'', ..] if last_word(&code).starts_with(|letter: char| letter.is_ascii_digit()) => {
                // It separates digits, and the next group may start with a letter.
                line[1..].find(|letter| !is_word_letter(letter) && letter != '\'').map_or(line.len(), |end| end + 1)
            }
            [b'\'', ..] => quoted_length(line).unwrap_or(line.len()),
            _ => 1,
        };
        code.push_str(&rest[..length]);
        rest = &rest[length..];
    }
    (code + rest, strings)
}

/// As after `#include <sys`, where `//` starts no comment.
fn is_in_header_name(code: &str) -> bool {
    let word = code.rsplit(|letter: char| letter.is_ascii_whitespace()).next().unwrap_or_default();
    let line = || code.rsplit('\n').next().unwrap_or_default();
    word.rsplit_once('<')
        .is_some_and(|(_, name)| !name.contains('>') && line().contains('#') && line().contains("include"))
}

/// clang takes the rest of such a line as it is, and gcc finds comments in it. Leaving a comment in hides nothing.
fn is_in_message(code: &str) -> bool {
    let line = &code[memchr::memrchr(b'\n', code.as_bytes()).map_or(0, |end| end + 1)..];
    line.trim_start()
        .strip_prefix('#')
        .is_some_and(|rest| ["error", "warning"].contains(&split_word(rest.trim_start()).0))
}

fn starts_raw_string(code: &str) -> bool {
    ["R", "LR", "uR", "UR", "u8R"].contains(&last_word(code))
}

fn last_word(code: &str) -> &str {
    code.rsplit(|letter| !is_word_letter(letter)).next().unwrap_or_default()
}

/// The length of the string or character that `line` starts with.
fn quoted_length(line: &str) -> Option<usize> {
    let mut bytes = line.bytes().enumerate();
    let (_, quote) = bytes.next()?;
    while let Some((at, byte)) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            _ if byte == quote => return Some(at + 1),
            _ => {}
        }
    }
    None
}

/// The files of inline assembly are read by the assembler, which no dependency list covers.
fn refuse_assembler_inputs(text: &str) -> Result<(), &'static str> {
    if memmem::find(text.as_bytes(), b"incbin").is_some() {
        return Err("`.incbin`");
    }
    let is_directive = |at: usize| {
        let (before, after) = (&text[..at], &text[at + ".include".len()..]);
        let follows_name = before.ends_with(|letter| is_word_letter(letter) || ")]".contains(letter))
            && !before.ends_with("\\n")
            && !before.ends_with("\\t");
        let starts_file = |letter: char| "\"\\#;%".contains(letter) || is_word_letter(letter);
        !follows_name && !after.starts_with(is_word_letter) && after.trim_start().chars().next().is_none_or(starts_file)
    };
    if memmem::find_iter(text.as_bytes(), b".include").any(is_directive) { Err("`.include`") } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(text: &str) -> Result<String, String> {
        let mut scan = Scan::default();
        scan.read(text.as_bytes())?;
        scan.finish().map_err(|Uncached(reason)| reason)?;
        Ok(Vec::from_iter(scan.names).join(" ") + if scan.computed_includes.is_empty() { "" } else { " ?" })
    }

    #[test]
    fn directives_are_found_however_they_are_written() {
        let cases = [
            ("\u{feff}#include <a.h>\r\n  # include_next \"b c.h\" // \"d.h\"", "a.h b c.h"),
            ("/* x\n*/ #/**/inc\\\nlude<a//b.h>\n// #include <no.h>\n/* #embed */", "a//b.h"),
            ("char c = '\"', *s = \"/*\";\n#include <a.h>\nint n = 1'000; // it's\n#include <b.h>", "a.h b.h"),
            ("auto s = R\"x(\n\" /* )\" )x\";\n#include <a.h>\n#error don't\n#include <b.h>", "a.h b.h"),
            ("#if 0\nDon't use a/*.h\n#include <a.h>\nit's b/*.h, isn't it\n#endif\n#include <b.h>", "a.h b.h"),
            ("#warning see a/*.h\n#include <a.h>\nint n = 0x1'ff'ff; /*\n#include <no.h> */", "a.h"),
            ("#define H <a.h>\n#include H", "a.h ?"),
            ("set.include(key); o.include_self = o[0].include; puts(\"a.include\"); // .incbin \"x\"", ""),
        ];
        for (text, expected) in cases {
            assert_eq!(names(text).as_deref(), Ok(expected), "{text}");
        }
    }

    #[test]
    fn has_include_is_followed_through_macros() {
        let text = "#ifndef __has_include\n#define __has_include(x) 0\n#endif\n#define ASK(x) (__has_include(x))\n\
            #define ALSO ASK\n#define NAME OTHER\n#define OTHER \"c.h\"\n#define HAVE_D __has_include_next ( <d.h> )\n\
            #if defined(__has_include) && defined ASK && __has_include(<a.h>)\n#elif ALSO(\"b.h\") || ASK(NAME) || ASK(UNSET)";
        assert_eq!(names(text).unwrap(), "a.h b.h c.h d.h");
    }

    #[test]
    fn what_cannot_be_followed_is_refused() {
        let cases = [
            ("__asm__(\".inc\" /**/ \"bin \\\"a\\\"\");", ".incbin"),
            ("asm(\"x:\\n\\t.INCLUDE \\\"a\\\"\");", ".include"),
            ("#define USE(f) asm(\".include \" #f)", ".include"),
            ("char a[] = {\n#embed \"a\"\n};", "#embed"),
            ("#import <a.tlb>", "#import"),
            ("char *t = __TIMESTAMP__;", "time"),
            (" %:if __has_include(<a.h>)", "digraph"),
            ("int a;\n??=embed \"a\"", "trigraph"),
            ("#define TEXT(x) #x\n#if __has_include(TEXT(a.h))", "__has_include(TEXT(a.h))"),
            ("#define ASK(x) __has_include(<x.h>)\n#if ASK(a)", "<x.h>"),
            ("#define DIR a\n#define NAME <DIR/b.h>\n#if __has_include(NAME)", "NAME"),
            ("#define HAS(a, b) __has_include(a) || __has_include(b)\n#if HAS(<a.h>, <b.h>)", "(b)"),
            ("#define CALL(f) f(<a.h>)\n#if CALL(__has_include)", "CALL"),
        ];
        for (text, expected) in cases {
            assert!(names(text).is_err_and(|reason| reason.contains(expected)), "{text}: {:?}", names(text));
        }
    }
}
