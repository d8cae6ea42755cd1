//! uv, interpreters, package indexes, locking, and the environments that are made from a lock.

pub(crate) mod environment;
pub(crate) mod headers;
pub(crate) mod index;
mod index_page;
mod install;
mod installed_files;
pub(crate) mod installer;
pub(crate) mod interpreter;
pub(crate) mod interpreters;
pub(crate) mod locked_files;
pub(crate) mod package_files;
mod pins;
mod pip;
mod pip_settings;
pub(crate) mod request;
pub(crate) mod resolver;
mod sdist_metadata;
pub(crate) mod set_up;
pub(crate) mod torch;
pub(crate) mod uv;
mod uv_settings;
mod vendor_index;
