//! The shipped recipes and toolchain files, unchanged but for their source and index, against `tests/stand-ins`.

mod index;
mod stage;
mod upstream;

mod cuda;
mod hip;
mod unpack_devel;
mod windows;
