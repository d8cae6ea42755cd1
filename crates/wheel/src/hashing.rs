//! Digests of streams.

use std::io::{self, BufReader, Read};

use spokeshave_digest::{Hasher, Sha256};

pub(crate) fn digest(data: impl Read) -> io::Result<Sha256> {
    let mut hasher = Hasher::default();
    io::copy(&mut BufReader::with_capacity(1 << 16, data), &mut hasher)?;
    Ok(hasher.finish())
}
