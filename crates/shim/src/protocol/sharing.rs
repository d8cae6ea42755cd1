//! Spreads one cell's compiles over machines, through a cache that they share.

use std::{fmt, str::FromStr};

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use crate::paths;

/// One of several equal parts of a cell's compiles, counted from 1.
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

/// One shard, and the source files that are divided between all shards.
#[derive(Debug, Serialize, Deserialize)]
pub struct ShardFiles {
    shard: Shard,
    /// Sorted, and without their endings, which hipify changes.
    stems: Vec<String>,
}

impl ShardFiles {
    /// `files` are all of the source's, relative to its top. A GPU cell divides only its GPU sources.
    pub fn new(shard: Shard, has_gpu: bool, files: &[String]) -> Self {
        let counts = |file: &&String| {
            if has_gpu { file.ends_with(".cu") || file.ends_with(".hip") } else { paths::is_source(file) }
        };
        let mut stems: Vec<String> = files.iter().filter(counts).map(|file| stem(file).to_owned()).collect();
        stems.sort();
        stems.dedup();
        Self { shard, stems }
    }

    /// Whether this shard makes pass number `pass` of the file's `passes`.
    ///
    /// Files go to the shards round-robin, and generated ones by a hash. They stay whole, since the last pass needs
    /// the others' output. Only those that are too few for a round are dealt pass by pass.
    pub(crate) fn includes(&self, file: &str, pass: usize, passes: usize) -> bool {
        let in_whole_rounds = self.stems.len() - self.stems.len() % self.shard.count;
        let turn = match self.stems.binary_search_by(|known| known.as_str().cmp(stem(file))) {
            Ok(position) if position < in_whole_rounds => position,
            Ok(position) => (position - in_whole_rounds) * passes + pass,
            Err(_) => crc32fast::hash(stem(file).as_bytes()) as usize,
        };
        turn % self.shard.count + 1 == self.shard.number
    }
}

fn stem(file: &str) -> &str {
    file.rsplit_once('.').map_or(file, |(stem, _)| stem)
}

/// A cache that several machines share.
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

    /// The value of `CCACHE_REMOTE_STORAGE`.
    pub fn for_ccache(&self) -> String {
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
            // ccache's default timeout of 100 ms is too short for objects that take minutes to compile.
            Self::Server(address) => format!("{address}|connect-timeout=5000|operation-timeout=60000"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_pass_goes_to_one_shard_and_only_spare_files_are_divided() {
        let files = ["a.hip", "b.cu", "c.hip"].map(String::from);
        let shards = [1, 2].map(|number| ShardFiles::new(Shard { number, count: 2 }, true, &files));
        let owners = |file| [0, 1].map(|pass| shards.each_ref().map(|shard| u8::from(shard.includes(file, pass, 2))));
        assert_eq!(["a.hip", "b.hip", "c.hip"].map(owners), [[[1, 0], [1, 0]], [[0, 1], [0, 1]], [[1, 0], [0, 1]]]);
        assert!([[[1, 0]; 2], [[0, 1]; 2]].contains(&owners("generated.hip")));
    }
}
