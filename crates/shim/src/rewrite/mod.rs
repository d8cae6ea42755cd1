//! Decides what the real compiler is called with. Nothing here touches the machine, so all of it is unit-tested.
//!
//! These edits decide wheels' bytes. Change one only under the newest [`Rules`].

pub(crate) mod arguments;
mod call;
mod context;
mod device;
mod dropped;
pub(crate) mod gnu;
pub(crate) mod launched;
pub(crate) mod msvc;
pub(crate) mod response;
mod runpath;
#[cfg(test)]
pub(crate) mod tests;
#[cfg(test)]
mod tests_windows;

pub(crate) use call::Call;
pub(crate) use context::Context;
pub(crate) use dropped::without_dropped_flags;

/// The calls that do the work of `words`, or `None` for a query or probe, which passes through untouched.
pub(crate) fn plan(context: &Context, words: &[String]) -> Option<Vec<Call>> {
    if context.kind.is_microsoft_style() { Some(vec![msvc::plan(context, words)?]) } else { gnu::plan(context, words) }
}
