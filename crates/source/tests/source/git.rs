use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use spokeshave_source::PinnedSource;

use crate::{Shop, assert_fails};

fn pin(url: &str, commit: &str, submodules: Option<&[&str]>) -> PinnedSource {
    let submodules = submodules.map(|paths| paths.iter().map(ToString::to_string).collect());
    PinnedSource::Git { url: url.to_owned(), commit: commit.to_owned(), tree_sha256: None, submodules }
}

fn add_submodule(url: &str, path: &str) -> String {
    format!("git -c protocol.file.allow=always submodule -q add {url} {path}\n")
}

/// Serves the shop's files over git's dumb protocol, which cannot fetch one commit, after some failures.
fn serve(shop: &Shop, failures: usize) -> String {
    let (listener, root) = (TcpListener::bind("127.0.0.1:0").unwrap(), shop.dir.clone());
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for (count, mut stream) in listener.incoming().flatten().enumerate() {
            let request: Vec<_> =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let path = request.first().and_then(|line| line.split([' ', '?']).nth(1)).unwrap_or_default();
            let (status, body) = match std::fs::read(format!("{root}{path}")) {
                _ if count < failures => (503, Vec::new()),
                Ok(body) => (200, body),
                Err(_) => (404, Vec::new()),
            };
            let head = format!("HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len());
            let _ = stream.write_all(&[head.as_bytes(), &body].concat());
        }
    });
    address
}

#[test]
fn the_users_settings_never_change_the_tree() {
    let mut shop = Shop::new();
    let commit = shop
        .commit("repo", "echo '$Id$' > a.txt; echo '*.txt eol=crlf ident filter=up export-ignore' > .gitattributes");
    shop.sh("mkdir hooks; printf '#!/bin/sh\ntouch ~/hook-ran\n' > hooks/reference-transaction; chmod +x hooks/*
        git config --global core.autocrlf true; git config --global filter.up.smudge 'tr a-z A-Z'
        git config --global core.hooksPath ~/hooks; git config --global protocol.version 0
        git config --global url.file://$HOME/.insteadOf mirror:");
    shop.sh("cd repo; git -c core.hooksPath=none commit -q --allow-empty -m 'so that the pin is not a tip'");
    shop.host.env.set("GIT_OBJECT_DIRECTORY", shop.dir.join("elsewhere"));
    let fetched = shop.fetch(&pin("mirror:repo", &commit, None)).unwrap();
    assert_eq!(shop.list(&fetched), ".gitattributes\na.txt");
    assert_eq!(std::fs::read(shop.dir.join("out/a.txt")).unwrap(), b"$Id$\n");
    assert_eq!(fetched.commit, Some(commit));
    assert!(!shop.dir.join("hook-ran").exists());
}

#[test]
fn submodules_are_fetched_recursively_or_as_listed() {
    let shop = Shop::new();
    let leaf = shop.commit("leaf", "echo leaf > leaf.h");
    let middle = shop.commit("middle", &add_submodule("../leaf", "inner"));
    let commit = shop.commit("top", &(add_submodule("../middle", "third/middle") + &add_submodule("../leaf", "other")));
    shop.commit("leaf", "echo later > later.h");
    let fetch = |paths| shop.fetch(&pin(&format!("file://{}/top", shop.dir), &commit, paths));

    let all = fetch(None).unwrap();
    assert_eq!(shop.list(&all), ".gitmodules\nother/leaf.h\nthird/middle/.gitmodules\nthird/middle/inner/leaf.h");
    assert_eq!(all.submodules.values().collect::<Vec<_>>(), [&leaf, &middle, &leaf]);
    shop.sh("git -c protocol.file.allow=always clone -q --recursive top clone");
    assert_eq!(all.tree_digest().clone(), shop.digest("clone"));

    let nested = fetch(Some(&["third/middle/inner/"])).unwrap();
    assert_eq!(nested.submodules.keys().collect::<Vec<_>>(), ["third/middle", "third/middle/inner"]);
    assert_eq!(shop.list(&fetch(Some(&[])).unwrap()), ".gitmodules");
    assert!(shop.dir.join("out/other").is_dir());
    assert_fails(fetch(Some(&["othre"])), "input::submodule", &["`othre`", "`other`"]);
}

#[test]
fn a_flaky_server_that_refuses_single_commits_still_works_and_then_offline() {
    let shop = Shop::new();
    let commit = shop.commit("repo", "echo 1 > old");
    shop.commit("repo", "echo 2 > new");
    shop.sh("git -C repo update-server-info");
    let pin = pin(&format!("http://{}/repo/.git", serve(&shop, 3)), &commit, None);
    assert_fails(shop.fetch_offline(&pin), "machine::offline", &[&commit]);
    assert_eq!(shop.list(&shop.fetch(&pin).unwrap()), "old");
    shop.sh("rm -rf repo");
    assert_eq!(shop.list(&shop.fetch_offline(&pin).unwrap()), "old");
}

#[test]
fn a_servers_repository_cannot_name_a_local_submodule() {
    let shop = Shop::new();
    shop.commit("private", "echo a > a");
    let commit = shop.commit("repo", &add_submodule(shop.dir.join("private").as_str(), "sub"));
    shop.sh("git -C repo update-server-info");
    let url = format!("http://{}/repo/.git", serve(&shop, 0));
    assert_fails(shop.fetch(&pin(&url, &commit, None)), "input::submodule", &["not that of a server"]);
}

#[test]
fn each_failure_has_its_own_message() {
    let shop = Shop::new();
    let commit = shop.commit("repo", "echo a > a");
    assert_fails(shop.fetch(&shop.git_pin("repo", "main")), "input::pin", &["`main`"]);
    assert_fails(shop.fetch(&shop.git_pin("repo", &"1".repeat(40))), "input::commit", &["has no commit"]);
    assert_fails(shop.fetch(&shop.git_pin("absent", &commit)), "input::repository", &["absent"]);
    let down = shop.fetch(&pin(&format!("http://me:secret@{}/repo", serve(&shop, usize::MAX)), &commit, None));
    assert!(!format!("{down:?}").contains("secret"));
    assert_fails(down, "machine::git", &["503"]);

    let (actual, wrong) = (
        shop.fetch(&shop.git_pin("repo", &commit)).unwrap().tree_digest().clone(),
        spokeshave_digest::Sha256::of("wrong"),
    );
    let pinned = PinnedSource::Git { url: String::new(), commit, tree_sha256: Some(wrong.clone()), submodules: None };
    assert_fails(shop.fetch(&pinned), "input::digest", &[actual.as_str(), wrong.as_str()]);

    let lfs =
        shop.commit("repo", "printf 'version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n' > big.bin");
    assert_fails(
        shop.fetch(&shop.git_pin("repo", &lfs)).unwrap().refuse_lfs_pointers(&shop.host, &[]),
        "input::lfs",
        &["`big.bin`"],
    );
}
