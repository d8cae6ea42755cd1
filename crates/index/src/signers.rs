//! The public keys that `publish --key` has checked wheels against.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use spokeshave_digest::Sha256;
use spokeshave_provenance::{Bundle, PublicKey};
use spokeshave_recipe::Document;

/// A key that comes from the index shows that nothing has changed since it was saved, and not who holds it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Signers {
    /// Each key as PEM, by its SHA-256. It is also at `keys/ID.pub`, where `ID` is the first 16 digits of that.
    keys: BTreeMap<Sha256, String>,
    /// The key that a wheel's signature was checked against, by the wheel's file name.
    wheels: BTreeMap<String, Sha256>,
}

impl Signers {
    /// `None` forgets the wheel's signer. The key itself stays, since users may have its address.
    pub(crate) fn set(&mut self, file: &str, key: Option<&PublicKey>) {
        self.wheels.remove(file);
        if let Some(key) = key {
            self.keys.insert(key.id(), key.to_pem());
            self.wheels.insert(file.to_owned(), key.id());
        }
    }

    /// Whether this signature names the wheel's known key.
    pub(crate) fn is_named_by(&self, file: &str, bundle: Option<&[u8]>) -> bool {
        let bundle = bundle.and_then(|bytes| Bundle::parse(&Document::decode("", bytes).ok()?).ok());
        bundle.as_ref().and_then(Bundle::named_key) == self.wheels.get(file)
    }

    /// Where the key of a wheel is, below the index's top.
    pub(crate) fn path_for(&self, file: &str) -> Option<String> {
        self.wheels.get(file).map(path)
    }

    /// Each key's text by its path.
    pub(crate) fn pages(&self) -> BTreeMap<String, String> {
        self.keys.iter().map(|(id, pem)| (path(id), pem.clone())).collect()
    }
}

fn path(id: &Sha256) -> String {
    format!("keys/{}.pub", id.short(16))
}
