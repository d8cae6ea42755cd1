//! Collects the passwords of package indexes from the settings of pip and uv, and from a project's own files.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_wheel::Secret;

use super::{
    addresses::{Login, Place, in_addresses, logins},
    heuristics::{could_be_secret, is_blank, is_example, is_words, looks_generated},
    tokens::{credential, read_small, read_text},
    values,
};

/// A project's file may name an index if its name starts with one of these words and has one of these endings, as
/// `Pipfile.lock` and `environment-dev.yaml` do. So may `setup.py` and a requirements file.
const TOOLS: [&str; 10] =
    ["pyproject", "Pipfile", "pdm", "poetry", "pixi", "setup", "tox", "environment", "conda", "uv"];
const ENDINGS: [&str; 7] = ["", "toml", "lock", "cfg", "ini", "yml", "yaml"];
const INSTALLER_FILES: [&str; 4] = ["uv.toml", "pip.conf", "pip.ini", ".condarc"];
/// pip's options that read another requirements file.
const INCLUDES: [&str; 4] = ["--requirement", "--constraint", "-r", "-c"];
/// A table with one of these in its name describes an index.
const INDEX_TABLES: [&str; 6] = ["index", ".source]", "repositor", "pypi", "http-basic", "[upload]"];
/// A table or a setting with one of these in its name holds links for people.
const LINKS: [&str; 3] = ["urls", "homepage", "documentation"];
/// In bytes. A lock may have several megabytes.
const LARGEST_OF_SOURCE: u64 = 16 << 20;

pub(super) fn is_settings_file(path: &str) -> bool {
    is_project_file(path) || is_installers_file(path)
}

fn file_name(path: &str) -> &str {
    Utf8Path::new(path).file_name().unwrap_or_default()
}

fn is_installers_file(path: &str) -> bool {
    INSTALLER_FILES.contains(&file_name(path))
}

fn is_project_file(path: &str) -> bool {
    let (name, ending) = (file_name(path), Utf8Path::new(path).extension().unwrap_or_default());
    let is_requirements =
        ["txt", "in"].contains(&ending) && ["requirements", "constraints"].iter().any(|word| path.contains(word));
    let first_word = name.split(['.', '-', '_']).next().unwrap_or_default();
    is_requirements || (TOOLS.contains(&first_word) && ENDINGS.contains(&ending)) || name == "setup.py"
}

/// The passwords in a project's or an installer's settings, which are known as `name` and kept in `file`.
pub fn in_index_settings(file: &Utf8Path, name: &str) -> Vec<Secret> {
    let text = read_small(file).unwrap_or_default();
    // A variable such as `PIP_CONFIG_FILE` may give an installer's settings any name.
    let found = if file_name(name) == "pyproject.toml" { of_project(&text) } else { of_installer(&text) };
    found.into_iter().map(|text| credential(name, text)).collect()
}

/// The passwords in a source's settings files, and in the files that those include. Each of its `files` comes with
/// where its bytes are kept. `subdir` is the folder of the project that is built.
pub fn in_source_settings<'a>(files: impl Iterator<Item = (&'a str, Utf8PathBuf)>, subdir: &str) -> Vec<Secret> {
    let (mut unread, mut others): (Vec<_>, Vec<_>) = files.partition(|(path, _)| is_settings_file(path));
    let mut secrets = Vec::new();
    while let Some((path, file)) = unread.pop() {
        let text = read_text(&file, LARGEST_OF_SOURCE).unwrap_or_default();
        let mut found = if is_installers_file(path) { of_installer(&text) } else { of_project(&text) };
        // Tests and examples have plain passwords for servers of their own.
        if is_example(Utf8Path::new(path).strip_prefix(subdir).map_or(path, Utf8Path::as_str)) {
            found.retain(|text| looks_generated(text));
        }
        secrets.extend(found.into_iter().map(|text| credential(path, text)));
        let included = included_names(&text);
        if !included.is_empty() {
            unread.extend(others.extract_if(.., |(path, _)| included.contains(file_name(path))));
        }
    }
    secrets
}

/// The names of the files that a requirements file includes.
fn included_names(text: &str) -> BTreeSet<&str> {
    let values = text.lines().filter_map(|line| INCLUDES.iter().find_map(|option| line.trim().strip_prefix(option)));
    values.map(|value| file_name(values::before_comment(value).trim_matches([' ', '\t', '=', '"', '\'']))).collect()
}

/// All of an installer's settings are about indexes, so every password outside a comment counts.
fn of_installer(text: &str) -> Vec<String> {
    let of_line = |line| {
        let setting = values::before_comment(line);
        let in_comment = in_addresses(line).filter(|text| looks_generated(text));
        stated_passwords(setting).chain(in_addresses(setting)).chain(in_comment).chain(stated_tokens(line, ""))
    };
    text.lines().map(str::trim).flat_map(of_line).filter(|text| could_be_secret(text)).collect()
}

/// A project's file also has links, badges, and the logins of its developers' databases and test servers. So a plain
/// password counts only where it would open an index or another machine's web server.
fn of_project(text: &str) -> Vec<String> {
    let (mut table, mut found) = ("", Vec::new());
    for line in text.lines().map(str::trim) {
        let setting = values::before_comment(line);
        if setting.starts_with('[') {
            table = setting;
        }
        // A lock has thousands of addresses, and it is read on every run.
        if !names_login(table) && !may_hold_credential(line) {
            continue;
        }
        if INDEX_TABLES.iter().any(|word| table.contains(word)) {
            found.extend(stated_passwords(setting).filter(|text| !is_blank(text)));
        }
        let name = line.split(['=', ':']).next().unwrap_or_default().trim();
        let is_link = LINKS.iter().any(|word| table.contains(word) || name == *word);
        let plain = logins(setting).filter(Login::opens_remote_web_server);
        let all = plain.chain(logins(line).filter(Login::looks_generated));
        let real = all.filter(|login| !(login.is_public_or_blank() || is_link && login.place == Place::Path));
        found.extend(real.flat_map(|login| login.spellings()).chain(stated_tokens(line, table)));
    }
    found.retain(|text| could_be_secret(text));
    found
}

/// Whether the line has a name or a part of an address that the rules below look for.
fn may_hold_credential(line: &str) -> bool {
    let line = line.to_ascii_lowercase();
    ["@", "?", "&", "/t/", "password", "token"].iter().any(|mark| line.contains(mark))
}

fn stated_passwords(setting: &str) -> impl Iterator<Item = String> {
    values::assigned(setting, |name, _| name == "password")
}

/// The settings that count anywhere, also in a comment, because no example or default has such a value.
fn stated_tokens(line: &str, table: &str) -> Vec<String> {
    let is_login = |name: &str, value: &str| (names_login(name) || names_login(table)) && is_token(value);
    let found = values::quoted(line, |name, _| name == "password").chain(values::assigned(line, is_login));
    found.filter(|text| looks_generated(text)).collect()
}

/// Whether a setting or a table is named like a password or a token. Other credentials, such as `SECRET_KEY`, belong to
/// the project's own program, whose code may hold the same value.
fn names_login(name: &str) -> bool {
    let name = name.trim_matches(['[', ']', ' ']).to_ascii_lowercase();
    name.ends_with("password") || name.rsplit(['-', '_', '.']).next() == Some("token")
}

/// Whether the value has a token's form. A version range or an entry point may also be named like a login.
fn is_token(value: &str) -> bool {
    let is_of_token = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.+/".contains(&byte);
    value.trim_end_matches('=').bytes().all(is_of_token) && !is_words(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_projects_settings_are_known_by_their_tool_and_format() {
        let settings = "Pipfile Pipfile.lock a/poetry.lock environment-dev.yaml setup.py requirements/base.in";
        assert!(settings.split(' ').all(is_project_file));
        assert!(!"environment.py setup_utils.py Cargo.lock toxic.ini CMakeLists.txt".split(' ').any(is_project_file));
    }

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
            ("[http-basic.corp]\npassword = 'plain #words'", "plain #words"),
            ("[upload]\npassword = plain words  # for uploads", "plain words"),
            ("[pypi-token]\ncorp = 'made0up0token0value'", "made0up0token0value"),
            ("[testenv]\nsetenv = A=1 UV_INDEX_CORP_PASSWORD=made0up0token0value", "made0up0token0value"),
            ("a  # -i https://me:made0up0token0value@packages.test/", "made0up0token0value"),
            ("urls = ['https://me:plain-words@packages.test/','http://localhost/']", "plain-words"),
            ("url = 'https://me:<made0up0token0value>@packages.test/'", "<made0up0token0value>"),
            ("url = 'https://me:TOPSECRET@packages.test/'", "TOPSECRET"),
            ("url = 'https://packages.test/?password=plain,words'", "plain,words"),
            ("url = 'git+ssh://me:made%24up%21value1@packages.test/'", "made%24up%21value1 made$up!value1"),
            ("logo = 'https://files.test/logo.png?token=51c0ffee51c0ffee'", "51c0ffee51c0ffee"),
            ("[pypi]\npassword = %(upload_password)s", ""),
            ("a = 'https://me:$env:UPLOAD_TOKEN@packages.test/?token=$accessToken|tar'", ""),
            ("a = 'https://me:@INDEX_PASSWORD@@packages.test/ https://([^:]+):([^@]+)@'", ""),
            ("a = 'ftp://anonymous:build2026%40mail.test@files.test/'", ""),
            ("badge = 'https://badges.test/a.svg?token=51c0ffee51c0ffee'", ""),
            ("a  # -i https://me:some-password@packages.test/", ""),
            ("[[tool.uv.index]]\nurl = 'https://packages.test/' # password = 'some-password'", ""),
            ("git+https://oauth2:GITHUB_TOKEN@packages.test/a.git", ""),
            ("index_url = https://%(user)s:%(password)s@packages.test/", ""),
            ("url = f'https://{name}:{self.login}@packages.test/'", ""),
            ("[testenv]\nsetenv = A=http://me:development@0.0.0.0:9200 B=http://me:development@[::1]:80", ""),
            ("[testenv]\nsetenv = A=http://me:development@host.docker.internal/", ""),
            ("url = 'https://me:plain-words@localhost.packages.test/'", "plain-words"),
            ("[options.entry_points]\nreset-password = package.version2.commandline:reset", ""),
            ("- py-token=0.7.0=py311h51c0ffee51c0_0", ""),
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
            let mut found = of_project(text);
            found.dedup();
            assert_eq!(found.join(" "), expected, "{text}");
        }
    }
}
