//! What of this machine must never be in a wheel.

use camino::Utf8Path;
use spokeshave_host::Env;
use spokeshave_recipe::Origin;
use spokeshave_toolchain::Layout;
use spokeshave_wheel::{Secret, Secrets};

const TELLING_NAMES: [&str; 5] = ["TOKEN", "SECRET", "PASSWORD", "API_KEY", "ACCESS_KEY"];
/// A shorter value would turn up in any large file by chance.
const SHORTEST: usize = 8;

/// The home folder, the values of variables that are named like credentials, and passwords in addresses.
pub(crate) fn of_machine(env: &Env) -> Secrets {
    let mut known = Vec::new();
    for (name, value) in env.iter() {
        let upper = name.to_ascii_uppercase();
        if ["HOME", "USERPROFILE"].contains(&upper.as_str()) && value.len() > r"C:\".len() {
            let home = value.trim_end_matches(['/', '\\']);
            let description = format!("this machine's home folder, `{home}`");
            let spellings = [format!("{home}/"), format!("{home}\\"), format!("{}/", home.replace('\\', "/"))];
            known.extend(spellings.map(|text| Secret { description: description.clone(), text }));
        }
        let whole = TELLING_NAMES.iter().any(|word| upper.contains(word)) && !Utf8Path::new(value).is_absolute();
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

/// Text that upstream wrote, such as `/root/` in a README or the password `postgres`, is no leak of ours, and neither is
/// the build's own path. A local source is not upstream's, and may well hold a real credential.
pub(crate) fn not_in_source(mut secrets: Secrets, layout: &Layout, origin: &Origin) -> Secrets {
    let is_local = matches!(origin, Origin::Path { .. });
    secrets.known.retain(|secret| !layout.inside("").as_str().starts_with(&secret.text));
    for entry in walkdir::WalkDir::new(layout.outside(Layout::SOURCE))
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file())
    {
        let text = fs_err::read(entry.path()).unwrap_or_default();
        let is_path = |secret: &Secret| secret.text.ends_with(['/', '\\']);
        secrets.known.retain(|secret| {
            (is_local && !is_path(secret)) || memchr::memmem::find(&text, secret.text.as_bytes()).is_none()
        });
    }
    secrets
}
