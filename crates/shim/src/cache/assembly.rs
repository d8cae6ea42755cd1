//! Inline assembly that reads a file, with `.incbin` or `.include`. No compiler's list of headers has that file.
//!
//! The GNU assembler lists its own files. clang's cannot, so there the preprocessed text is searched, since macros may
//! put a directive together. That takes another run of the preprocessor, which [`Suspicion`] spares most compiles.

use std::collections::BTreeSet;

use memchr::memmem;
use spokeshave_host::Invocation;

use super::{
    Uncached,
    macros::{Macros, is_made_of, is_word_letter, split_word, words},
    text::literal_at_start,
};

const KEYWORDS: [&str; 3] = ["asm", "__asm", "__asm__"];
const QUALIFIERS: [&str; 7] = ["volatile", "__volatile", "__volatile__", "inline", "__inline", "__inline__", "goto"];
const DIRECTIVES: [&str; 2] = ["incbin", "include"];

/// How a compile is shown to have read no file through its assembler.
pub(crate) enum AssemblyCheck {
    /// The assembler lists its files, or has no such directives.
    NotNeeded,
    /// This command prints the preprocessed text.
    Preprocess(Invocation),
    /// Nothing can show it.
    Impossible,
}

impl AssemblyCheck {
    /// Call it for a compile that [`Suspicion`] could not clear.
    pub(super) fn run(&self) -> Result<(), Uncached> {
        let output = match self {
            Self::NotNeeded => return Ok(()),
            Self::Preprocess(command) => Some(command.output()?).filter(spokeshave_host::Output::success),
            Self::Impossible => None,
        };
        let Some(output) = output else { return Uncached::because("macros write its inline assembly") };
        let code = String::from_utf8_lossy(&output.stdout);
        match statements(&code).any(|(_, template)| matches!(template, Template::Computed | Template::MayRead)) {
            true => Uncached::because("its inline assembly may read a file"),
            false => Ok(()),
        }
    }
}

/// Whether the text of a compile's files leaves room for a directive that macros put together.
#[derive(Default)]
pub(super) struct Suspicion {
    is_raised: bool,
    /// The words in the project's files, and whether those paste any together.
    own_words: BTreeSet<String>,
    has_pasting: bool,
    own_macros: BTreeSet<String>,
    /// Other people's statements whose text comes from macros. The C library has many, which name symbols.
    computed_elsewhere: Vec<String>,
}

impl Suspicion {
    /// `code` has no comments, and `strings` are its strings' contents.
    pub(super) fn read(&mut self, code: &str, strings: &str, is_projects: bool) {
        self.is_raised = self.is_raised || has_part_of_directive(strings);
        if self.is_raised {
            return;
        }
        for (statement, template) in statements(code) {
            match template {
                Template::Harmless => {}
                Template::Absent if !is_projects => {}
                Template::Computed if !is_projects => self.computed_elsewhere.push(statement.to_owned()),
                _ => self.is_raised = true,
            }
        }
        if is_projects && !self.is_raised {
            self.has_pasting |= code.contains("##");
            let mut previous = "";
            for (_, word) in words(code) {
                if !self.own_words.contains(word) {
                    self.own_words.insert(word.to_owned());
                }
                self.own_macros.extend((previous == "define").then(|| word.to_owned()));
                previous = word;
            }
        }
    }

    /// Call it after the last file.
    pub(super) fn is_raised(&self, macros: &Macros) -> bool {
        if self.is_raised {
            return true;
        }
        let used = macros.bodies_behind(self.own_words.iter().map(String::as_str));
        let has_pasting = self.has_pasting || used.iter().any(|body| body.contains("##"));
        let elsewhere = || self.computed_elsewhere.iter().map(String::as_str);
        let mut texts_elsewhere = elsewhere().chain(macros.bodies_behind(elsewhere()));
        used.iter().any(|body| statements(body).any(|(_, template)| template != Template::Harmless))
            || (has_pasting
                && KEYWORDS
                    .iter()
                    .any(|keyword| !self.own_words.contains(*keyword) && is_made_of(keyword, &self.own_words)))
            || texts_elsewhere.any(|text| words(text).any(|(_, word)| self.own_macros.contains(word)))
    }
}

/// The text that an `asm` statement gives the assembler.
#[derive(Debug, PartialEq)]
enum Template {
    Harmless,
    MayRead,
    /// It is more than string literals.
    Computed,
    /// No parenthesis follows the keyword, which may be part of a macro, a string or a path.
    Absent,
}

/// Each `asm` keyword, with the text from there to the next `;` or line.
fn statements(code: &str) -> impl Iterator<Item = (&str, Template)> {
    memmem::find_iter(code.as_bytes(), b"asm").filter_map(|at| {
        let start = code[..at].trim_end_matches(is_word_letter).len();
        let (word, rest) = split_word(&code[start..]);
        let end = memchr::memchr2(b';', b'#', rest.as_bytes()).unwrap_or(rest.len());
        KEYWORDS.contains(&word).then(|| (&rest[..end], template(rest)))
    })
}

fn template(after_keyword: &str) -> Template {
    let mut rest = after_keyword.trim_start();
    while QUALIFIERS.contains(&split_word(rest).0) {
        rest = split_word(rest).1.trim_start();
    }
    let Some(mut rest) = rest.strip_prefix('(') else { return Template::Absent };
    let mut text = String::new();
    while let Some((contents, after)) = literal_at_start(rest.trim_start()) {
        text.push_str(contents);
        rest = after;
    }
    let text = text.to_ascii_lowercase();
    let has_coded_letter = text
        .split('\\')
        .skip(1)
        .any(|escape| escape.starts_with(|letter: char| letter.is_ascii_digit() || "xuo".contains(letter)));
    match rest.trim_start().starts_with([':', ')']) {
        false => Template::Computed,
        true if has_coded_letter || has_part_of_directive(&text) || refuse_directives(&text).is_err() => {
            Template::MayRead
        }
        true => Template::Harmless,
    }
}

/// Whether a directive's name breaks off, as `.inc` does. An operand or an assembler's macro could complete it.
fn has_part_of_directive(text: &str) -> bool {
    memchr::memchr_iter(b'.', text.as_bytes()).any(|at| {
        let (before, (name, after)) = (&text[..at], split_word(&text[at + 1..]));
        let is_escape = |text: &str| ["\\n", "\\t"].iter().any(|escape| text.starts_with(escape));
        let starts_word = !before.ends_with(|letter| is_word_letter(letter) || letter == '.')
            || before.get(before.len().saturating_sub(2)..).is_some_and(is_escape);
        let is_completed = !name.is_empty() || (after.starts_with(['%', '{', '\\']) && !is_escape(after));
        starts_word && is_completed && DIRECTIVES.iter().any(|whole| whole.starts_with(&name.to_ascii_lowercase()))
    })
}

/// Fails with the directive that lower-case `text` spells out.
pub(super) fn refuse_directives(text: &str) -> Result<(), &'static str> {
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
    use super::{Template::*, *};

    #[test]
    fn a_template_is_harmless_only_if_it_is_all_there() {
        let cases = [
            (r#"asm volatile("v_mov_b32 %0, 1\n\t.p2align 4" "x.i" : "=v"(a));"#, Harmless),
            (r#"int f() __asm__ ("" "g");"#, Harmless),
            (r#"asm(R"x(nop ")x");"#, Harmless),
            (r#"asm(".inc" "bin \"a\"");"#, MayRead),
            (r#"asm(".\151ncbin \"a\"");"#, MayRead),
            (r#"asm("nop\n.inc%c0 \"a\"" :: "i"(b));"#, MayRead),
            (r#"asm(".macro m a\n.\\a \"t\"\n.endm");"#, MayRead),
            (r#"asm(".data\n" EMBED(a));"#, Computed),
            ("#define ASM __asm__\n", Absent),
        ];
        for (code, expected) in cases {
            assert_eq!(Vec::from_iter(statements(code).map(|(_, template)| template)), [expected], "{code}");
        }
        assert_eq!(statements("plasma(x); asm_(y);").count(), 0);
    }
}
