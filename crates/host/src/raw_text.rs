//! Text that stands for any bytes, so that a compiler gets the very arguments that the build gave its shim.
//!
//! A byte that is not part of valid UTF-8 becomes one of the last characters of Unicode's private use area.
//! [`Invocation`](crate::Invocation) turns those back into bytes.

use std::ffi::{OsStr, OsString};

use crate::sys;

/// The character for a byte is this plus the byte.
const BASE: u32 = 0x10_FE00;

fn raw_byte(letter: char) -> Option<u8> {
    u8::try_from(u32::from(letter).checked_sub(BASE)?).ok()
}

pub fn from_bytes(bytes: &[u8]) -> String {
    let stand_in = |byte: &u8| char::from_u32(BASE + u32::from(*byte));
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for letter in chunk.valid().chars() {
            match raw_byte(letter) {
                Some(_) => text.extend(letter.encode_utf8(&mut [0; 4]).as_bytes().iter().filter_map(stand_in)),
                None => text.push(letter),
            }
        }
        text.extend(chunk.invalid().iter().filter_map(stand_in));
    }
    text
}

pub fn to_bytes(text: &str) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    for letter in text.chars() {
        match raw_byte(letter) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend_from_slice(letter.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    bytes
}

pub(crate) fn from_os(text: &OsStr) -> String {
    from_bytes(text.as_encoded_bytes())
}

/// The argument, variable or path that `text` stands for.
pub fn to_os(text: impl AsRef<str>) -> OsString {
    sys::os_string(to_bytes(text.as_ref()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_come_back_and_plain_text_is_itself() {
        for bytes in [&b"caf\xe9 \xff\xc3"[..], "\u{10FEE9}".as_bytes(), "é日本".as_bytes()] {
            assert_eq!(to_bytes(&from_bytes(bytes)), bytes);
        }
        assert_eq!(from_bytes("é日本".as_bytes()), "é日本");
    }
}
