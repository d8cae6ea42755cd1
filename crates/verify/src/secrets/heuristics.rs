//! Tells a credential from a setting or a placeholder, by the look of its name and value.

/// A shorter value would turn up in any large file by chance.
pub(super) const SHORTEST: usize = 8;
/// A variable is named like a credential if its name has one of these.
pub(super) const CREDENTIAL_WORDS: [&str; 5] = ["TOKEN", "SECRET", "PASSWORD", "API_KEY", "ACCESS_KEY"];
/// A variable or a setting is a credential if its name ends so.
const CREDENTIAL_ENDINGS: &str = "TOKEN SECRET PASSWORD PASSWD PASSPHRASE _PASS _PAT _AUTH APIKEY API_KEY ACCESS_KEY \
    SECRET_KEY PRIVATE_KEY SIGN_KEY SIGNING_KEY LICENSE_KEY LICENCE_KEY";
/// Published defaults, which are nobody's secret.
const PLACEHOLDERS: &str = "password password1 password123 passw0rd changeme changeit postgres minioadmin anonymous \
    x-oauth-basic __token__ oauth2accesstoken 12345678 akiaiosfodnn7example \
    wjalrxutnfemi/k7mdeng/bpxrficyexamplekey";
/// Values that turn something on or off.
const SWITCHES: &str = "disabled required optional external interactive automatic undefined";
/// A name with one of these is that of a key which is no secret.
const PUBLIC_KEYS: [&str; 5] = ["PUB", "GPG", "PGP", "CACHE", "HOST_KEY"];
/// A path with one of these holds keys and passwords that are meant to be public.
pub(super) const TEST_WORDS: [&str; 8] = ["test", "fixture", "example", "sample", "demo", "dummy", "mock", "vector"];

/// `KEY` and `AUTH` also name plain settings, so there the value decides.
pub(super) fn is_credential(name: &str, value: &str) -> bool {
    let upper = format!("_{}", name.to_ascii_uppercase().replace('-', "_"));
    let is_word = value.bytes().all(|byte| byte.is_ascii_lowercase() || b"-_".contains(&byte));
    let is_key = upper.ends_with("_KEY") && !PUBLIC_KEYS.iter().any(|word| upper.contains(word));
    (names_credential(name) && !(upper.ends_with("_AUTH") && is_word)) || (is_key && looks_generated(value))
}

/// Whether the text says where a secret is, as `$GITHUB_TOKEN`, `$(pass show x)` and `<password>` do.
fn is_reference(text: &str) -> bool {
    let is_name = |name: &str| {
        let is_of = |kind: fn(&u8) -> bool| name.bytes().all(|byte| kind(&byte) || byte == b'_');
        is_of(u8::is_ascii_lowercase) || is_of(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit())
    };
    let asks_for_one = ["<", "{", "your", "YOUR"].iter().any(|start| text.starts_with(start))
        && names_credential(text.trim_end_matches(['>', '}']));
    let is_blank_to_fill = text.strip_prefix('<').and_then(|rest| rest.strip_suffix('>')).is_some_and(|words| {
        !looks_generated(words) && words.bytes().all(|byte| byte.is_ascii_alphabetic() || b"-_ ".contains(&byte))
    });
    ["${", "$(", "{{", "{env:", "`"].iter().any(|start| text.starts_with(start))
        || asks_for_one
        || is_blank_to_fill
        || text.strip_prefix(['$', '%']).is_some_and(|name| is_name(name.trim_end_matches(['%', ';', '\\'])))
}

/// Whether a program or the reader is to put a password in this text's place, as for `%(password)s` or `GITHUB_TOKEN`.
/// This is for a project's files. The machine's own have no templates, so there only a plain reference is passed over.
pub(super) fn is_blank(text: &str) -> bool {
    let brackets = [("{", "}"), ("<", ">"), ("[", "]"), ("@", "@"), ("%(", ")s")];
    let is_enclosed = brackets.iter().any(|(start, end)| text.starts_with(start) && text.ends_with(end));
    let is_name = |name: &str| name.bytes().all(|byte| byte.is_ascii_alphabetic() || b"_:".contains(&byte));
    let is_bare_variable = is_name(text) && text.contains('_') && text == text.to_uppercase() && names_credential(text);
    let is_pattern = text.contains("[^");
    (is_enclosed || is_bare_variable || is_pattern || text.strip_prefix('$').is_some_and(is_name))
        && !text.split(|letter: char| !letter.is_ascii_alphanumeric()).any(looks_generated)
}

/// Whether a program made the value up, so that no other text has it by chance or as an example.
pub(super) fn looks_generated(value: &str) -> bool {
    let has = |kind: fn(&u8) -> bool| value.as_bytes().iter().any(kind);
    let has_both_cases = value.len() >= 24 && has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase);
    value.len() >= 16
        && !has(u8::is_ascii_whitespace)
        && has(u8::is_ascii_alphabetic)
        && (has(u8::is_ascii_digit) || has_both_cases)
}

/// Whether the value is a few short words, such as `linux-x86_64-cuda12`.
pub(super) fn is_words(value: &str) -> bool {
    value.split(['-', '_', '.', '/']).all(|part| part.len() < 12)
}

pub(super) fn names_credential(name: &str) -> bool {
    let name = format!("_{}", name.to_ascii_uppercase().replace('-', "_"));
    CREDENTIAL_ENDINGS.split_whitespace().any(|ending| name.ends_with(ending))
}

pub(super) fn could_be_secret(text: &str) -> bool {
    let mut public = PLACEHOLDERS.split_whitespace().chain(SWITCHES.split_whitespace());
    let is_masked = ["*", "x", "X", "."].iter().any(|mask| text.contains(&mask.repeat(SHORTEST)));
    text.len() >= SHORTEST
        && !is_masked
        && !is_reference(text)
        && !public.any(|known| known.eq_ignore_ascii_case(text.trim_end_matches('@')))
}

/// Whether a file's plain passwords are made up. A package may be named `sampler` or `vectordb`, and a
/// `requirements-test.txt` names real indexes.
pub(super) fn is_example(path: &str) -> bool {
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    words(folder).any(|word| word.starts_with("test") || TEST_WORDS.contains(&word.trim_end_matches('s')))
        || words(name).any(|word| ["example", "sample", "template"].contains(&word.as_str()))
}

pub(super) fn words(path: &str) -> impl Iterator<Item = String> {
    path.split(|letter: char| !letter.is_ascii_alphabetic()).map(str::to_ascii_lowercase)
}
