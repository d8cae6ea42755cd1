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
        spokeshave_digest::Sha256::of(bytes)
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
    // A later visit has the same rejects, and brings back nothing that was undone.
    in_cell(&shop, "plain", "sed -i s/XXVII/twenty-seven/ n.txt; rm added.txt").succeeds();
    assert_eq!(in_cell(&shop, "plain", "ls added* *.rej; echo added > added.txt").stdout, "n.txt.rej\n");
    shop.run("patch --recipe plain mended").succeeds();
    shop.write("recipes/plain.toml", read(&shop, "recipes/plain.toml").replace("\"0001-words.patch\", ", ""));

    let cell = &shop.build("--recipe plain")[0];
    let word = |number: u8| [(3, "three"), (27, "twenty-seven")].into_iter().find(|(known, _)| *known == number);
    let lines = (0..=30).map(|number| word(number).map_or(format!("{number}\n"), |(_, word)| format!("{word}\n")));
    assert_eq!([text_in(cell, "/n.txt"), text_in(cell, "added.txt")], [lines.collect(), "added\n".to_owned()]);
    let saved = read(&shop, "patches/plain/0002-mended.patch");
    assert!(saved.starts_with("diff --git") && !saved.contains(".rej"), "{saved}");
}

#[test]
fn a_fitting_hunk_keeps_its_place_among_like_lines_and_a_mended_patch_keeps_its_cells() {
    let (shop, _) = following("main", "");
    let block = "1\n2\n3\nsize = 128\n4\n5\n6\n";
    let original = format!("top\na\nb\nc\nd\n{block}{block}w\nx\ny\nz\nend\n");
    commit(shop.write("plain/k.txt", &original), "2026-01-02T00:00:00Z", "true");
    shop.run("lock --rev latest").succeeds();
    let more = "new\n".repeat(7);
    let wanted = format!("{more}top\na\nb\nc\nd\n{block}{}w\nx\ny\nz\nend\n", block.replace("128", "64"));
    let patch = sh(shop.write("plain/k.txt", wanted.replace("end", "END")), "cd plain; git diff; git checkout -q .");
    let recipe = read(&shop, "recipes/plain.toml").replace("python = [", "python = ['3.8', ");
    let only = format!("[[override]]\nwhen.python = '{}'\npatches = 'own.patch'\n", *crate::support::PYTHON);
    shop.write("patches/plain/own.patch", patch + "\n").write("recipes/plain.toml", recipe + &only);

    commit(&shop, "2026-01-03T00:00:00Z", "sed -i s/end/stop/ k.txt");
    let run = shop.run("lock --rev latest");
    let options = run.fails(2, &["own.patch", "--only"]).stderr.split("`spokeshave shell ").nth(1).unwrap();
    let seen = shop.run(&format!("shell {} -- cat k.txt", options.split('`').next().unwrap()));
    assert_eq!(seen.succeeds().stdout, wanted.replace("end", "stop"));
    shop.run("patch --recipe plain").succeeds();
    assert!(read(&shop, "recipes/plain.toml").ends_with("patches = [\"own.patch\", \"0001-edits.patch\"]\n"));
}

#[test]
fn a_pin_that_is_ahead_of_the_last_release_stays_until_the_next() {
    let (shop, _) = following("latest", "");
    let fix = commit(&shop, "2026-01-02T00:00:00Z", "git tag v1.0; echo fix > fix.txt");
    shop.run(&format!("lock --recipe plain --rev {fix}")).succeeds();
    assert_eq!(shop.run("outdated --json").succeeds().json()["recipes"], json!([]));
    commit(&shop, "2026-01-03T00:00:00Z", "echo more > fix.txt");
    assert!(sh(&shop, "git -C plain tag v1.0.1; spokeshave outdated").contains("v1.0.1"));
}

#[test]
fn a_move_reaches_the_recipes_that_need_the_wheel_and_none_that_has_a_pin_of_its_own() {
    let (shop, first) = following("main", "");
    sh(&shop, "mkdir recipes/common; mv recipes/plain.toml recipes/common");
    let own = |name: &str, more: &str| {
        let recipe =
            format!("extends = 'common/plain.toml'\npackage.rename = '{name}'\nsource.commit = '{first}'\n{more}");
        shop.recipe(name, &recipe);
    };
    own("app", "build.wheels = 'next'");
    own("next", "source.track = 'main'");
    sh(shop.recipe("shared", "extends = 'common/plain.toml'"), "spokeshave build; spokeshave publish dist --to index");

    commit(&shop, "2026-01-02T00:00:00Z", "sed -i '/Wheel-Version/!s/1[.]0/2.0/' pyproject.toml setup.py");
    let versions = |names: &str| {
        let cells = shop.build(&format!("--locked {names}"));
        Vec::from_iter(
            cells.iter().map(|cell| wheel_of(cell).file_name().unwrap().split('+').next().unwrap().to_owned()),
        )
    };
    shop.run("lock --rev latest -r app -r next").succeeds();
    assert_eq!(versions(""), ["app-1.0", "next-2.0", "plain-1.0"]);
    let run = shop.run("matrix --missing-from index -r app");
    assert!(run.json()["jobs"] == json!([]) && run.stderr.contains("raise `revision`"), "{}", run.stderr);
}

#[test]
fn a_later_commit_wins_over_a_higher_revision_and_one_without_its_own_version_is_no_job() {
    let (shop, _) = following("main", "");
    let relabel =
        |old: &str, new: &str| shop.write("recipes/plain.toml", read(&shop, "recipes/plain.toml").replace(old, new));
    let publish = "spokeshave lock --rev latest; spokeshave build; spokeshave publish dist --to index";
    sh(relabel(".g{commit}'", ".rev.{revision}'\nrevision = 2"), publish);
    commit(&shop, "2026-01-02T00:00:00Z", "echo 1 > new.txt");
    sh(relabel("revision = 2", ""), publish);
    assert!(shop.run("select plain --index index").succeeds().stdout.starts_with("plain-1.0+20260102000000.rev.1-"));

    sh(relabel("{commit-date}.", ""), publish);
    commit(&shop, "2026-01-03T00:00:00Z", "echo 2 > new.txt");
    shop.run("lock --rev latest").succeeds();
    let run = shop.run("matrix --missing-from index");
    assert!(run.json()["jobs"] == json!([]) && run.stderr.contains("{commit-date}"), "{}", run.stderr);
}
