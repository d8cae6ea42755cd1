//! Reads sources and headers for the headers that they look for, and for inputs that no compiler lists.
//!
//! Conditions are not evaluated, so this finds more than a compiler would look for, and never less.

use std::collections::BTreeSet;

use memchr::{memchr_iter, memmem};

use super::{
    Uncached,
    assembly::{AssemblyCheck, Suspicion, refuse_directives},
    macros::{Asked, Macros, header_name, split_word},
    text::{join_lines, without_comments},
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
    /// The words that a pasted name in one of those is made of.
    pub(super) pieces: BTreeSet<String>,
    /// `None` where the assembler lists its own files.
    suspicion: Option<Suspicion>,
    /// Whether `__DATE__` and `__TIME__` are the real ones.
    has_live_clock: bool,
    macros: Macros,
}

impl Scan {
    pub(super) fn new(has_live_clock: bool, check: &AssemblyCheck) -> Self {
        let suspicion = (!matches!(check, AssemblyCheck::NotNeeded)).then(Suspicion::default);
        Self { has_live_clock, suspicion, ..Self::default() }
    }

    /// Fails with what the file has that cannot be followed.
    pub(super) fn read(&mut self, bytes: &[u8], is_projects: bool) -> Result<(), &'static str> {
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
        [&code, &strings].into_iter().try_for_each(|text| refuse_directives(&text.to_ascii_lowercase()))?;
        if let Some(suspicion) = &mut self.suspicion {
            suspicion.read(&code, &strings, is_projects);
        }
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
        self.pieces = self.macros.pieces_behind(&self.computed_includes);
        match self.macros.names_asked_about() {
            Ok(asked) => self.asked = asked,
            Err(question) => return Uncached::because(format!("the header in `{question}` cannot be told")),
        }
        self.names.extend(self.asked.iter().map(|asked| asked.name.clone()));
        Ok(())
    }

    /// Whether macros could put an assembler's directive together. Call it after the last file.
    pub(super) fn may_hide_directive(&self) -> bool {
        self.suspicion.as_ref().is_some_and(|suspicion| suspicion.is_raised(&self.macros))
    }
}

fn is_respelt_directive(line: &str) -> bool {
    ["%:", "??="].iter().any(|mark| line.trim_start().starts_with(mark))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(text: &str) -> Result<String, String> {
        let mut scan = Scan::default();
        scan.read(text.as_bytes(), true)?;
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
    fn a_pasted_name_is_known_by_its_pieces() {
        let text = "#define S(x) #x\n#define CAT(x, y) x##y\n#define DIR_A sub\n#define OTHER no\n\
                    #define PLAIN <p.h>\n#include PLAIN\n#include S(../CAT(DIR_, A)/c.h)";
        let mut scan = Scan::default();
        scan.read(text.as_bytes(), true).unwrap();
        scan.finish().unwrap();
        assert_eq!(Vec::from_iter(scan.pieces).join(" "), ".. A CAT DIR_ S c h sub");
    }

    #[test]
    fn only_assembly_that_the_project_can_shape_raises_suspicion() {
        let system = "#define NAME(x) #x\n#define REDIRECT(f, x) f __asm__(NAME(x))\nint g() __asm__(NAME(HOOK));";
        let cases = [
            ("int f() { asm volatile(\"nop\"); return NAME(a)[0]; }", false),
            ("#define CAT(x, y) x##y\nint CAT(a, b);", false),
            ("asm(TEXT);", true),
            ("#define A asm", true),
            ("int REDIRECT(f(), g);", true),
            ("#define HOOK other", true),
            ("#define CAT(x, y) x##y\nCAT(as, m)(TEXT);", true),
            ("char *start = \".inc\";", true),
        ];
        for (text, expected) in cases {
            let mut scan = Scan::new(false, &AssemblyCheck::Impossible);
            scan.read(text.as_bytes(), true).and_then(|()| scan.read(system.as_bytes(), false)).unwrap();
            assert_eq!(scan.may_hide_directive(), expected, "{text}");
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
