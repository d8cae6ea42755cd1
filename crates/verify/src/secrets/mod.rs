//! This machine's paths, tokens and signing keys, which must be in nothing that leaves it.

mod addresses;
mod heuristics;
mod index_settings;
pub(crate) mod keys;
mod outgoing;
mod pasted_addresses;
mod tokens;
mod values;

use camino::Utf8Path;
use spokeshave_host::{Env, Host};
use spokeshave_provenance::PrivateKey;
use spokeshave_recipe::Origin;
use spokeshave_wheel::{Confidential, Secret, Secrets};

pub use self::index_settings::{in_index_settings, in_source_settings};
pub use self::outgoing::{in_published_file, in_source_file, in_statement, in_variables, in_wheel};
pub use self::tokens::{in_project_file, whole_file};
use self::{
    heuristics::{CREDENTIAL_WORDS, could_be_secret, looks_generated},
    tokens::credential,
};

/// All of this machine's tokens and signing keys, with the key that this run signs with.
pub fn confidential(host: &Host, signing_key: Option<&PrivateKey>) -> Confidential {
    let mut keys = keys::of_machine(host);
    if let Some(key) = signing_key {
        keys.entry(keys::id_of(key)).or_insert_with(|| "the private key of `--sign-key`".to_owned());
    }
    let mut confidential = Confidential { tokens: Vec::new(), keys };
    confidential.add(tokens::of_machine(&host.env));
    confidential
}

/// Whether a token is public anyway if such a source holds it. A repository or an archive may be private, so there it
/// must also be one that a person could choose as an example. A folder is the user's own.
pub fn may_be_upstreams(token: &Secret, origin: &Origin) -> bool {
    match origin {
        Origin::Pypi { .. } => true,
        Origin::Git { .. } | Origin::Archive { .. } => !looks_generated(&token.text),
        Origin::Path { .. } => false,
    }
}

/// `leaks` gets the home folder, the values of variables that are named like credentials, and passwords in addresses.
/// That list must not grow, or the check would refuse to reproduce old wheels.
pub fn of_machine(env: &Env, confidential: &Confidential) -> Secrets {
    let mut known = Vec::new();
    for (name, value) in env.iter() {
        let upper = name.to_ascii_uppercase();
        if ["HOME", "USERPROFILE"].contains(&upper.as_str()) && value.len() > r"C:\".len() {
            let home = value.trim_end_matches(['/', '\\']);
            let description = format!("this machine's home folder, `{home}`");
            let spellings = [format!("{home}/"), format!("{home}\\"), format!("{}/", home.replace('\\', "/"))];
            known.extend(spellings.map(|text| Secret { description: description.clone(), text }));
        }
        let whole = CREDENTIAL_WORDS.iter().any(|word| upper.contains(word)) && !Utf8Path::new(value).is_absolute();
        let passwords = value.split_whitespace().filter_map(|word| {
            Some(word.split_once("://")?.1.split('/').next()?.rsplit_once('@')?.0.split_once(':')?.1)
        });
        let texts = passwords.chain(whole.then_some(value)).filter(|text| could_be_secret(text));
        known.extend(texts.map(|text| credential(name, text.to_owned())));
    }
    Secrets { known, anyones: false, confidential: confidential.clone() }
}

/// For a wheel that may have been built anywhere: this machine's credentials, and anyone's home folder.
/// Its source is not at hand, so unless that was a folder, a plain password in it is taken for upstream's example.
pub fn for_any_wheel(env: &Env, confidential: &Confidential, origin: Option<&Origin>) -> Secrets {
    let mut secrets = Secrets { anyones: true, ..of_machine(env, confidential) };
    secrets.known.retain(|secret| !is_path(secret));
    let is_local = matches!(origin, Some(Origin::Path { .. }));
    secrets.confidential.tokens.retain(|token| is_local || looks_generated(&token.text));
    secrets
}

pub fn is_path(secret: &Secret) -> bool {
    secret.text.ends_with(['/', '\\'])
}
