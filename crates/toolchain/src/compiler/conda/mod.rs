//! Python, gcc, binutils and an old glibc from conda-forge, so that nothing of the host distribution reaches a wheel.

mod channel;
mod install;
mod packages;
mod prefix;

pub(crate) use channel::CondaChannel;
pub use install::CondaPrefixes;
pub(crate) use prefix::Prefix;
