//! The ZIP container, as far as wheels use it.
//!
//! The writer is ours because its bytes must never change with a library's release, and because it spreads one member
//! over all cores. The reader is ours because it must see every entry as listed, repeated names included.

mod deflate;
mod read;
mod strict;
mod time;
mod write;

pub use deflate::compressor;
pub(crate) use read::list;
pub use read::{Member, MemberReader};
pub(crate) use strict::examine;
pub(crate) use write::{CopyError, ZipWriter};

const LOCAL_HEADER: u32 = 0x0403_4b50;
const CENTRAL_HEADER: u32 = 0x0201_4b50;
const END: u32 = 0x0605_4b50;
const END64: u32 = 0x0606_4b50;
const END64_LOCATOR: u32 = 0x0706_4b50;
const ZIP64_EXTRA: u16 = 1;
/// In a 32-bit field: the value is in a ZIP64 record.
const IN_ZIP64: u32 = u32::MAX;
const STORED: u16 = 0;
const DEFLATED: u16 = 8;
