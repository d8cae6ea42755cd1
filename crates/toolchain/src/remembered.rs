//! Answers that took several processes to find, kept for as long as the files behind them stay as they were.

use std::time::SystemTime;

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use spokeshave_host::{Host, files};
use spokeshave_recipe::Sha256;

#[derive(Serialize, Deserialize)]
struct Remembered<T> {
    answer: T,
    witnesses: Vec<(Utf8PathBuf, Stamp)>,
}

/// The size and time of what a path leads to, if anything.
type Stamp = Option<(u64, SystemTime)>;

fn stamp(path: &Utf8PathBuf) -> Stamp {
    path.metadata().and_then(|metadata| Ok((metadata.len(), metadata.modified()?))).ok()
}

fn file(host: &Host, question: &Sha256) -> Utf8PathBuf {
    host.store.root().join("probes").join(&question.as_str()[..20])
}

pub(crate) fn recall<T: DeserializeOwned>(host: &Host, question: &Sha256) -> Option<T> {
    let known: Remembered<T> = serde_json::from_slice(&fs_err::read(file(host, question)).ok()?).ok()?;
    known.witnesses.iter().all(|(path, was)| stamp(path) == *was).then_some(known.answer)
}

/// A failure costs only the time to ask again.
pub(crate) fn remember<T: Serialize>(host: &Host, question: &Sha256, answer: &T, witnesses: Vec<Utf8PathBuf>) {
    let witnesses = witnesses.into_iter().map(|path| (path.clone(), stamp(&path))).collect();
    if let Ok(text) = serde_json::to_vec(&Remembered { answer, witnesses }) {
        let _ = files::write_atomic(file(host, question), &text);
    }
}
