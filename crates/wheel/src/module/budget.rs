//! Reads a module's tables within a fixed amount of memory, whatever sizes its headers claim.

use std::{cell::Cell, io, ops::Range};

use object::ReadRef;

/// torch's largest library needs about a quarter of this.
const MAX_TABLE_BYTES: u64 = 96 << 20;
/// What a cached read or a stored name costs beyond its bytes.
const OVERHEAD: u64 = 64;

pub(super) type Parsed<T> = Result<T, Box<dyn std::error::Error>>;

pub(super) struct Budget<R> {
    data: R,
    left: Cell<Option<u64>>,
}

impl<R> Budget<R> {
    pub(super) fn new(data: R) -> Self {
        Self { data, left: Cell::new(Some(MAX_TABLE_BYTES)) }
    }

    fn spend(&self, bytes: u64) -> Result<(), ()> {
        self.left.set(self.left.get().and_then(|left| left.checked_sub(bytes.saturating_add(OVERHEAD))));
        self.left.get().map(drop).ok_or(())
    }

    /// Many symbols can point at one long name, so each use counts against the limit.
    pub(super) fn name(&self, bytes: &[u8]) -> Parsed<String> {
        self.spend(bytes.len() as u64).map_err(|()| "too many names")?;
        Ok(String::from_utf8_lossy(bytes).replace(char::is_control, "?"))
    }

    pub(super) fn explain(&self, error: &dyn std::error::Error) -> io::Error {
        crate::gpu::invalid(match self.left.get() {
            None => format!("its tables claim more than the limit of {} MiB", MAX_TABLE_BYTES >> 20),
            Some(_) => format!("its headers are damaged: {error}"),
        })
    }
}

impl<'a, R: ReadRef<'a>> ReadRef<'a> for &Budget<R> {
    fn len(self) -> Result<u64, ()> {
        self.data.len()
    }

    fn read_bytes_at(self, offset: u64, size: u64) -> Result<&'a [u8], ()> {
        self.spend(size)?;
        self.data.read_bytes_at(offset, size)
    }

    fn read_bytes_at_until(self, range: Range<u64>, delimiter: u8) -> Result<&'a [u8], ()> {
        let bytes = self.data.read_bytes_at_until(range, delimiter)?;
        self.spend(bytes.len() as u64).map(|()| bytes)
    }
}
