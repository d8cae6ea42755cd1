//! The names of stored environments and conda prefixes.

use spokeshave_digest::KeyInput;

/// The folder name of a store entry that is made from `inputs`.
pub(crate) fn folder_name(inputs: impl IntoIterator<Item = KeyInput>) -> String {
    KeyInput::list(inputs).digest().short(20).to_owned()
}
