//! The search for this machine's tokens and signing keys. Wheels, provenance and sources all pass this one.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, Read},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use memchr::memmem;
use spokeshave_digest::Sha256;
use spokeshave_recipe::Check;

use super::findings::Findings;

pub const SECRETS_CHECK: &str = "secrets";
/// The next step after any finding.
pub const SECRETS_CURE: &str = "take the secret out of that file; if the file was ever shared, revoke the secret too";

/// How every P-256 key starts in PKCS #8, as PEM spells it. The secret number comes next.
const KEY_START: &str = "MIGHAgEAMBMGByqGSM49AgEGCCqGSM49AwEHBG0wawIBAQQg";
/// A key is known by its first line, which is whole however the rest is wrapped, quoted or indented.
const PEM_LINE: usize = 64;
const DER_OF_PEM_LINE: usize = PEM_LINE / 4 * 3;
/// A key's label ends within this many bytes of the key's start.
const LABEL_REACH: usize = 512;
const CHUNK: u64 = 1 << 20;

/// Text that must not leave this machine.
#[derive(Debug, Clone)]
pub struct Secret {
    /// What to call it. The text itself is never shown.
    pub description: String,
    pub text: String,
}

impl Secret {
    /// Whether the bytes hold this text, as UTF-8 or UTF-16.
    pub fn is_in(&self, bytes: &[u8]) -> bool {
        memmem::find(bytes, self.text.as_bytes()).is_some() || self.is_in_utf16(bytes)
    }

    fn is_in_utf16(&self, bytes: &[u8]) -> bool {
        may_hold_utf16(bytes) && memmem::find(bytes, &as_utf16(&self.text)).is_some()
    }
}

/// What must not leave this machine.
#[derive(Debug, Clone, Default)]
pub struct Confidential {
    pub tokens: Vec<Secret>,
    /// What to call each known signing key. Test keys have the same form, so an unknown key counts only with its label.
    pub keys: BTreeMap<KeyId, String>,
}

/// Names a private key without giving it away.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct KeyId(pub String);

impl KeyId {
    /// Of the first P-256 key in a PEM text.
    pub fn in_pem(text: &str) -> Option<Self> {
        text.as_bytes()[text.find(KEY_START)?..].get(..PEM_LINE).map(Self::of_line)
    }

    /// The words that `keygen` writes below the key, by which any machine can tell it from a test key.
    pub fn label(&self) -> String {
        format!("spokeshave signing key {}", self.0)
    }

    fn of_line(line: &[u8]) -> Self {
        Self(Sha256::of(line).short(16).to_owned())
    }
}

impl Confidential {
    /// Adds tokens. One that is kept in several places is named after the first.
    pub fn add(&mut self, tokens: impl IntoIterator<Item = Secret>) {
        for token in tokens {
            if self.tokens.iter().all(|known| known.text != token.text) {
                self.tokens.push(token);
            }
        }
    }

    /// A description of each secret that the reader holds.
    pub fn find_in(&self, mut reader: impl Read) -> io::Result<BTreeSet<String>> {
        let (mut window, mut found) = (Vec::new(), BTreeSet::new());
        while reader.by_ref().take(CHUNK).read_to_end(&mut window)? > 0 {
            found.extend(self.search(&window));
            window.drain(..window.len().saturating_sub(self.overlap()));
        }
        Ok(found)
    }

    /// How much of one window the next must repeat, so that nothing is missed across their border. A secret is
    /// twice as long in UTF-16.
    pub(super) fn overlap(&self) -> usize {
        2 * self.tokens.iter().map(|token| token.text.len()).fold(LABEL_REACH, usize::max)
    }

    /// A description of each secret in these bytes, as UTF-8 or UTF-16.
    pub fn search(&self, bytes: &[u8]) -> BTreeSet<String> {
        self.search_beyond(bytes, &[])
    }

    /// [`Self::search`], beside another search that finds `known` in UTF-8 already.
    pub(super) fn search_beyond(&self, bytes: &[u8], known: &[Secret]) -> BTreeSet<String> {
        let is_known = |token: &Secret| known.iter().any(|known| known.text == token.text);
        let is_new = |token: &&Secret| if is_known(token) { token.is_in_utf16(bytes) } else { token.is_in(bytes) };
        let (tokens, wide_start) =
            (self.tokens.iter().filter(is_new), may_hold_utf16(bytes).then(|| as_utf16(KEY_START)));
        let starts = [(KEY_START.as_bytes(), 1)].into_iter().chain(wide_start.as_deref().map(|start| (start, 2)));
        let starts = starts.flat_map(|(start, width)| memmem::find_iter(bytes, start).map(move |at| (at, width)));
        let as_pem = starts.filter_map(|(at, width)| {
            let near = &Vec::from_iter(bytes[at..].iter().copied().step_by(width).take(LABEL_REACH));
            let id = KeyId::of_line(near.get(..PEM_LINE)?);
            let labelled =
                || memmem::find(near, id.label().as_bytes()).map(|_| "a private key from `keygen`".to_owned());
            self.keys.get(&id).cloned().or_else(labelled)
        });
        let der_start = BASE64_STANDARD.decode(KEY_START).expect("a fixed text");
        let as_der = (!self.keys.is_empty()).then(|| memmem::find_iter(bytes, &der_start)).into_iter().flatten();
        let as_der = as_der.filter_map(|at| {
            let line = BASE64_STANDARD.encode(bytes[at..].get(..DER_OF_PEM_LINE)?);
            self.keys.get(&KeyId::of_line(line.as_bytes())).cloned()
        });
        tokens.map(|token| token.description.clone()).chain(as_pem).chain(as_der).collect()
    }
}

/// ASCII in UTF-16 always has NULs. This test spares a second search of the recipes and provenance on every run.
fn may_hold_utf16(bytes: &[u8]) -> bool {
    memchr::memchr(0, bytes).is_some()
}

/// The text as Windows PowerShell saves it. Without its last NUL, ASCII matches in both byte orders.
fn as_utf16(text: &str) -> Vec<u8> {
    let mut bytes = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    bytes.pop_if(|last| *last == 0);
    bytes
}

pub(super) fn judge<'a>(by_member: impl Iterator<Item = (&'a str, &'a BTreeSet<String>)>) -> Check {
    let mut findings = Findings::default();
    for (name, secret) in by_member.flat_map(|(name, secrets)| secrets.iter().map(move |secret| (name, secret))) {
        findings.fault(format!("`{name}` holds {secret}"), SECRETS_CURE);
    }
    findings.into_check(SECRETS_CHECK, "no signing key, and none of this machine's tokens")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_counts_if_it_is_known_or_labelled_wherever_a_chunk_ends() {
        let line = format!("{KEY_START}{}", "Ab3d".repeat(4));
        let id = KeyId::in_pem(&line).unwrap();
        let pem = format!("{line}\n{0}\n{0}\n-----END PRIVATE KEY-----\n", "A".repeat(PEM_LINE));
        let labelled = format!("{pem}{}", id.label());
        let known = Confidential { keys: [(id, "ours".to_owned())].into(), ..Confidential::default() };
        let unknown = Confidential::default();
        let cases = [
            (&unknown, pem.clone().into_bytes(), 0),
            (&unknown, labelled.replace("Ab3d", "Zb3d").into_bytes(), 0),
            (&unknown, labelled.replace('\n', "\r\n+").into_bytes(), 1),
            (&known, pem.replace('\n', "\\n").into_bytes(), 1),
            (&known, BASE64_STANDARD.decode(&line).unwrap(), 1),
        ];
        for (position, (confidential, bytes, count)) in cases.into_iter().enumerate() {
            for before_the_end in [10, 60, 240] {
                let reader = io::repeat(0).take(CHUNK - before_the_end).chain(bytes.as_slice());
                assert_eq!(confidential.find_in(reader).unwrap().len(), count, "case {position}");
            }
        }
    }
}
