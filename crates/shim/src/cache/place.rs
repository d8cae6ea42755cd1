//! Reads and writes the cache's files by name, in a folder or on a server.

use std::{fs::File, time::SystemTime};

use spokeshave_host::{Env, files};

use super::{Uncached, ccache, entry::Fill};
use crate::protocol::{Place, Settings};

impl Place {
    pub(super) fn open(&self, settings: &Settings, env: &Env, name: &str) -> Option<File> {
        match self {
            Self::Folder(folder) => File::open(folder.join(name)).ok(),
            Self::Server(server) => ccache::get(settings, server, env, name).ok(),
        }
    }

    /// Replaces any file of that name.
    pub(super) fn write(&self, settings: &Settings, env: &Env, name: &str, fill: Fill) -> Result<(), Uncached> {
        match self {
            Self::Folder(folder) => Ok(files::write_unsynced(&folder.join(name), fill)?),
            Self::Server(server) => ccache::put(settings, server, env, name, fill),
        }
    }

    /// `cache --prune` removes the oldest files first. A read-only folder just keeps its times.
    pub(super) fn mark_used(&self, name: &str) {
        if let Self::Folder(folder) = self {
            let _ = File::options()
                .write(true)
                .open(folder.join(name))
                .and_then(|file| file.set_modified(SystemTime::now()));
        }
    }
}
