//! Collects the passwords of package indexes from the settings of pip and uv, and from a project's `pyproject.toml`.

use camino::Utf8Path;
use spokeshave_wheel::Secret;

use super::{
    tokens::{could_be_secret, credential, in_addresses, looks_generated, read_small},
    values,
};

/// A table or a setting with one of these in its name says where packages come from or go to.
const INDEX_WORDS: [&str; 8] =
    ["index", "source", "find-links", "channel", "publish", "repositories", "dependenc", "requires"];

/// The passwords in a project's or an installer's settings, which are known as `name` and kept in `file`.
pub fn in_index_settings(file: &Utf8Path, name: &str) -> Vec<Secret> {
    let passwords = passwords(&read_small(file).unwrap_or_default(), name);
    passwords.into_iter().map(|text| credential(name, text)).collect()
}

/// A project's file also has links, badges, and the logins of its developers' databases and test servers, and a comment
/// has examples. So a plain password counts only where it would open an index or another machine's web server.
fn passwords(text: &str, file_name: &str) -> Vec<String> {
    let (mut table, mut setting, mut found) = ("", "", Vec::new());
    for line in text.lines().map(str::trim) {
        let is_comment = line.starts_with(['#', ';']);
        if line.starts_with('[') {
            (table, setting) = (line, "");
        } else if let Some((name, _)) = line.split_once('=').filter(|_| line.starts_with(char::is_alphabetic)) {
            setting = name;
        }
        let place = format!("{table}{setting}").to_ascii_lowercase();
        let is_of_index = !file_name.ends_with("pyproject.toml")
            || (INDEX_WORDS.iter().any(|word| place.contains(word)) && !table.contains("urls"));
        let in_use = is_of_index && !is_comment;
        let stated = values::quoted(line, |name, _| name == "password");
        found.extend(stated.filter(|text| in_use || looks_generated(text)));
        for word in line.split_whitespace() {
            let gives_access = in_use || (!is_comment && is_remote_web_server(word));
            // Forums and chats have a title where conda's channels have their token.
            let is_title = |text: &str| !is_of_index && word.contains(&format!("/t/{text}"));
            found.extend(in_addresses(word).filter(|text| (gives_access || looks_generated(text)) && !is_title(text)));
        }
    }
    found.retain(|text| could_be_secret(text));
    found
}

/// Whether an address is that of another machine's web server, and not of a picture.
fn is_remote_web_server(word: &str) -> bool {
    let Some((_, address)) = word.split_once("http://").or(word.split_once("https://")) else { return false };
    let server = address.split('/').next().and_then(|server| server.rsplit('@').next()).unwrap_or_default();
    let is_picture = [".svg?", ".png?", "img.shields.io/"].iter().any(|part| address.contains(part));
    server.contains('.') && !server.starts_with("127.") && !is_picture
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_projects_file_gives_its_passwords_and_no_link_or_placeholder() {
        let cases = [
            ("[[tool.poetry.source]]\nurl = 'https://me:plain-words@nexus/'", "plain-words"),
            ("[[tool.pdm.source]]\nusername = 'somebody'\npassword = 'plain words'", "plain words"),
            ("[tool.pixi.project]\nchannels = [\n'https://a.test/t/51c0ffee51c0ffee/me',\n]", "51c0ffee51c0ffee"),
            ("[tool.other]\nurl = 'https://me:plain-words@packages.test/'", "plain-words"),
            ("[tool.other]\n# url = 'https://me:made0up0token0value@packages.test/'", "made0up0token0value"),
            ("[tool.other]\npassword = 'made0up0token0value'", "made0up0token0value"),
            ("[tool.other]\npassword = 'development'", ""),
            ("[tool.other]\nurl = 'http://testuser:testpassword@testserver/'", ""),
            ("[[tool.uv.index]]\n# url = 'https://me:some-password@packages.test/'", ""),
            ("[[tool.uv.index]]\nurl = 'https://me:<YOUR_TOKEN_HERE>@packages.test/'", ""),
            ("[[tool.uv.index]]\nurl = 'https://me:<deploy-key>@packages.test/'", ""),
            ("[[tool.uv.index]]\nurl = 'https://me:********@packages.test/'", ""),
            ("[tool.poetry.dependencies]\ngoogle-auth = '>=2.0.0,<3'", ""),
            ("[project.urls]\nChannel = 'https://chat.test/t/zq7open3dcommunity/shared_invite/zt-1abcd'", ""),
            ("[project.urls]\nNews = 'https://forum.test/t/fix-for-commit-1a2b3c4d/789'", ""),
            ("[project.urls]\nCoverage = 'https://badges.test/badge.png?token=MADEUP1234'", ""),
        ];
        for (text, expected) in cases {
            let mut found = passwords(text, "pyproject.toml");
            found.dedup();
            assert_eq!(found.join(" "), expected, "{text}");
        }
    }
}
