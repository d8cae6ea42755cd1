//! Splits bytes into lines.

/// Lines with their endings.
pub(super) fn lines(bytes: &[u8]) -> Vec<&[u8]> {
    bytes.split_inclusive(|&byte| byte == b'\n').collect()
}

/// Strips every trailing CR, because converting a patch to a CRLF file can double them.
pub(super) fn without_ending(mut line: &[u8]) -> &[u8] {
    while let [rest @ .., b'\r' | b'\n'] = line {
        line = rest;
    }
    line
}
