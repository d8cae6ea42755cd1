//! Scans what leaves beside a wheel: the files that its provenance holds, and a source.

use camino::Utf8Path;
use spokeshave_provenance::Statement;
use spokeshave_recipe::{CellPlan, Origin};
use spokeshave_wheel::{Confidential, has_token_prefix};

use super::{keys, tokens};
use crate::error::Result;

/// A sentence for each secret in a file that provenance holds in full. People write these files, and may paste a token
/// that this machine does not have.
pub fn in_published_file(confidential: &Confidential, name: &str, bytes: &[u8]) -> Vec<String> {
    let mut found = confidential.search(bytes);
    if found.is_empty() {
        let text = String::from_utf8_lossy(bytes);
        let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c));
        // Examples in patches are one letter over and over.
        let varied = words.filter(|word| tokens::looks_generated(word) && !word.contains("xxxx"));
        found.extend(varied.filter_map(has_token_prefix).map(str::to_owned));
    }
    found.iter().map(|secret| format!("`{name}` holds {secret}")).collect()
}

/// A sentence for each variable that the recipe gives a credential, by the look of its name and value.
pub fn in_variables(plan: &CellPlan) -> Vec<String> {
    let of_build = plan.build.env.iter().chain(&plan.platform.env).map(|(name, value)| (name, value.to_string()));
    let variables = of_build.chain(plan.package.runtime_env.iter().map(|(name, value)| (name, value.clone())));
    let is_literal = |value: &str| !value.contains('{') && !value.starts_with(['/', '.']) && !value.contains("://");
    let is_credential = |(name, value): &(&String, String)| {
        tokens::names_credential(name)
            && tokens::looks_generated(value)
            && tokens::could_be_secret(value)
            && is_literal(value)
    };
    variables.filter(is_credential).map(|(name, _)| format!("the recipe sets `{name}` to a credential")).collect()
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
