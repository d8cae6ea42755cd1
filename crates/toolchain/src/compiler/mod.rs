//! The C and C++ compilers for host code.

pub(crate) mod conda;
pub(crate) mod gcc;
pub(crate) mod msvc;
pub(crate) mod names;
pub(crate) mod native_tuning;
