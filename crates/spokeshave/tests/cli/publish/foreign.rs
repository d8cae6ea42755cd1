//! `publish --foreign`.

use camino::Utf8Path;
use serde_json::json;

use super::{TORCH, audit, build_plain, manifest_in, pip, plain_shop, set_torch, sign, statuses, with_environment};
use crate::{
    gate::repack,
    support::{Shop, lab, output},
};

/// Another builder's wheel, alone in `../repacked`.
pub(super) fn built_elsewhere(shop: &Shop, name: &str, change: &str) {
    spokeshave_host::files::remove_tree(shop.top.join("repacked")).unwrap();
    repack(shop, Utf8Path::new(""), name, change);
}

#[test]
fn a_wheel_without_provenance_is_listed_only_when_asked_and_is_marked() {
    let shop = plain_shop();
    built_elsewhere(&shop, "demo-1.0-py3-none-any.whl", "files['demo.py'] = b''");
    build_plain(&shop, "plain", 1, "../repacked");
    shop.run("publish ../repacked --to index").fails(2, &["demo-1.0", "--foreign"]);
    let wheels = &shop.run("publish --json ../repacked --to index --foreign").succeeds().json()["wheels"];
    assert_eq!([&wheels[0]["foreign"], &wheels[1]["foreign"]], [true, false]);
    assert_eq!(audit(&shop, &format!("file://{}/index", shop.root)), "2 listed, 0 signed");
    output(&mut pip(&shop, &format!("file://{}/index/simple/any/", shop.root), "demo").0);

    let shop = with_environment(shop, TORCH, false);
    let run = shop.run("select demo --index index --python env --install");
    assert!(format!("{}{}", run.succeeds().stdout, run.stderr).contains("built elsewhere"), "{}", run.stderr);
    shop.run("keygen --out own").succeeds();
    shop.run("select demo --index index --python env --key own.pub").fails(1, &["demo"]);

    built_elsewhere(&shop, "demo-1.0-py3-none-any.whl", "files['demo.py'] = b'other = 1'");
    shop.run("publish ../repacked --to index --foreign").fails(1, &["other bytes"]);
    built_elsewhere(&shop, "demo-2.0-py3-none-any.whl", "files['demo.py'] = b''; afterwards['demo.py'] = b'x'");
    shop.run("publish ../repacked --to index --foreign").fails(1, &["demo.py", "nothing was published"]);
    built_elsewhere(&shop, "demo-2.0-py3-none-macosx_11_0_arm64.whl", "files['demo.py'] = b''");
    shop.run("publish ../repacked --to index --foreign").fails(2, &["x86-64 Linux or Windows"]);
}

#[test]
fn one_that_links_to_torch_is_offered_only_for_that_torch() {
    let shop = with_environment(plain_shop(), TORCH, false);
    let module = "files['demo/ops.so'] = elf('ops', '_ZN3c105ErrorD1Ev', 'libc10.so')";
    built_elsewhere(&shop, "demo-1.0-py3-none-linux_x86_64.whl", module);
    shop.run("publish ../repacked --to index --foreign").fails(2, &["links to torch", "--torch"]);
    statuses(&shop, &format!("../repacked --to index --foreign --torch {TORCH}"));
    built_elsewhere(&shop, "demo-1.0+cu128torch2.8.0-py3-none-linux_x86_64.whl", module);
    statuses(&shop, "../repacked --to index --foreign");

    let select = || shop.run("select demo --index index --python env --gpu RTX4090");
    assert!(select().succeeds().stdout.starts_with("demo-1.0-"));
    set_torch(&shop, "2.8.1+cu128", "'12.8'", "None");
    assert!(select().succeeds().stdout.starts_with("demo-1.0+cu128torch2.8.0-"));
    for (torch, cuda) in [("2.9.0+cu128", "'12.8'"), ("2.8.1+cu126", "'12.6'")] {
        set_torch(&shop, torch, cuda, "None");
        select().fails(1, &["no wheel"]);
    }
}

#[test]
fn the_most_exact_word_on_its_torch_and_sdk_counts() {
    let shop = plain_shop();
    let linking = |runtime| format!("files['a.so'] = elf('a', '_ZN3c105ErrorD1Ev', '{runtime}')");
    for (name, runtime, torch) in [
        ("a-1+cu128torch2.10", "libc10.so", "2.10.0.dev20250901+cu128"),
        ("b-1+pt29cu128", "libc10.so", "2.8.0+cu128"),
        ("c-1+torch2.8", "libcudart.so.12", "2.8.0+cu128"),
        ("d-1+torch2.8", "libcudart.so.12", "2.8.0+cu130"),
        ("e-1+torch2.8", "libamdhip64.so.6", "2.8.0"),
    ] {
        built_elsewhere(&shop, &format!("{name}-py3-none-linux_x86_64.whl"), &linking(runtime));
        statuses(&shop, &format!("../repacked --to index --foreign --torch {torch}"));
    }
    let manifest = manifest_in(&shop.root.join("index"));
    assert_eq!(
        Vec::from_iter(manifest["wheels"].as_array().unwrap().iter().map(|entry| &entry["group"])),
        [
            "cuda12.8-torch2.10.0.dev20250901",
            "cuda12.8-torch2.9",
            "cuda12.8-torch2.8",
            "cuda12-torch2.8",
            "rocm6-torch2.8"
        ]
    );
}

#[test]
fn select_heeds_its_range_of_torch_and_passes_over_it_with_a_key() {
    let shop = with_environment(plain_shop(), TORCH, false);
    sign(&shop, &build_plain(&shop, "plain", 1, "dist"), "own");
    statuses(&shop, "dist --to index --key own.pub");
    for (version, range) in [("1.1", ">=2.10"), ("1.2", ">=2.10,<2.12")] {
        let requires = format!("edit('METADATA', b'Name', b'Requires-Dist: torch{range}\\nName')");
        built_elsewhere(&shop, &format!("plain-{version}-py3-none-any.whl"), &requires);
        statuses(&shop, "../repacked --to index --foreign");
    }
    let select = |more: &str| shop.run(&format!("select --index index --python env {more}")).succeeds().stdout.clone();
    assert!(select("plain").starts_with("plain-1.1-") && select("").contains("1.1, built elsewhere"));
    assert!(select("plain --key own.pub").starts_with("plain-1.0+"));
}

mod wheels {
    use super::*;

    #[test]
    #[ignore = "suite: wheels"]
    fn a_published_wheels_targets_are_read_from_its_code() {
        let shop = plain_shop();
        let published = lab("wheels").join("published");
        let is_wanted = |name: &String| name.starts_with("torchaudio") && name.contains("linux");
        let name = crate::everyday::fixtures::names_in(&published).into_iter().find(is_wanted).unwrap();
        shop.write(&format!("dist/{name}"), std::fs::read(published.join(&name)).unwrap());
        statuses(&shop, "dist --to index --foreign --torch 2.11.0");
        let entry = &manifest_in(&shop.root.join("index"))["wheels"][0];
        assert_eq!(entry["targets"], json!(["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120"]));
        assert_eq!(entry["group"], "cuda13-torch2.11.stable-sm75.80.86.90.100.120");
    }
}
