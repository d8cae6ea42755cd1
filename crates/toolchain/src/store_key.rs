//! The names of stored environments and conda prefixes.

use spokeshave_digest::{KeyInput, ToKeyInput, key_table};

/// The folder name of a store entry that is made from `inputs`.
pub(crate) fn folder_name(inputs: impl IntoIterator<Item = KeyInput>) -> String {
    KeyInput::list(inputs).digest().short(20).to_owned()
}

/// A rule as a key's input. It is left out while it has the value of set 1, so that existing stores stay valid.
pub(crate) fn changed_rule<T: ToKeyInput + PartialEq>(name: &str, value: T, in_set_one: T) -> Option<KeyInput> {
    (value != in_set_one).then(|| key_table!["rule" => name, "value" => value])
}
