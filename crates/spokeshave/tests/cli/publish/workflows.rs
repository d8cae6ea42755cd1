//! The workflows: judged by actionlint and zizmor, and run by a stand-in for GitHub Actions.

use std::fs;

use serde_json::{Value, json};

use super::{fetch, github::GitHub, tests};
use crate::{
    cache::{self, MANY},
    everyday::fixtures::{PLAIN, names_in},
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
    let state = shop.top.join("actions");
    fs::create_dir_all(&state).unwrap();
    let mut python = shop.command(lab("publish").join("tools/bin/python").as_str());
    python.arg(tests("stand-ins/actions.py")).arg(repository().join(".github/workflows").join(workflow));
    let run = Run::of(python.args([shop.root.as_str(), state.as_str(), PROGRAM, reference, &inputs.to_string()]));
    (serde_json::from_value(run.succeeds().json()).unwrap(), run.stderr)
}

fn recipes() -> (GitHub, Shop) {
    let (github, shop) = GitHub::start(cache::shop(&MANY.replace("[build]", "matrix.os = 'linux'\n[build]")));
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
        ["plan", "build", "build", "publish"],
        "deferred, so nothing is attested"
    );

    // The build gets as far as its last file, and the other recipe is published without it.
    cache::hook(&shop, "module.c", "exit 1");
    assert_eq!(night(json!({})).0, ["plan", "build failed", "build", "attested 1", "publish"]);
    cache::hook(&shop, "module.c", "true");
    let (ran, said) = night(json!({}));
    assert_eq!(ran, ["plan", "build", "attested 1", "publish"], "{said}");
    assert!(said.contains("objects: 1 compiled, 3 from the cache"), "{said}");
    assert_eq!(night(json!({})).0, ["plan"]);

    assert_eq!(fetch(&shop, &format!("{}/pages/nightly/simple/any/", github.0.url), None).matches("<a ").count(), 2);
    let summary = fs::read_to_string(shop.top.join("actions/summary.md")).unwrap();
    assert!(
        ["| deferred |", "| failed |", "| built |", "| published |"].iter().all(|status| summary.contains(status)),
        "{summary}"
    );
}

#[test]
#[ignore = "suite: publish"]
fn a_release_needs_its_tag_and_every_wheel() {
    let (github, shop) = recipes();
    assert_eq!(run(&shop, "release.yml", "refs/heads/main", &json!({})).0, [""; 0]);
    cache::hook(&shop, "module.c", "exit 1");
    assert_eq!(run(&shop, "release.yml", "refs/tags/v1", &json!({})).0, ["plan", "build failed", "build"]);
    assert_eq!(github.tell(&shop, &json!({}))["writes"], 0);

    cache::hook(&shop, "module.c", "true");
    let (ran, said) = run(&shop, "release.yml", "refs/tags/v1", &json!({ "recipe": "many", "shards": 2 }));
    assert_eq!(ran, ["plan", "shard", "shard", "build", "attested 1", "publish"], "{said}");
    assert!(said.contains("objects: 0 compiled, 4 from the cache"), "{said}");
}

#[test]
#[ignore = "suite: publish"]
fn missing_locks_become_a_pull_request() {
    let shop = cache::shop(MANY);
    // A stand-in for `gh` that keeps its arguments.
    let gh = shop.top.join("bin/gh");
    fs::write(&gh, format!("#!/bin/sh\necho \"$@\" >> {}/gh.log\n", shop.top)).unwrap();
    spokeshave_host::files::make_executable(gh).unwrap();
    let git = "git init -q --bare ../origin && git init -q && git remote add origin \"$PWD/../origin\" && git add -A \
        && git -c user.name=n -c user.email=n@example.test commit -qm first";
    output(shop.command("sh").args(["-c", git]));
    let (ran, said) = run(&shop, "lock.yml", "refs/heads/main", &json!({}));
    assert_eq!(ran, ["lock", "propose"], "{said}");
    let changed =
        output(shop.command("git").args(["-C", "../origin", "show", "--name-only", "--format=", "spokeshave/locks"]));
    assert_eq!(changed, "recipes/many.lock");
    assert!(fs::read_to_string(shop.top.join("gh.log")).unwrap().contains("pr create --head spokeshave/locks"));
}
