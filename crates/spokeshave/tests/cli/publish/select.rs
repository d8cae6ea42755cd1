//! The one wheel for an environment, which has a stand-in torch.

use serde_json::json;

use super::{Daemon, TORCH, gallery, index_with, manifest_in, pip, set_torch, statuses, with_environment};
use crate::{
    everyday::{fixtures::read, server::PASSWORD},
    support::output,
};

const WHEEL: &str = "plain-1.0+rocm.7.2.torch.2.14.1.gfx120x.rev.1-py3-none-any.whl";

#[test]
fn it_names_the_wheel_or_the_part_that_has_no_match() {
    let shop = with_environment(gallery(), TORCH, false);
    statuses(&shop, "dist --to index");
    let select = |more: &str| shop.run(&format!("select --index index --python env Plain {more}"));
    let run = select("");
    let lines: Vec<&str> = run.succeeds().stdout.lines().collect();
    assert_eq!((lines[0], lines[2]), (WHEEL, "set when it runs: MODE=it's $on"), "torch's larger card decides");
    assert!(lines[1].contains("#sha256="));
    assert!(select("--gpu 8060S").succeeds().stdout.contains(".gfx1151."));
    select("--gpu gfx1100").fails(1, &["the GPU is gfx1100, and the nearest wheels are for gfx1151; gfx1200, gfx1201"]);
    shop.run("select --index index plian").fails(2, &["did you mean `plain`"]);
    shop.run("select --index nowhere plain").fails(2, &["there is no index"]);

    let entry = select("--format rocmroll").succeeds().json();
    let skipped = entry["skipArchitectures"].as_array().unwrap();
    assert_eq!(
        (&entry["source"], skipped.contains(&json!("gfx110X")), skipped.contains(&json!("gfx120X"))),
        (&json!("url"), true, false)
    );

    // ROCmRoll compares a card's family, so one chip that is not served must rule out all of it.
    let whole = read(&shop, "index/manifest.json");
    shop.write(
        "index/manifest.json",
        whole.replace("\"gfx1200\",\"gfx1201\"", "\"gfx1100\",\"gfx1101\",\"gfx1102\",\"gfx942\""),
    );
    let run = select("--format rocmroll --gpu gfx1100");
    let skipped = run.succeeds().json()["skipArchitectures"].take();
    let is_skipped = |key| skipped.as_array().unwrap().contains(&json!(key));
    assert_eq!(["gfx110X", "gfx90X", "gfx950", "gfx94X"].map(is_skipped), [true, true, true, false]);
    assert!(run.stderr.contains("gfx110X") && run.stderr.contains("gfx1103"), "{}", run.stderr);
    shop.write("index/manifest.json", whole);

    let shop = with_environment(shop, "2.15.0+rocm7.2", false);
    let run = shop.run("select --index index --python env plain --json");
    let miss = &run.fails(1, &["torch is 2.15.0+rocm7.2", WHEEL]).json()["miss"]["parts"];
    assert_eq!(miss, &json!([{ "part": "torch", "found": "2.15.0+rocm7.2", "offered": ["2.13.0+rocm7.2", TORCH] }]));
}

#[test]
fn installing_checks_the_hash_and_changes_no_other_package() {
    let mut shop = gallery();
    statuses(&shop, "dist --to index");
    let server = Daemon::serving(&shop, "index", "html");
    let install = format!("select --install --python env/bin/python --index {}/simple/any/ plain", server.url);
    for has_pip in [true, false] {
        shop = with_environment(shop, TORCH, has_pip);
        let document = shop.run(&install).succeeds().json();
        let names: Vec<_> =
            document["installed"].as_array().unwrap().iter().map(|one| one["name"].as_str().unwrap()).collect();
        assert_eq!(
            (names, &document["file"], &document["runtime_env"]["MODE"]),
            (vec!["helper", "plain"], &json!(WHEEL), &json!("it's $on"))
        );
        shop.run("verify --installed plain --python env").succeeds();

        let frozen = output(shop.command("uv").args(["pip", "freeze", "--python", "env"]));
        assert!(frozen.contains(&format!("plain @ {}/files/", server.url)), "{frozen}");
        if has_pip {
            let pip = |args: &str| output(shop.command("env/bin/python").args(["-m", "pip"]).args(args.split(' ')));
            shop.write("frozen.txt", pip("freeze"));
            pip("uninstall --yes plain");
            assert!(pip("install --requirement frozen.txt").contains("Successfully installed plain-"));
        }
    }

    // An index that lies about a wheel's torch gets it past the choice, and still torch stays.
    let mut manifest = manifest_in(&shop.root.join("index"));
    manifest["wheels"]
        .as_array_mut()
        .unwrap()
        .retain(|entry| entry["file"].as_str().unwrap().contains("2.13.0.gfx120x"));
    manifest["wheels"][0]["torch"] = TORCH.into();
    shop.write("index/manifest.json", manifest.to_string());
    let older = format!("http://user:{PASSWORD}@{}/simple", index_with("2.13.0+rocm7.2").address);
    let shop = with_environment(shop, TORCH, true).env("PIP_INDEX_URL", older);
    shop.run(&install).fails(1, &["no installed package may change"]);
    assert!(output(shop.command("env/bin/python").args(["-m", "pip", "freeze"])).contains(TORCH));

    // To pip, `torch==2.13.0` also allows every build of it that has a label.
    manifest["wheels"][0]["torch"] = "2.13.0".into();
    set_torch(shop.write("index/manifest.json", manifest.to_string()), "2.13.0", "None", "'7.2.0'");
    shop.run(&install).fails(1, &["no installed package may change"]);

    manifest["wheels"][0]["sha256"] = "0".repeat(64).into();
    shop.write("index/manifest.json", manifest.to_string())
        .run(&install)
        .fails(1, &["not the file that the index lists"]);
    manifest["wheels"][0]["url"] = "file:///etc/passwd".into();
    shop.write("index/manifest.json", manifest.to_string()).run(&install).fails(2, &["not on the web"]);
}

#[test]
fn installing_replaces_another_build_of_the_same_version() {
    let shop = super::plain_shop();
    output(shop.command("python3").args(["-m", "venv", "env"]));
    let install = |index: &str| {
        let run = shop.run(&format!("select --install --python env --index {index} plain"));
        run.succeeds().json()["installed"].as_array().unwrap().len()
    };
    for index in ["nightly", "release"] {
        super::build_plain(shop.write("plain/words.txt", index), "plain", 1, "dist");
        statuses(&shop, &format!("dist --to {index}"));
        assert_eq!([install(index), install(index)], [1, 0]);
    }
    assert_eq!(output(shop.command("sh").args(["-c", "cat env/lib/*/site-packages/plain/words.txt"])), "release");
}

#[test]
fn a_gpu_that_the_first_release_lacks_is_served_without_being_named() {
    let shop = gallery();
    let recipe = read(&shop, "recipes/plain.toml").replace("[\"gfx1151\", \"gfx120x\"]", "\"gfx11-generic\"");
    index_with(TORCH)
        .run(shop.recipe("plain", recipe.trim_start_matches("format = 1")), "build --recipe plain --out generic")
        .succeeds();
    statuses(&shop, "generic --to index");
    let manifest = read(&shop, "index/manifest.json");
    assert!(manifest.contains("gfx1153") && manifest.contains("gfx1154"), "{manifest}");
    with_environment(shop, TORCH, false).run("select --index index --python env plain --gpu gfx1154").succeeds();
}

#[test]
fn it_takes_several_names_and_versions_and_lists_what_fits_and_what_no_longer_does() {
    let shop = gallery();
    for revision in [1, 2] {
        super::build_plain(&shop, "other", revision, &format!("dist/{revision}"));
    }
    let shop = with_environment(shop, TORCH, false);
    statuses(&shop, "dist --to index --yank other-1.0+rev.2-* --reason broken");
    let select = |more: &str| shop.run(&format!("select --index index --python env {more}"));
    select("plain other==2").fails(2, &["no `other==2`", "its releases: 1.0"]);
    select("other=1").fails(2, &["NAME==VERSION"]);
    select("other plain --gpu gfx1100 --install").fails(1, &["no wheel of `plain`", "`--build`"]);
    select("other other==1.0+rev.2 --install").fails(2, &["cannot both be installed"]);
    assert!(select("other==1.0").succeeds().stdout.starts_with("other-1.0+rev.1-"));
    let listed = select("--json").succeeds().json();
    assert_eq!((&listed["fitting"][1]["file"], &listed["fitting"][0]["installed"]), (&json!(WHEEL), &json!(null)));

    let document = select("other==1.0+rev.2 plain==1.0 --install --no-deps").succeeds().json();
    assert_eq!((&document["wheels"][1]["file"], document["installed"].as_array().unwrap().len()), (&json!(WHEEL), 2));
    let outgrown = |more: &str| select(&format!("--json {more}")).succeeds().json()["no_longer_fitting"].take();
    assert_eq!(
        outgrown(""),
        json!([{ "name": "other", "version": "1.0+rev.2", "reasons": ["it was yanked: broken"] }])
    );
    assert_eq!(
        outgrown("--gpu 7900XT")[1]["reasons"],
        json!(["it was built for gfx1200, gfx1201, and the GPU is gfx1100"])
    );
    set_torch(&shop, "2.15.0+rocm7.2", "None", "'7.2.0'");
    let said = select("").stdout;
    assert!(
        said.contains(&format!("no longer fits:\n  it was built for torch {TORCH}, and torch is 2.15.0")),
        "{said}"
    );
    assert!(!said.contains("\nplain  "), "{said}");
    set_torch(&shop, "2.15.0+cpu", "None", "None");
    assert!(select("").stderr.contains("no GPU was found"));
}

#[test]
fn every_command_takes_a_comfyui_folder_and_a_cards_name() {
    let shop = with_environment(gallery(), TORCH, false);
    statuses(&shop, "dist --to index");
    let python = |folder: &str| {
        let run = shop.run(&format!("select --index index --json --gpu gfx1201 plain --python {folder}"));
        run.succeeds().json()["environment"]["executable"].as_str().unwrap().replace(shop.root.as_str(), "")
    };
    for (environment, typed) in
        [("a/.venv", "a"), ("b/venv", "b/"), ("c/ComfyUI/.venv", "c"), ("d/python_embeded", "d/ComfyUI")]
    {
        shop.write(&format!("{}/ComfyUI/main.py", &environment[..1]), "");
        spokeshave_host::files::symlink(shop.root.join("env"), shop.root.join(environment)).unwrap();
        assert_eq!(python(typed), format!("/{environment}/bin/python"));
    }
    shop.run("select --index index plain --python recipes").fails(3, &["no Python at `recipes`", "`python_embeded`"]);
    shop.run("select --index index plain --python=").fails(3, &["is empty"]);
    shop.run("plan --recipe plain --python recipes").fails(2, &["ComfyUI's folder"]);

    let wheel = format!("dist/{WHEEL}");
    for command in
        ["select --index index plain --python a", "plan --recipe plain --python a", &format!("inspect {wheel}")]
    {
        let run = shop.run(&format!("{command} --gpu rx9070xt"));
        assert!(run.succeeds().stderr.contains("card: AMD Radeon RX 9070 XT (gfx1201)"), "{}", run.stderr);
        assert!(!run.stdout.contains("gfx1151"), "{}", run.stdout);
        let run = shop.run(&format!("{command} --gpu R9"));
        assert!(run.code == Some(2) && run.stderr.contains("unknown GPU `R9`"), "{}", run.stderr);
    }
}

#[test]
fn it_warns_when_the_wheels_runtime_is_not_on_the_machine() {
    let shop = super::plain_shop();
    output(shop.command("python3").args(["-m", "venv", "--without-pip", "env"]));
    super::build_plain(&shop, "plain", 1, "dist");
    statuses(&shop, "dist --to index");
    // As a native wheel for a ROCm that no machine has.
    let mut manifest = manifest_in(&shop.root.join("index"));
    let entry = &mut manifest["wheels"][0];
    (entry["os"], entry["sdk"]) = (json!("linux"), json!({ "backend": "rocm", "version": "99.0" }));
    entry["origin"]["tools"]["hip"] = json!("98.1");
    shop.write("index/manifest.json", manifest.to_string()).write("lib/libamdhip64.so.98", "");
    let said =
        |shop: &crate::support::Shop| shop.run("select --index index --python env plain").succeeds().stderr.clone();
    assert!(said(&shop).contains("warning: plain needs the ROCm 99.0 runtime"), "{}", said(&shop));
    assert!(!said(&shop.env("LD_LIBRARY_PATH", "lib")).contains("warning"));
}

#[test]
fn one_address_lists_every_wheel_that_runs_on_a_card() {
    let shop = gallery();
    let single = read(&shop, "recipes/plain.toml").replace("[\"gfx1151\", \"gfx120x\"]", "\"gfx1201\"");
    shop.write(
        "recipes/plain.toml",
        single.replace("requires = [\"helper", "rename = \"single\"\nrequires = [\"helper"),
    );
    index_with(TORCH).run(&shop, "build --recipe plain").succeeds();
    super::build_plain(&shop, "anywhere", 1, "dist");
    statuses(&shop, "dist --to index");
    let listed = |group: &str| {
        let folder = shop.root.join("index/simple").join(group);
        crate::everyday::fixtures::names_in(&folder).into_iter().filter(|name| !name.contains('.')).collect::<Vec<_>>()
    };
    assert_eq!(listed("for-rocm7.2-torch2.14.1-gfx1201"), ["anywhere", "plain", "single"]);
    assert_eq!(listed("for-rocm7.2-torch2.14.1-gfx1200"), ["anywhere", "plain"]);
    assert_eq!(listed("for-rocm7.2-torch2.13.0-gfx1201"), ["anywhere", "plain"]);
    assert_eq!(listed("rocm7.2-torch2.14.1-gfx1201"), ["single"], "a group's own address is as it was");

    let server = Daemon::serving(&shop, "index", "html");
    let (mut pip, site) = pip(&shop, &format!("{}/simple/for-rocm7.2-torch2.14.1-gfx1201/", server.url), "plain");
    output(pip.args(["--no-deps", "single", "anywhere"]));
    assert!(site.join("plain-1.0+rocm.7.2.torch.2.14.1.gfx120x.rev.1.dist-info").exists());
}

#[test]
fn a_later_revision_wins_over_a_label_that_sorts_higher() {
    let shop = with_environment(gallery(), TORCH, false);
    let later = read(&shop, "recipes/plain.toml").replace("[\"gfx1151\", \"gfx120x\"]", "\"gfx1201\"");
    shop.write("recipes/plain.toml", later.replace("[source]", "revision = 2\n[source]")).build("--recipe plain");
    statuses(&shop, "dist --to index");
    assert!(shop.run("select --index index --python env plain").succeeds().stdout.contains(".gfx1201.rev.2-"));

    let server = Daemon::serving(&shop, "index", "html");
    let earlier = "1.0+rocm.7.2.torch.2.14.1.gfx120x.rev.1";
    for (wanted, version) in [("", "1.0+rocm.7.2.torch.2.14.1.gfx1201.rev.2"), (&format!("=={earlier}"), earlier)] {
        let address = format!("{}/simple/for-rocm7.2-torch2.14.1-gfx1201/", server.url);
        let (mut pip, site) = pip(&shop, &address, &format!("plain{wanted}"));
        output(pip.args(["--no-deps", "--upgrade"]));
        assert!(site.join(format!("plain-{version}.dist-info")).exists());
    }
}
