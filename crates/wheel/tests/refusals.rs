//! Bad wheels and bad options end in one clear error, and leave nothing behind.
#![allow(clippy::unwrap_used, reason = "helpers of tests")]

mod common;

use std::error::Error;
use std::io::Cursor;

use common::{Raw, Scratch};
use miette::Diagnostic;
use spokeshave_wheel::{Normalize, Wheel};

#[track_caller]
fn check(archive: &[u8], options: &Normalize, expected: &str) {
    let scratch = Scratch::new();
    let error = scratch.normalize(archive, options).unwrap_err();
    let cause = error.source().map(ToString::to_string).unwrap_or_default();
    let text = format!("{}: {error}: {cause}", error.code().unwrap());
    assert!(text.contains(expected), "{text}");
    assert!(error.help().is_some());
    assert_eq!(std::fs::read_dir(scratch.path("out")).map_or(0, Iterator::count), 0);
}

#[track_caller]
fn check_archive(archive: &[u8], expected: &str) {
    check(archive, &Normalize::default(), expected);
}

fn replaced(mut bytes: Vec<u8>, from: &[u8], to: &[u8]) -> Vec<u8> {
    while let Some(at) = bytes.windows(from.len()).position(|window| window == from) {
        bytes[at..at + from.len()].copy_from_slice(to);
    }
    bytes
}

#[test]
fn unsafe_names() {
    for (name, expected) in [
        ("/a", "absolute path"),
        ("C:a", "absolute path"),
        ("a/../../b", "`..`"),
        ("a//b", "empty"),
        ("a\\b", "backslash"),
        ("a\nb", "member `a\\nb`"),
        ("demo", "both a file and a folder"),
        ("other-1.dist-info/METADATA", "2 `.dist-info` folders"),
    ] {
        check_archive(&Raw::new().with(name, "").stored(), expected);
    }
}

#[test]
fn duplicates_and_symlinks() {
    let twins = Raw::new().with("twin1", "").with("twin2", "").stored();
    check_archive(&replaced(twins, b"twin2", b"twin1"), "appears twice");
    let twins = Raw::new().with("Demo-1.0.data/data/a", "").with("demo-1.0.data/data/a", "");
    check_archive(&twins.stored(), "two `.data` folders");

    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    zip.add_symlink("link", "target", zip::write::SimpleFileOptions::default()).unwrap();
    check_archive(zip.finish().unwrap().get_ref(), "is a symbolic link");
}

#[test]
fn damaged_archives() {
    let good = Raw::new().stored();
    check_archive(b"", "not a readable ZIP archive");
    check_archive(&good[..good.len() - 1], "end record");
    check_archive(&replaced(good, b"answer = 42", b"answer = 43"), "checksum is wrong");
    let sized = Raw::new().with("a", [b'x'; 0x1234]).zip(zip::write::SimpleFileOptions::default());
    check_archive(&replaced(sized.clone(), b"\x34\x12\0\0", b"\x33\x12\0\0"), "longer than its listed size");
    check_archive(&replaced(sized, b"\x34\x12\0\0", b"\x35\x12\0\0"), "shorter than its listed size");
}

#[test]
fn bad_metadata() {
    const METADATA: &str = "demo-1.0.dist-info/METADATA";
    check_archive(&Raw(vec![(METADATA.into(), Vec::new())]).stored(), "has no `demo-1.0.dist-info/WHEEL`");
    check_archive(&Raw::new().with(METADATA, b"\xff").stored(), "is not UTF-8");
    check_archive(&Raw::new().with(METADATA, vec![0; Wheel::SMALL as usize + 1]).stored(), "over the limit");
}

#[test]
fn bad_options() {
    let none = Normalize::default;
    for options in [
        Normalize { rename: Some("a/b".into()), ..none() },
        Normalize { platform: Some("linux-x86_64".into()), ..none() },
        Normalize { requires: vec!["a>1\nName: b".into()], ..none() },
        Normalize { requires: vec!["torch 2.11".into()], ..none() },
        Normalize { licenses: [("../LICENSE".into(), Vec::new())].into(), ..none() },
        Normalize { dist_info_files: [("RECORD".into(), Vec::new())].into(), ..none() },
    ] {
        check(&Raw::new().stored(), &options, "input::wheel_option");
    }
}

#[test]
fn a_flipped_byte_is_refused_or_changes_no_contents() {
    let (scratch, good) = (Scratch::new(), Raw::new().stored());
    let options = Normalize { threads: 1, ..Normalize::default() };
    let expected = scratch.normalize(&good, &options).unwrap();
    for at in 0..good.len() {
        let mut bytes = good.clone();
        bytes[at] ^= 0xff;
        match scratch.normalize(&bytes, &options) {
            Ok(done) => assert_eq!(done, expected, "byte {at}"),
            Err(error) => assert!(error.code().unwrap().to_string().starts_with("check::"), "byte {at}: {error}"),
        }
    }
}
