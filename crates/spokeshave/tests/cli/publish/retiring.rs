//! `publish --keep`.

use serde_json::{Value, json};

use super::{audit, build_plain, listed, manifest_in, plain_shop, service::Service, statuses};
use crate::{
    everyday::fixtures::{PLAIN, files_below},
    gate::repack,
    support::{PROGRAM, Run, Shop, output},
};

/// The revisions that a publish retired, and those that it deleted.
fn retired_and_deleted(run: &Run) -> Value {
    let revision = |file: &Value| file.as_str().unwrap().split(['.', '-']).nth(3).unwrap().parse::<u8>().unwrap();
    let document = run.succeeds().json();
    json!(["retired", "deleted"].map(|key| Vec::from_iter(document[key].as_array().unwrap().iter().map(revision))))
}

fn keep(shop: &Shop, args: &str) -> Value {
    retired_and_deleted(&shop.run(&format!("publish --json --to index {args}")))
}

fn with_revisions(revisions: &[usize]) -> Shop {
    let shop = plain_shop();
    for &revision in revisions {
        build_plain(&shop, "plain", revision, &format!("dist/{revision}"));
    }
    shop
}

#[test]
fn a_wheel_is_listed_no_more_first_and_deleted_by_the_next_publish_that_keeps() {
    let shop = with_revisions(&[2, 9, 10]);
    build_plain(&shop, "other", 1, "dist");
    statuses(&shop, "dist --to index");
    let stored = || files_below(&shop.root.join("index/files")).len();
    assert_eq!((keep(&shop, "--keep 2"), stored()), (json!([[2], []]), 12));
    assert_eq!(listed(&shop, "index").join(" "), "other-1.0+rev.1 plain-1.0+rev.10 plain-1.0+rev.9");
    assert_eq!((keep(&shop, "dist/10"), stored()), (json!([[], []]), 12));
    assert_eq!((keep(&shop, "dist --keep 2"), stored()), (json!([[], [2]]), 9), "an old wheel in `dist` stays retired");
    assert_eq!(shop.run("publish --to index --keep 0").code, Some(2));
}

#[test]
fn a_retired_name_takes_its_own_bytes_again_and_never_others() {
    let shop = with_revisions(&[1, 2]);
    statuses(&shop, "dist --to index");
    assert_eq!([keep(&shop, "--keep 1"), keep(&shop, "--keep 1")], [json!([[1], []]), json!([[], [1]])]);
    shop.run("lock").succeeds();
    build_plain(&shop, "plain", 1, "dist/1");
    let jobs = shop.run("matrix --format github --missing-from index").succeeds().json();
    assert_eq!(jobs["include"], json!([]), "a nightly does not build what it retired");

    build_plain(shop.write("plain/words.txt", "other"), "plain", 1, "other");
    shop.run("publish other --to index").fails(1, &["was retired, with other bytes", "revision"]);
    assert_eq!(statuses(&shop, "dist/1 --to index"), ["published"]);
    assert_eq!(audit(&shop, &format!("file://{}/index", shop.root)), "2 listed, 0 signed");
}

#[test]
fn yanked_wheels_push_no_good_one_out() {
    let shop = with_revisions(&[1, 2, 3]);
    statuses(&shop, "dist --to index");
    assert_eq!(keep(&shop, "--yank *rev.3* --keep 1"), json!([[1], []]));
    assert_eq!(listed(&shop, "index"), ["plain-1.0+rev.2", "plain-1.0+rev.3"]);

    build_plain(&shop, "plain", 4, "dist/4");
    assert_eq!(keep(&shop, "dist/4 --keep 1"), json!([[2, 3], [1]]));
    statuses(&shop, "dist/3 --to index");
    assert_eq!(manifest_in(&shop.root.join("index"))["wheels"][0]["yanked"], "", "a yank outlasts retirement");
}

#[test]
fn a_wheel_that_is_too_old_when_it_comes_is_named_and_not_built_again() {
    let shop = with_revisions(&[3, 2]);
    shop.run("publish --to index --keep 1").fails(2, &["no index"]);
    statuses(&shop, "dist/3 --to index");
    let run = shop.run("publish dist/2 --to index --keep 1");
    assert!(run.succeeds().stderr.contains("rev.2-py3-none-any.whl` is not listed"), "{}", run.stderr);
    assert_eq!(shop.run("matrix --missing-from index").succeeds().json()["jobs"], json!([]));
}

#[test]
fn a_publisher_uploads_again_what_another_deleted_while_it_waited() {
    let shop = with_revisions(&[1, 2]);
    statuses(&shop, "dist --to index");
    keep(&shop, "--keep 1");
    // The first is stopped after its upload, while it waits for the index's lock. A signal takes effect later than
    // `kill` returns, so the lock is held until every thread has stopped.
    let race = "exec 9<> index/.lock; flock 9; \"$0\" publish dist/1 --to index 9>&- > said 2>&1 & waiting=$!
        until grep -qs uploading said; do sleep .05; done; sleep 1
        kill -STOP $waiting; while grep -q '^State:.[^T]' /proc/$waiting/task/*/status; do sleep .05; done
        exec 9>&-; \"$0\" publish --to index --keep 1 | grep deleted; kill -CONT $waiting; wait $waiting";
    assert!(output(shop.command("timeout").args(["120", "bash", "-c", race, PROGRAM])).contains("deleted"));
    assert_eq!(audit(&shop, &format!("file://{}/index", shop.root)), "2 listed, 0 signed");
}

#[test]
fn no_wheel_goes_that_nothing_replaces() {
    let shop = plain_shop();
    let wheels = [
        "a-1.0-py3-none-any a-2.0rc1-py3-none-any",
        "b-1.0-py3-none-manylinux_2_17_x86_64 b-2.0-py3-none-manylinux_2_39_x86_64",
        "c-1.0+cxx11abifalse-py3-none-any c-1.0+cxx11abitrue-py3-none-any",
        "helper-0.9-py3-none-any helper-1.0-py3-none-any helper-2.0-py3-none-any",
    ];
    for name in wheels.iter().flat_map(|names| names.split(' ')) {
        let needy = "edit('METADATA', b'Name', b'Requires-Dist: Helper (<2); os_name == \"nt\"\\nName')";
        repack(&shop, "".into(), &format!("{name}.whl"), if name.starts_with("a-1") { needy } else { "pass" });
    }
    statuses(&shop, "../repacked --to index --foreign");
    assert_eq!(
        shop.run("publish --json --to index --keep 1").json()["retired"],
        json!(["helper-0.9-py3-none-any.whl"])
    );
}

#[test]
fn pages_of_ended_groups_go_and_other_peoples_stay() {
    let shop = with_revisions(&[1]);
    let page = |kind: &str| format!(r#"{{"meta": {{"api-version": "1.0"}}, "{kind}": []}}"#);
    shop.write("index/simple/mine/index.json", page("projects")).write("index/simple/mine/a/index.json", page("files"));
    shop.write("index/simple/ended/index.json", page("projects"));
    shop.write("index/simple/ended/a/index.json", r#"{"files": [{"url": "../../../files/1/a.whl"}]}"#);
    statuses(&shop, "dist --to index");
    assert_eq!(files_below(&shop.root.join("index/simple/mine")).len(), 2);
    assert!(!shop.root.join("index/simple/ended").exists());
}

#[test]
fn a_wheel_that_a_kept_one_needs_stays_until_that_goes() {
    let shop = plain_shop();
    let night = |helper: usize, user: Option<usize>| {
        build_plain(&shop, "helper", helper, "dist");
        if let Some(revision) = user {
            let keys = format!("rename = 'user'\nrevision = {revision}\n[source]");
            shop.recipe("user", &(PLAIN.replace("[source]", &keys) + "wheels = 'plain'")).build("--recipe user");
        }
        statuses(&shop, "dist --to index --keep 1");
        listed(&shop, "index").join(" ").replace("-1.0+rev.", "")
    };
    assert_eq!(night(1, Some(1)), "helper1 user1");
    assert_eq!(night(2, None), "helper1 helper2 user1");
    assert_eq!(night(3, Some(2)), "helper3 user2");
}

#[test]
fn github_loses_a_retired_wheels_assets_unless_its_releases_are_immutable() {
    for (immutable, deleted, assets) in [(false, json!([1]), 3), (true, json!([]), 6)] {
        let (github, shop) = Service::github(with_revisions(&[1, 2]));
        github.tell(&shop, &json!({ "immutable": immutable }));
        github.publish(&shop, "dist").succeeds();
        assert_eq!(retired_and_deleted(&github.publish(&shop, "--keep 1")), json!([[1], []]));
        assert_eq!(retired_and_deleted(&github.publish(&shop, "--keep 1")), json!([[], deleted]));
        assert_eq!(github.state(&shop)["releases"]["wheels-plain-1.0"].as_array().unwrap().len(), assets);
        assert_eq!(audit(&shop, &github.site), "1 listed, 0 signed");
    }
}
