//! `source.track`, `outdated` and `lock --rev latest`, and patches that go stale on the way.

use serde_json::json;

use super::{in_cell, sh};
use crate::{
    everyday::{
        fixtures::{plain_from, read, text_in},
        server::Server,
        sources::archive_of,
    },
    reproduce::{outcome, stranger_with},
    support::{Shop, wheel_of},
};

const LABEL: &str = "label = '{commit-date}.g{commit}'\n[source]";

/// Commits what `lines` change in the repository `plain`, and returns the commit.
fn commit(shop: &Shop, time: &str, lines: &str) -> String {
    sh(
        shop,
        &format!("cd plain; {lines}; git add -A; GIT_COMMITTER_DATE='{time}' git commit -qm next; git rev-parse HEAD"),
    )
}

fn following(track: &str, more: &str) -> (Shop, String) {
    let shop = Shop::new();
    let project = "printf '[project]\\nname = \"plain\"\\nversion = \"1.0\"\\n' > pyproject.toml";
    let first =
        commit(shop.project("plain"), "2026-01-01T12:00:00Z", &format!("git init -qb main; seq 30 > n.txt; {project}"));
    let source = format!("git = 'file://{}/plain'\ncommit = '{first}'\ntrack = '{track}'\n{more}", shop.root);
    shop.recipe("plain", &plain_from(&source).replace("[source]", LABEL));
    (shop, first)
}

#[test]
fn a_branch_is_followed_and_each_commit_has_its_own_version_in_utc() {
    let (shop, first) = following("main", "");
    let version = |cell: &serde_json::Value| wheel_of(cell).file_name().unwrap().split('-').nth(1).unwrap().to_owned();
    assert_eq!(version(&shop.build("--recipe plain")[0]), format!("1.0+20260101120000.g{}", &first[..12]));
    assert_eq!(shop.run("outdated --json").succeeds().json()["recipes"], json!([]));

    // A tag with the branch's name must not hold the recipe back.
    let second = commit(&shop, "2026-01-02T01:02:03+05:30", "git tag main; echo new > new.txt");
    let before = read(&shop, "recipes/plain.toml");
    let moved = json!([{ "recipe": "plain", "pinned": first, "newest": second, "tag": null }]);
    assert_eq!(shop.run("outdated --json").succeeds().json()["recipes"], moved);
    assert_eq!(read(&shop, "recipes/plain.toml"), before);

    assert_eq!(shop.run("lock --rev latest --json").succeeds().json()["recipes"], moved);
    let cell = &shop.build("--recipe plain --locked")[0];
    assert_eq!(version(cell), format!("1.0+20260101193203.g{}", &second[..12]));
    let (stranger, name) = stranger_with(cell);
    assert_eq!(outcome(&stranger.run(&format!("reproduce --json {name}"))), "0 identical");

    let pinned = read(&shop, "recipes/plain.toml");
    shop.write("recipes/plain.toml", pinned.replace("20260101193203", "20270101193203"));
    shop.run("build --recipe plain").fails(2, &["commit-date", "20260101193203"]);
    shop.write("recipes/plain.toml", pinned.replace("'main'", "'mian'"));
    shop.run("outdated").fails(2, &["recipes/plain.toml", "no branch `mian`"]);
}

#[test]
fn latest_is_the_highest_release_and_no_other_tag() {
    let (shop, _) = following("latest", "");
    shop.run("outdated").fails(2, &["no release's tag"]);
    let tagged = ["v1.10", "v1.9", "v2.0rc1", "other-3.0"].map(|tag| {
        let commit = commit(&shop, "2026-02-01T00:00:00Z", &format!("echo {tag} > tag.txt"));
        sh(&shop, &format!("git -C plain tag -a {tag} -m {tag}"));
        commit
    });
    let found = &shop.run("outdated --json").succeeds().json()["recipes"][0];
    assert_eq!([&found["tag"], &found["newest"]], ["v1.10", &tagged[0]]);
    shop.run("lock --rev latest").succeeds();
    assert_eq!(text_in(&shop.build("--recipe plain --locked")[0], "tag.txt"), "v1.10\n");
}

#[test]
fn an_sdist_follows_its_index_and_a_source_that_is_gone_holds_no_other_back() {
    let (shop, index) = (following("main", "").0.env("NO_PROXY", "127.0.0.1"), Server::start());
    let release = |version: &str| {
        shop.write("sdist/PKG-INFO", format!("Metadata-Version: 2.2\nName: plain\nVersion: {version}\n"));
        shop.write("sdist/setup.py", read(&shop, "plain/setup.py").replace("1.0", version));
        let bytes = archive_of(&shop, "sdist", &format!("plain-{version}"));
        index.release("plain", &format!("plain-{version}.tar.gz"), bytes.clone());
        spokeshave_recipe::Sha256::of(bytes)
    };
    shop.recipe("sdist", &plain_from(&format!("pypi = 'plain==1.0'\nsha256 = '{}'\ntrack = 'latest'", release("1.0"))));
    shop.recipe("local", crate::everyday::fixtures::PLAIN);
    release("1.1");
    sh(&shop, "rm -rf plain/.git");

    let run = index.run(&shop, "outdated --json");
    let found = run.json();
    assert_eq!(found["recipes"], json!([{ "recipe": "sdist", "pinned": "1.0", "newest": "1.1", "tag": null }]));
    assert_eq!(json!([found["untracked"], found["errors"][0]["recipe"]]), json!([["local"], "plain"]));
    assert!(run.code != Some(0) && index.run(&shop, "lock --rev latest").code == run.code);
    let cell = &index.run(&shop, "build --json --locked --recipe sdist").cells()[0];
    assert!(wheel_of(cell).as_str().contains("plain-1.1+"), "{cell}");
    shop.run("lock --rev latest --recipe local").fails(2, &["what `latest` is", "track"]);
}

#[test]
fn a_stale_patch_keeps_its_hunks_that_fit_and_the_rest_is_mended_in_the_shell() {
    let (shop, _) = following("main", "");
    in_cell(&shop, "plain", "sed -i 's/^3$/three/; s/^27$/twenty-seven/' n.txt; echo added > added.txt").succeeds();
    shop.run("patch --recipe plain words").succeeds();
    commit(&shop, "2026-01-02T00:00:00Z", "sed -i 's/^27$/XXVII/; 1i 0' n.txt");
    shop.run("lock --rev latest").fails(2, &["0001-words.patch", "spokeshave shell"]);
    shop.run("build --recipe plain").fails(2, &["0001-words.patch"]);

    let seen = in_cell(&shop, "plain", "grep -c '^three$' n.txt; cat added.txt; grep '^[-+][0-9t]' n.txt.rej");
    assert_eq!(seen.succeeds().stdout, "1\nadded\n-27\n+twenty-seven\n", "{}", seen.stderr);
    assert!(seen.stderr.contains("`n.txt.rej`"), "{}", seen.stderr);
    // A second visit does not apply a hunk twice.
    in_cell(&shop, "plain", "sed -i s/XXVII/twenty-seven/ n.txt").succeeds();
    shop.run("patch --recipe plain mended").succeeds();
    shop.write("recipes/plain.toml", read(&shop, "recipes/plain.toml").replace("\"0001-words.patch\", ", ""));

    let cell = &shop.build("--recipe plain")[0];
    let word = |number: u8| [(3, "three"), (27, "twenty-seven")].into_iter().find(|(known, _)| *known == number);
    let lines = (0..=30).map(|number| word(number).map_or(format!("{number}\n"), |(_, word)| format!("{word}\n")));
    assert_eq!([text_in(cell, "/n.txt"), text_in(cell, "added.txt")], [lines.collect(), "added\n".to_owned()]);
    assert!(!read(&shop, "patches/plain/0002-mended.patch").contains(".rej"));
}
