//! Reuses objects whose inputs have not changed, and explains each miss.

mod cacheable;
mod ccache;
mod depfile;
mod history;
mod object;

pub(crate) use cacheable::Cacheable;
pub(crate) use ccache::hand_over;
pub(crate) use history::{Earlier, History};
pub(crate) use object::Object;
