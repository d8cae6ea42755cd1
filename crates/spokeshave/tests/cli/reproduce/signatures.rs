use std::{fs, os::unix::fs::PermissionsExt};

use crate::{
    everyday::fixtures::{PLAIN, names_in, read, shop_with},
    gate::{repack, with_status},
    support::{Run, Shop, lab, wheel_of},
};

/// A shop with the keys `ours` and `theirs`, and the path of a wheel that `ours` signed.
fn signed() -> (Shop, String) {
    let shop = shop_with("plain", PLAIN);
    for name in ["ours", "theirs"] {
        shop.run(&format!("keygen --out {name}")).succeeds();
    }
    let wheel = wheel_of(&shop.build("--recipe plain --sign-key ours.key")[0]).to_string();
    (shop, wheel)
}

#[test]
fn a_changed_wheel_a_changed_statement_and_a_wrong_key_are_caught_before_anything_runs() {
    let (shop, wheel) = signed();
    let checks = &shop.run(&format!("verify --json --key ours.pub {wheel}")).succeeds().json()["checks"];
    assert!(with_status(checks, "passed").contains_key("signature"));
    assert_eq!(super::outcome(&shop.run(&format!("reproduce --json --key ours.pub {wheel}"))), "0 identical");
    let caught = |key: &str, phrase: &str| {
        for command in ["verify --recipe plain", "reproduce"] {
            let run = shop.run(&format!("{command} --key {key}.pub {wheel}"));
            assert!(run.fails(1, &[phrase]).stderr.starts_with("error: "), "{}", run.stderr);
        }
    };
    caught("theirs", "is not signed by this key");

    let statement = format!("{wheel}.provenance.json");
    let original = fs::read_to_string(&statement).unwrap();
    fs::write(&statement, original.replace("setup.py", "pip")).unwrap();
    caught("ours", "is not the statement that was signed");
    fs::write(&statement, original.replace('\n', "\r\n")).unwrap();
    shop.run(&format!("verify --key ours.pub {wheel}")).succeeds();

    fs::copy(repack(&shop, wheel.as_ref(), "changed.whl", ""), &wheel).unwrap();
    caught("ours", "not the one that its provenance describes");
    shop.run(&format!("sign --key ours.key {wheel}")).fails(1, &["not the one that its provenance describes"]);
}

#[test]
fn keys_are_private_and_never_replaced_and_a_new_build_drops_the_old_signature() {
    let (shop, wheel) = signed();
    let key = read(&shop, "ours.key");
    assert_eq!(shop.root.join("ours.key").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    shop.run("keygen --out ours").fails(2, &["exists already"]);
    assert_eq!(read(&shop, "ours.key"), key);
    shop.run(&format!("sign --key ours.pub {wheel}")).fails(2, &["private key"]);

    shop.write("plain/words.txt", "new").build("--recipe plain");
    assert_eq!(names_in(&shop.root.join("dist")).len(), 2);
    shop.run(&format!("verify --key ours.pub {wheel}")).fails(1, &[".sigstore.json"]);
    shop.run(&format!("sign --key theirs.key {wheel}")).succeeds();
    shop.run(&format!("verify --key theirs.pub {wheel}")).succeeds();
}

mod wheels {
    use super::*;

    #[test]
    #[ignore = "suite: wheels"]
    fn cosign_accepts_our_signature_with_the_right_key_only() {
        let (shop, wheel) = signed();
        let cosign = |key| {
            let mut command = shop.command(lab("wheels").join("cosign/bin/cosign").as_str());
            command.args(["verify-blob-attestation", "--key", key, "--bundle", &format!("{wheel}.sigstore.json")]);
            Run::of(
                command.args(["--type", "slsaprovenance1", "--insecure-ignore-tlog", &wheel]).env("HOME", &shop.top),
            )
        };
        assert!(cosign("ours.pub").succeeds().stderr.contains("Verified OK"));
        assert_eq!(cosign("theirs.pub").code, Some(1));
    }
}
