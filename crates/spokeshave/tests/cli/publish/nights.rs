//! A week of an upstream branch that moves, with the same three commands each night.

use std::process::Stdio;

use serde_json::Value;

use super::{Daemon, audit, fetch, pip, s3::seaweed, tests};
use crate::{
    authoring::sh,
    cache::{MANY, misses},
    everyday::fixtures::{files_below, names_in},
    support::{Run, Shop, output},
};

const PAGE: &str = "simple/any/many/index.html";

/// Returns the commit.
fn commit(shop: &Shop, night: usize, lines: &str) -> String {
    let date = format!("GIT_COMMITTER_DATE=2026-03-1{night}T01:00:00Z");
    sh(shop, &format!("cd many; {lines}; git add .; {date} git commit -qm {night}; git rev-parse HEAD"))
}

/// Returns the version that pip installs afterwards.
fn installed_from(shop: &Shop, site: &str) -> String {
    // S3 itself serves no folder's `index.html`.
    let (mut pip, packages) = pip(shop, &format!("{site}/simple/any/"), "many");
    output(pip.args(["--find-links", &format!("{site}/{PAGE}")]));
    let info = names_in(&packages).into_iter().find(|name| name.ends_with(".dist-info")).unwrap();
    info.replace("many-", "").replace(".dist-info", "")
}

/// Upstream's change for each night, and the files that must compile after it.
const WEEK: [(&str, &[&str]); 7] = [
    ("echo first > notes", &["module.c", "part1.c", "part2.c", "part3.c"]),
    ("echo 'int a;' >> part1.c", &["part1.c"]),
    ("echo second > notes", &[]),
    ("echo 'int b;' >> module.c; echo 'int c;' >> part3.c", &["module.c", "part3.c"]),
    ("echo 'int d;' > part4.c", &["part4.c"]),
    ("git rm -q part2.c", &[]),
    ("echo 'int e;' >> part4.c", &["part4.c"]),
];

fn seven_nights(shop: &Shop, to: &str, site: &str) {
    let pin = commit(shop.project("many"), 0, "git init -qb main");
    let source = format!("source = {{ git = 'many', commit = '{pin}', track = 'main' }}");
    let recipe = MANY
        .replace("source.path = \"many\"", &source)
        .replace(" }\nsource", ", label = '{commit-date}.g{commit}' }\nsource");
    shop.recipe("many", &recipe);
    let (mut reader, mut addresses) = (None, Vec::new());
    for (night, (change, compiled)) in (1..).zip(WEEK) {
        let commit = commit(shop, night, change);
        shop.run("lock --rev latest").succeeds();
        let cell = &shop.build("--locked")[0];
        shop.run(&format!("publish dist --to {to} --keep 3")).succeeds();

        let misses = misses(cell);
        assert_eq!(Vec::from_iter(misses.iter().filter_map(|miss| miss.split(':').next())), compiled, "night {night}");
        assert_eq!(installed_from(shop, site), format!("1.0+2026031{night}010000.g{}", &commit[..12]));
        assert_eq!(fetch(shop, &format!("{site}/{PAGE}"), None).matches("<a ").count(), night.min(3));
        assert_eq!(audit(shop, site), format!("{} listed, 0 signed", night.min(3)));

        let manifest: Value = serde_json::from_str(&fetch(shop, &format!("{site}/manifest.json"), None)).unwrap();
        let tonight = manifest["wheels"].as_array().unwrap().iter().find(|entry| entry["sha256"] == cell["sha256"]);
        addresses.push(format!("{site}/{}", tonight.unwrap()["url"].as_str().unwrap()));
        reader.get_or_insert_with(|| {
            let mut python = shop.command("python3");
            python.arg(tests("cli/publish/reader.py")).args([site, PAGE]);
            python.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
        });
    }
    let read = reader.unwrap().wait_with_output().unwrap();
    assert!(read.status.success(), "{}", String::from_utf8_lossy(&read.stderr));
    assert!(String::from_utf8_lossy(&read.stdout).trim().parse::<usize>().unwrap() > 7);

    // The wheel that the last night retired stays until the next.
    let get = "import sys, urllib.request as u; u.urlopen(sys.argv[1])";
    let is_gone = |url: &String| Run::of(shop.command("python3").args(["-c", get, url])).stderr.contains("404");
    assert_eq!(Vec::from_iter(addresses.iter().map(is_gone)), [true, true, true, false, false, false, false]);
}

#[test]
#[ignore = "suite: publish"]
fn on_a_folder() {
    let shop = Shop::new().env("NO_PROXY", "127.0.0.1");
    let server = Daemon::serving(shop.write("site/.keep", ""), "site", "html");
    seven_nights(&shop, "site/index", &format!("{}/index", server.url));
    let stored = files_below(&shop.root.join("site/index/files"));
    assert_eq!(stored.len(), 4 * 3, "four wheels, each with its metadata and provenance: {stored:?}");
}

#[test]
#[ignore = "suite: publish"]
fn on_s3() {
    let (server, shop) = seaweed(Shop::new().env("NO_PROXY", "127.0.0.1"));
    seven_nights(&shop, "s3://wheels/nightly", &format!("{}/wheels/nightly", server.url));
}
