//! Reads deflate and zlib streams. Its library is not the pinned compressor, so it can be upgraded freely.

use std::io::{self, BufRead, Read};

use zlib_rs_inflate::{Inflate, InflateFlush, Status};

use crate::error::invalid;

const WINDOW_BITS: u8 = 15;

/// Yields the inflated bytes of one stream, and consumes no input past its end.
pub(crate) struct Inflater<R> {
    input: R,
    state: Inflate,
}

impl<R: BufRead> Inflater<R> {
    /// For bare deflate data, as in a ZIP member.
    pub(crate) fn raw(input: R) -> Self {
        Self { input, state: Inflate::new(false, WINDOW_BITS) }
    }

    /// For data with zlib's header and checksum.
    pub(crate) fn zlib(input: R) -> Self {
        Self { input, state: Inflate::new(true, WINDOW_BITS) }
    }
}

impl<R: BufRead> Read for Inflater<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // The library's totals are C longs, which wrap at 4 GiB on Windows.
        let since = |before: u64, now: u64| now.wrapping_sub(before) as u32 as usize;
        loop {
            let input = self.input.fill_buf()?;
            let (is_at_end, read, written) = (input.is_empty(), self.state.total_in(), self.state.total_out());
            let status = self.state.decompress(input, buffer, InflateFlush::NoFlush);
            let status = status.map_err(|_| invalid("corrupt deflate stream"))?;
            self.input.consume(since(read, self.state.total_in()));
            let count = since(written, self.state.total_out());
            if count > 0 || status == Status::StreamEnd || buffer.is_empty() {
                return Ok(count);
            }
            if is_at_end {
                return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "incomplete deflate stream"));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufReader, Write};

    use super::*;

    fn packed(data: &[u8]) -> Vec<u8> {
        let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::default());
        encoder.write_all(data).unwrap();
        encoder.finish().unwrap()
    }

    #[test]
    fn stops_at_the_end_of_the_stream_however_the_input_arrives() {
        let data = "spokeshave".repeat(10_000);
        let stream = [packed(data.as_bytes()), b"next".to_vec()].concat();
        for capacity in [1, 7, 1 << 16] {
            let mut input = BufReader::with_capacity(capacity, stream.as_slice());
            assert!(io::read_to_string(Inflater::zlib(&mut input)).unwrap() == data);
            assert_eq!(io::read_to_string(input).unwrap(), "next");
        }
    }

    #[test]
    fn a_stream_that_is_cut_short_is_an_error() {
        let stream = packed(b"spokeshave");
        for length in 0..stream.len() {
            assert!(io::read_to_string(Inflater::zlib(&stream[..length])).is_err(), "{length}");
        }
    }
}
