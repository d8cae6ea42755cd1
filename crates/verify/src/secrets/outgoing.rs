//! Scans what leaves apart from a new wheel: the files that provenance holds, a source, and a stored wheel.

use camino::Utf8Path;
use spokeshave_provenance::Statement;
use spokeshave_recipe::{CellPlan, Origin};
use spokeshave_wheel::{Confidential, Wheel, has_token_prefix};

use super::{heuristics, keys, pasted_addresses};
use crate::error::Result;

/// More tokens by their prefix, and the least length of the rest. The check `leaks` cannot learn them, since old wheels must pass it.
const PASTED: [(&str, usize, &str); 7] = [
    ("hf_", 34, "a Hugging Face token"),
    ("glpat-", 20, "a GitLab token"),
    ("gho_", 36, "a GitHub token"),
    ("ghu_", 36, "a GitHub token"),
    ("ghr_", 36, "a GitHub token"),
    ("npm_", 36, "an npm token"),
    ("xoxb-", 40, "a Slack token"),
];

fn pasted_token(word: &str) -> Option<&'static str> {
    // An identifier such as `hf_hub_download` has more underscores.
    let fits = |start: &str, length: usize| {
        word.strip_prefix(start)
            .is_some_and(|rest| rest.len() >= length && !(start.ends_with('_') && rest.contains(['_', '-'])))
    };
    has_token_prefix(word).or(PASTED.into_iter().find(|(start, length, _)| fits(start, *length)).map(|(.., what)| what))
}

/// A sentence for each secret in a file that provenance holds in full. People write these files, and may paste a token
/// that this machine does not have.
pub fn in_published_file(confidential: &Confidential, name: &str, bytes: &[u8]) -> Vec<String> {
    let mut found = confidential.search(bytes);
    if found.is_empty() {
        let text = String::from_utf8_lossy(bytes);
        let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c));
        // Examples in patches are one letter over and over.
        let varied = words.filter(|word| heuristics::looks_generated(word) && !word.contains("xxxx"));
        found.extend(varied.filter_map(pasted_token).map(str::to_owned));
        let line = pasted_addresses::first_line_with_password(&text);
        found.extend(line.map(|line| format!("a password in the address on line {line}")));
    }
    found.iter().map(|secret| format!("`{name}` holds {secret}")).collect()
}

/// A sentence for each variable, setting or option that the recipe gives a credential, by the look of its name and value.
pub fn in_variables(plan: &CellPlan) -> Vec<String> {
    let of_build =
        plan.build.env.iter().chain(&plan.platform.env).map(|(name, value)| (name.as_str(), value.to_string()));
    let settings = plan
        .build
        .config_settings
        .iter()
        .flat_map(|(name, items)| items.iter().map(move |item| (name.as_str(), item.to_string())));
    let at_runtime = plan.package.runtime_env.iter().map(|(name, value)| (name.as_str(), value.clone()));
    let steps = plan.build.steps.iter().flatten().map(|word| ("", word.to_string()));
    let all = Vec::from_iter(of_build.chain(settings).chain(at_runtime).chain(steps));
    // A value may hold options, such as `-DAPI_TOKEN=...`.
    let options = all.iter().flat_map(|(_, value)| value.split_whitespace().filter_map(|word| word.split_once('=')));
    let pairs = all.iter().map(|(name, value)| (*name, value.as_str())).chain(options);
    let pasted = pairs.filter(|(name, value)| is_pasted_credential(name, value));
    pasted.map(|(name, _)| format!("the recipe sets `{name}` to a credential")).collect()
}

fn is_pasted_credential(name: &str, value: &str) -> bool {
    let is_literal = !value.contains('{') && !value.starts_with(['/', '.']) && !value.contains("://");
    // `KEY` also names what picks a build, such as a commit, a digest or a few words.
    let is_digest = [40, 64].contains(&value.len()) && value.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_key = heuristics::is_credential(&name.replace('.', "_"), value)
        && !is_digest
        && !heuristics::is_words(value)
        && !value.contains(':');
    (heuristics::names_credential(name) || is_key)
        && heuristics::looks_generated(value)
        && heuristics::could_be_secret(value)
        && is_literal
}

/// A sentence for each secret in a statement, or in those that it holds.
pub fn in_statement(confidential: &Confidential, statement: &Statement) -> Vec<String> {
    let inputs = statement.inputs();
    let files = [&inputs.recipe, &inputs.toolchain].into_iter().chain(statement.extended_files());
    let files = files.chain(&inputs.host_toolchain).chain(&inputs.patches).chain(&inputs.gpu_test);
    // Each file is decoded, because JSON and base64 would hide a secret in it.
    let of_files =
        files.flat_map(|file| in_published_file(confidential, &file.name, &file.bytes().unwrap_or_default()));
    let mut found: Vec<String> = of_files.map(|sentence| format!("the provenance's copy of {sentence}")).collect();
    found.extend(inputs.wheels.iter().flat_map(|other| in_statement(confidential, other)));
    if found.is_empty() {
        let elsewhere = confidential.search(&statement.to_json());
        found.extend(elsewhere.iter().map(|secret| format!("the provenance holds {secret}")));
    }
    if found.is_empty() {
        found.extend(statement.resolution().iter().flat_map(|resolution| in_variables(&resolution.plan)));
    }
    found
}

/// A sentence for each secret in one file of a source. `contents` is where its bytes are kept.
pub fn in_source_file(
    confidential: &Confidential,
    origin: &Origin,
    path: &str,
    contents: &Utf8Path,
) -> Result<Vec<String>> {
    let mut found = confidential.find_in(fs_err::File::open(contents)?)?;
    if found.is_empty() && matches!(origin, Origin::Path { .. }) && keys::is_bare_key(path, contents) {
        found.insert("a private key that could sign wheels, outside a folder of tests".to_owned());
    }
    Ok(found.iter().map(|secret| format!("`{path}` holds {secret}")).collect())
}

/// A sentence for each secret in a wheel.
pub fn in_wheel(confidential: &Confidential, wheel: &Wheel) -> Result<Vec<String>> {
    let mut found = Vec::new();
    for member in wheel.members() {
        let secrets = confidential.find_in(wheel.reader(member)?)?;
        found.extend(secrets.iter().map(|secret| format!("`{}` holds {secret}", member.name)));
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_counts_unless_it_is_public_a_digest_or_words() {
        let (random, commit) = ("Ab3d".repeat(6), "51c0ffee".repeat(5));
        let cases = [
            ("SDK_KEY", random.as_str(), true),
            ("cmake.define.key", &random, true),
            ("API_KEY", &commit, true),
            ("SOURCE_KEY", &commit, false),
            ("GIT_COMMIT", &commit, false),
            ("PUBLIC_KEY", &random, false),
            ("BUILD_KEY", "linux-x86_64-cuda12-py312", false),
        ];
        for (name, value, counts) in cases {
            assert_eq!(is_pasted_credential(name, value), counts, "{name}");
        }
        assert_eq!(pasted_token("hf_hub_download_with_retries_for_llama3_models"), None);
    }
}
