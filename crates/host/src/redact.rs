//! Keeps credentials out of messages.

/// Removes `user:password@` from every URL in `text`.
pub fn redact(text: &str) -> String {
    let mut clean = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(scheme_end) = rest.find("://") {
        let (before, after) = rest.split_at(scheme_end + "://".len());
        clean.push_str(before);
        let authority = after.split(|c: char| c.is_whitespace() || "/?#".contains(c)).next().unwrap_or_default();
        // The last `@`, because people leave those in a password unescaped.
        rest = authority.rfind('@').map_or(after, |at| &after[at + 1..]);
    }
    clean + rest
}

#[cfg(test)]
mod tests {
    use super::redact;

    #[test]
    fn removes_credentials_and_nothing_else() {
        assert_eq!(redact("a https://u:p@ss@h/x and ssh://token@h:22"), "a https://h/x and ssh://h:22");
        for text in ["https://h/a@b", "https://h?mail=a@b", "see https://h or a@b", "git@h:a/b", "é://", ""] {
            assert_eq!(redact(text), text);
        }
    }
}
