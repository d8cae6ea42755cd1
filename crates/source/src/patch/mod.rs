//! Patches: always `-p1`, with offsets but no fuzz, and all or nothing.

mod apply;
mod binary;
mod hunks;
mod lines;
mod parse;
mod partial;

use std::collections::BTreeSet;

use camino::Utf8Path;
use encoding_rs::UTF_16LE;
use spokeshave_digest::Sha256;

use self::lines::{lines, without_ending};
use crate::SourceError;

/// A well-formed patch file: `git diff`, `git format-patch` or `diff -u`, with any text before the first diff.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Patch {
    name: String,
    text: Vec<u8>,
}

/// The paths that patches wrote or removed: one set for each commit, in their order.
pub type Patched = Vec<BTreeSet<String>>;

impl Patch {
    pub const MAX_BYTES: usize = 16 << 20;

    /// `name` is for messages.
    pub fn parse(name: &str, bytes: &[u8]) -> Result<Self, SourceError> {
        if bytes.len() > Self::MAX_BYTES {
            return Err(SourceError::BadPatch {
                patch: name.to_owned(),
                reason: "it is larger than 16 MiB".to_owned(),
            });
        }
        let patch = Self { name: name.to_owned(), text: canonical(bytes) };
        patch.changes()?;
        Ok(patch)
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The patch with LF endings and no byte order mark: the same however Windows saved it.
    pub fn text(&self) -> &[u8] {
        &self.text
    }

    /// The digest of [`Patch::text`].
    pub fn digest(&self) -> Sha256 {
        Sha256::of(&self.text)
    }

    /// Changes the tree in `dir`, or leaves it as it was. Each file keeps its own line endings.
    pub fn apply(&self, dir: &Utf8Path) -> Result<Patched, SourceError> {
        apply::apply(&self.name, &self.changes()?, dir)
    }

    /// Applies each hunk that still fits, and writes each other one into `FILE.rej` beside its file. Returns those
    /// files. A hunk that is applied already is passed over.
    pub fn apply_what_fits(&self, dir: &Utf8Path) -> Result<Vec<String>, SourceError> {
        partial::apply(&self.name, self.changes()?, dir)
    }

    fn changes(&self) -> Result<Vec<parse::Change<'_>>, SourceError> {
        parse::changes(&self.text).map_err(|reason| SourceError::BadPatch { patch: self.name.clone(), reason })
    }
}

fn canonical(bytes: &[u8]) -> Vec<u8> {
    // `git diff > file` writes UTF-16 in Windows PowerShell. Any other patch stays bytes, since it need not be UTF-8.
    let decoded = bytes.strip_prefix(b"\xff\xfe").and_then(|utf16| {
        // A tool that appends a lone newline leaves half a code unit.
        UTF_16LE.decode_without_bom_handling_and_without_replacement(&utf16[..utf16.len() & !1])
    });
    let bytes = decoded.as_ref().map_or(bytes, |text| text.as_bytes());
    let bytes = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes);
    let mut text = Vec::with_capacity(bytes.len());
    for line in lines(bytes) {
        text.extend_from_slice(without_ending(line));
        text.push(b'\n');
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    const PATCH: &str = "Why.\n\n--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@\n-é\r\n+b\r\n c\n";

    #[test]
    fn every_way_that_windows_saves_it_gives_the_same_text() {
        let crlf = PATCH.replace('\n', "\r\n");
        let utf16: Vec<u8> = format!("\u{feff}{crlf}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let original = Patch::parse("p", PATCH.as_bytes()).unwrap();
        for copy in [crlf.as_bytes(), format!("\u{feff}{crlf}").as_bytes(), &utf16, original.text()] {
            assert_eq!(Patch::parse("p", copy).unwrap(), original);
        }
    }

    #[test]
    fn only_valid_utf16_is_decoded() {
        assert_eq!(canonical(b"-\xe9\r\n"), b"-\xe9\n");
        assert_eq!(canonical(b"\xff\xfe\xe9\0\n"), "é\n".as_bytes());
        assert_eq!(canonical(b"\xff\xfe\0\xd8"), b"\xff\xfe\0\xd8\n");
    }

    #[test]
    fn nothing_is_skipped_in_silence() {
        let header = "--- a/f\n+++ b/f\n";
        let hunk = "@@ -1 +1 @@\n-a\n+b\n";
        for (text, reason) in [
            (String::new(), "holds no diff"),
            ("Just words.\n".to_owned(), "holds no diff"),
            (format!("{hunk}{header}{hunk}"), "line 1: a hunk"),
            (format!("{header}{hunk}words\n@@ -5 +5 @@\n-c\n+d\n"), "line 7: a hunk"),
            (format!("{header}{hunk}+one too many\n"), "line 6: the hunk is longer"),
            (format!("{header}@@ -1,2 +1,2 @@\n-a\n+b\n"), "the diff at line 1"),
            (format!("{header}{hunk}--- a/g\n+++ b/g\n"), "line 6"),
            (format!("Binary files a/x and b/x differ\n{header}{hunk}"), "without its data"),
            (format!("{header}@@ -1 +1 @@\n-a\r\n+a\n"), "only line endings"),
            (format!("--- f\n+++ f\n{hunk}"), "`a/`"),
            (format!("--- a/../f\n+++ b/../f\n{hunk}"), "outside"),
            (format!("--- /f\n+++ /f\n{hunk}"), "outside"),
            (format!("--- a/.git/f\n+++ b/.git/f\n{hunk}"), "`.git`"),
            ("diff --git a/f b/g\nrename from f\nrename to ../g\n".to_owned(), "outside"),
            (format!("diff --git a/f b/f\nindex 1..2 160000\n{header}{hunk}"), "links or submodules"),
        ] {
            let error = Patch::parse("p", text.as_bytes()).unwrap_err().to_string();
            assert!(error.contains(reason), "{text}\n{error}");
        }
    }
}
