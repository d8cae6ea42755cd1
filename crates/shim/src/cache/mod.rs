//! Reuses objects whose inputs have not changed, and explains each miss.
//!
//! An object is found in two steps. The call's [`key`] names a list of [`inputs`]: the files that earlier runs of that
//! call read, and the headers that they looked for. What is at those paths now names the object.

mod assembly;
mod cacheable;
mod ccache;
mod command_line;
mod depfile;
mod entry;
mod history;
mod inputs;
mod key;
mod listing;
mod lookups;
mod macros;
mod place;
mod programs;
mod scan;
mod search_path;
mod slot;
mod text;
mod watch;

pub(crate) use assembly::AssemblyCheck;
pub(crate) use cacheable::Cacheable;
pub(crate) use ccache::run_as_stub_compiler;
pub(crate) use history::{History, LastCompile};
pub(crate) use key::CallKey;
pub(crate) use listing::{Listing, ListingStyle};
pub(crate) use lookups::Lookups;
pub(crate) use programs::Programs;
pub(crate) use search_path::SearchPath;
pub(crate) use slot::{Slot, Stored};

use crate::protocol::{Caching, Settings};

/// Why an object is not cached. It ends the sentence "not cached: ".
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Uncached(pub(crate) String);

impl Uncached {
    pub(crate) fn because<T>(reason: impl Into<String>) -> Result<T, Self> {
        Err(Self(reason.into()))
    }

    pub(crate) fn if_off(settings: &Settings) -> Result<&Caching, Self> {
        settings.caching.as_ref().ok_or_else(|| Self("the cache is off".to_owned()))
    }
}

/// A cache that cannot be read or written costs time, and never fails a build.
impl From<std::io::Error> for Uncached {
    fn from(error: std::io::Error) -> Self {
        Self(error.to_string())
    }
}

impl From<spokeshave_host::HostError> for Uncached {
    fn from(error: spokeshave_host::HostError) -> Self {
        Self(error.to_string())
    }
}
