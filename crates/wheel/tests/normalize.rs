//! The normal form, through the public interface.

mod common;

use common::{METADATA, Raw, Scratch, WHEEL, everything};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sha2::{Digest, Sha256};
use spokeshave_recipe::Rules;
use spokeshave_wheel::{Normalize, Wheel, normalize};
use zip::write::SimpleFileOptions;

fn listing(wheel: &Wheel) -> Vec<String> {
    wheel.members().iter().map(|member| format!("{:o} {}", member.mode & 0o777, member.name)).collect()
}

/// Text-like data with matches at every distance, the same on every platform.
fn prose(length: usize) -> Vec<u8> {
    let words = (0u32..).flat_map(|n| Sha256::digest(n.to_le_bytes()));
    words.flat_map(|byte| format!("w{} ", u32::from(byte).pow(2)).into_bytes()).take(length).collect()
}

/// Published wheels must rebuild to the same bytes, so a change to either digest needs a new set of rules.
#[test]
fn bytes_are_golden_on_any_number_of_threads() {
    let mut raw = Raw::new().with("demo/large", prose(3_500_000)).with("demo/empty", "").with("demo/é", "#!");
    for length in 0..100 {
        raw = raw.with(&format!("demo/small/{length}"), prose(length * 7));
    }
    let (scratch, archive) = (Scratch::new(), raw.stored());
    for threads in [0, 1, 2, 7] {
        let done = scratch.normalize(&archive, &Normalize { threads, ..everything() }).unwrap();
        assert_eq!(done.contents_sha256.as_str(), "59c6e138b37bd202b597e00f586763d23f87a6360f6d91b7a784b6db95942cf2");
        assert_eq!(done.sha256.as_str(), "3cb7b9aa6b38caaa44469cb5a0fb88f66adf15db287c4e3db792e9c113047235");
        let bytes = std::fs::read(&done.path).unwrap();
        assert_eq!((spokeshave_digest::Sha256::of(&bytes), bytes.len() as u64), (done.sha256, done.size));
    }
}

#[test]
fn from_rules_two_on_the_owners_executable_bit_survives_under_any_umask() {
    let raw =
        Raw::new().with("demo/plain.sh", "exit 0").with("demo/setup.BAT", "").with("demo-1.0.dist-info/LICENSE", "");
    let scratch = Scratch::new();
    let normalise = |rules, mode| {
        let path = scratch.path("demo-1.0-py3-none-any.whl");
        std::fs::write(&path, raw.zip(SimpleFileOptions::default().unix_permissions(mode))).unwrap();
        let normal = normalize(rules, &path, &Normalize::default(), &scratch.path("out")).unwrap();
        let mut executable = listing(&Wheel::open(&normal.path).unwrap());
        executable.retain(|line| !line.starts_with("644"));
        (executable, normal.sha256)
    };
    let marked = normalise(Rules::TWO, 0o755);
    assert_eq!(marked.0, ["755 demo/__init__.py", "755 demo/plain.sh"]);
    assert_eq!([normalise(Rules::TWO, 0o700), normalise(Rules::TWO, 0o777)], [marked.clone(), marked]);
    let unmarked = normalise(Rules::TWO, 0o666);
    assert_eq!(unmarked.0, [""; 0]);
    assert_eq!(normalise(Rules::ONE, 0o755), unmarked);
}

#[cfg(unix)]
#[test]
fn unpacking_keeps_programs_executable() {
    use std::os::unix::fs::PermissionsExt;
    let scratch = Scratch::new();
    scratch.wheel(&Raw::new().with("demo/run", "#!/bin/sh"), &Normalize::default()).unpack(&scratch.path("x")).unwrap();
    let bit = |name| scratch.path(name).metadata().unwrap().permissions().mode() & 0o100;
    assert_eq!([bit("x/demo/run"), bit("x/demo/__init__.py")], [0o100, 0]);
}

#[test]
fn from_rules_two_on_a_dotted_tag_line_is_written_out() {
    let scratch = Scratch::new();
    let path = scratch.path("demo-1.0-py2.py3-none-any.whl");
    std::fs::write(&path, Raw::new().with("demo-1.0.dist-info/WHEEL", "Tag: py2.py3-none-any\n").stored()).unwrap();
    let written = [Rules::ONE, Rules::TWO].map(|rules| {
        let normal = normalize(rules, &path, &Normalize::default(), &scratch.path("out")).unwrap();
        Wheel::open(&normal.path).unwrap().dist_info_text("WHEEL").unwrap()
    });
    assert_eq!(written, ["Tag: py2.py3-none-any\n", "Tag: py2-none-any\nTag: py3-none-any\n"]);
}

#[test]
fn sorts_members_and_sets_modes_by_content() {
    let raw = Raw::new()
        .with("zebra.py", "")
        .with("demo/", "")
        .with("demo/__pycache__/a.pyc", "")
        .with("demo/run.sh", "#!/bin/sh")
        .with("demo/broken.so", "\x7fELF and no more")
        .with("Demo-1.0.data/scripts/tool", "x")
        .with("demo-1.0.dist-info/RECORD.jws", "")
        .with("demo-1.0.dist-info/top_level.txt", "demo");
    let scratch = Scratch::new();
    let wheel = scratch.wheel(&raw, &Normalize { version: Some("2+a".parse().unwrap()), ..Normalize::default() });
    assert_eq!(
        listing(&wheel),
        [
            "755 demo-2+a.data/scripts/tool",
            "644 demo/__init__.py",
            "755 demo/broken.so",
            "755 demo/run.sh",
            "644 zebra.py",
            "644 demo-2+a.dist-info/METADATA",
            "644 demo-2+a.dist-info/WHEEL",
            "644 demo-2+a.dist-info/top_level.txt",
            "644 demo-2+a.dist-info/RECORD",
        ]
    );
}

#[test]
fn rewrites_name_version_requirements_and_platform_together() {
    let metadata = METADATA.replace("torch\n", "torch\nRequires-Dist: demo[a]; extra == 'all'\n");
    let raw = Raw::new().with("demo-1.0.dist-info/METADATA", metadata).with("a,\"b", "");
    let scratch = Scratch::new();
    let wheel = scratch.wheel(&raw, &Normalize { platform: Some("new.old".into()), ..everything() });
    assert_eq!(wheel.path().file_name(), Some("acme_demo-1.0+gfx1201.rev.1-py3-none-new.old.whl"));
    assert_eq!(
        wheel.dist_info_text("METADATA").unwrap(),
        "Metadata-Version: 2.4\nName: Acme-Demo\nVersion: 1.0+gfx1201.rev.1\n\
         Requires-Dist: Acme-Demo[a]; extra == 'all'\nRequires-Dist: torch==2.11.0\nLicense-File: LICENSE\n\nAbout.\n"
    );
    assert_eq!(wheel.dist_info_text("WHEEL").unwrap(), WHEEL.replace("any", "new\nTag: py3-none-old"));
    let record = wheel.dist_info_text("RECORD").unwrap();
    assert!(record.starts_with("\"a,\"\"b\",sha256=47DEQpj8HBSa-_TImW-5JCeuQeRkm5NMpJWZG3hSuFU,0\n"), "{record}");
    assert!(record.ends_with("\nacme_demo-1.0+gfx1201.rev.1.dist-info/RECORD,,\n"), "{record}");
    assert_eq!(record.lines().count(), wheel.members().len());
}

#[test]
fn moves_an_old_backends_licences_and_keeps_shipped_ones() {
    let listed = "License-File: docs\\NOTICE\nLicense-File: GONE\nLicense-File: LICENSE\n\n";
    let raw = Raw::new()
        .with("demo-1.0.dist-info/METADATA", METADATA.replace("\n\n", &format!("\n{listed}")))
        .with("demo-1.0.dist-info/NOTICE", "notice")
        .with("demo-1.0.dist-info/licenses/LICENSE", "shipped");
    let scratch = Scratch::new();
    let wheel = scratch.wheel(&raw, &everything());
    assert_eq!(wheel.metadata().unwrap().get_all("License-File").collect::<Vec<_>>(), ["docs/NOTICE", "LICENSE"]);
    assert_eq!(wheel.dist_info_text("licenses/docs/NOTICE").unwrap(), "notice");
    assert_eq!(wheel.dist_info_text("licenses/LICENSE").unwrap(), "shipped");
    assert!(wheel.dist_info_text("NOTICE").is_err());
}

#[test]
fn a_windows_builder_gives_the_same_bytes() {
    let build = |end: &str, options| {
        let raw = Raw::new()
            .with("demo-1.0.dist-info/METADATA", METADATA.replace('\n', end))
            .with("demo-1.0.dist-info/WHEEL", WHEEL.replace('\n', end))
            .with("demo-1.0.dist-info/entry_points.txt", format!("[console_scripts]{end}a = demo:a{end}"));
        Scratch::new().normalize(&raw.zip(options), &Normalize::default()).unwrap().sha256
    };
    let options = SimpleFileOptions::default();
    assert_eq!(build("\n", options.unix_permissions(0o775)), build("\r\n", options.system(zip::System::Dos)));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_raw_container_and_a_second_pass_change_nothing(
        files in prop::collection::btree_map("[a-c]/[a-zé, ]{1,6}", prop::collection::vec(any::<u8>(), 0..300), 0..8),
        mode in 0..0o777u32,
    ) {
        let scratch = Scratch::new();
        let mut raw = files.iter().fold(Raw::new(), |raw, (name, contents)| raw.with(name, contents));
        let first = scratch.normalize(&raw.stored(), &everything()).unwrap();
        let wheel = Wheel::open(&first.path).unwrap();
        for (name, contents) in &files {
            prop_assert_eq!(&wheel.read_small(name).unwrap(), contents);
        }
        drop(wheel);
        prop_assert_eq!(&normalize(Rules::ONE, &first.path, &everything(), &scratch.path("out")).unwrap(), &first);
        raw.0.reverse();
        let other = raw.zip(SimpleFileOptions::default().unix_permissions(mode).large_file(true));
        prop_assert_eq!(scratch.normalize(&other, &everything()).unwrap(), first);
    }
}
