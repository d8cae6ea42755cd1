//! Which private keys are this user's signing keys, and not somebody's test keys.

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::{Host, files};
use spokeshave_provenance::PrivateKey;
use spokeshave_wheel::KeyId;

use super::{
    heuristics::{TEST_WORDS, words},
    tokens::read_small,
};

/// More than a key file from `keygen` has.
const LARGEST_KEY: u64 = 512;

/// One file for each key, named by its id, that holds the key's path.
fn list(host: &Host) -> Utf8PathBuf {
    host.store.root().join("signing-keys")
}

pub(crate) fn id_of(key: &PrivateKey) -> KeyId {
    KeyId::in_pem(&key.to_pem()).expect("every P-256 key starts alike")
}

/// Notes that the key is a signing key, so that a copy without its label is found too.
pub(crate) fn remember(host: &Host, key: &PrivateKey, path: &Utf8Path) {
    // Signing needs no store, so it must not fail where there is none.
    let _ = files::write_atomic(list(host).join(id_of(key).0), host.cwd.join(path).as_str().as_bytes());
}

/// The keys that were made or used with this store, those in variables, and key pairs in the current folder.
pub(super) fn of_machine(host: &Host) -> BTreeMap<KeyId, String> {
    let entries = |folder: &Utf8Path| folder.read_dir_utf8().into_iter().flatten().flatten();
    let describe = |path: &str| format!("the private key `{path}`");
    let in_variables = host.env.iter().filter_map(|(name, value)| Some((KeyId::in_pem(value)?, describe(name))));
    let pairs = entries(&host.cwd).map(camino::Utf8DirEntry::into_path).filter(|path| {
        let is_for_tests = is_for_tests(path.file_name().unwrap_or_default());
        path.extension() == Some("key") && path.with_extension("pub").exists() && !is_for_tests
    });
    let pairs = pairs.filter_map(|path| Some((KeyId::in_pem(&read_small(&path)?)?, describe(path.as_str()))));
    let remembered = entries(&list(host))
        .filter_map(|entry| Some((KeyId(entry.file_name().to_owned()), describe(&read_small(entry.path())?))));
    in_variables.chain(pairs).chain(remembered).collect()
}

/// Whether a source's file is nothing but a key that could sign, outside its tests. Before 0.3.0, `keygen` wrote no label.
pub(super) fn is_bare_key(path: &str, contents: &Utf8Path) -> bool {
    let is_key = |text: String| text.trim_start().starts_with("-----BEGIN") && KeyId::in_pem(&text).is_some();
    !is_for_tests(path)
        && contents.metadata().is_ok_and(|file| file.len() <= LARGEST_KEY)
        && read_small(contents).is_some_and(is_key)
}

/// Test keys lie in folders with joined names, such as `demoCA` and `mockserver`.
fn is_for_tests(path: &str) -> bool {
    words(path).any(|word| TEST_WORDS.iter().any(|start| word.starts_with(start)))
}
