//! What release 0.1.0 stored: wheels for each compiler and system, under set 1 of the rules.

use std::fs;

use camino::Utf8Path;
use serde_json::Value;

use super::{Release, missing_from_index};
use crate::{
    everyday::fixtures::{names_in, read},
    support::{Run, Shop, lab, member},
};

const RELEASE: Release = Release("0.1.0");

/// Asserts the variables before the bytes, since a changed variable is easier to read as text.
#[track_caller]
fn assert_same_environment(shop: &Shop, recipe: &str, run: &Run) {
    let rebuilt =
        run.json()["rebuilt"]["wheel"].as_str().unwrap_or_else(|| panic!("{}", run.stderr)).replace('\\', "/");
    let rebuilt = shop.root.join("rebuilt").join(Utf8Path::new(&rebuilt).file_name().unwrap());
    let variables = String::from_utf8(member(&rebuilt, "environment.txt")).unwrap();
    assert_eq!(variables, read(shop, &format!("environments/{recipe}.txt")));
}

#[track_caller]
fn assert_identical(shop: &Shop, recipe: &str, run: &Run) {
    assert_same_environment(shop, recipe, run);
    RELEASE.assert_identical(shop, recipe, run);
}

#[test]
fn every_wheel_passes_verify_with_its_signature() {
    RELEASE.assert_wheels_verify(6);
}

#[test]
fn every_lock_is_current_and_every_published_cell_counts_as_published() {
    let shop = RELEASE.root();
    let cells = shop.run("lock --json --locked --offline").cells();
    assert_eq!(cells.iter().map(|cell| &cell["status"]).collect::<Vec<_>>(), ["unchanged"; 6]);
    assert_eq!(missing_from_index(&shop), ["greeter"]);
    shop.write("sources/adder/adder.c", "changed");
    assert_eq!(missing_from_index(&shop), ["adder", "greeter"]);
}

#[test]
fn the_key_vouches_for_the_indexs_entries() {
    let run = RELEASE.root().run("select words kernels-hip --index index --gpu gfx1201 --key test-only.pub");
    assert_eq!(run.succeeds().stderr.matches("is signed by the key").count(), 2, "{}", run.stderr);
}

#[test]
fn the_index_takes_another_wheel_and_loses_nothing() {
    let shop = RELEASE.root();
    let entries = || serde_json::from_str::<Value>(&read(&shop, "index/manifest.json")).unwrap()["wheels"].clone();
    let before = entries();
    // The release's private key still signs.
    shop.run(&format!("sign --key test-only.key {}", RELEASE.wheel("greeter"))).succeeds();
    let published = shop.run("publish --json wheels --to index --key test-only.pub").succeeds().json();
    let statuses: Vec<_> = published["wheels"].as_array().unwrap().iter().map(|wheel| &wheel["status"]).collect();
    assert_eq!(statuses, ["unchanged", "published", "unchanged", "unchanged", "unchanged", "unchanged"]);
    let mut after = entries().as_array().unwrap().clone();
    after.retain(|entry| entry["recipe"] != "greeter");
    for entry in &mut after {
        assert_eq!(entry["origin"].as_object_mut().unwrap().remove("rules").unwrap(), 1);
    }
    assert_eq!(Value::from(after), before);
    assert_eq!(shop.run("select --json words --index index").succeeds().json()["version"], "1.0+rev.1");
}

/// These need Python 3.11, in any patch release.
mod sandbox {
    use super::*;

    #[test]
    #[ignore = "suite: sandbox"]
    fn the_pure_wheel_is_identical_from_its_vendored_source() {
        let shop = RELEASE.root();
        for folder in ["sources", "recipes", "patches"] {
            fs::remove_dir_all(shop.root.join(folder)).unwrap();
        }
        let run = shop.run(&format!("{} --any-toolchain --vendor vendor", RELEASE.reproduce_command("words")));
        assert_identical(&shop, "words", &run);
        assert_eq!(names_in(&shop.home.join("wheels")), [""; 0]);
    }

    /// Its bytes depend on this machine's gcc, so only the variables are compared.
    #[test]
    #[ignore = "suite: sandbox"]
    fn a_build_with_the_systems_compiler_gets_the_same_variables() {
        let shop = RELEASE.root();
        assert_same_environment(
            &shop,
            "adder",
            &shop.run(&format!("{} --any-toolchain", RELEASE.reproduce_command("adder"))),
        );
    }

    /// Another job count stands in for new rules that change the bytes: the wheel holds it, and no key does.
    #[test]
    #[ignore = "suite: sandbox"]
    fn a_cell_that_new_rules_build_differently_needs_no_new_revision() {
        let shop = RELEASE.root();
        let manifest = read(&shop, "index/manifest.json");
        let cell = shop.build("--recipe words --locked --jobs 1").remove(0);
        assert!(!manifest.contains(cell["sha256"].as_str().unwrap()));
        let run = shop.run("publish --json dist --to index");
        let report = run.succeeds().json()["wheels"][0].clone();
        assert_eq!((&report["status"], &report["other_bytes"]), (&"unchanged".into(), &true.into()));
        assert!(run.stderr.contains("the published wheel stays"), "{}", run.stderr);
        assert_eq!(read(&shop, "index/manifest.json"), manifest);

        // Under one set of rules, other bytes are still refused, and so are other inputs under any.
        shop.run("publish dist --to new-index").succeeds();
        shop.build("--recipe words --jobs 3 --no-cache");
        shop.run("publish dist --to new-index").fails(1, &["raise `revision`"]);
        shop.write("sources/words/LICENSE", "changed").build("--recipe words");
        shop.run("publish dist --to index").fails(1, &["raise `revision`"]);
    }

    #[test]
    #[ignore = "suite: sandbox"]
    fn other_bytes_from_another_compiler_are_no_upgrade() {
        let shop = RELEASE.root();
        shop.build("--recipe adder --locked --jobs 1");
        shop.write(
            "index/manifest.json",
            read(&shop, "index/manifest.json").replace(r#""cc":"12.2.0""#, r#""cc":"1.0""#),
        );
        shop.run("publish dist --to index").fails(1, &["raise `revision`"]);
    }
}

mod manylinux {
    use super::*;

    fn reproduces(recipe: &str) {
        let store = &*crate::manylinux::STORE;
        let shop = RELEASE.root().env("SPOKESHAVE_HOME", store).env("ROCM_PATH", lab("hip").join("rocm"));
        // `greeter` needs `words`, which was built with the patch release of Python that its machine had.
        let leeway = if recipe == "greeter" { "--any-toolchain" } else { "" };
        assert_identical(&shop, recipe, &shop.run(&format!("{} {leeway}", RELEASE.reproduce_command(recipe))));
    }

    #[test]
    #[ignore = "suite: manylinux"]
    fn the_cxx_wheel_is_identical() {
        reproduces("greeter");
    }

    #[test]
    #[ignore = "suite: manylinux"]
    fn the_hip_wheel_is_identical() {
        reproduces("kernels-hip");
    }

    #[test]
    #[ignore = "suite: manylinux"]
    fn the_cuda_wheel_is_identical() {
        reproduces("kernels-cuda");
    }
}

mod windows {
    use super::*;
    use crate::windows::Wine;

    #[test]
    #[ignore = "suite: windows"]
    fn the_windows_wheel_is_identical() {
        let wine = Wine::new(RELEASE.root());
        assert_identical(&wine.shop, "marked", &wine.run(&RELEASE.reproduce_command("marked")));
    }
}
