//! The workflows: judged by actionlint and zizmor, and run by a stand-in for GitHub Actions.

use std::{collections::BTreeSet, fs};

use serde_json::{Value, json};

use super::{fetch, service::Service, tests};
use crate::{
    authoring::sh,
    cache::{self, MANY},
    everyday::fixtures::{PLAIN, names_in, plain_from, read},
    support::{PROGRAM, Run, Shop, lab, output, repository},
};

#[test]
#[ignore = "suite: publish"]
fn actionlint_and_zizmor_pass_and_no_shell_line_has_an_expression() {
    let (shop, lab) = (Shop::new(), lab("publish"));
    let copied = shop.root.join(".github/workflows");
    spokeshave_host::files::copy_tree(repository().join(".github"), shop.root.join(".github")).unwrap();
    for name in names_in(&repository().join("ci/templates")) {
        let text = fs::read_to_string(repository().join("ci/templates").join(&name)).unwrap();
        // Pointed at this copy, so that its inputs are checked too.
        fs::write(
            copied.join(format!("template-{name}")),
            text.replace("uses: OWNER/spokeshave/", "uses: ./").replace(".yml@COMMIT", ".yml"),
        )
        .unwrap();
    }
    output(shop.command("git").arg("init"));
    output(
        shop.command(lab.join("servers/bin/actionlint").as_str())
            .arg(format!("-shellcheck={lab}/servers/bin/shellcheck")),
    );
    output(shop.command(lab.join("tools/bin/zizmor").as_str()).args(["--offline", ".github/workflows"]));
    let pasted = "import glob, yaml; print(sum('${{' in step.get('run', '') for file in glob.glob('.github/workflows/*') \
        for job in yaml.safe_load(open(file))['jobs'].values() for step in job.get('steps', [])))";
    assert_eq!(output(shop.command(lab.join("tools/bin/python").as_str()).args(["-c", pasted])), "0");
}

/// The jobs that ran.
fn run(shop: &Shop, workflow: &str, reference: &str, inputs: &Value) -> (Vec<String>, String) {
    run_with(shop, PROGRAM, workflow, reference, inputs)
}

fn run_with(shop: &Shop, program: &str, workflow: &str, reference: &str, inputs: &Value) -> (Vec<String>, String) {
    let state = shop.top.join("actions");
    fs::create_dir_all(&state).unwrap();
    let mut python = shop.command(lab("publish").join("tools/bin/python").as_str());
    python.arg(tests("stand-ins/actions.py")).arg(repository().join(".github/workflows").join(workflow));
    let run = Run::of(python.args([shop.root.as_str(), state.as_str(), program, reference, &inputs.to_string()]));
    (serde_json::from_value(run.succeeds().json()).unwrap(), run.stderr)
}

fn recipes() -> (Service, Shop) {
    let (github, shop) = Service::github(cache::shop(&MANY.replace("[build]", "matrix.os = 'linux'\n[build]")));
    shop.project("plain").recipe("plain", PLAIN).run("lock").succeeds();
    (github, shop)
}

#[test]
#[ignore = "suite: publish"]
fn the_nightly_resumes_and_publishes_and_the_next_night_builds_nothing() {
    let (github, shop) = recipes();
    let night = |inputs: Value| run(&shop, "nightly.yml", "refs/heads/main", &inputs);
    assert_eq!(
        night(json!({ "deadline": "0s" })).0,
        ["plan", "build", "build", "verify", "review"],
        "deferred, so nothing is attested"
    );

    // The build gets as far as its last file, and the other recipe is published without it.
    cache::hook(&shop, "module.c", "exit 1");
    assert_eq!(
        night(json!({})).0,
        ["plan", "build failed", "build", "verify", "attested 1", "attest", "publish", "review"]
    );
    cache::hook(&shop, "module.c", "true");
    let (ran, said) = night(json!({}));
    assert_eq!(ran, ["plan", "build", "verify", "attested 1", "attest", "publish", "review"], "{said}");
    assert!(said.contains("objects: 1 compiled, 3 from the cache"), "{said}");
    assert_eq!(night(json!({})).0, ["plan", "review"]);
    let caches = names_in(&shop.top.join("actions/caches"));
    let jobs: BTreeSet<_> = caches.iter().map(|key| key.split('-').nth(2)).collect();
    assert!(!caches.is_empty() && jobs.len() == caches.len(), "a job keeps only its newest cache: {caches:?}");

    assert_eq!(fetch(&shop, &format!("{}/nightly/simple/any/", github.site), None).matches("<a ").count(), 2);
    let summary = fs::read_to_string(shop.top.join("actions/summary.md")).unwrap();
    assert!(
        ["| deferred |", "| failed |", "| built |", "| published |"].iter().all(|status| summary.contains(status)),
        "{summary}"
    );
}

#[test]
#[ignore = "suite: publish"]
fn a_nightly_that_tracks_publishes_each_commit_though_another_recipes_patch_is_stale() {
    let (github, shop) = Service::github(Shop::new());
    let commit = |text: &str| {
        let lines =
            "cd ../upstream; git init -qb main; git add .; GIT_COMMITTER_DATE=$(cat ../now) git commit -qm next";
        sh(
            shop.write("../now", format!("2026-01-0{}T00:00:00Z", text.len())).write("../upstream/words.txt", text),
            lines,
        );
    };
    shop.write("../upstream/setup.py", read(shop.project("plain"), "plain/setup.py"));
    commit("a\n");
    let pin = sh(&shop, "git -C ../upstream rev-parse HEAD");
    let source = format!("git = 'file://{}/upstream'\ncommit = '{pin}'\ntrack = 'main'", shop.top);
    shop.recipe("plain", &plain_from(&source).replace("[source]", "label = '{commit-date}'\n[source]"));
    shop.recipe(
        "patched",
        &plain_from(&format!("{source}\npatches = 'b.patch'")).replace("[source]", "rename = 'b'\n[source]"),
    );
    shop.write("patches/patched/b.patch", "--- a/words.txt\n+++ b/words.txt\n@@ -1 +1 @@\n-a\n+b\n")
        .run("lock")
        .succeeds();

    let night = || run(&shop, "nightly.yml", "refs/heads/main", &json!({ "track": true, "keep": 1 }));
    for (text, version) in [("bb\n", "1.0+20260103000000"), ("ccc\n", "1.0+20260104000000")] {
        commit(text);
        let (ran, said) = night();
        assert_eq!(
            ran,
            ["track failed", "plan", "build failed", "build", "verify", "attested 1", "attest", "publish", "review"],
            "{said}"
        );
        let page = fetch(&shop, &format!("{}/nightly/simple/any/plain/", github.site), None);
        assert!(page.matches("<a ").count() == 1 && page.contains(version), "{page}");
    }
}

#[test]
#[ignore = "suite: publish"]
fn a_release_needs_its_tag_and_every_wheel() {
    let (github, shop) = recipes();
    assert_eq!(run(&shop, "release.yml", "refs/heads/main", &json!({})).0, [""; 0]);
    cache::hook(&shop, "module.c", "exit 1");
    let tool = "other/spokeshave";
    assert_eq!(
        run(&shop, "release.yml", "refs/tags/v1", &json!({ "tool": tool })).0,
        ["plan", "build failed", "build"]
    );
    assert_eq!(github.tell(&shop, &json!({}))["writes"], 0);

    cache::hook(&shop, "module.c", "true");
    let (ran, said) =
        run(&shop, "release.yml", "refs/tags/v1", &json!({ "tool": tool, "recipe": "many", "shards": 2 }));
    assert_eq!(ran, ["plan", "shard", "shard", "build", "verify", "attested 1", "attest", "publish"], "{said}");
    assert!(said.contains("objects: 0 compiled, 4 from the cache"), "{said}");
}

/// Stand-ins take the place of `rustup` and of the release build. The suite `install` makes a real one.
#[test]
#[ignore = "suite: publish"]
fn a_release_of_spokeshave_itself_gets_the_programs_files_and_their_checksums() {
    let shop = Shop::new();
    let script = [("program-1.dist-info/entry_points.txt", "[console_scripts]\nspokeshave = builtins:print\n")];
    let wheel = crate::everyday::server::stand_in("program", "1", "", &script);
    let cargo = format!(
        "#!/bin/sh\n[ \"$*\" = '+stable xtask dist --portable --out packed' ] || exit 1\nmkdir packed; cd packed\n\
         cp {}/wheel program-1-py3-none-any.whl; echo $$ > $$.zip; for file in *; do sha256sum $file > $file.sha256; done",
        shop.root
    );
    shop.write("wheel", wheel).write("bin/cargo", cargo).write("bin/rustup", "#!/bin/sh");
    ["cargo", "rustup"]
        .iter()
        .for_each(|name| spokeshave_host::files::make_executable(shop.root.join("bin").join(name)).unwrap());
    let path = format!("{}/bin:{}", shop.root, output(shop.command("sh").args(["-c", "echo $PATH"])));
    let (shop, nothing_to_build) = (shop.env("PATH", path), "#!/bin/sh\necho '{\"include\": []}'");
    let program = shop.write("program", nothing_to_build).root.join("program");
    let (ran, said) = run_with(&shop, program.as_str(), "release.yml", "refs/tags/v1", &json!({}));
    assert_eq!(ran[..3], ["pack", "pack", "attach"], "{said}");
    let release = shop.top.join("actions/releases/v1");
    assert_eq!(names_in(&release).len(), 4, "two archives, the wheel and the checksums");
    let checked = output(shop.command("sha256sum").current_dir(release).args(["--check", "SHA256SUMS"]));
    assert_eq!(checked.matches(": OK").count(), 3);
}

#[test]
#[ignore = "suite: publish"]
fn missing_locks_become_a_pull_request() {
    let shop = cache::shop(MANY);
    commit_with_origin(&shop);
    let (ran, said) = run(&shop, "lock.yml", "refs/heads/main", &json!({}));
    assert_eq!(ran, ["lock", "propose"], "{said}");
    let changed =
        output(shop.command("git").args(["-C", "../origin", "show", "--name-only", "--format=", "spokeshave/locks"]));
    assert_eq!(changed, "recipes/many.lock");
    let asked = fs::read_to_string(shop.top.join("actions/gh.log")).unwrap();
    assert!(asked.contains("pr create --head spokeshave/locks"), "{asked}");
    assert!(asked.contains("workflow run test.yml --ref spokeshave/locks"), "{asked}");
}

fn commit_with_origin(shop: &Shop) {
    let git = "git init -q --bare ../origin && git init -q && git remote add origin \"$PWD/../origin\" && git add -A \
        && git -c user.name=n -c user.email=n@example.test commit -qm first";
    output(shop.command("sh").args(["-c", git]));
}

/// Runs a workflow with a script in spokeshave's place, for what real builds would take too long to show. It plans one
/// job, and runs `script` for each of its other commands.
fn run_scripted(shop: &Shop, workflow: &str, script: &str, inputs: &Value) -> (Vec<String>, String) {
    let job = json!({ "include": [{ "runner": "ubuntu-24.04", "os": "linux", "key": "k", "cache": "c" }] });
    let program = shop.top.join("scripted");
    fs::write(&program, format!("#!/bin/sh\ncase $1 in\nmatrix) echo '{job}';;\n{script};;\nesac\n")).unwrap();
    run_with(shop, program.as_str(), workflow, "refs/heads/main", inputs)
}

fn set_up_actions(shop: &Shop, settings: &Value) {
    shop.write("../actions/settings.json", settings.to_string());
}

#[test]
#[ignore = "suite: publish"]
fn any_number_of_wheels_is_attested_and_a_private_repository_publishes_without() {
    let shop = Shop::new();
    let night = |wheels: usize| {
        let script = format!("build) cd $RUNNER_TEMP; mkdir dist; seq -f dist/a%g.whl {wheels} | xargs touch");
        run_scripted(&shop, "nightly.yml", &script, &json!({})).0.split_off(3)
    };
    assert_eq!(night(1025), ["attested 1024", "attest", "attested 1", "attest", "publish", "review"]);
    set_up_actions(&shop, &json!({ "private": true }));
    assert_eq!(night(1), ["attestation refused", "::warning", "attest", "publish", "review"]);
}

#[test]
#[ignore = "suite: publish"]
fn a_night_that_gets_no_further_than_the_last_fails() {
    let shop = Shop::new();
    // Each night compiles one more object than it finds, and meets its deadline.
    let script = r#"build) mkdir -p $SPOKESHAVE_HOME/objects; cd $SPOKESHAVE_HOME/objects; n=$(ls | wc -l); echo > $n
        echo '{"cells": [{"id": "long ##[group]", "status": "deferred", "compiles": {"run": 1, "cached": '$n'}}]}' > ../report
        case "$*" in *--json*) cat ../report; esac; exit 75"#;
    let night = || run_scripted(&shop, "nightly.yml", script, &json!({}));
    assert_eq!(night().0, ["plan", "build", "verify", "review"]);
    set_up_actions(&shop, &json!({ "cache-bytes": 0 }));
    assert_eq!(night().0, ["plan", "build", "verify", "review"]);
    let (ran, said) = night();
    assert_eq!(ran, ["plan", "build", "verify", "::error", "review failed"]);
    assert!(said.contains("long") && said.contains("no further"), "{said}");
}

#[test]
#[ignore = "suite: publish"]
fn a_night_that_finishes_one_cell_and_starts_the_next_has_got_further() {
    let shop = Shop::new();
    for cells in [[("deferred", 400), ("deferred", 0)], [("built", 9), ("deferred", 300)]] {
        let cells =
            cells.map(|(status, run)| json!({ "id": "a", "status": status, "compiles": { "run": run, "cached": 0 } }));
        let script = format!("build) case \"$*\" in *--json*) echo '{}'; esac; exit 75", json!({ "cells": cells }));
        assert_eq!(run_scripted(&shop, "nightly.yml", &script, &json!({})).0, ["plan", "build", "verify", "review"]);
    }
}

#[test]
#[ignore = "suite: publish"]
fn the_sole_publishers_word_reaches_publish() {
    let shop = Shop::new();
    let script = "build) cd $RUNNER_TEMP; mkdir dist; touch dist/a.whl;;\npublish) echo \"given $*\"";
    for (inputs, is_sole) in [(json!({}), false), (json!({ "sole-publisher": true }), true)] {
        let (_, said) = run_scripted(&shop, "nightly.yml", script, &inputs);
        assert_eq!(
            said.lines().any(|line| line.contains("given publish") && line.ends_with("--sole-publisher")),
            is_sole
        );
    }
}

#[test]
#[ignore = "suite: publish"]
fn a_finished_job_keeps_only_the_objects_that_it_used() {
    let shop = Shop::new();
    for object in ["old", "new"] {
        let script =
            format!("build) mkdir -p $SPOKESHAVE_HOME/objects; sleep .05; echo > $SPOKESHAVE_HOME/objects/{object}");
        run_scripted(&shop, "nightly.yml", &script, &json!({}));
    }
    assert_eq!(names_in(&shop.top.join("actions/caches/objects-nightly-c-2-1/objects")), ["new"]);
}

#[test]
#[ignore = "suite: publish"]
fn text_in_a_lock_is_no_workflow_command_and_the_proposal_says_that_no_check_ran() {
    let shop = Shop::new();
    commit_with_origin(shop.write("recipes/a.toml", ""));
    // git quotes a line that ends in a space, and lists the names of new files.
    let script = "lock) echo '::error::text ' > 'recipes/##[group].lock'";
    let (ran, said) = run_scripted(&shop, "lock.yml", script, &json!({ "tool": "other/spokeshave" }));
    assert_eq!(ran, ["lock", "propose"], "{said}");
    let asked = fs::read_to_string(shop.top.join("actions/gh.log")).unwrap();
    assert!(asked.contains("reopen") && !asked.contains("workflow run"), "{asked}");
}

#[test]
#[ignore = "suite: publish"]
fn a_pull_request_samples_just_the_recipes_that_it_changes() {
    let shop = cache::shop(&MANY.replace("[build]", "matrix.os = 'linux'\n[build]"));
    commit_with_origin(
        shop.project("plain").recipe("common/plain", PLAIN).recipe("plain", "extends = 'common/plain.toml'"),
    );
    let propose = |path: &str, text: &str| {
        let commit = "git add -A && git -c user.name=n -c user.email=n@example.test commit -qm next";
        output(shop.write(path, text).command("sh").args(["-c", commit]));
        run(&shop, "sample.yml", "refs/pull/1/merge", &json!({}))
    };
    assert_eq!(propose("recipes/$(exit 1).txt", "").0, ["plan"]);
    let (ran, said) = propose("patches/many/notes", "");
    assert_eq!(ran, ["plan", "sample"], "{said}");
    assert!(said.contains("4 files, 2 compiled"), "{said}");
    let (ran, said) = propose("toolchains/none.toml", "format = 1\nlinux.compiler = 'none'\nwindows.compiler = 'none'");
    assert!(ran == ["plan", "sample"] && said.contains("0 files"), "{ran:?} {said}");
    assert_eq!(propose("patches/common/plain/notes", "").0, ["plan", "sample"]);
    let broken =
        format!("format = 1\n{}[verify]\nimports = 'absent'", PLAIN.replace("PYTHON", &crate::support::PYTHON));
    assert_eq!(propose("recipes/common/plain.toml", &broken).0, ["plan", "sample failed"]);
}

#[test]
#[ignore = "suite: publish"]
fn a_hosted_windows_job_keeps_its_store_on_the_builds_drive() {
    let shop = Shop::new();
    set_up_actions(&shop, &json!({ "runner": { "os": "Windows", "environment": "github-hosted" } }));
    let (_, said) =
        run_scripted(&shop, "nightly.yml", "build) echo \"store $SPOKESHAVE_HOME\" >&2", &json!({ "shards": 2 }));
    assert_eq!(said.matches("store C:/spokeshave\n").count(), 2, "{said}");
}
