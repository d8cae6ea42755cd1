//! Finds a password in the addresses of a patch or another published file, even if this machine does not know it.

use super::{
    addresses::{Login, Place, logins},
    heuristics::{could_be_secret, is_example},
    index_settings::is_settings_file,
    values,
};

/// The number of the first line that has a password or a token in an address.
pub(super) fn first_line_with_password(text: &str) -> Option<usize> {
    let is_patch = text.lines().any(|line| line.starts_with("@@ "));
    // The text above a patch's first file only describes it.
    let mut path = is_patch.then_some("");
    let position = text.lines().position(|line| {
        path = line.strip_prefix("+++ ").and_then(|rest| rest.split('\t').next()).or(path);
        if !line.contains("://") {
            return false;
        }
        let is_of_source = is_patch && line.starts_with([' ', '-']);
        let counts = |login: &Login, is_in_comment: bool| {
            let is_of_tests = path.is_some_and(|path| is_example(path) || path.contains("/test_"));
            let is_of_build = !is_of_tests && path.is_none_or(|path| is_settings_file(path) || is_build_script(path));
            let is_token = login.looks_generated() && (login.opens_remote_web_server() || !is_of_tests);
            let is_added_login = is_of_build && !is_of_source && !is_in_comment && login.opens_remote_web_server();
            match login.place {
                Place::Path => path.is_some_and(is_settings_file) && !is_in_comment,
                _ => is_token || is_added_login,
            }
        };
        let has_one = |text, is_in_comment| {
            let could_be_real = |login: &Login| {
                !login.is_public_or_blank() && !login.is_for_local_server() && could_be_secret(&login.spellings()[0])
            };
            logins(text).filter(could_be_real).any(|login| counts(&login, is_in_comment))
        };
        has_one(line, true) || has_one(values::before_comment(line.trim_start_matches('+').trim()), false)
    });
    position.map(|index| index + 1)
}

/// Outside build scripts and settings files, a plain password is an example in a document or a comment.
fn is_build_script(path: &str) -> bool {
    let endings = ["CMakeLists.txt", "Makefile", "Dockerfile", ".cmake", ".sh", ".bat", ".ps1"];
    endings.iter().any(|ending| path.ends_with(ending))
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
            ("CMakeLists.txt", "+GIT_REPOSITORY https://me:plain-words@packages.test/a", true),
            ("a.py", "-connect('postgresql://me:made0up0token0value@database.test/')", true),
            ("a.py", "--i https://made0up0token0value@packages.test/", true),
            ("README.md", " Open http://localhost:8888/?token=51c0ffee51c0ffee", false),
            ("a.cu", "+// Set https://me:some-password@proxy.test/", false),
            ("a.py", " Use `https://me:some-password@packages.test/`.", false),
            ("a.py", "-DSN = 'https://51c0ffee51c0ffee@errors.test/1'", false),
            ("setup.py", "+# -i https://me:some-password@packages.test/", false),
            ("setup.py", "+url = f'https://{self.name}:{self.sha256_of_login}@packages.test/?token={quote(a)}'", false),
            (
                "setup.py",
                "+Open `https://packages.test/?token=<token>`, or https://packages.test/?token=$TOKEN_2.",
                false,
            ),
            ("setup.py", "+url = 'http://me:development@127.0.0.1:8080/'", false),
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
