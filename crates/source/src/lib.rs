//! Pinned sources, patches and tree digests.
//!
//! Git, archives and local folders all become a list of paths with content digests, and the contents are stored by
//! digest. Nothing is written under a name that a source chose until that list is checked, and the tree digest does not
//! depend on what this machine's file system can hold.

mod archive;
mod checkout;
mod edits;
mod error;
mod export;
mod fetch;
mod fetched;
mod file_order;
mod git;
mod gitignore;
mod intake;
mod lfs;
mod local;
mod patch;
mod path_set;
mod paths;
mod pin;
mod repository;
mod tree;
mod walk;

pub use edits::Edits;
pub use error::SourceError;
pub use fetch::Fetch;
pub use fetched::Fetched;
pub use file_order::FileOrder;
pub use intake::{MAX_BYTES, MAX_ENTRIES};
pub use local::{FileChoice, LocalFolder, files_with_secrets, is_users_secret_file};
pub use patch::{Patch, Patched};
pub use path_set::PathSet;
pub use paths::MAX_PATH_BYTES;
pub use pin::PinnedSource;
pub use repository::head_commit;
