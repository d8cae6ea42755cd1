//! Collects the machine's tokens and passwords, from its variables and from the files that tools keep them in.

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::Env;
use spokeshave_wheel::Secret;

use super::{
    addresses::in_addresses,
    heuristics::{CREDENTIAL_WORDS, SHORTEST, could_be_secret, is_credential, looks_generated, names_credential},
    values,
};

/// Each starts with the variable that names its folder. `~` is the home folder.
const FILES: [&str; 39] = [
    "$HF_TOKEN_PATH",
    "$HF_HOME/token",
    "$HF_HOME/stored_tokens",
    "~/.huggingface/token",
    "$NETRC",
    "~/.netrc",
    "~/_netrc",
    "~/.pypirc",
    "~/.git-credentials",
    "~/.gitconfig",
    "$GIT_CONFIG_GLOBAL",
    "$XDG_CONFIG_HOME/git/config",
    "$XDG_CONFIG_HOME/git/credentials",
    "$GH_CONFIG_DIR/hosts.yml",
    "$APPDATA/GitHub CLI/hosts.yml",
    "$AWS_SHARED_CREDENTIALS_FILE",
    "$AWS_CONFIG_FILE",
    "$PIP_CONFIG_FILE",
    "$XDG_CONFIG_HOME/pip/pip.conf",
    "~/.pip/pip.conf",
    "$APPDATA/pip/pip.ini",
    "~/pip/pip.ini",
    "/etc/pip.conf",
    "$UV_CONFIG_FILE",
    "$XDG_CONFIG_HOME/uv/uv.toml",
    "$APPDATA/uv/uv.toml",
    "/etc/uv/uv.toml",
    "$UV_CREDENTIALS_DIR/credentials.toml",
    "$APPDATA/uv/data/credentials/credentials.toml",
    "$XDG_CONFIG_HOME/pypoetry/auth.toml",
    "~/.condarc",
    "$CONDARC",
    "~/.conda/.condarc",
    "~/.mambarc",
    "~/.kaggle/kaggle.json",
    "$XDG_CONFIG_HOME/kaggle/kaggle.json",
    "~/.npmrc",
    "$DOCKER_CONFIG/config.json",
    "$CARGO_HOME/credentials.toml",
];
/// Where the tools look if a variable is not set. A token may be there even if it is.
const DEFAULTS: [(&str, &str); 10] = [
    ("XDG_CONFIG_HOME", "~/.config"),
    ("XDG_CACHE_HOME", "~/.cache"),
    ("XDG_DATA_HOME", "~/.local/share"),
    ("HF_HOME", "$XDG_CACHE_HOME/huggingface"),
    ("GH_CONFIG_DIR", "$XDG_CONFIG_HOME/gh"),
    ("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials"),
    ("AWS_CONFIG_FILE", "~/.aws/config"),
    ("UV_CREDENTIALS_DIR", "$XDG_DATA_HOME/uv/credentials"),
    ("DOCKER_CONFIG", "~/.docker"),
    ("CARGO_HOME", "~/.cargo"),
];
const LARGEST_FILE: u64 = 1 << 20;

pub(super) fn of_machine(env: &Env) -> Vec<Secret> {
    let mut tokens = Vec::new();
    let mut add = |origin: &str, texts: Vec<String>| {
        tokens.extend(texts.into_iter().filter(|text| could_be_secret(text)).map(|text| credential(origin, text)));
    };
    let mut files: Vec<Utf8PathBuf> = FILES.iter().flat_map(|pattern| places(env, pattern)).collect();
    for (name, value) in env.iter() {
        let (upper, value) = (name.to_ascii_uppercase(), value.trim());
        let has_word = CREDENTIAL_WORDS.iter().any(|word| upper.contains(word)) && looks_generated(value);
        let is_path = Utf8Path::new(value).is_absolute() && Utf8Path::new(value).parent().is_some_and(Utf8Path::exists);
        let counts = (has_word || is_credential(name, value)) && !is_path && !value.contains("://");
        add(name, in_addresses(value).chain(counts.then(|| value.to_owned())).collect());
        files.extend(upper.strip_suffix("_FILE").filter(|start| names_credential(start)).map(|_| value.into()));
    }
    for file in files {
        add(file.as_str(), read_small(&file).map(|text| in_settings(&text)).unwrap_or_default());
    }
    for entry in places(env, "~/.ssh").iter().flat_map(|folder| folder.read_dir_utf8()).flatten().flatten() {
        add(
            entry.path().as_str(),
            Vec::from_iter(read_small(entry.path()).and_then(|text| line_of_private_key(&text))),
        );
    }
    tokens
}

/// `origin` is the variable or the file that holds it.
pub(super) fn credential(origin: &str, text: String) -> Secret {
    Secret { description: format!("a credential from `{origin}`"), text }
}

/// The tokens in a project's own file, such as `.env`. Plain passwords there are a developer's defaults, which the
/// project's code has too, and so is whatever was copied from an example beside the file. `locate` says where a
/// file's bytes are kept.
pub fn in_project_file(name: &str, locate: impl Fn(&str) -> Option<Utf8PathBuf>) -> Vec<Secret> {
    let read = |name: &str| read_small(&locate(name)?);
    let examples = ["example", "sample", "template", "dist"].map(|end| read(&format!("{name}.{end}")));
    let is_example = |text: &str| examples.iter().flatten().any(|example| example.contains(text));
    let texts = read(name).map(|text| in_settings(&text)).unwrap_or_default().into_iter();
    let texts = texts.filter(|text| {
        could_be_secret(text)
            && looks_generated(text)
            && !is_example(text)
            && !text.contains("://")
            && !text.starts_with(['/', '.', '~'])
    });
    texts.map(|text| credential(name, text)).collect()
}

/// The whole text of such a file, by which a copy is known whatever it holds.
pub fn whole_file(file: &Utf8Path, name: &str) -> Option<Secret> {
    let text = read_small(file)?.trim().to_owned();
    let description =
        format!("the text of the untracked `{name}` (have git ignore that file, or add it if it is no secret)");
    (text.len() >= SHORTEST).then_some(Secret { description, text })
}

/// A line by which any copy of a PEM key is known. The first lines are alike in all keys, or hold the public half.
fn line_of_private_key(text: &str) -> Option<String> {
    let body = text.split_once("PRIVATE KEY-----")?.1.split("-----").next()?;
    let lines = Vec::from_iter(body.lines().map(str::trim).filter(|line| line.len() >= 40 && !line.contains(':')));
    lines.get(lines.len() * 3 / 5).map(|line| (*line).to_owned())
}

/// `None` for all but a small regular file, since reading a pipe would block or use it up.
pub(super) fn read_small(file: &Utf8Path) -> Option<String> {
    read_text(file, LARGEST_FILE)
}

/// The text of a regular file in UTF-8 or UTF-16, or `None` if the file has more bytes than this.
pub(super) fn read_text(file: &Utf8Path, most_bytes: u64) -> Option<String> {
    file.metadata().ok().filter(|found| found.is_file() && found.len() <= most_bytes)?;
    Some(encoding_rs::UTF_8.decode(&fs_err::read(file).ok()?).0.into_owned())
}

/// Every path that a pattern of [`FILES`] may stand for.
fn places(env: &Env, pattern: &str) -> Vec<Utf8PathBuf> {
    let (start, rest) = pattern.split_once('/').unwrap_or((pattern, ""));
    let set = |name: &str| env.non_empty(name).map(Utf8PathBuf::from);
    let folders: Vec<Utf8PathBuf> = match start.strip_prefix('$') {
        Some(name) => {
            let default = DEFAULTS.iter().filter(|(own, _)| *own == name).flat_map(|(_, place)| places(env, place));
            set(name).into_iter().chain(default).collect()
        }
        None if start == "~" => ["HOME", "USERPROFILE"].into_iter().filter_map(set).collect(),
        None => return vec![pattern.into()],
    };
    folders.into_iter().map(|folder| if rest.is_empty() { folder } else { folder.join(rest) }).collect()
}

/// The credentials in a file of INI, TOML, YAML, JSON or netrc.
fn in_settings(text: &str) -> Vec<String> {
    let text = text.trim();
    // A file with nothing but a token.
    if !text.contains(char::is_whitespace) && !text.contains([':', '{']) && !text.trim_end_matches('=').contains('=') {
        return Vec::from_iter((!text.starts_with('[')).then(|| text.to_owned()));
    }
    let mut found = values::of_netrc(text);
    let comments = text.lines().map(str::trim).filter(|line| line.starts_with(['#', ';']));
    found.extend(comments.flat_map(in_comment));
    // Poetry has a table `pypi-token`, whose settings are named after the indexes.
    let mut is_table_of_credentials = false;
    for line in text.lines().map(str::trim).filter(|line| !line.starts_with(['#', ';'])) {
        if line.starts_with('[') {
            is_table_of_credentials = line == "[pypi-token]";
        }
        let counts = |name: &str, value: &str| is_table_of_credentials || is_credential(name, value);
        found.extend(in_addresses(line).chain(values::quoted(line, counts)));
        // The whole rest of the line, for a password with spaces or punctuation.
        let setting = line.split_once(['=', ':']).filter(|(name, value)| is_credential(name.trim(), value.trim()));
        if let Some((_, value)) = setting.filter(|(name, value)| !name.trim().contains(' ') && !value.contains(" #")) {
            found.push(value.trim().trim_matches(['"', '\'']).to_owned());
            continue;
        }
        let words = line.split([' ', '\t', '"', '\'', '=', '&', '{']).map(|word| word.trim_end_matches([':', ',']));
        let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
        // A brace may end a value. After a name it ends a reference, as in `${PASSWORD}@host`.
        let pairs = words.windows(2).map(|pair| (pair[0], pair[1].split('}').next().unwrap_or_default()));
        found.extend(pairs.filter(|(name, value)| is_credential(name, value)).map(|(_, value)| value.to_owned()));
    }
    // By custom, the password of an anonymous login is a mail address.
    for words in Vec::from_iter(text.split_whitespace()).windows(4) {
        if let ["login", "anonymous" | "ftp", "password", address] = words {
            found.retain(|text| text != address || !address.contains('@'));
        }
    }
    found
}

/// A setting that was commented out may still be valid. Only a random-looking value counts, because a plain
/// password in a comment is usually an example.
fn in_comment(line: &str) -> Vec<String> {
    let line = line.trim_start_matches(|c: char| c.is_whitespace() || "#;".contains(c)).trim_start_matches("export ");
    let is_setting = line.split_once(['=', ':']).is_some_and(|(name, _)| !name.trim().contains([' ', '#', ';']));
    let found = if is_setting { in_settings(line) } else { in_addresses(line).chain(values::of_netrc(line)).collect() };
    found.into_iter().filter(|text| looks_generated(text)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_format_gives_its_credentials_and_no_other_setting() {
        let cases = [
            ("hf_madeUpValue\n", "hf_madeUpValue"),
            ("machine packages.test login __token__ password made-up-1\n", "made-up-1"),
            ("machine packages.test\n  login somebody\n  password \"made-up-1\"", "made-up-1"),
            ("[pypi]\nusername = __token__\npassword = made up, = 1\n# password = commented", "made up, = 1"),
            ("https://somebody:made%2Fup-1@packages.test", "made%2Fup-1 made/up-1"),
            ("https://made0up0token0value:x-oauth-basic@packages.test", "made0up0token0value"),
            ("packages.test:\n    oauth_token: made-up-1\n    user: somebody", "made-up-1"),
            ("[default]\naws_access_key_id=SOMEBODY1\naws_secret_access_key=made/up+1", "made/up+1"),
            ("[[index]]\nurl = \"https://packages.test/simple?private_token=made-up-1&page=12345678\"", "made-up-1"),
            ("packages: {user: somebody, token: made-up-1}", "made-up-1"),
            ("packages: [{user: somebody, token: made-up-1}]", "made-up-1"),
            ("password = <made-up-1>", "<made-up-1>"),
            ("channels: [https://packages.test/t/51c0ffee51c0ffee/2024]", "51c0ffee51c0ffee"),
            ("url = https://chat.test/t/zq7community-abc1234/shared_invite/zt-1abcd", ""),
            ("url = https://oauth2accesstoken:YOUR_TOKEN@packages.test/", ""),
            ("token = 'made-up-1' # for uploads", "made-up-1"),
            (
                r#"{"auths":{"packages.test":{"auth":"bWFkZTp1cA=="}},"credsStore":"osxkeychain"}"#,
                "bWFkZTp1cA== bWFkZTp1cA",
            ),
            ("//packages.test/:_authToken=made-up-1", "made-up-1"),
            ("[global]\nindex-url = https://packages.test/simple\npassword = changeme", ""),
            ("[distutils]", ""),
            ("[pypi-token]\ncorp = 'made-up-1'\n[repositories]\nname = 'corporate'", "made-up-1"),
            ("A=1\n# Without a key all-MiniLM-L6-v2 is used\n# HF_TOKEN=hf_XXXXXXXXXXXXXXXXXXXXXXXX", ""),
            ("[pypi]\n# password = made0up0token0value\n# SomeHeadingOfTheYear2024", "made0up0token0value"),
            ("channels:\n  - https://packages.test/t/ab-51c0ffee-51c0-ffee/me", "ab-51c0ffee-51c0-ffee"),
            ("url = https://forum.test/t/pep-517-backend-bootstrapping/789.", ""),
            ("url = https://{env:INDEX_USER}:{env:INDEX_PASSWORD}@packages.test/", ""),
            ("url = https://{env:INDEX_USER}:made-up-1@packages.test/", "made-up-1"),
            ("url = https://${INDEX_USER:-somebody}:<your-password>@packages.test/", ""),
            (r#"{"username":"somebody","key":"51c0ffee51c0ffee"}"#, "51c0ffee51c0ffee"),
            ("default login anonymous password anonymous@", ""),
            ("machine a.test login ftp\npassword me@a.test\nmachine b.test login me password made@up-1", "made@up-1"),
            ("helper = \"!f() { echo username=x; echo password=$GITHUB_TOKEN; }; f\"", ""),
            ("//packages.test/:_authToken=${NPM_TOKEN}\npassword = %UPLOAD_PASSWORD%", ""),
            ("password = $made-Up-1", "$made-Up-1"),
        ];
        for (text, expected) in cases {
            let mut found = Vec::from_iter(in_settings(text).into_iter().filter(|text| could_be_secret(text)));
            found.dedup();
            assert_eq!(found.join(" "), expected, "{text}");
        }
    }

    #[test]
    fn a_password_is_known_whole_whatever_punctuation_it_has() {
        let bare = ["machine packages.test login me password VALUE", "default login me password\n  VALUE\n"];
        let quoted = [
            "# Uploads\nmachine packages.test password \"VALUE\" login me",
            "password = \"VALUE\" # for uploads",
            "packages = { user = 'me', password = \"VALUE\" }",
            r#"{"user":"me","password":"VALUE"}"#,
        ];
        for mark in (' '..='~').filter(|mark| !mark.is_ascii_alphanumeric()) {
            let password = format!("zq7{mark}made{mark}up");
            let escaped = password.replace('\\', "\\\\").replace('"', "\\\"");
            let bare = bare.iter().filter(|_| mark != ' ').map(|file| file.replace("VALUE", &password));
            for text in bare.chain(quoted.iter().map(|file| file.replace("VALUE", &escaped))) {
                assert!(in_settings(&text).contains(&password), "{text}");
            }
        }
    }

    #[test]
    fn a_variable_counts_by_its_name_unless_it_is_a_setting_or_a_placeholder() {
        let cases = [
            ("PGPASSWORD", "made-up-1", true),
            ("GITHUB_PAT", "made-up-1", true),
            ("UPLOAD_TOKEN_2", "made-up-token-51c0ffee", true),
            ("AWS_SECRET_ACCESS_KEY", "/made/up+1", true),
            ("https_proxy", "http://somebody:made-up-1@proxy.test", true),
            ("POSTGRES_PASSWORD", "postgres", false),
            ("KAGGLE_KEY", "51c0ffee51c0ffee", true),
            ("BASIC_AUTH", "somebody:made-up", true),
            ("GPG_KEY", "51C0FFEE51C0FFEE", false),
            ("SORT_KEY", "modified", false),
            ("BASIC_AUTH", "disabled", false),
            ("PROXY_AUTH", "negotiate", false),
            ("USE_TOKEN", "required", false),
            ("TOKENIZER", "bert-base-uncased", false),
            ("SECRET_NAME", "my-package", false),
            ("TOKEN_URL", "https://packages.test/oauth2/token", false),
        ];
        for (name, value, counts) in cases {
            let mut env = Env::default();
            env.set(name, value);
            assert_eq!(of_machine(&env).iter().any(|token| token.description.contains(name)), counts, "{name}");
        }
    }
}
