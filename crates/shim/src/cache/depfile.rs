//! Make's dependency files, and clang's list of the headers that it entered.

/// What the first rule depends on.
pub(crate) fn parse(text: &str) -> Vec<String> {
    let joined = text.replace("\\\r\n", " ").replace("\\\n", " ");
    let rule = joined.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
    // A drive's colon has no space after it.
    let needed = rule.split_once(": ").map_or("", |(_, needed)| needed);
    let words = needed.replace("\\ ", "\0");
    words.split_whitespace().map(|word| word.replace('\0', " ").replace("\\#", "#").replace("$$", "$")).collect()
}

pub(crate) fn write(target: &str, needed: &[String]) -> String {
    let escape = |path: &str| path.replace('$', "$$").replace('#', "\\#").replace(' ', "\\ ");
    needed.iter().fold(format!("{}:", escape(target)), |text, path| text + " \\\n " + &escape(path)) + "\n"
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
        let paths = ["a b.c", "C:/Program Files/x#1.h", "$y.h"].map(String::from);
        assert_eq!(parse(&write("C:/o ne.o", &paths)), paths);
    }

    #[test]
    fn reads_nvccs_spacing_and_leaves_out_phony_rules() {
        assert_eq!(parse("k.o : k.cu \\\r\n    /usr/x.h\r\n/usr/x.h:\r\n"), ["k.cu", "/usr/x.h"]);
        assert_eq!(parse_clang_list("C:\\\\sdk/x.h\r\n./y.h\n"), [r"C:\sdk/x.h", "./y.h"]);
    }
}
