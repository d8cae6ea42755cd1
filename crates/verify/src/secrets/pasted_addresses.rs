//! Finds a password in the addresses of a patch or another published file, even if this machine does not know it.

use super::{
    addresses::{Login, Place, logins},
    heuristics::{could_be_secret, is_example},
    index_settings::is_settings_file,
    values,
};

/// The number of the first line that has one.
pub(super) fn first_line_with_password(text: &str) -> Option<usize> {
    let is_patch = text.lines().any(|line| line.starts_with("@@ "));
    // The text above a patch's first file describes it, as a document would.
    let (mut is_illustration, mut is_settings) = (is_patch, false);
    let position = text.lines().position(|line| {
        if let Some(path) = line.strip_prefix("+++ ").and_then(|rest| rest.split('\t').next()) {
            is_illustration = is_example(path) || is_test_or_document(path);
            is_settings = is_settings_file(path);
        }
        let is_of_source = is_patch && line.starts_with([' ', '-']);
        let counts = |login: &Login, is_in_comment: bool| {
            let (is_random, is_remote) = (login.looks_generated(), login.opens_remote_web_server());
            match login.place {
                // The author cannot change the source's own lines, which have examples and public keys.
                Place::Password if is_of_source => is_random && is_remote,
                Place::User if is_of_source => login.scheme.starts_with("git+"),
                _ if is_of_source => false,
                Place::Path => is_settings && !is_in_comment,
                _ if is_illustration => is_random && is_remote,
                _ => is_random || (is_remote && !is_in_comment),
            }
        };
        let has_one = |text, is_in_comment| {
            let could_be_real = |login: &Login| !login.is_badge_or_blank() && could_be_secret(&login.spellings()[0]);
            logins(text).filter(could_be_real).any(|login| counts(&login, is_in_comment))
        };
        has_one(line, true) || has_one(values::before_comment(line.trim_start_matches('+').trim()), false)
    });
    position.map(|index| index + 1)
}

fn is_test_or_document(path: &str) -> bool {
    path.contains("/test_") || [".md", ".rst"].iter().any(|ending| path.ends_with(ending))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_has_a_password_if_it_adds_one_or_repeats_a_random_looking_one() {
        let cases = [
            ("setup.py", "+-i https://me:plain-words@packages.test/", true),
            ("setup.py", "+['https://me:plain-words@packages.test/','http://localhost/']", true),
            ("setup.py", "+a @ git+https://made0up0token0value@packages.test/a", true),
            ("setup.py", "-a @ git+https://made0up0token0value:x-oauth-basic@packages.test/a", true),
            ("setup.py", "+# a @ git+ssh://me:made0up0token0value@packages.test/a", true),
            ("README.md", " -i https://me:made0up0token0value@packages.test/", true),
            ("tests/a.py", "+get('https://packages.test/?token=made0up0token0value')", true),
            ("environment.yml", "+- https://packages.test/t/51c0ffee51c0ffee/me", true),
            ("a.py", " Use `https://me:some-password@packages.test/`.", false),
            ("a.py", "-DSN = 'https://51c0ffee51c0ffee@errors.test/1'", false),
            ("a.py", "+# -i https://me:some-password@packages.test/", false),
            ("a.py", "+url = f'https://{self.name}:{self.sha256_of_login}@packages.test/?token={quote(a)}'", false),
            ("a.py", "+Open `https://packages.test/?token=<token>`, or https://packages.test/?token=$TOKEN_2.", false),
            ("a.py", "+url = 'http://me:development@127.0.0.1:8080/'", false),
            ("a.py", "+url = 'mongodb://somebody%40mail.test@database.test/'", false),
            ("a.py", "+See https://forum.test/t/fix-for-commit-1a2b3c4d/789", false),
            ("README.md", "+[![Tests](https://badges.test/a.svg?token=51c0ffee51c0ffee)](https://ci.test/)", false),
            ("README.md", "+pip install -i https://me:some-password@packages.test/", false),
            ("tests/a.py", "+get('https://packages.test/?token=secret123')", false),
            ("tests/a.py", "+connect('mongodb://me:made0up0token0value@database.test/')", false),
        ];
        for (file, line, has_one) in cases {
            let patch = format!("+++ b/{file}\n@@ -1 +1 @@\n{line}");
            assert_eq!(first_line_with_password(&patch), has_one.then_some(3), "{line}");
        }
    }
}
