//! Writes an archive with no data descriptors, no comments, and no extra field but ZIP64's.

use std::collections::VecDeque;
use std::io::{self, Read, Seek, SeekFrom, Write};

use sha2::{Digest, Sha256};
use spokeshave_recipe::Rules;
use zlib_rs::DeflateFlush;

use super::deflate::{self, Pool, Ticket};
use super::time::dos_time;
use super::{CENTRAL_HEADER, DEFLATED, END, END64, END64_LOCATOR, IN_ZIP64, LOCAL_HEADER, ZIP64_EXTRA};

const MADE_ON_UNIX: u16 = 3 << 8;
const VERSION: u16 = 20;
const VERSION_ZIP64: u16 = 45;
const UTF8_NAME: u16 = 1 << 11;
const REGULAR_FILE: u32 = 0o100_000;
/// A small member counts as this many bytes of read-ahead, so that the queue's length is bounded too.
const LEAST_COST: u64 = 16 << 10;

/// Concatenates integers, little-endian.
macro_rules! fields {
    ($($value:expr),+ $(,)?) => { [$(&$value.to_le_bytes()[..]),+].concat() };
}

/// Which side of a copy failed.
#[derive(Debug)]
pub(crate) enum CopyError {
    Read(io::Error),
    Write(io::Error),
}

/// Members go in one after another. Their chunks are deflated side by side and written in order.
pub(crate) struct ZipWriter<W> {
    out: W,
    position: u64,
    time: u32,
    chunk_size: u64,
    /// Sizes and offsets from here up go in ZIP64 records. Only tests lower it.
    zip64_from: u64,
    entries: Vec<Entry>,
    pool: Pool,
    queue: VecDeque<Step>,
    read_ahead: u64,
    read_ahead_limit: u64,
}

struct Entry {
    name: String,
    mode: u32,
    size: u64,
    compressed: u64,
    crc: u32,
    offset: u64,
}

/// Queued output, written in order. `entry` indexes `ZipWriter::entries`.
enum Step {
    Begin { entry: usize },
    Chunk { entry: usize, ticket: Ticket, cost: u64 },
    End { entry: usize },
}

impl<W: Write + Seek> ZipWriter<W> {
    /// `out` must be empty, and `threads` at least 1.
    pub(crate) fn new(out: W, rules: &Rules, epoch: u64, threads: usize) -> io::Result<Self> {
        Ok(Self {
            out,
            position: 0,
            time: dos_time(epoch),
            chunk_size: rules.compression_chunk,
            zip64_from: IN_ZIP64.into(),
            entries: Vec::new(),
            pool: Pool::new(rules.compression_level, threads)?,
            queue: VecDeque::new(),
            read_ahead: 0,
            read_ahead_limit: 3 * rules.compression_chunk * threads as u64,
        })
    }

    /// Adds the next `size` bytes of `data` as a member, and returns their SHA-256.
    pub(crate) fn add(&mut self, name: &str, mode: u32, size: u64, mut data: impl Read) -> Result<[u8; 32], CopyError> {
        if u16::try_from(name.len()).is_err() {
            return Err(CopyError::Write(io::Error::other("a member's name is longer than ZIP allows")));
        }
        let entry = self.entries.len();
        self.entries.push(Entry { name: name.to_owned(), mode, size, compressed: 0, crc: 0, offset: 0 });
        self.queue.push_back(Step::Begin { entry });
        let (mut crc, mut sha256) = (crc32fast::Hasher::new(), Sha256::new());
        let mut left = size;
        loop {
            let length = left.min(self.chunk_size);
            left -= length;
            let mut chunk = vec![0; length as usize];
            data.read_exact(&mut chunk).map_err(CopyError::Read)?;
            crc.update(&chunk);
            sha256.update(&chunk);
            let flush = if left == 0 { DeflateFlush::Finish } else { DeflateFlush::SyncFlush };
            let cost = length.max(LEAST_COST);
            self.queue.push_back(Step::Chunk { entry, ticket: self.pool.submit(chunk, flush), cost });
            self.read_ahead += cost;
            while self.read_ahead > self.read_ahead_limit {
                self.write_step().map_err(CopyError::Write)?;
            }
            if left == 0 {
                break;
            }
        }
        self.entries[entry].crc = crc.finalize();
        self.queue.push_back(Step::End { entry });
        Ok(sha256.finalize().into())
    }

    /// Writes what is queued, then the central directory.
    pub(crate) fn finish(mut self) -> io::Result<W> {
        while !self.queue.is_empty() {
            self.write_step()?;
        }
        let start = self.position;
        for entry in 0..self.entries.len() {
            self.append(&self.central_header(&self.entries[entry]))?;
        }
        let (count, size, end) = (self.entries.len() as u64, self.position - start, self.position);
        let short_count = u16::try_from(count).unwrap_or(u16::MAX);
        let (short_size, short_start) = (self.narrow(size), self.narrow(start));
        if short_count == u16::MAX || short_size == IN_ZIP64 || short_start == IN_ZIP64 {
            let made_by = MADE_ON_UNIX | VERSION_ZIP64;
            self.append(&fields![END64, 44u64, made_by, VERSION_ZIP64, 0u32, 0u32, count, count, size, start])?;
            self.append(&fields![END64_LOCATOR, 0u32, end, 1u32])?;
        }
        self.append(&fields![END, 0u16, 0u16, short_count, short_count, short_size, short_start, 0u16])?;
        self.out.flush()?;
        Ok(self.out)
    }

    fn write_step(&mut self) -> io::Result<()> {
        match self.queue.pop_front() {
            Some(Step::Begin { entry }) => {
                self.entries[entry].offset = self.position;
                self.append(&self.local_header(&self.entries[entry]))?;
            }
            Some(Step::Chunk { entry, ticket, cost }) => {
                let bytes = ticket.wait()?;
                self.entries[entry].compressed += bytes.len() as u64;
                self.read_ahead -= cost;
                self.append(&bytes)?;
            }
            // PyPI refuses data descriptors, so go back and fill in the checksum and the compressed size.
            Some(Step::End { entry }) => {
                let header = self.local_header(&self.entries[entry]);
                self.out.seek(SeekFrom::Start(self.entries[entry].offset))?;
                self.out.write_all(&header)?;
                self.out.seek(SeekFrom::Start(self.position))?;
            }
            None => {}
        }
        Ok(())
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.position += bytes.len() as u64;
        self.out.write_all(bytes)
    }

    fn narrow(&self, value: u64) -> u32 {
        if value < self.zip64_from { value as u32 } else { IN_ZIP64 }
    }

    /// Uses the worst-case compressed size, because the header's length is fixed before the compressed size is known.
    fn has_wide_sizes(&self, entry: &Entry) -> bool {
        deflate::bound(entry.size) >= self.zip64_from
    }

    fn version(&self, entry: &Entry) -> u16 {
        if self.has_wide_sizes(entry) || entry.offset >= self.zip64_from { VERSION_ZIP64 } else { VERSION }
    }

    fn local_header(&self, entry: &Entry) -> Vec<u8> {
        let extra = self.extra(entry, None);
        [fields![LOCAL_HEADER], self.shared_fields(entry, &extra), entry.name.clone().into_bytes(), extra].concat()
    }

    fn central_header(&self, entry: &Entry) -> Vec<u8> {
        let offset = self.narrow(entry.offset);
        let extra = self.extra(entry, (offset == IN_ZIP64).then_some(entry.offset));
        [
            fields![CENTRAL_HEADER, MADE_ON_UNIX | self.version(entry)],
            self.shared_fields(entry, &extra),
            fields![0u16, 0u16, 0u16, (REGULAR_FILE | entry.mode) << 16, offset],
            entry.name.clone().into_bytes(),
            extra,
        ]
        .concat()
    }

    /// The run of fields that both headers have.
    fn shared_fields(&self, entry: &Entry, extra: &[u8]) -> Vec<u8> {
        let flags = if entry.name.is_ascii() { 0 } else { UTF8_NAME };
        let (compressed, size) = if self.has_wide_sizes(entry) {
            (IN_ZIP64, IN_ZIP64)
        } else {
            (entry.compressed as u32, entry.size as u32)
        };
        let (name, extra) = (entry.name.len() as u16, extra.len() as u16);
        fields![self.version(entry), flags, DEFLATED, self.time, entry.crc, compressed, size, name, extra]
    }

    /// The ZIP64 extra field, with only the values that overflow their 32-bit fields. uv refuses any more.
    fn extra(&self, entry: &Entry, offset: Option<u64>) -> Vec<u8> {
        let mut values = if self.has_wide_sizes(entry) { fields![entry.size, entry.compressed] } else { Vec::new() };
        values.extend(offset.into_iter().flat_map(u64::to_le_bytes));
        if values.is_empty() { values } else { [fields![ZIP64_EXTRA, values.len() as u16], values].concat() }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;
    use std::sync::Mutex;

    use super::*;
    use crate::zip::{MemberReader, list};

    const CHUNK: u64 = Rules::ONE.compression_chunk;

    fn noise(length: u64) -> Vec<u8> {
        (0..length.div_ceil(32)).flat_map(|block| Sha256::digest(block.to_le_bytes())).take(length as usize).collect()
    }

    fn archive(members: &[Vec<u8>], zip64_from: u64) -> Vec<u8> {
        let mut writer = ZipWriter::new(Cursor::new(Vec::new()), Rules::ONE, 0, 2).unwrap();
        writer.zip64_from = zip64_from;
        for (index, data) in members.iter().enumerate() {
            writer.add(&format!("é{index}"), 0o644, data.len() as u64, &data[..]).unwrap();
        }
        writer.finish().unwrap().into_inner()
    }

    /// Reads back with our reader, and with another by both its central and its local headers.
    fn check_round_trip(bytes: &[u8], members: &[Vec<u8>]) {
        let contents = |reader: &mut dyn Read| {
            let mut data = Vec::new();
            reader.read_to_end(&mut data).unwrap();
            data
        };
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(bytes).unwrap();
        let listed = list(&mut file).unwrap();
        assert_eq!(listed.len(), members.len());
        let file = Mutex::new(file);
        let mut central = ::zip::ZipArchive::new(Cursor::new(bytes)).unwrap();
        let mut local = bytes;
        for (index, data) in members.iter().enumerate() {
            assert!(contents(&mut MemberReader::new(&file, &listed[index]).unwrap()) == *data);
            assert!(contents(&mut central.by_name(&format!("é{index}")).unwrap()) == *data);
            assert!(contents(&mut ::zip::read::read_zipfile_from_stream(&mut local).unwrap().unwrap()) == *data);
        }
    }

    #[test]
    fn incompressible_data_survives_chunk_boundaries() {
        let data = noise(2 * CHUNK);
        let members = [0, 1, CHUNK - 1, CHUNK, CHUNK + 1, 2 * CHUNK].map(|length| data[..length as usize].to_vec());
        check_round_trip(&archive(&members, IN_ZIP64.into()), &members);
    }

    #[test]
    fn zip64_holds_only_what_overflows() {
        // Over the threshold: nothing; sizes; the offset; both.
        let members = [noise(10), noise(2000), noise(10), noise(2000)];
        let bytes = archive(&members, 1000);
        check_round_trip(&bytes, &members);
        let lengths = |signature: u32, at: usize| -> Vec<u8> {
            let starts = (0..bytes.len()).filter(|&start| bytes[start..].starts_with(&signature.to_le_bytes()));
            starts.map(|start| bytes[start + at]).collect()
        };
        assert_eq!(lengths(LOCAL_HEADER, 28), [0, 20, 0, 20]);
        assert_eq!(lengths(CENTRAL_HEADER, 30), [0, 20, 12, 28]);
        assert_eq!(lengths(END64, 4), [44]);
    }

    #[test]
    fn zip64_counts_many_members() {
        let mut writer = ZipWriter::new(Cursor::new(Vec::new()), Rules::ONE, 0, 1).unwrap();
        let entry = |n: u32| Entry { name: n.to_string(), mode: 0o644, size: 0, compressed: 0, crc: 0, offset: 0 };
        writer.entries = (0..65_537).map(entry).collect();
        assert_eq!(list(&mut writer.finish().unwrap()).unwrap().len(), 65_537);
    }
}
