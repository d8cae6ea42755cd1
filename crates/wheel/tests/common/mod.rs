//! Raw wheels for tests, written by another ZIP library than ours.
#![allow(dead_code, unreachable_pub, clippy::unwrap_used, reason = "each test binary uses a part")]

use std::io::{Cursor, Write};

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_recipe::Rules;
use spokeshave_wheel::{Normalize, Normalized, Wheel, WheelError, normalize};
use zip::write::SimpleFileOptions;

pub const METADATA: &str = "Metadata-Version: 2.1\nName: demo\nVersion: 1.0\nRequires-Dist: torch\n\nAbout.\n";
pub const WHEEL: &str = "Wheel-Version: 1.0\nGenerator: test\nRoot-Is-Purelib: true\nTag: py3-none-any\n\n";

/// The members of `demo` 1.0, in the order to write them. A later one of the same name wins.
#[derive(Clone)]
pub struct Raw(pub Vec<(String, Vec<u8>)>);

impl Raw {
    pub fn new() -> Self {
        Self(Vec::new())
            .with("demo-1.0.dist-info/RECORD", "stale")
            .with("demo-1.0.dist-info/WHEEL", WHEEL)
            .with("demo-1.0.dist-info/METADATA", METADATA)
            .with("demo/__init__.py", "answer = 42\n")
    }

    pub fn with(mut self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        self.0.retain(|(other, _)| other != name);
        self.0.push((name.to_owned(), contents.as_ref().to_vec()));
        self
    }

    pub fn zip(&self, options: SimpleFileOptions) -> Vec<u8> {
        let mut zip = zip::ZipWriter::new_stream(Cursor::new(Vec::new()));
        for (name, contents) in &self.0 {
            // Its default on Windows wants to seek back over a folder's entry.
            zip.start_file(name, options.system(zip::System::Unix)).unwrap();
            zip.write_all(contents).unwrap();
        }
        zip.finish().unwrap().into_inner().into_inner()
    }

    pub fn stored(&self) -> Vec<u8> {
        self.zip(SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored))
    }
}

pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> Utf8PathBuf {
        Utf8Path::from_path(self.0.path()).unwrap().join(name)
    }

    /// Normalises an archive into `out`.
    pub fn normalize(&self, archive: &[u8], options: &Normalize) -> Result<Normalized, WheelError> {
        let raw = self.path("demo-1.0-py3-none-any.whl");
        std::fs::write(&raw, archive).unwrap();
        normalize(Rules::ONE, &raw, options, &self.path("out"))
    }

    pub fn wheel(&self, raw: &Raw, options: &Normalize) -> Wheel {
        Wheel::open(&self.normalize(&raw.stored(), options).unwrap().path).unwrap()
    }
}

/// Options that change everything but the platform.
pub fn everything() -> Normalize {
    Normalize {
        version: Some("1.0+gfx1201.rev.1".parse().unwrap()),
        rename: Some("Acme-Demo".into()),
        requires: vec!["torch==2.11.0".into()],
        licenses: [("LICENSE".into(), b"MIT".to_vec())].into(),
        dist_info_files: [("sboms/demo.cdx.json".into(), b"{}".to_vec())].into(),
        epoch: 1_700_000_000,
        ..Normalize::default()
    }
}
