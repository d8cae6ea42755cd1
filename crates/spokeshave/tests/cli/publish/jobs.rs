//! `matrix`, and `lock --upgrade`, which keep a nightly going.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{plain_shop, statuses};
use crate::{
    everyday::{
        fixtures::{PLAIN, read},
        server::Server,
    },
    support::Shop,
};

fn jobs(shop: &Shop, args: &str) -> Vec<Value> {
    let run = shop.run(&format!("matrix --format github {args}"));
    assert_eq!(run.succeeds().stdout.lines().count(), 1);
    run.json()["include"].as_array().unwrap().clone()
}

#[test]
fn cells_that_share_kernels_share_a_job_however_many_there_are() {
    let shop = plain_shop();
    let wide = |torches: usize| {
        let torch: Vec<String> = (0..torches).map(|number| format!("2.{number}.0+rocm10.0.0")).collect();
        let matrix = format!("python = ['3.12', '3.13']\ntorch = {torch:?}\ngfx = ['gfx1151', 'gfx120x']");
        shop.recipe("wide", &format!("package = {{ name = 'w', version = '1' }}\nsource.path = 'w'\nbuild.toolchain = 'rocm'\n[matrix]\n{matrix}"));
    };
    wide(1);
    let few = jobs(&shop, "--recipe wide --windows-runner big");
    assert_eq!(
        few.iter().map(|job| job["runner"].as_str().unwrap()).collect::<Vec<_>>(),
        ["ubuntu-24.04", "ubuntu-24.04", "big", "big"]
    );
    let picked = shop.run(&format!("plan --json --recipe wide --only {}", few[3]["only"].as_str().unwrap())).cells();
    assert_eq!(picked.iter().map(|cell| cell["id"].clone()).collect::<Value>(), few[3]["cells"]);
    assert_eq!((picked.len(), jobs(&shop, "").len(), jobs(&shop, "--os windows").len()), (2, 5, 2));
    assert_eq!(
        jobs(&shop, "--recipe plain --shards 2").iter().map(|job| job["shard"].clone()).collect::<Value>(),
        json!(["1/2", "2/2"])
    );

    wide(100);
    let many = jobs(&shop, "--recipe wide");
    let cells: BTreeSet<String> =
        many.iter().flat_map(|job| job["cells"].as_array().unwrap()).map(Value::to_string).collect();
    assert_eq!((many.len(), cells.len()), (200, 800));
    shop.run("matrix --max-jobs 2").fails(2, &["3 jobs at the least"]);
}

#[test]
fn published_cells_are_left_out_until_an_input_changes() {
    let shop = plain_shop();
    shop.recipe("plain", &PLAIN.replace("[\"PYTHON\"]", "[\"PYTHON\", \"3.14\"]"));
    assert_eq!((jobs(&shop, "--missing-from index").len(), jobs(&shop, "--skip-unlocked").len()), (1, 0));
    shop.build("--recipe plain");
    statuses(&shop, "dist --to index");
    assert_eq!(jobs(&shop, "--missing-from index"), Vec::<Value>::new(), "its one wheel serves both Pythons");

    // Other inputs that give the same bytes are remembered, or they would be built every night.
    shop.recipe("plain", &(PLAIN.to_owned() + "env.UNUSED = '1'"));
    assert!(shop.run("matrix --missing-from index").succeeds().stderr.contains("raise `revision`"));
    assert_eq!(jobs(&shop, "--missing-from index").len(), 1);
    shop.build("--recipe plain");
    assert_eq!(
        (statuses(&shop, "dist --to index"), jobs(&shop, "--missing-from index").len()),
        (vec!["updated".to_owned()], 0)
    );
}

/// A stand-in for AMD's index, where each torch requires its own SDK.
fn channel(builds: &[(&str, &str)], setuptools: &str) -> Server {
    let index = Server::start();
    for (torch, rocm) in builds {
        index.add_release("torch", &format!("{torch}+rocm{rocm}"), &format!("Requires-Dist: rocm=={rocm}\n"));
        index.add_release("rocm", rocm, "");
    }
    index.stand_in("ninja", "1.0", &[]);
    index.stand_in("setuptools", setuptools, &[]);
    index
}

#[test]
fn an_upgrade_follows_torch_and_the_sdk_within_the_range() {
    let shop = plain_shop();
    shop.write(
        "toolchains/own.toml",
        "format = 1\nsdk = { kind = 'rocm-wheels', requires = 'rocm{sdk-specifier}' }\nlinux.compiler = 'gcc'",
    );
    shop.recipe(
        "plain",
        &PLAIN.replace("[build]", "torch = '2.14.*'\ngfx = 'gfx1201'\n[build]").replace("\"none\"", "\"own\""),
    );
    shop.recipe("lost", &PLAIN.replace("path = \"plain\"", &format!("git = 'nowhere'\ncommit = '{}'", "1".repeat(40))));
    let first = [("2.14.0", "7.15.0")];
    assert_ne!(channel(&first, "80").run(&shop, "lock").code, Some(0));
    let lock = read(&shop, "recipes/plain.lock");

    channel(&first, "81").run(&shop, "lock -r plain --upgrade --new-versions-only").succeeds();
    assert_eq!(read(&shop, "recipes/plain.lock"), lock);
    let run = channel(&first, "81").run(&shop, "lock -r plain --upgrade");
    assert!(
        run.succeeds().stdout.contains("plain: setuptools 80 -> 81\n") && run.stdout.contains("raise `revision`"),
        "{}",
        run.stdout
    );

    // As text, `rocm7.15.0` sorts above `rocm10.1.0`.
    let later = [first[0], ("2.14.0", "10.1.0"), ("2.15.0", "10.2.0")];
    let run = channel(&later, "81").run(&shop, "lock -r plain --upgrade --new-versions-only");
    let moves: Vec<&str> = run.succeeds().stdout.lines().skip(2).collect();
    assert_eq!(moves, ["plain: rocm 7.15.0 -> 10.1.0", "plain: torch 2.14.0+rocm7.15.0 -> 2.14.0+rocm10.1.0"]);
}
