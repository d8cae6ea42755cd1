//! How shims tell the pipeline what they did: each appends a line to one file, which also works inside a sandbox.

use std::io::{Read, Seek, SeekFrom, Write};

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::Setback;
use crate::Unit;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Entry {
    Started {
        file: String,
        after: Option<Setback>,
    },
    Finished(Unit),
    /// A compile failed, which a shard must tell from a build that trips over an empty object.
    Failed,
    NotShared,
    NoCompiler {
        name: String,
    },
}

pub(crate) struct Journal {
    path: Utf8PathBuf,
    read_up_to: u64,
}

impl Journal {
    pub(crate) fn new(root: &Utf8Path) -> Self {
        Self { path: root.join("journal.jsonl"), read_up_to: 0 }
    }

    pub(super) fn write(&self, entry: &Entry) -> std::io::Result<()> {
        let line = serde_json::to_string(entry)? + "\n";
        fs_err::OpenOptions::new().create(true).append(true).open(&self.path)?.write_all(line.as_bytes())
    }

    /// The whole lines that were added since the last call.
    pub(crate) fn news(&mut self) -> Vec<Entry> {
        let mut added = Vec::new();
        // Until the first compile there is no file.
        if let Ok(mut file) = fs_err::File::open(&self.path) {
            let _ = file.seek(SeekFrom::Start(self.read_up_to)).and_then(|_| file.read_to_end(&mut added));
        }
        added.truncate(added.iter().rposition(|byte| *byte == b'\n').map_or(0, |last| last + 1));
        self.read_up_to += added.len() as u64;
        added.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).collect()
    }
}
