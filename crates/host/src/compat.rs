//! Names of release 0.1.0, kept so that programs written against it still compile.

use std::io::{self, Read, Write};

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_digest::Sha256;

use crate::{Host, HostError, Sandbox, Store, files};

#[deprecated(note = "use `Sha256::of`")]
pub fn sha256_bytes(bytes: &[u8]) -> String {
    Sha256::of(bytes).to_string()
}

#[deprecated(note = "use `files::digest_file`")]
pub fn sha256_file(path: impl AsRef<Utf8Path>) -> Result<String, HostError> {
    Ok(files::digest_file(path)?.to_string())
}

#[deprecated(note = "use `files::copy_with_digest`")]
pub fn copy_hashing(from: &mut dyn Read, to: &mut dyn Write) -> io::Result<String> {
    Ok(files::copy_with_digest(from, to)?.to_string())
}

impl Store {
    #[deprecated(note = "use `Store::find_blob`")]
    pub fn blob(&self, sha256: &str) -> Result<Option<Utf8PathBuf>, HostError> {
        sha256.parse().map_or(Ok(None), |sha256| self.find_blob(&sha256))
    }

    #[deprecated(note = "use `Store::stat_checked_entry`")]
    pub fn sealed_entry<E: From<HostError>>(
        &self,
        kind: &str,
        key: &str,
        make: impl FnOnce(&Utf8Path, bool) -> Result<(), E>,
    ) -> Result<Utf8PathBuf, E> {
        self.stat_checked_entry(kind, key, make)
    }
}

impl Sandbox {
    #[deprecated(note = "use `sandbox_works`")]
    pub fn works(self, host: &Host) -> bool {
        crate::sandbox_works(host, self)
    }

    #[deprecated(note = "use `detect_sandbox`")]
    pub fn detect(host: &Host) -> Self {
        crate::detect_sandbox(host)
    }

    #[deprecated(note = "use `probe_sandbox`")]
    pub fn trial(self, host: &Host) -> Result<(), HostError> {
        crate::probe_sandbox(host, self)
    }
}

impl crate::Invocation {
    #[deprecated(note = "use `relay`, which does not hold the output in memory")]
    pub fn watched(&self, may_go_on: &mut dyn FnMut(u64) -> bool) -> Result<crate::Output, crate::HostError> {
        crate::Output::collect(|on_bytes| self.relay(may_go_on, on_bytes))
    }
}
