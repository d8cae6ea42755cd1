//! Decides what the real compiler is called with. Nothing here touches the machine, so all of it is unit-tested.
//!
//! These edits decide wheels' bytes. Change one only under the newest [`Rules`].

pub(crate) mod arguments;
mod call;
mod context;
mod device;
pub(crate) mod gnu;
pub(crate) mod msvc;
pub(crate) mod response;
mod runpath;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod tests_windows;

pub(crate) use call::Call;
use camino::Utf8Path;
use spokeshave_recipe::{Rules, ToolKind};

use self::context::Context;
use crate::protocol::Settings;

/// Drops flags such as `-march=native`, which tie a wheel to the builder's processor. Probes lose them too, or a
/// project would detect instructions that its real compiles then lack.
pub(crate) fn without_dropped_flags(rules: &Rules, words: &[String]) -> Vec<String> {
    words.iter().filter(|word| !rules.dropped_flags.contains(&word.as_str())).cloned().collect()
}

/// The calls that do the work of `words`, or `None` for a query or probe, which passes through untouched.
pub(crate) fn plan(settings: &Settings, kind: ToolKind, cwd: &Utf8Path, words: &[String]) -> Option<Vec<Call>> {
    let context = Context { settings, kind, cwd };
    if kind.is_microsoft_style() { Some(vec![msvc::plan(&context, words)?]) } else { gnu::plan(&context, words) }
}
