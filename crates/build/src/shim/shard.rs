//! Picks one shard's compiles out of a build, and gives the project empty files in place of the others.

use camino::Utf8Path;
use serde::{Deserialize, Serialize};
use spokeshave_toolchain::Layout;

use super::{Settings, arguments::is_source, paths, rewrite::Call};
use crate::Shard;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Share {
    shard: Shard,
    /// The source's own files without their endings, which hipify changes, sorted. They are dealt out in turn.
    stems: Vec<String>,
}

fn stem(file: &str) -> &str {
    file.rsplit_once('.').map_or(file, |(stem, _)| stem)
}

impl Share {
    /// `files` are below the source's top.
    pub(super) fn new(shard: Shard, has_gpu: bool, files: &[String]) -> Self {
        let counts =
            |file: &&String| if has_gpu { file.ends_with(".cu") || file.ends_with(".hip") } else { is_source(file) };
        let mut stems: Vec<String> = files.iter().filter(counts).map(|file| stem(file).to_owned()).collect();
        stems.sort();
        stems.dedup();
        Self { shard, stems }
    }

    pub(super) fn takes(&self, call: &Call) -> bool {
        let source = call.sources.first().map_or("", |source| stem(source));
        // A generated file has no place in the list.
        let place = self.stems.binary_search_by(|known| known.as_str().cmp(source));
        place.unwrap_or_else(|_| crc32fast::hash(source.as_bytes()) as usize) % self.shard.count + 1
            == self.shard.number
    }
}

/// Whether a call is for any one shard to make. Every shard makes the rest, since the build may run what they give.
pub(super) fn is_dealt_out(settings: &Settings, call: &Call) -> bool {
    settings.targets.is_empty() || call.has_gpu_code()
}

/// A call on temporary files tries the compiler out, as the preflight does, and needs a true answer.
pub(super) fn is_trial(settings: &Settings, cwd: &Utf8Path, call: &Call) -> bool {
    let temporary = paths::slashed(settings.os, paths::join(settings.os, &settings.root, Layout::TEMP).as_str()) + "/";
    let is_temporary = |file: &String| file.starts_with(&temporary);
    if call.sources.is_empty() {
        return call.library.iter().any(|file| is_temporary(&paths::absolute(settings.os, cwd, file)));
    }
    call.sources.iter().any(is_temporary)
}
