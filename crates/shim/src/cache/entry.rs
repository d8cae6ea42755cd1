//! The cache's files. Each is one zstd frame with a checksum, and starts with its own name, so a file that is damaged or
//! misplaced is a miss.

use std::{
    fs::File,
    io::{self, Read},
};

/// Writes the contents of a new file.
pub(super) type Fill<'a> = &'a mut dyn FnMut(&mut File) -> io::Result<()>;

/// Writes `length` bytes of `contents`.
pub(super) fn write(file: &mut File, name: &str, length: u64, contents: &mut dyn Read) -> io::Result<()> {
    let mut encoder = zstd::Encoder::new(file, 1)?;
    encoder.include_checksum(true)?;
    // zstd then sizes its buffers for the contents, which saves most of the time of a small file.
    encoder.set_pledged_src_size(Some(name.len() as u64 + length))?;
    io::copy(&mut name.as_bytes().chain(contents), &mut encoder)?;
    encoder.finish().map(drop)
}

/// The checksum is tested when the end is read.
pub(super) fn read<'a>(file: &'a File, name: &str) -> io::Result<impl Read + use<'a>> {
    let (mut decoder, mut own_name) = (zstd::Decoder::new(file)?.single_frame(), vec![0; name.len()]);
    decoder.read_exact(&mut own_name)?;
    if own_name == name.as_bytes() { Ok(decoder) } else { Err(io::ErrorKind::InvalidData.into()) }
}

#[cfg(test)]
mod tests {
    use std::io::Seek;

    use super::*;

    #[test]
    fn a_frame_that_was_appended_is_not_part_of_the_contents() {
        let mut file = tempfile::tempfile().unwrap();
        for _ in 0..2 {
            write(&mut file, "name", 4, &mut b"code".as_slice()).unwrap();
        }
        file.rewind().unwrap();
        assert_eq!(io::read_to_string(read(&file, "name").unwrap()).unwrap(), "code");
    }
}
