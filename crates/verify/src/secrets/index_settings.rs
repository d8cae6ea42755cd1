//! Collects the passwords of package indexes from the settings of pip and uv, and from a project's own files.

use camino::Utf8Path;
use spokeshave_wheel::Secret;

use super::{
    tokens::{could_be_secret, credential, in_addresses, looks_generated, read_small},
    values,
};

/// The files of a project that may name an index among other things. A requirements file is one too.
const PROJECT_FILES: [&str; 8] =
    ["pyproject.toml", "Pipfile", "pdm.toml", "poetry.toml", "pixi.toml", "setup.cfg", "tox.ini", "environment.yml"];
const INSTALLER_FILES: [&str; 4] = ["uv.toml", "pip.conf", "pip.ini", ".condarc"];
/// A table with one of these in its name describes an index.
const INDEX_TABLES: [&str; 4] = ["index", ".source]", "repositor", "pypi"];
/// A table or a setting with one of these in its name holds links for people.
const LINKS: [&str; 3] = ["urls", "homepage", "documentation"];

pub(super) fn may_name_an_index(path: &str) -> bool {
    is_project_file(path) || Utf8Path::new(path).file_name().is_some_and(|name| INSTALLER_FILES.contains(&name))
}

fn is_project_file(path: &str) -> bool {
    let is_requirements = ["requirements", "constraints"].iter().any(|word| path.contains(word))
        && [".txt", ".in"].iter().any(|ending| path.ends_with(ending));
    is_requirements || Utf8Path::new(path).file_name().is_some_and(|name| PROJECT_FILES.contains(&name))
}

/// The passwords in a project's or an installer's settings, which are known as `name` and kept in `file`.
pub fn in_index_settings(file: &Utf8Path, name: &str) -> Vec<Secret> {
    let passwords = passwords(&read_small(file).unwrap_or_default(), name);
    passwords.into_iter().map(|text| credential(name, text)).collect()
}

/// A project's file also has links, badges, and the logins of its developers' databases and test servers, and a comment
/// has examples. So a plain password counts only where it would open an index or another machine's web server.
fn passwords(text: &str, path: &str) -> Vec<String> {
    let (is_installers, mut table, mut found) = (!is_project_file(path), "", Vec::new());
    for line in text.lines().map(str::trim) {
        let is_comment = line.starts_with(['#', ';']);
        if line.starts_with('[') {
            table = line;
        }
        let is_of_index = is_installers || INDEX_TABLES.iter().any(|word| table.contains(word));
        let stated = values::quoted(line, |name, _| name == "password");
        found.extend(stated.filter(|text| (is_of_index && !is_comment) || looks_generated(text)));

        let setting = line.split(['=', ':']).next().unwrap_or_default();
        let is_link = LINKS.iter().any(|word| table.contains(word) || setting.trim() == *word);
        for word in line.split_whitespace() {
            let gives_access = !is_comment && (is_installers || is_remote_web_server(word));
            // Forums and chats have a title where conda's channels have their token.
            let is_title = |text: &str| is_link && word.contains(&format!("/t/{text}"));
            found.extend(in_addresses(word).filter(|text| (gives_access || looks_generated(text)) && !is_title(text)));
        }
    }
    found.retain(|text| could_be_secret(text));
    found
}

/// Whether an address is that of another machine's web server, and not of a picture. `testserver` is the host name of
/// Django's test client.
fn is_remote_web_server(word: &str) -> bool {
    let has = |parts: &[&str]| parts.iter().any(|part| word.contains(part));
    has(&["http://", "https://"])
        && !has(&["@localhost", "@127.", "@testserver", ".svg?", ".png?", "//img.shields.io/"])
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
            ("[tool.cibuildwheel]\nbefore-all = 'pip install -i http://me:plain-words@nexus:8081/'", "plain-words"),
            ("[tool.pixi.tasks]\nget = 'conda install -c https://a.test/t/51c0ffee51c0ffee/me'", "51c0ffee51c0ffee"),
            ("[tool.other]\nDATASOURCE_URL = 'postgres://me:development@localhost/'", ""),
            ("[[tool.poetry.source]]\nurl = 'http://me:development@localhost/'", ""),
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
