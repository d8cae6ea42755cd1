//! Forward-only reading, so that plain and compressed data take the same path and neither is held in memory.

use std::io::{self, BufRead, Read};

use spokeshave_digest::{Hasher, Sha256};

use super::{Depth, MAX_OBJECTS, MAX_UNITS, Unit};
pub(crate) use crate::error::invalid;

/// The digest of a code object that is a file of its own, if that is wanted.
pub(crate) fn digest_of(data: impl BufRead, size: u64, depth: Depth) -> io::Result<Option<Sha256>> {
    Input::new(data, depth).object_to(size, &[])
}

/// A reader that tracks its position.
pub(super) struct Input<R> {
    data: R,
    pub(super) position: u64,
    pub(super) depth: Depth,
}

impl<R: BufRead> Input<R> {
    pub(super) fn new(data: R, depth: Depth) -> Self {
        Self { data, position: 0, depth }
    }

    pub(super) fn array<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.read_exact(&mut bytes).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => invalid("it is cut short"),
            _ => error,
        })?;
        Ok(bytes)
    }

    pub(super) fn u16(&mut self) -> io::Result<u16> {
        self.array().map(u16::from_le_bytes)
    }

    pub(super) fn u32(&mut self) -> io::Result<u32> {
        self.array().map(u32::from_le_bytes)
    }

    pub(super) fn u64(&mut self) -> io::Result<u64> {
        self.array().map(u64::from_le_bytes)
    }

    pub(super) fn skip_to(&mut self, position: u64) -> io::Result<()> {
        self.pass_to(position, |_| ())
    }

    /// Skips the rest of a code object that began with `start`, and gives its digest if that is wanted.
    pub(super) fn object_to(&mut self, position: u64, start: &[u8]) -> io::Result<Option<Sha256>> {
        if self.depth == Depth::Targets {
            return self.skip_to(position).map(|()| None);
        }
        let mut hasher = Hasher::default();
        hasher.update(start);
        self.pass_to(position, |bytes| hasher.update(bytes))?;
        Ok(Some(hasher.finish()))
    }

    fn pass_to(&mut self, position: u64, mut look: impl FnMut(&[u8])) -> io::Result<()> {
        if position < self.position {
            return Err(invalid("its parts overlap"));
        }
        while self.position < position {
            let left = position - self.position;
            let buffer = self.fill_buf()?;
            let count = left.min(buffer.len() as u64) as usize;
            if count == 0 {
                return Err(invalid("it is cut short"));
            }
            look(&buffer[..count]);
            self.consume(count);
        }
        Ok(())
    }

    /// Reads one unit after another, with zeros between them.
    pub(super) fn units(
        mut self,
        kind: &str,
        mut read: impl FnMut(&mut Self) -> io::Result<Unit>,
    ) -> io::Result<Vec<Unit>> {
        let (mut units, mut count, mut objects) = (Vec::new(), 0, 0);
        while self.skip_zeros()? {
            let start = self.position;
            let unit = read(&mut self)
                .map_err(|error| invalid(format!("the {kind} at offset {start} is unreadable: {error}")))?;
            (count, objects) = (count + 1, objects + unit.objects.len());
            if count > MAX_UNITS || objects > MAX_OBJECTS {
                return Err(invalid(format!("it has over {MAX_UNITS} {kind}s or {MAX_OBJECTS} code objects")));
            }
            units.extend(Some(unit).filter(|unit| !unit.objects.is_empty()));
        }
        Ok(units)
    }

    /// Returns whether anything follows.
    fn skip_zeros(&mut self) -> io::Result<bool> {
        loop {
            let buffer = self.fill_buf()?;
            let (available, zeros) = (buffer.len(), buffer.iter().take_while(|byte| **byte == 0).count());
            self.consume(zeros);
            if zeros < available || available == 0 {
                return Ok(available > 0);
            }
        }
    }
}

impl<R: BufRead> Read for Input<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.data.read(buffer)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl<R: BufRead> BufRead for Input<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.data.fill_buf()
    }

    fn consume(&mut self, count: usize) {
        self.position += count as u64;
        self.data.consume(count);
    }
}
