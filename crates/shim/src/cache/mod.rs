//! Reuses objects whose inputs have not changed, and explains each miss.

mod cacheable;
mod ccache;
mod depfile;
mod history;
mod object;

pub(crate) use cacheable::Cacheable;
pub(crate) use ccache::run_as_stub_compiler;
pub(crate) use history::{History, LastCompile};
pub(crate) use object::Object;
