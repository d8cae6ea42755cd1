//! What a compiler prints: passed on as it comes, and recorded so that a cached object can print it again.

use std::io::{self, Read, Seek, SeekFrom, Write};

use spokeshave_host::Stream;
use tempfile::SpooledTempFile;

use crate::protocol::Settings;

/// A longer record goes to disk.
const MOST_IN_MEMORY: usize = 1 << 20;
/// A compiler that ran out of memory says so at the end.
const LONGEST_END: usize = 64 << 10;

/// The output of one compile. The record is a row of chunks, each after its stream's number and its length.
pub(crate) struct Printed {
    record: SpooledTempFile,
    /// Whether output is passed on at once. Passes that run side by side wait, so that their lines do not mix.
    is_live: bool,
    /// Whether `record` holds all the output.
    is_recorded: bool,
    end: Vec<u8>,
}

impl Printed {
    pub(crate) fn live(settings: &Settings) -> Self {
        Self { is_live: true, ..Self::held_back(settings) }
    }

    pub(crate) fn held_back(settings: &Settings) -> Self {
        let record = tempfile::spooled_tempfile_in(MOST_IN_MEMORY, settings.scratch());
        Self { record, is_live: false, is_recorded: true, end: Vec::new() }
    }

    /// For output that no cache will keep.
    pub(crate) fn stop_recording(&mut self) {
        self.is_recorded &= !self.is_live;
    }

    pub(crate) fn write(&mut self, stream: Stream, bytes: &[u8]) {
        if self.is_live {
            show(stream, bytes);
        }
        if self.is_recorded && !bytes.is_empty() {
            let chunk = [&[stream as u8][..], &(bytes.len() as u32).to_le_bytes(), bytes].concat();
            self.is_recorded = self.record.write_all(&chunk).is_ok();
        }
        self.end.extend_from_slice(bytes);
        self.end.drain(..self.end.len().saturating_sub(LONGEST_END));
    }

    /// Forgets the output of a compile that is to run again.
    pub(crate) fn clear(&mut self) {
        self.is_recorded &= self.record.set_len(0).and_then(|()| self.record.rewind()).is_ok();
        self.end.clear();
    }

    pub(crate) fn end(&self) -> String {
        String::from_utf8_lossy(&self.end).into_owned()
    }

    /// The record, with its length.
    pub(crate) fn record(&mut self) -> io::Result<(u64, impl Read)> {
        if !self.is_recorded {
            return Err(io::Error::other("the compiler's output could not be recorded"));
        }
        let length = self.record.seek(SeekFrom::End(0))?;
        self.record.rewind()?;
        Ok((length, &mut self.record))
    }

    /// Takes the record of a cached object. It is held back, since the object may still turn out to be damaged.
    pub(crate) fn load(&mut self, record: &mut dyn Read) -> io::Result<()> {
        io::copy(record, &mut self.record).map(drop)
    }

    /// Prints what was held back or loaded.
    pub(crate) fn replay(mut self) -> io::Result<()> {
        self.record.rewind()?;
        let mut header = [0; 5];
        while self.record.read_exact(&mut header).is_ok() {
            let ([stream, length @ ..], mut bytes) = (header, Vec::new());
            (&mut self.record).take(u32::from_le_bytes(length).into()).read_to_end(&mut bytes)?;
            show(if stream == Stream::Stdout as u8 { Stream::Stdout } else { Stream::Stderr }, &bytes);
        }
        Ok(())
    }
}

/// A reader that has gone, as `grep -q` does, must not cost the compile.
pub(crate) fn show(stream: Stream, bytes: &[u8]) {
    let _ = match stream {
        Stream::Stdout => io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()),
        Stream::Stderr => io::stderr().write_all(bytes),
    };
}
