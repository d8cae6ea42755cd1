//! Picks the paths and credentials that the `leaks` check looks for in a new wheel.

use spokeshave_host::Env;
use spokeshave_recipe::{Layout, Origin};
use spokeshave_verify::secrets::{is_path, of_machine};
use spokeshave_wheel::Secrets;

/// This machine's secrets, less those that the build path or the source holds anyway, such as `/root/` in a README or
/// the password `postgres`. A credential in a `path` source still counts, because it may be the user's real one.
pub(super) fn to_look_for(env: &Env, layout: &Layout, origin: &Origin) -> Secrets {
    let (mut secrets, is_local) = (of_machine(env), matches!(origin, Origin::Path { .. }));
    secrets.known.retain(|secret| !layout.inside("").as_str().starts_with(&secret.text));
    let entries = walkdir::WalkDir::new(layout.outside(Layout::SOURCE)).into_iter().flatten();
    for entry in entries.filter(|entry| entry.file_type().is_file()) {
        let text = fs_err::read(entry.path()).unwrap_or_default();
        secrets.known.retain(|secret| {
            (is_local && !is_path(secret)) || memchr::memmem::find(&text, secret.text.as_bytes()).is_none()
        });
    }
    secrets
}
