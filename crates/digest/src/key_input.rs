//! What a digest is taken over: a list that is written out by hand.
//!
//! A digest over a struct's serde form changes when the struct gains a field, and then every lock and published wheel
//! looks out of date. A [`KeyInput`] holds only what its author listed, in that order.

use std::{borrow::Cow, collections::BTreeMap, fmt::Display, sync::Arc};

use serde::{Serialize, Serializer};

use crate::sha256::Sha256;

/// A tree of values whose digest is that of its compact JSON. Build one with [`key_list!`] and [`key_table!`].
#[derive(Debug, Clone)]
pub struct KeyInput(Node);

#[derive(Debug, Clone)]
enum Node {
    Absent,
    Flag(bool),
    Number(u64),
    Text(String),
    List(Vec<KeyInput>),
    Table(Vec<(Cow<'static, str>, KeyInput)>),
    Digested(Sha256, Arc<KeyInput>),
    Named { name: String, version: String, input: Box<KeyInput> },
}

impl KeyInput {
    pub fn text(value: impl Display) -> Self {
        Self(Node::Text(value.to_string()))
    }

    pub fn list(items: impl IntoIterator<Item = impl ToKeyInput>) -> Self {
        Self(Node::List(items.into_iter().map(ToKeyInput::into_key_input).collect()))
    }

    /// The entries keep their order.
    pub fn table(entries: impl IntoIterator<Item = (impl Display, impl ToKeyInput)>) -> Self {
        Self(Node::Table(
            entries.into_iter().map(|(key, value)| (key.to_string().into(), value.into_key_input())).collect(),
        ))
    }

    /// Like [`KeyInput::table`], without copying keys that are known at compile time.
    pub fn fields(entries: impl IntoIterator<Item = (&'static str, Self)>) -> Self {
        Self(Node::Table(entries.into_iter().map(|(key, value)| (key.into(), value)).collect()))
    }

    /// Stands in its parent as its own digest.
    pub fn digested(self) -> Self {
        Self(Node::Digested(self.digest(), self.into()))
    }

    /// Names this input for messages such as "the source changed". The name is not digested.
    pub fn named(self, name: impl Into<String>) -> Self {
        self.versioned(name, "")
    }

    /// Like [`KeyInput::named`], for messages such as "gcc went from 12 to 13".
    pub fn versioned(self, name: impl Into<String>, version: impl Display) -> Self {
        Self(Node::Named { name: name.into(), version: version.to_string(), input: self.into() })
    }

    pub fn digest(&self) -> Sha256 {
        Sha256::of(serde_json::to_vec(self).expect("a tree of text and numbers is valid JSON"))
    }

    /// Calls `visit` with each outermost named input's name and version.
    pub(crate) fn for_each_named<'a>(&'a self, visit: &mut impl FnMut(&'a str, &'a str, &'a Self)) {
        match &self.0 {
            Node::Named { name, version, input } => visit(name, version, input),
            Node::Digested(_, input) => input.for_each_named(visit),
            Node::List(items) => items.iter().for_each(|item| item.for_each_named(visit)),
            Node::Table(entries) => entries.iter().for_each(|(_, value)| value.for_each_named(visit)),
            Node::Absent | Node::Flag(_) | Node::Number(_) | Node::Text(_) => {}
        }
    }

    /// Whether a change of any value would be explained by a name.
    pub fn is_all_named(&self) -> bool {
        match &self.0 {
            Node::Named { .. } => true,
            Node::Digested(_, input) => input.is_all_named(),
            Node::List(items) => items.iter().all(Self::is_all_named),
            Node::Table(entries) => entries.iter().all(|(_, value)| value.is_all_named()),
            Node::Absent | Node::Flag(_) | Node::Number(_) | Node::Text(_) => false,
        }
    }
}

impl Serialize for KeyInput {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0 {
            Node::Absent => serializer.serialize_none(),
            Node::Flag(flag) => serializer.serialize_bool(*flag),
            Node::Number(number) => serializer.serialize_u64(*number),
            Node::Text(text) => serializer.serialize_str(text),
            Node::List(items) => serializer.collect_seq(items),
            Node::Table(entries) => serializer.collect_map(entries.iter().map(|(key, value)| (key, value))),
            Node::Digested(digest, _) => digest.serialize(serializer),
            Node::Named { input, .. } => input.serialize(serializer),
        }
    }
}

/// A value with a spelling in digests that never changes.
pub trait ToKeyInput {
    fn key_input(&self) -> KeyInput;

    /// The same, without a copy where the value is a [`KeyInput`] already.
    fn into_key_input(self) -> KeyInput
    where
        Self: Sized,
    {
        self.key_input()
    }
}

impl ToKeyInput for KeyInput {
    fn key_input(&self) -> KeyInput {
        self.clone()
    }

    fn into_key_input(self) -> KeyInput {
        self
    }
}

impl ToKeyInput for bool {
    fn key_input(&self) -> KeyInput {
        KeyInput(Node::Flag(*self))
    }
}

impl ToKeyInput for u32 {
    fn key_input(&self) -> KeyInput {
        u64::from(*self).key_input()
    }
}

impl ToKeyInput for u64 {
    fn key_input(&self) -> KeyInput {
        KeyInput(Node::Number(*self))
    }
}

impl ToKeyInput for str {
    fn key_input(&self) -> KeyInput {
        KeyInput(Node::Text(self.to_owned()))
    }
}

impl ToKeyInput for String {
    fn key_input(&self) -> KeyInput {
        self.as_str().key_input()
    }
}

impl ToKeyInput for Sha256 {
    fn key_input(&self) -> KeyInput {
        self.as_str().key_input()
    }
}

impl<T: ToKeyInput + ?Sized> ToKeyInput for &T {
    fn key_input(&self) -> KeyInput {
        T::key_input(self)
    }
}

impl<T: ToKeyInput> ToKeyInput for Option<T> {
    fn key_input(&self) -> KeyInput {
        self.as_ref().map_or(KeyInput(Node::Absent), T::key_input)
    }
}

impl<T: ToKeyInput> ToKeyInput for [T] {
    fn key_input(&self) -> KeyInput {
        KeyInput::list(self)
    }
}

impl<T: ToKeyInput> ToKeyInput for Vec<T> {
    fn key_input(&self) -> KeyInput {
        KeyInput::list(self)
    }
}

impl<K: Display, V: ToKeyInput> ToKeyInput for BTreeMap<K, V> {
    fn key_input(&self) -> KeyInput {
        KeyInput::table(self)
    }
}

/// A [`KeyInput`] list of values of any types: `key_list![2_u32, "gcc", &packages]`.
#[macro_export]
macro_rules! key_list {
    ($($item:expr),+ $(,)?) => {
        $crate::KeyInput::list([$($crate::ToKeyInput::into_key_input($item)),+])
    };
}

/// A [`KeyInput`] table of values of any types: `key_table!["name" => name, "shim" => true]`.
#[macro_export]
macro_rules! key_table {
    ($($key:literal => $value:expr),+ $(; $more:expr)? $(,)?) => {
        $crate::KeyInput::fields([$(($key, $crate::ToKeyInput::into_key_input($value))),+].into_iter()$(.chain($more))?)
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_digest_is_that_of_the_json_in_the_written_order_without_names() {
        let inner = key_list![1_u32, None::<bool>].named("inner");
        let input = key_table!["b" => "é\"", "a" => inner.clone(); [("c", inner.digested())]];
        let json = format!(r#"{{"b":"é\"","a":[1,null],"c":"{}"}}"#, Sha256::of("[1,null]"));
        assert_eq!(input.digest(), Sha256::of(json));
        assert!(!input.is_all_named() && input.named("all").is_all_named());
    }
}
