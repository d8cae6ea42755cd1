//! Make's dependency files, and clang's list of the headers that it entered.

use camino::Utf8PathBuf;

/// What the first rule depends on.
pub(crate) fn parse(text: &str) -> Vec<String> {
    let joined = text.replace("\\\r\n", " ").replace("\\\n", " ");
    let rule = joined.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
    // A drive's colon has no space after it.
    let needed = rule.split_once(": ").map_or("", |(_, needed)| needed);
    let words = needed.replace("\\ ", "\0");
    words.split_ascii_whitespace().map(|word| word.replace('\0', " ").replace("\\#", "#").replace("$$", "$")).collect()
}

pub(crate) fn escape(path: &str) -> String {
    path.replace('$', "$$").replace('#', "\\#").replace(' ', "\\ ")
}

/// A dependency file that the project asked the compiler for.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Depfile {
    pub(crate) path: Utf8PathBuf,
    /// As make is to read them.
    pub(crate) targets: Vec<String>,
    /// `-MP`: an empty rule for each header, so that make goes on when one is deleted.
    pub(crate) has_header_rules: bool,
}

impl Depfile {
    /// `needed` starts with the source.
    pub(crate) fn text(&self, needed: &[String]) -> String {
        let targets = self.targets.join(" ");
        let rule = needed.iter().fold(format!("{targets}:"), |text, path| text + " \\\n " + &escape(path)) + "\n";
        let headers = needed.iter().skip(1).filter(|_| self.has_header_rules);
        headers.fold(rule, |text, path| text + &escape(path) + ":\n")
    }
}

/// One path on each line, with backslashes and quotes escaped.
pub(crate) fn parse_clang_list(text: &str) -> Vec<String> {
    text.lines().filter(|line| !line.is_empty()).map(|line| line.replace(r"\\", r"\").replace("\\\"", "\"")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn odd_paths_survive() {
        let paths = ["a b.c", "C:/Program Files/x#1.h", "wide\u{3000}space.h", "$y.h"].map(String::from);
        let depfile = Depfile { path: "".into(), targets: vec![escape("C:/o ne.o")], has_header_rules: true };
        assert_eq!(parse(&depfile.text(&paths)), paths);
        assert!(depfile.text(&paths).ends_with("x\\#1.h:\nwide\u{3000}space.h:\n$$y.h:\n"));
    }

    #[test]
    fn reads_nvccs_spacing_and_leaves_out_phony_rules() {
        assert_eq!(parse("k.o : k.cu \\\r\n    /usr/x.h\r\n/usr/x.h:\r\n"), ["k.cu", "/usr/x.h"]);
        assert_eq!(parse_clang_list("C:\\\\sdk/x.h\r\n./y.h\n"), [r"C:\sdk/x.h", "./y.h"]);
    }
}
