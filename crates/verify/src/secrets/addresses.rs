//! Finds the passwords and tokens in addresses.

use std::net::IpAddr;

use percent_encoding::percent_decode_str;

use super::{
    heuristics::{could_be_secret, is_credential, looks_generated, names_credential},
    values,
};

/// `testserver` is the host name of Django's test client.
const LOCAL_HOSTS: [&str; 3] = ["localhost", "host.docker.internal", "testserver"];
const BADGES: [&str; 3] = [".svg?", ".png?", "//img.shields.io/"];

/// The passwords and tokens in a text's addresses, both as written and decoded.
pub(super) fn in_addresses(text: &str) -> impl Iterator<Item = String> {
    let addresses = text.split("://").skip(1).filter_map(|rest| rest.split([' ', '\t', '\r', '\n', '"', '\'']).next());
    let written = addresses.flat_map(|address| {
        let account = address.split('/').next().and_then(|server| server.rsplit_once('@')).map_or("", |(own, _)| own);
        // A reference such as `{env:USER}` has a colon of its own.
        let mut is_in_braces = false;
        let ends_user = |letter| {
            is_in_braces = letter == '{' || (is_in_braces && letter != '}');
            letter == ':' && !is_in_braces
        };
        let (user, password) = account.split_once(ends_user).unwrap_or((account, ""));
        // GitHub and others take a token in the place of the user's name.
        let token = Some(user).filter(|user| !could_be_secret(password) && looks_generated(user));
        // An account's name is often in the path too.
        let token = token.filter(|user| address.matches(user).count() == 1);
        let pairs = address.split(['?', '&']).skip(1).filter_map(|pair| pair.split_once('='));
        let in_query = pairs.filter(|(name, value)| is_credential(name, value)).map(|(_, value)| value);
        // conda's channels have theirs in the path, where forums and chats have the words of a title.
        let in_path = address.split("/t/").nth(1).and_then(|rest| rest.split('/').next());
        let in_path = in_path.filter(|text| looks_generated(text) && text.split('-').any(is_no_word));
        in_query.chain(token).chain(in_path).chain([password])
    });
    written.flat_map(|text| [text.to_owned(), percent_decode_str(text).decode_utf8_lossy().into_owned()])
}

/// Whether one part of a text with dashes is random, as the longer parts of a UUID are.
fn is_no_word(part: &str) -> bool {
    // A date has eight digits too.
    let shortest = if part.bytes().all(|byte| byte.is_ascii_digit()) { 12 } else { 8 };
    looks_generated(part) || (part.len() >= shortest && part.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// The passwords that would open another machine's web server. They count even if a person has chosen them.
pub(super) fn web_passwords(text: &str) -> impl Iterator<Item = String> {
    let is_badge = |word: &str| BADGES.iter().any(|part| word.contains(part));
    let addresses = text.split_whitespace().filter(move |word| is_remote_web_server(word) && !is_badge(word));
    addresses.flat_map(in_addresses).filter(|text| !is_blank(text))
}

fn is_remote_web_server(word: &str) -> bool {
    let Some((_, address)) = word.split_once("http://").or(word.split_once("https://")) else { return false };
    let server = address.split('/').next().and_then(|server| server.rsplit('@').next()).unwrap_or_default();
    let host = match server.strip_prefix('[') {
        Some(ipv6) => ipv6.split(']').next(),
        None => server.split(|letter: char| !letter.is_ascii_alphanumeric() && !".-_".contains(letter)).next(),
    };
    let is_this_machine = |ip: IpAddr| ip.is_loopback() || ip.is_unspecified();
    !host.is_some_and(|host| LOCAL_HOSTS.contains(&host) || host.parse().is_ok_and(is_this_machine))
}

/// Whether a program or the reader is to put a password in this text's place, as for `%(password)s` or `GITHUB_TOKEN`.
fn is_blank(text: &str) -> bool {
    let is_in = |(start, end): (&str, &str)| text.starts_with(start) && text.ends_with(end);
    let is_variable = text.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_') && names_credential(text);
    is_variable || [("{", "}"), ("<", ">"), ("%(", ")s")].into_iter().any(is_in)
}

/// Forums and chats have a title where conda's channels have their token.
pub(super) fn is_title(line: &str, text: &str) -> bool {
    line.contains(&format!("/t/{text}"))
}

/// The number of the first line that has a password in an address, in a file that the recipe's author wrote.
pub(super) fn first_line_with_password(text: &str) -> Option<usize> {
    let mut is_patch = false;
    let position = text.lines().position(|line| {
        is_patch |= line.starts_with("@@ ");
        let mut found = Vec::from_iter(in_addresses(line).filter(|text| looks_generated(text) && !is_blank(text)));
        if is_patch && line.starts_with([' ', '-']) {
            // The author cannot change the source's own lines, which have examples, badges and public keys.
            found.retain(|text| line.contains(&format!(":{text}@")));
        } else {
            found.extend(web_passwords(values::before_comment(line.trim_start_matches('+').trim())));
        }
        found.iter().any(|text| could_be_secret(text) && !is_title(line, text))
    });
    position.map(|index| index + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_has_a_password_if_it_adds_one_or_repeats_a_random_looking_one() {
        let cases = [
            ("+-i https://me:plain-words@packages.test/", true),
            ("+a @ git+https://made0up0token0value@packages.test/a", true),
            ("+# a @ git+ssh://me:made0up0token0value@packages.test/a", true),
            (" -i https://me:made0up0token0value@packages.test/", true),
            ("--i https://me:made0up0token0value@packages.test/", true),
            (" Use `https://me:some-password@packages.test/`.", false),
            ("-DSN = 'https://51c0ffee51c0ffee@errors.test/1'", false),
            (" ![Tests](https://badges.test/a.svg?token=51c0ffee51c0ffee)", false),
            ("+# -i https://me:some-password@packages.test/", false),
            ("+url = f'https://{self.name}:{self.sha256_of_login}@packages.test/?token={quote(login)}'", false),
            ("+url = 'http://me:development@127.0.0.1:8080/'", false),
            ("+See https://forum.test/t/fix-for-commit-1a2b3c4d/789", false),
        ];
        for (line, has_one) in cases {
            assert_eq!(first_line_with_password(&format!("@@ -1 +1 @@\n{line}")), has_one.then_some(2), "{line}");
        }
    }
}
