//! Which objects are made again, and which never.

use std::process::Stdio;

use super::{MANY, assert_uncached_is_alike, misses, shop};
use crate::support::{PROGRAM, provenance_of};

const TWO_PYTHONS: &str = "[\"3.11\", \"3.12\"]";

#[test]
#[ignore = "suite: cache"]
fn a_second_python_compiles_only_what_includes_python() {
    let shop = shop(&MANY.replace("\"PYTHON\"", TWO_PYTHONS));
    let run = shop.run("build --recipe many --json");
    let cells = run.cells();
    assert_eq!(misses(&cells[0]).len(), 4);
    assert_eq!(cells[1]["compiles"], serde_json::json!({ "run": 1, "cached": 3 }));
    assert!(misses(&cells[1])[0].starts_with("module.c: "));
    assert!(provenance_of(&cells[1]).to_string().contains("3 of 4 objects came from the cache"));
    for phrase in
        ["compiling part2.c", "/4] took part2.c from the cache", "objects: 5 compiled, 3 from the cache", "slowest: "]
    {
        assert!(run.stderr.contains(phrase), "no `{phrase}` in {}", run.stderr);
    }
    assert_uncached_is_alike(&shop, "--recipe many", &cells);
}

#[test]
#[ignore = "suite: cache"]
fn the_cache_needs_no_ccache_and_can_be_turned_off() {
    for (setting, cached) in [("no-such-ccache", 3), ("off", 0)] {
        let shop = shop(&MANY.replace("\"PYTHON\"", TWO_PYTHONS)).env("SPOKESHAVE_CCACHE", setting);
        assert_eq!(shop.build("--recipe many")[1]["compiles"]["cached"], cached, "{setting}");
    }
}

#[test]
#[ignore = "suite: cache"]
fn each_change_compiles_just_what_it_reaches() {
    let shop = shop(MANY);
    shop.build("--recipe many");
    let patch = "--- a/part2.c\n+++ b/part2.c\n@@ -1 +1 @@\n-int two(int value) { return value + 2; }\n+int two(int value) { return 2; }\n";
    let patched = MANY.replace("source.path = \"many\"", "source = { path = \"many\", patches = [\"two.patch\"] }");
    shop.write("patches/many/two.patch", patch).recipe("many", &patched);
    assert_eq!(misses(&shop.build("--recipe many")[0]), ["part2.c: `part2.c` changed"]);

    shop.write("many/second/factor.h", "#define FACTOR 3\n");
    assert_eq!(misses(&shop.build("--recipe many")[0]), ["part1.c: `second/factor.h` changed"]);

    shop.recipe("many", &(patched + "flags = [{ files = \"part3.c\", add = [\"-O2\"] }]"));
    assert_eq!(misses(&shop.build("--recipe many")[0]), ["part3.c: its flags changed"]);

    // No file that the old object was made from has changed, and yet this one is found first.
    shop.write("many/first/factor.h", "#define FACTOR 4\n");
    let cells = shop.build("--recipe many");
    assert_eq!(misses(&cells[0]), ["part1.c: `first/factor.h` is new"]);
    assert_uncached_is_alike(&shop, "--recipe many", &cells);
}

#[test]
#[ignore = "suite: cache"]
fn a_damaged_or_pruned_cache_costs_only_time() {
    let shop = shop(MANY);
    let first = shop.build("--recipe many");
    let spoil = "find \"$0\" -type f -size +0 -exec truncate -s -8 {} + && rm -r \"$0\"/../wheels";
    crate::support::output(shop.command("sh").args(["-c", spoil, shop.home.join("objects").as_str()]));
    let second = shop.build("--recipe many");
    assert_eq!((&second[0]["sha256"], &second[0]["compiles"]["run"]), (&first[0]["sha256"], &4.into()));

    let before = shop.run("cache --json").json();
    assert!(before["folders"]["objects"].as_u64().unwrap() > 0);
    let after = shop.run("cache --prune 0 --json").json();
    assert_eq!((&after["bytes"], &after["freed"]), (&0.into(), &before["bytes"]));
    assert_eq!(shop.build("--recipe many")[0]["sha256"], first[0]["sha256"]);
}

#[test]
#[ignore = "suite: cache"]
fn two_runs_at_once_on_an_empty_store_build_each_cell_once() {
    let shop = shop(&MANY.replace("\"PYTHON\"", TWO_PYTHONS));
    let start = || {
        let mut command = shop.command(PROGRAM);
        command
            .args(["build", "--recipe", "many", "--json"])
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    };
    let runs = [start(), start()].map(|run| {
        let output = run.wait_with_output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
        serde_json::from_slice::<serde_json::Value>(&output.stdout).unwrap()["cells"].as_array().unwrap().clone()
    });
    for (one, other) in runs[0].iter().zip(&runs[1]) {
        assert_eq!(one["sha256"], other["sha256"]);
        assert_eq!([one, other].iter().filter(|cell| cell["status"] == "built").count(), 1);
    }
    assert_uncached_is_alike(&shop, "--recipe many", &runs[0]);
}
