//! `select --key` and `select --build`, for a user who has only the index and its key.

use serde_json::{Value, json};

use super::{
    Daemon, TORCH, for_gpu, index_with, manifest_in, plain_shop, served_source, statuses, with_environment, with_sdk,
};
use crate::{
    everyday::fixtures::{PLAIN, names_in, plain_from, read},
    reproduce::outcome,
    support::{Shop, output},
};

/// Publishes signed wheels for torch 2.13 and gfx1100: `plain`, and `needed`, which it is built with.
fn publish(shop: &Shop, recipe: &str) {
    shop.recipe("needed", &recipe.replace("[source]", "rename = 'needed'\n[source]"));
    shop.recipe("plain", &recipe.replace("[verify]", "wheels = 'needed'\n[verify]"));
    if !shop.root.join("own.key").exists() {
        shop.run("keygen --out own").succeeds();
    }
    index_with("2.13.0+rocm7.2").run(shop, "build --recipe plain --sign-key own.key").succeeds();
    statuses(shop, "dist --to index --key own.pub");
}

/// A user with another torch and card, and the key that the index offers.
fn user_of(publisher: &Shop) -> Shop {
    let user = with_environment(with_sdk(Shop::new().env("NO_PROXY", "127.0.0.1")), TORCH, false);
    let key = names_in(&publisher.root.join("index/keys")).remove(0);
    user.write("own.pub", read(publisher, &format!("index/keys/{key}")));
    user
}

fn installed(document: &Value) -> Vec<String> {
    let describe = |one: &Value| format!("{} {}", one["name"].as_str().unwrap(), one["version"].as_str().unwrap());
    document["installed"].as_array().unwrap().iter().map(describe).collect()
}

#[test]
fn one_command_builds_from_a_signed_provenance_and_installs() {
    let publisher = with_sdk(plain_shop());
    publish(&publisher, &for_gpu(&plain_from(&served_source(&publisher))));
    let (server, user) = (Daemon::serving(&publisher, "index", "html"), user_of(&publisher));
    let select = |more: &str| user.run(&format!("select plain --index {} --python env {more}", server.url));
    assert_eq!(read(&user, "own.pub"), read(&publisher, "own.pub"));

    user.run("keygen --out other").succeeds();
    select("--build --install --key other.pub").fails(1, &["is not signed by this key"]);
    assert!(!user.home.join("sources").exists());

    let run = select("--build --install --key own.pub");
    let (document, label) = (run.succeeds().json(), "1.0+rocm.7.2.torch.2.14.1.gfx1201.rev.1");
    assert_eq!(installed(&document), [format!("needed {label}"), format!("plain {label}")]);
    assert_eq!((&document["built"]["status"], &document["needs"][0]["name"]), (&json!("built"), &json!("needed")));
    let (said, _) = run.stderr.split_once("fetching the source").unwrap();
    assert_eq!(said.matches("about to run the build code of http://127.0.0.1:").count(), 2, "{said}");
    assert!(said.contains("it is signed by the key"), "{said}");
    assert!(run.stderr.contains(&format!("the wheel is `{}/dist/plain-", user.root)), "{}", run.stderr);
    assert_eq!(names_in(&user.root.join("recipes")), [""; 0]);

    let wheel = format!("dist/{}", document["file"].as_str().unwrap());
    assert_eq!(outcome(&user.run(&format!("reproduce --json {wheel}"))), "0 identical");
    assert_eq!(select("--build --json").succeeds().json()["built"]["status"], "cached");
}

#[test]
fn a_key_vouches_for_the_wheel_and_for_what_it_was_chosen_by() {
    let publisher = with_sdk(plain_shop());
    publish(&publisher, &for_gpu(PLAIN));
    let (whole, shop) =
        (manifest_in(&publisher.root.join("index")), with_environment(publisher, "2.13.0+rocm7.2", false));
    let install = |manifest: &Value| {
        shop.write("index/manifest.json", manifest.to_string());
        shop.run("select plain --index index --python env --gpu gfx1100 --key own.pub --install")
    };
    // The first wheel is the needed one.
    for (field, value, phrase) in [
        ("signed", json!(false), "is not signed"),
        ("sha256", json!("0".repeat(64)), "disagree on its digest"),
        ("runtime_env", json!({ "LD_PRELOAD": "x" }), "disagree on its variables"),
        ("gpus", json!(["gfx1100", "gfx1201"]), "disagree on its GPUs"),
        ("torch", json!(null), "disagree on its torch"),
        ("sdk", json!(null), "disagree on its SDK"),
        ("os", json!("linux"), "disagree on its system"),
        ("needs", json!([whole["wheels"][0]["file"]]), "disagree on its needs"),
    ] {
        let mut manifest = whole.clone();
        manifest["wheels"][0][field] = value;
        install(&manifest).fails(1, &["needed-1.0", phrase]);
    }
    assert!(!output(shop.command("uv").args(["pip", "list", "--python", "env"])).contains("plain"));
    assert_eq!(installed(&install(&whole).succeeds().json()).len(), 2);
}

#[test]
fn a_private_source_and_a_yanked_recipe_are_not_built() {
    let publisher = with_sdk(plain_shop());
    publish(&publisher, &for_gpu(PLAIN).replace("[\"gfx1100\"]", "[\"gfx1100\", \"gfx1151\"]"));
    let user = user_of(&publisher);
    let select = |user: &Shop, more: &str| {
        user.run(&format!("select plain --index {}/index --python env --build {more}", publisher.root))
    };
    select(&user, "").fails(3, &["no signature was checked", "built from the local folder `plain`"]);
    user.project("plain").write("plain/words.txt", "other");
    select(&user, "").fails(2, &["the source's tree digest is"]);

    statuses(&publisher, "--to index --yank plain-*gfx1151* --reason NaN");
    let reason = ["was yanked, and a build would use the same recipe", "NaN"];
    select(&user, "--gpu gfx1151").fails(1, &reason);
    let pinned = format!("select plain==1.0+rocm.7.2.torch.2.13.0.gfx1151.rev.1 --index {}/index", publisher.root);
    user.run(&format!("{pinned} --python env --build"))
        .fails(2, &["is yanked or has no provenance, so none is built from"]);
    let user = with_environment(user, "2.13.0+rocm7.2", false);
    select(&user, "--gpu gfx1151").fails(1, &reason);
    let said = user.run(&format!("{pinned} --python env --gpu gfx1151")).succeeds().stderr.clone();
    assert!(said.contains(".whl` is yanked: NaN"), "{said}");
}

#[test]
fn a_patch_that_only_the_users_cell_has_is_missed_before_any_download() {
    let publisher = with_sdk(plain_shop());
    publisher.write("patches/plain/more.patch", "--- /dev/null\n+++ b/more.txt\n@@ -0,0 +1 @@\n+more\n");
    let recipe = for_gpu(&plain_from(&served_source(&publisher))).replace("\"gfx1100\"", "\"gfx1100\", \"gfx1201\"");
    publisher.recipe("plain", &(recipe + "[[override]]\nwhen.gfx = 'gfx1201'\npatches = 'more.patch'"));
    index_with("2.13.0+rocm7.2").run(&publisher, "build --recipe plain --gfx gfx1100").succeeds();
    statuses(&publisher, "dist --to index");
    let user = with_environment(with_sdk(Shop::new().env("NO_PROXY", "127.0.0.1")), TORCH, false);
    let run = user.run(&format!("select plain --index {}/index --python env --build", publisher.root));
    run.fails(2, &["needs `patches/plain/more.patch`", "publisher"]);
    assert!(!user.home.join("sources").exists());
}
