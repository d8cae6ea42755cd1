//! Caches the result of a slow probe in the store. It is valid until a file that it depends on changes.

use std::time::SystemTime;

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use spokeshave_digest::Sha256;
use spokeshave_host::{Host, files};

#[derive(Serialize, Deserialize)]
struct Entry<T> {
    answer: T,
    /// The files that the answer depends on, as they were then.
    witnesses: Vec<(Utf8PathBuf, Stamp)>,
}

/// A file's size and modification time, following symlinks. `None` if it is absent.
type Stamp = Option<(u64, SystemTime)>;

fn stamp(path: &Utf8PathBuf) -> Stamp {
    path.metadata().and_then(|metadata| Ok((metadata.len(), metadata.modified()?))).ok()
}

fn file(host: &Host, key: &Sha256) -> Utf8PathBuf {
    host.store.root().join("probes").join(key.short(20))
}

pub(crate) fn read<T: DeserializeOwned>(host: &Host, key: &Sha256) -> Option<T> {
    let known: Entry<T> = serde_json::from_slice(&fs_err::read(file(host, key)).ok()?).ok()?;
    known.witnesses.iter().all(|(path, was)| stamp(path) == *was).then_some(known.answer)
}

/// Errors are ignored, since a missing entry only means that the probe runs again.
pub(crate) fn write<T: Serialize>(host: &Host, key: &Sha256, answer: &T, witnesses: Vec<Utf8PathBuf>) {
    let witnesses = witnesses.into_iter().map(|path| (path.clone(), stamp(&path))).collect();
    if let Ok(text) = serde_json::to_vec(&Entry { answer, witnesses }) {
        let _ = files::write_atomic(file(host, key), &text);
    }
}
