//! Each kind of source, and patches.

use flate2::{Compression, write::GzEncoder};

use spokeshave_digest::Sha256;

use super::{
    fixtures::{PLAIN, plain_from, read, record_of, shop_with, text_in},
    server::Server,
};
use crate::support::{Shop, output};

pub(super) const PATCH: &str = "--- a/words.txt\n+++ b/words.txt\n@@ -1,3 +1,3 @@\n one\n-two\n+deux\n three\n";

/// The shop's copy of the plain project, as an sdist.
pub(super) fn archive(shop: &Shop) -> Vec<u8> {
    archive_of(shop, "plain", "plain-1.0")
}

pub(crate) fn archive_of(shop: &Shop, folder: &str, top: &str) -> Vec<u8> {
    let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    tar.append_dir_all(top, shop.root.join(folder)).unwrap();
    tar.into_inner().unwrap().finish().unwrap()
}

fn git(shop: &Shop, folder: &str, args: &str) -> String {
    output(shop.command("git").args(["-C", folder]).args(args.split(' ')))
}

fn commit(shop: &Shop, folder: &str) -> String {
    git(shop, folder, "add .");
    git(shop, folder, "commit -q -m first");
    git(shop, folder, "rev-parse HEAD")
}

#[test]
fn git_with_a_submodule_is_pinned_on_first_use() {
    let shop = Shop::new();
    let settings = "[user]\nname = A\nemail = a@a.test\n[core]\nautocrlf = true\n[protocol \"file\"]\nallow = always\n";
    let settings_file = shop.write("gitconfig", settings).root.join("gitconfig");
    let shop = shop.env("GIT_CONFIG_GLOBAL", settings_file);
    shop.project("plain").write("inner/inner.txt", "a\nb\n");
    git(&shop, "inner", "init -q");
    let inner = commit(&shop, "inner");
    git(&shop, "plain", "init -q");
    git(&shop, "plain", "submodule add -q ../inner third");
    let outer = commit(&shop, "plain");
    shop.write("plain/words.txt", "not committed");
    shop.recipe("plain", &plain_from(&format!("# Upstream.\ngit = \"plain\"\ncommit = \"{outer}\"  # v1.0")));
    let written = read(&shop, "recipes/plain.toml");

    shop.run("build --recipe plain --locked").fails(2, &["tree-sha256", "spokeshave lock"]);
    assert_eq!(read(&shop, "recipes/plain.toml"), written);

    let cell = &shop.build("--recipe plain")[0];
    assert_eq!([text_in(cell, "words.txt"), text_in(cell, "third/inner.txt")], ["one\ntwo\nthree\n", "a\nb\n"]);
    let source = &record_of(cell)["source"];
    assert_eq!([&source["commit"], &source["submodules"]["third"]], [&outer, &inner]);
    let digest = source["tree-sha256"].as_str().unwrap();
    let pinned = read(&shop, "recipes/plain.toml");
    assert_eq!(pinned, written.replace("# v1.0\n", &format!("# v1.0\ntree-sha256 = \"{digest}\"\n")));
    assert_eq!(shop.build("--recipe plain --locked")[0]["status"], "cached");

    shop.write("recipes/plain.toml", pinned.replace(digest, &"0".repeat(64)));
    shop.run("build --recipe plain").fails(2, &["wrong tree-sha256", digest]);
}

#[test]
fn an_archive_is_checked_and_downloaded_once() {
    let (shop, server) = (shop_with("plain", PLAIN).env("NO_PROXY", "127.0.0.1"), Server::start());
    let bytes = archive(&shop);
    let digest = Sha256::of(&bytes).to_string();
    let url = server.serve("/plain-1.0.tar.gz", bytes);
    let pin = |digest: &str| shop.recipe("plain", &plain_from(&format!("url = \"{url}\"\nsha256 = \"{digest}\"")));

    pin(&digest).run("build --recipe plain --offline").fails(3, &["--offline"]);
    assert_eq!(server.requests(), 0);
    let cell = &shop.build("--recipe plain")[0];
    assert_eq!(record_of(cell)["source"]["location"], url);
    assert_eq!(shop.build("--recipe plain --offline --no-cache")[0]["sha256"], cell["sha256"]);
    assert_eq!(server.requests(), 1);

    let wrong = "0".repeat(64);
    pin(&wrong).run("build --recipe plain").fails(2, &["wrong sha256", &wrong, &digest]);
}

#[test]
fn a_local_source_is_built_again_only_when_it_changes() {
    let shop = Shop::new();
    shop.project("plain").write("setup.py", read(&shop, "plain/setup.py")).recipe("plain", &plain_from("path = \".\""));
    assert_eq!(shop.build("--recipe plain")[0]["status"], "built");
    assert_eq!(shop.build("--recipe plain")[0]["status"], "cached");
    let cell = &shop.write("plain/words.txt", "changed").build("--recipe plain")[0];
    assert_eq!(text_in(cell, "words.txt"), "changed");
}

#[test]
fn a_patch_saved_with_crlf_gives_the_same_wheel() {
    let shop = shop_with("plain", &plain_from("path = \"plain\"\npatches = [\"french.patch\"]"));
    let build = |patch: &str| shop.write("patches/plain/french.patch", patch).build("--recipe plain --no-cache");
    let (unix, windows) = (build(PATCH), build(&PATCH.replace('\n', "\r\n")));
    assert_eq!(text_in(&windows[0], "words.txt"), "one\ndeux\nthree\n");
    assert_eq!(unix[0]["sha256"], windows[0]["sha256"]);
}
