//! Which of a folder's files a `path` source holds, and Git LFS pointers in every kind of source.

use std::fs;

use spokeshave_digest::Sha256;

use super::{
    fixtures::{PLAIN, files_below, plain_from, shop_with, text_in},
    server::Server,
    sources::archive,
};
use crate::{
    reproduce::outcome,
    support::{Shop, output, wheel_of},
};

const POINTER: &str = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5242880\n";

fn sh(shop: &Shop, script: &str) -> String {
    let git =
        "git() { command git -c user.name=A -c user.email=a@example.invalid -c protocol.file.allow=always \"$@\"; }";
    output(shop.command("sh").args(["-ec", &format!("{git}\n{script}")]))
}

fn packed(cell: &serde_json::Value) -> Vec<String> {
    let wheel = zip::ZipArchive::new(fs::File::open(wheel_of(cell)).unwrap()).unwrap();
    let names = wheel.file_names().map(Result::unwrap);
    names.filter_map(|name| Some(name.strip_prefix("plain/")?.to_owned())).collect()
}

#[test]
fn ignored_files_and_products_stay_out_and_the_wheel_reproduces_from_any_copy() {
    let shop = shop_with("plain", PLAIN);
    shop.write(".gitignore", "secret.txt\nforced.txt\n").write("plain/secret.txt", "made-up-token");
    sh(&shop, "git init -q; echo f > plain/forced.txt; git add .; git add -f plain/forced.txt; git commit -qm one");
    shop.write(".git/info/exclude", "mine.txt").write("plain/mine.txt", "").write("plain/build/lib/words.txt", "old");
    let run = shop.run("build --json --recipe plain");
    assert!(run.stderr.contains("leaves out `build/lib/`"), "{}", run.stderr);
    let cell = &run.cells()[0];
    assert_eq!(packed(cell), ["forced.txt", "words.txt"]);

    shop.run(&format!("vendor {} --out ../inputs", wheel_of(cell))).succeeds();
    let sources = files_below(&shop.top.join("inputs")).into_iter().filter(|file| file.extension() == Some("tar"));
    let sources = Vec::from_iter(sources.map(|file| String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned()));
    assert!(sources[0].contains("forced.txt") && !sources[0].contains("secret.txt"));

    sh(&shop, "git clone -q . ../clone; cp -r . ../copy; rm -rf ../copy/.git; mkdir ../empty");
    for place in ["../clone", "../copy", "../empty --vendor ../inputs"] {
        let run = shop.run(&format!("reproduce --json {} --root {place}", wheel_of(cell)));
        assert_eq!(outcome(&run), "0 identical", "{place}");
    }
}

#[test]
fn make_generates_again_what_an_edit_outdates_and_so_does_a_rebuild() {
    let shop = shop_with("plain", &format!("{PLAIN}steps = [['make']]"));
    shop.write("plain/Makefile", "%.txt: %.in\n\tcp $< $@\n")
        .write("plain/tracked.in", "1")
        .write("plain/loose.in", "1");
    let start = "cd plain; echo 'all: tracked.txt loose.txt' >> Makefile; make; git init -q; git add . ':!loose.txt'";
    sh(&shop, &format!("{start}; git commit -qm one; touch -d 2001-01-01 *"));
    sh(&shop, "cd plain; printf 2 > loose.in; git commit -qam two; printf 2 > tracked.in; git add -u");
    let cell = &shop.build("--recipe plain")[0];
    assert_eq!(["tracked.txt", "loose.txt"].map(|name| text_in(cell, name)), ["2", "2"]);

    shop.run(&format!("vendor {} --out ../inputs", wheel_of(cell))).succeeds();
    sh(&shop, "touch plain/*.txt; mkdir ../empty");
    for place in [".", "../empty --vendor ../inputs"] {
        let run = shop.run(&format!("reproduce --json {} --root {place}", wheel_of(cell)));
        assert_eq!(outcome(&run), "0 identical", "{place}");
    }
}

#[test]
fn a_file_that_is_ignored_after_it_was_published_needs_a_new_revision() {
    let shop = shop_with("plain", PLAIN);
    sh(shop.write("plain/secret.txt", ""), "git init -q");
    shop.build("--recipe plain");
    shop.run("publish dist --to index").succeeds();
    let jobs = shop.write(".gitignore", "secret.txt").run("matrix --missing-from index").succeeds().json();
    assert_eq!(jobs["jobs"][0]["recipe"], "plain");
    assert_eq!(packed(&shop.build("--recipe plain")[0]), ["words.txt"]);
    shop.run("publish dist --to index").fails(1, &["raise `revision`"]);
}

#[test]
fn a_pointer_is_an_error_in_every_kind_of_source_until_a_patch_removes_it() {
    let (shop, index) = (shop_with("plain", PLAIN), Server::start());
    let bytes = archive(shop.write("plain/data/weights.txt", POINTER));
    let digest = Sha256::of(&bytes);
    index.release("plain", "plain-1.0.tar.gz", bytes.clone());
    let commit = "git init -q; git add .; git commit -qm one; git rev-parse HEAD";
    let whole = sh(&shop, &format!("cp -r plain whole; cd whole; {commit}"));
    sh(&shop, &format!("cp -r plain outer; mv outer/data inner; cd inner; {commit}"));
    let outer = sh(&shop, &format!("cd outer; git init -q; git submodule -q add ../inner data; {commit}"));
    let sources = [
        format!("git = 'whole'\ncommit = '{whole}'"),
        format!("git = 'outer'\ncommit = '{outer}'"),
        format!("pypi = 'plain==1.0'\nsha256 = '{digest}'"),
        format!("url = '{}'\nsha256 = '{digest}'", index.serve("/plain.tar.gz", bytes)),
        "path = 'plain'".to_owned(),
    ];
    for source in sources {
        shop.recipe("plain", &plain_from(&source));
        for command in ["build", "check --fetch"] {
            index.run(&shop, &format!("{command} --recipe plain")).fails(2, &["Git LFS", "`data/weights.txt`"]);
        }
    }
    shop.run("shell --recipe plain -- rm data/weights.txt").succeeds();
    shop.run("patch --recipe plain no-weights").succeeds();
    assert_eq!(packed(&shop.build("--recipe plain")[0]), ["words.txt"]);
}
