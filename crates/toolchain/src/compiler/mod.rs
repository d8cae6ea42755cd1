//! The C and C++ compilers for host code.

pub(crate) mod conda;
pub(crate) mod gcc;
pub(crate) mod msvc;
