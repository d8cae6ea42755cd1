//! Spreads one cell's compiles over machines, through a cache that they share.

use std::{fmt, str::FromStr};

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

/// One of several equal parts, counted from 1.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Shard {
    pub number: usize,
    pub count: usize,
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers =
            text.split_once('/').and_then(|(number, count)| number.trim().parse().ok().zip(count.trim().parse().ok()));
        let shard = numbers.map(|(number, count)| Self { number, count });
        shard
            .filter(|shard| (1..=shard.count).contains(&shard.number))
            .ok_or_else(|| "write `I/N`, with I from 1 to N".to_owned())
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}/{}", self.number, self.count)
    }
}

/// ccache's remote storage.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum SharedCache {
    Folder(Utf8PathBuf),
    /// An address, which ccache's own attributes may follow.
    Server(String),
}

impl SharedCache {
    pub fn new(cwd: &camino::Utf8Path, text: &str) -> Self {
        let folder = text.strip_prefix("file://").or(text.strip_prefix("file:"));
        match folder.or((!text.contains("://") && !text.starts_with("redis+unix:")).then_some(text)) {
            Some(folder) => Self::Folder(cwd.join(folder)),
            None => Self::Server(text.trim().to_owned()),
        }
    }

    pub(crate) fn for_ccache(&self) -> String {
        match self {
            Self::Folder(path) => format!(
                "file:///{}",
                path.as_str()
                    .replace('\\', "/")
                    .trim_start_matches('/')
                    .replace('%', "%25")
                    .replace(' ', "%20")
                    .replace('|', "%7C")
            ),
            Self::Server(address) if address.contains(['|', ' ']) => address.clone(),
            // ccache gives a server a tenth of a second, which suits compiles that take no longer.
            Self::Server(address) => format!("{address}|connect-timeout=5000|operation-timeout=60000"),
        }
    }
}
