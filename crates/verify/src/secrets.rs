//! This machine's paths and credentials, which must never be in a wheel.

use camino::Utf8Path;
use spokeshave_host::Env;
use spokeshave_wheel::{Secret, Secrets};

const CREDENTIAL_WORDS: [&str; 5] = ["TOKEN", "SECRET", "PASSWORD", "API_KEY", "ACCESS_KEY"];
/// A shorter value would turn up in any large file by chance.
const SHORTEST: usize = 8;

/// The home folder, the values of variables that are named like credentials, and passwords in addresses.
pub fn of_machine(env: &Env) -> Secrets {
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
        let texts = passwords.chain(whole.then_some(value)).filter(|text| text.len() >= SHORTEST);
        known.extend(
            texts.map(|text| Secret { description: format!("a credential from `{name}`"), text: text.to_owned() }),
        );
    }
    Secrets { known, anyones: false }
}

/// For a wheel that may have been built anywhere: this machine's credentials, and anyone's home folder.
pub fn for_any_wheel(env: &Env) -> Secrets {
    let mut known = of_machine(env).known;
    known.retain(|secret| !is_path(secret));
    Secrets { known, anyones: true }
}

pub fn is_path(secret: &Secret) -> bool {
    secret.text.ends_with(['/', '\\'])
}
