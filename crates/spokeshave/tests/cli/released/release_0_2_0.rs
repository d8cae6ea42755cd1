//! What release 0.2.0 stored: the recipe keys that it added, under set 2 of the rules.

use std::{collections::BTreeMap, fs};

use serde_json::{Value, json};

use super::{Release, missing_from_index};
use crate::{
    everyday::fixtures::{files_below, read, text_in},
    support::{Shop, member, output},
};

const RELEASE: Release = Release("0.2.0");

/// The root as a repository, in which `sources/.gitignore` counts.
fn repository() -> Shop {
    let shop = RELEASE.root();
    output(shop.command("git").args(["init", "--quiet"]));
    shop
}

fn manifest(shop: &Shop) -> Value {
    serde_json::from_str(&read(shop, "index/manifest.json")).unwrap()
}

#[test]
fn every_wheel_passes_verify_with_its_signature() {
    RELEASE.assert_wheels_verify(9);
}

#[test]
fn every_lock_is_current() {
    let cells = repository().run("lock --json --locked --offline").cells();
    assert_eq!(cells.iter().map(|cell| &cell["status"]).collect::<Vec<_>>(), ["unchanged"; 10]);
}

#[test]
fn every_published_cell_counts_as_published_until_its_source_changes() {
    let shop = repository();
    assert!(shop.root.join("sources/cluttered/run.log").exists(), "the ignored fixtures must be committed");
    assert_eq!(missing_from_index(&shop), ["components", "tracked"]);
    shop.write("sources/cluttered/kept.txt", "changed");
    assert_eq!(missing_from_index(&shop), ["cluttered", "components", "tracked"]);
}

#[test]
fn an_ignored_file_of_an_old_source_is_not_vendored() {
    let run = repository().run(&format!("vendor {} --out inputs", RELEASE.wheel("cluttered")));
    run.fails(2, &["sources/cluttered/.env", "git ignores"]);
}

#[test]
fn the_tracked_source_is_at_its_newest_commit() {
    let shop = RELEASE.root();
    let before = ["toml", "lock"].map(|kind| read(&shop, &format!("recipes/tracked.{kind}")));
    shop.run("lock --recipe tracked --rev latest").succeeds();
    assert_eq!(["toml", "lock"].map(|kind| read(&shop, &format!("recipes/tracked.{kind}"))), before);
}

#[test]
fn the_key_vouches_for_the_indexs_entries_but_not_for_the_foreign_wheel() {
    let shop = RELEASE.root();
    let run = shop.run("select revised generated --index index --key test-only.pub");
    assert_eq!(run.succeeds().stderr.matches("is signed by the key").count(), 2, "{}", run.stderr);
    assert!(run.stdout.contains("revised-1.0+rev.3-"), "{}", run.stdout);
    shop.run("select zz-fixture-foreign --index index").succeeds();
    shop.run("select zz-fixture-foreign --index index --key test-only.pub").fails(1, &["foreign"]);
}

#[test]
fn the_index_takes_another_wheel_and_loses_nothing() {
    let shop = RELEASE.root();
    let stored = || -> BTreeMap<_, _> {
        let paths = files_below(&shop.root.join("index/files")).into_iter();
        paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
    };
    let (before, stored_before) = (manifest(&shop), stored());
    let published = shop.run("publish --json wheels --to index --key test-only.pub").succeeds().json();
    let statuses: Vec<_> = published["wheels"].as_array().unwrap().iter().map(|wheel| &wheel["status"]).collect();
    assert_eq!(statuses, [["unchanged"; 8].as_slice(), &["published"]].concat());

    let mut after = manifest(&shop);
    let added = RELEASE.wheel("tracked").replace("wheels/", "");
    after["wheels"].as_array_mut().unwrap().retain(|entry| entry["recipe"] != "tracked");
    after["upload_times"].as_object_mut().unwrap().remove(&added).unwrap();
    after["signers"]["wheels"].as_object_mut().unwrap().remove(&added).unwrap();
    after["serial"] = json!(after["serial"].as_u64().unwrap() - 1);
    assert_eq!(after, before);
    assert_eq!(before["retired"].as_object().unwrap().len(), 2);
    let stored_after = stored();
    assert!(stored_before.iter().all(|(path, bytes)| stored_after.get(path) == Some(bytes)));
}

/// These need Python 3.11, in any patch release.
mod sandbox {
    use super::*;

    #[track_caller]
    fn assert_reproduces(shop: &Shop, recipe: &str, options: &str) {
        let run = shop.run(&format!("{} --any-toolchain {options}", RELEASE.reproduce_command(recipe)));
        RELEASE.assert_identical(shop, recipe, &run);
    }

    #[test]
    #[ignore = "suite: sandbox"]
    fn the_pure_wheels_are_identical() {
        let shop = repository();
        for recipe in ["cluttered", "finished", "generated", "pointer", "revised", "tracked"] {
            assert_reproduces(&shop, recipe, "");
        }
        let rebuilt = shop.root.join(RELEASE.wheel("generated").replace("wheels/", "rebuilt/"));
        assert_eq!(member(&rebuilt, "table.txt"), b"unpatched\n");
    }

    #[test]
    #[ignore = "suite: sandbox"]
    fn the_wheels_with_a_torch_pin_are_identical_from_vendored_inputs() {
        let shop = RELEASE.root();
        assert_reproduces(&shop, "stable", "--vendor vendor");
        for folder in ["sources", "recipes", "patches"] {
            fs::remove_dir_all(shop.root.join(folder)).unwrap();
        }
        assert_reproduces(&shop, "series", "--vendor vendor");
    }

    #[test]
    #[ignore = "suite: sandbox"]
    fn new_rules_mend_the_wheels_and_need_no_new_revision() {
        let shop = repository();
        let cells = shop.build("--recipe cluttered --recipe generated --locked");
        let listed = text_in(&cells[0], "files.txt");
        let names = Vec::from_iter(listed.lines().filter_map(|line| line.split(' ').next()));
        assert_eq!(names, [".gitignore", "NAME", "kept.txt", "setup.py"]);
        assert_eq!(text_in(&cells[1], "table.txt"), "patched\n");
        let before = manifest(&shop);
        shop.run("publish dist --to index").succeeds();
        assert_eq!(manifest(&shop), before);
    }

    #[test]
    #[ignore = "suite: sandbox"]
    fn a_retired_name_still_refuses_other_bytes() {
        let shop = RELEASE.root();
        shop.write("recipes/revised.toml", read(&shop, "recipes/revised.toml").replace("revision = 3", "revision = 2"));
        shop.write("sources/revised/more.txt", "").build("--recipe revised");
        shop.run("publish dist --to index").fails(1, &["revised-1.0+rev.2", "`revision`"]);
    }
}

mod manylinux {
    use super::*;

    #[test]
    #[ignore = "suite: manylinux"]
    fn the_stripped_c_wheel_is_identical() {
        let shop = RELEASE.root().env("SPOKESHAVE_HOME", &*crate::manylinux::STORE);
        RELEASE.assert_identical(&shop, "stripped", &shop.run(&RELEASE.reproduce_command("stripped")));
    }
}
