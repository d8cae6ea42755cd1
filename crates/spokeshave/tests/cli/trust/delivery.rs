//! What `dist/` holds after a build, whatever it held before.

use std::{fs, process::Stdio, thread, time::Duration};

use spokeshave_host::{FolderLock, files};

use super::{EMPTY, audit_dist, package, wheels_in};
use crate::{
    everyday::fixtures::{names_in, read},
    support::{PROGRAM, Shop, wheel_of},
};

const FIRST: &str = "a-1.0+rev.1-py3-none-any.whl";

#[test]
fn another_revision_or_tag_is_set_aside_and_never_published() {
    let shop = Shop::new();
    shop.run("keygen --out key").succeeds();
    package(&shop, "a", EMPTY, "").build("--recipe a --sign-key key.key");
    shop.run(&format!("reproduce dist/{FIRST} --out dist")).succeeds();
    assert_eq!(wheels_in(&shop, "dist/rebuilt"), [FIRST]);
    let run = package(&shop, "a", EMPTY, "package.revision = 2").run("build --recipe a");
    assert!(run.succeeds().stderr.contains(&format!("moved `{FIRST}`")), "{}", run.stderr);
    assert_eq!(names_in(&shop.root.join("dist/.superseded")).len(), 3, "the wheel, its provenance and its signature");

    shop.write("a/TAG", "py2.py3-none-any").build("--recipe a");
    assert_eq!(wheels_in(&shop, "dist"), ["a-1.0+rev.2-py2.py3-none-any.whl"]);
    let published = shop.run("publish dist --to site").succeeds().stdout.clone();
    assert_eq!(published.matches(".whl").count(), 1, "{published}");
}

#[test]
fn a_respelt_version_or_a_renamed_recipe_leaves_no_older_wheel() {
    let shop = Shop::new();
    package(&shop, "a", EMPTY, "").build("--recipe a");
    shop.run("publish dist --to site").succeeds();
    package(&shop, "a", "echo 2 > out/__init__.py", "package.version = '1.0.0'").build("--recipe a");
    assert_eq!(wheels_in(&shop, "dist"), ["a-1.0.0+rev.1-py3-none-any.whl"]);
    shop.run("publish dist --to site").fails(1, &["two builds of a", "raise `revision`"]);

    package(&shop, "a", EMPTY, "package.revision = 2");
    spokeshave_host::files::rename(shop.root.join("recipes/a.toml"), shop.root.join("recipes/b.toml")).unwrap();
    shop.build("--recipe b");
    assert_eq!(wheels_in(&shop, "dist"), ["a-1.0+rev.2-py3-none-any.whl"]);
}

#[test]
fn a_revision_that_another_wheel_requires_stays_until_that_is_rebuilt() {
    let shop = Shop::new();
    package(package(&shop, "a", EMPTY, ""), "b", EMPTY, "build.wheels = 'a'").build("--recipe b");
    let run = package(&shop, "a", EMPTY, "package.revision = 2").run("build --recipe a");
    assert!(run.succeeds().stderr.contains("stays until `b-1.0"), "{}", run.stderr);
    assert_eq!(wheels_in(&shop, "dist").len(), 3);
    shop.build("--recipe b");
    assert_eq!(wheels_in(&shop, "dist"), ["a-1.0+rev.2-py3-none-any.whl", "b-1.0+rev.1-py3-none-any.whl"]);
}

#[test]
fn two_recipes_never_share_a_name_even_as_dependencies() {
    let shop = Shop::new();
    package(&shop, "a", EMPTY, "").build("--recipe a");
    package(&shop, "twin", "echo 2 > out/__init__.py", "package.name = 'a'").write("twin/NAME", "a");
    let before = fs::read(shop.root.join("dist").join(FIRST)).unwrap();
    shop.run("build --recipe twin").fails(2, &["recipe `twin` makes", "of recipe `a`", "package.label"]);
    package(&shop, "b", EMPTY, "build.wheels = 'twin'").run("build --recipe b").fails(2, &["of recipe `a`"]);
    assert_eq!(wheels_in(&shop, "dist"), [FIRST]);
    assert_eq!(fs::read(shop.root.join("dist").join(FIRST)).unwrap(), before);
    assert_eq!(shop.build("--recipe twin --out elsewhere")[0]["status"], "cached");
}

#[test]
fn nothing_of_the_users_goes_unannounced() {
    let shop = Shop::new();
    shop.run("keygen --out key").succeeds();
    let run = package(&shop, "a", EMPTY, "")
        .write(&format!("dist/{FIRST}"), "mine")
        .run("build --recipe a --sign-key key.key");
    assert!(run.succeeds().stderr.contains("no provenance describes it"), "{}", run.stderr);
    assert_eq!(read(&shop, &format!("dist/.superseded/{}", names_in(&shop.root.join("dist/.superseded"))[0])), "mine");

    // Provenance holds whole seconds, so only now does a new build write another.
    thread::sleep(Duration::from_secs(1));
    shop.build("--recipe a --no-cache");
    shop.run(&format!("reproduce dist/{FIRST} --out dist")).succeeds();
    assert_eq!(audit_dist(&shop), 1, "the same bytes keep their signed provenance");
    let run = shop.write("a/build.sh", "echo 2 > out/__init__.py").run("build --recipe a");
    assert!(run.succeeds().stderr.contains("sign the wheel again"), "{}", run.stderr);
    assert_eq!(audit_dist(&shop), 0);
}

#[test]
fn a_writer_with_another_store_is_waited_for() {
    let shop = Shop::new();
    shop.run("keygen --out key").succeeds();
    package(&shop, "a", EMPTY, "").build("--recipe a");
    for args in ["build --recipe a --sign-key key.key".to_owned(), format!("sign dist/{FIRST} --key key.key")] {
        let _ = fs::remove_file(shop.root.join(format!("dist/{FIRST}.sigstore.json")));
        let other_writer = FolderLock::exclusive(&shop.root.join("dist")).unwrap();
        let mut run = shop.command(PROGRAM).args(args.split(' ')).stdout(Stdio::null()).spawn().unwrap();
        thread::sleep(Duration::from_millis(1500));
        assert_eq!((run.try_wait().unwrap(), audit_dist(&shop)), (None, 0), "{args}");
        drop(other_writer);
        assert!(run.wait().unwrap().success());
        assert_eq!(audit_dist(&shop), 1);
    }
}

#[test]
fn damaged_provenance_in_the_store_is_not_delivered() {
    let shop = Shop::new();
    package(&shop, "a", EMPTY, "").build("--recipe a");
    let entry = shop.home.join("wheels").join(&names_in(&shop.home.join("wheels"))[0]).join("provenance.json");
    let whole = fs::read_to_string(&entry).unwrap();
    fs::write(&entry, whole.replace("source.path = 'a'", "source.path = 'q'")).unwrap();
    assert_ne!(fs::read_to_string(&entry).unwrap(), whole);
    let cell = shop.build("--recipe a").remove(0);
    assert_eq!(cell["status"], "built");
    assert!(!fs::read_to_string(format!("{}.provenance.json", wheel_of(&cell))).unwrap().contains("'q'"));
}

#[test]
fn a_killed_vendor_leaves_no_folder_after_the_next() {
    let shop = Shop::new();
    package(&shop, "a", EMPTY, "").write("a/bulk", vec![7; 20 << 20]).run("lock --recipe a").succeeds();
    let staged = || names_in(&shop.root).into_iter().filter(|name| name.starts_with(".spokeshave")).count();
    let is_killed_in_time = |_| {
        files::remove_tree(shop.root.join("v.tar")).unwrap();
        let mut vendor = shop.command(PROGRAM).args(["vendor", "--recipe", "a", "--out", "v.tar"]).spawn().unwrap();
        while staged() == 0 && vendor.try_wait().unwrap().is_none() {
            thread::sleep(Duration::from_millis(1));
        }
        vendor.kill().and_then(|()| vendor.wait()).unwrap();
        staged() != 0
    };
    // On a busy machine `vendor` may finish before the kill.
    assert!((0..10).any(is_killed_in_time), "no run left a folder");
    shop.run("vendor --recipe a --out v.tar").succeeds();
    assert_eq!(staged(), 0);
}
