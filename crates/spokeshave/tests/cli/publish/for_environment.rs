//! `build --for`, with a stand-in torch and SDK. `slow.rs` has the real ones.

use serde_json::{Value, json};

use super::{TORCH, for_gpu, index_with, plain_shop, set_torch, site_packages, with_environment, with_sdk};
use crate::{
    everyday::{
        fixtures::{PLAIN, names_in, read},
        server::{Server, stand_in},
    },
    reproduce::outcome,
    support::{Shop, output, provenance_of, wheel_of},
};

fn parameters(cell: &Value) -> Value {
    provenance_of(cell)["predicate"]["buildDefinition"]["externalParameters"].take()
}

#[test]
fn a_cell_outside_the_matrix_is_built_installed_and_reproduced_and_the_recipe_stays() {
    let shop = with_sdk(plain_shop());
    let recipe =
        for_gpu(PLAIN).replace("[\"PYTHON\"]", "[\"3.9\"]").replace("[source]", "requires = \"helper\"\n[source]");
    index_with("2.13.0+rocm7.2").run(shop.recipe("plain", &recipe), "lock --recipe plain").succeeds();
    let files = |shop: &Shop| ["toml", "lock"].map(|ending| read(shop, &format!("recipes/plain.{ending}")));
    let (before, shop) = (files(&shop), with_environment(shop, TORCH, true));

    let run = shop.run("build --recipe plain --for env --install --json");
    let (cell, document) = (&run.cells()[0], run.json());
    assert_eq!(wheel_of(cell).file_name(), Some("plain-1.0+rocm.7.2.torch.2.14.1.gfx1201.rev.1-py3-none-any.whl"));
    let installed: Vec<_> = document["installed"].as_array().unwrap().iter().map(|one| one["name"].clone()).collect();
    assert_eq!(installed, ["helper", "plain"]);
    assert!(run.stderr.contains("(gfx1201); name another with `--gpu`"), "{}", run.stderr);
    assert!(run.stderr.contains("warning: recipe `plain` does not name gfx1201"), "{}", run.stderr);
    assert_eq!(files(&shop), before);
    let frozen = output(shop.command("env/bin/python").args(["-m", "pip", "freeze"]));
    assert!(
        frozen.contains(&format!("plain @ file://{}/dist/plain-", shop.root)) && frozen.contains(TORCH),
        "{frozen}"
    );

    shop.run(&format!("verify {}", wheel_of(cell))).succeeds();
    assert_eq!(outcome(&shop.run(&format!("reproduce --json {}", wheel_of(cell)))), "0 identical");
    assert_eq!(shop.build("--recipe plain --for env --offline")[0]["status"], "cached");
    assert!(wheel_of(&shop.build("--recipe plain --for env --gpu 8060S")[0]).as_str().contains(".gfx1151."));
}

#[test]
fn a_cell_of_the_matrix_is_the_one_that_build_gives() {
    let shop = with_environment(with_sdk(plain_shop()), "2.13.0+rocm7.2", false);
    let plain = shop.recipe("plain", &for_gpu(PLAIN)).build("--recipe plain").remove(0);
    let fitted = shop.build("--recipe plain --for env --gpu gfx1100 --no-cache --out other").remove(0);
    assert_eq!((&fitted["status"], &fitted["sha256"]), (&json!("built"), &plain["sha256"]));
    assert_eq!(parameters(&fitted), parameters(&plain));
}

#[test]
fn a_nightly_torch_is_taken_from_its_own_channel() {
    const NIGHTLY: &str = "2.15.0.dev20261201+rocm7.2";
    let shop = with_environment(with_sdk(plain_shop()), TORCH, false);
    set_torch(&shop, NIGHTLY, "None", "'7.2.0'");
    let (vendor, file) = (Server::start(), format!("torch-{NIGHTLY}-py3-none-any.whl"));
    let version = format!("__version__ = '{NIGHTLY}'\ncuda = None\nhip = '7.2.0'\n");
    let address = vendor.serve(&format!("/{file}"), stand_in("torch", NIGHTLY, "", &[("torch/version.py", &version)]));
    vendor.serve("/whl/nightly/rocm7.2/torch/", format!("<a href=\"{address}\">{file}</a>").into_bytes());
    let shop = shop.env("SPOKESHAVE_SDK_INDEX", format!("http://{}", vendor.address));
    let cell = &shop.recipe("plain", &for_gpu(PLAIN)).build("--recipe plain --for env --gpu gfx1100")[0];
    assert!(parameters(cell)["recipe"].to_string().contains("pytorch-nightly"), "{}", parameters(cell));
    assert_eq!(outcome(&shop.run(&format!("reproduce --json {}", wheel_of(cell)))), "0 identical");
}

#[test]
fn what_a_shipped_recipe_cannot_serve_is_refused_before_any_download() {
    let shop = with_environment(Shop::new().env("NO_PROXY", "127.0.0.1"), TORCH, false);
    let refuses = |recipe: &str, card: &str, phrases: &[&str]| {
        shop.run(&format!("build --recipe {recipe} --for env --gpu {card}")).fails(2, phrases);
    };
    refuses("sage2-gfx12", "7900XTX", &["builds only for gfx1200, gfx1201, and the card is gfx1100"]);
    refuses("sage2-gfx12", "RTX4090", &["is for ROCm, and the card is sm_89"]);
    refuses("diso", "RTX4090", &["needs a CUDA build of torch, and 2.14.1+rocm7.2 is a ROCm build"]);

    // No index has these, and the message begins with the one that was asked first.
    for (torch, channel) in [
        ("2.14.0a0+rocm10.1.0a20260811", "nightly.repo.amd.com/rocm/whl-next/"),
        ("2.14.0a0+rocm10.1.0", "stable.repo.amd.com/rocm/whl-next/"),
        ("2.14.0+rocm10.2.0rc1", "rc.repo.amd.com/rocm/whl-next/"),
        ("2.12.0+rocm7.14.1", "repo.amd.com/rocm/whl-multi-arch/"),
        (
            "2.9.1+rocm7.11.0a20251124",
            "rocm.nightlies.amd.com/whl-multi-arch/\n  https://rocm.nightlies.amd.com/v2/gfx120X-all/",
        ),
    ] {
        set_torch(&shop, torch, "None", "'7.2.0'");
        refuses(
            "sage2-gfx12",
            "gfx1201",
            &[torch, &format!("none of:\n  https://{channel}"), "vendors delete a nightly"],
        );
    }
    set_torch(&shop, "2.15.0.dev20261201+cu130", "'13.0'", "None");
    refuses("diso", "RTX4090", &["none of:\n  https://download.pytorch.org/whl/nightly/cu130"]);
    refuses("diso", "GTX1080", &["sm_75 and later"]);
    refuses("sage2-cuda", "RTX2080", &["builds only for sm_80"]);
    // The source has no code for this card's own target, and that for 80 runs on it.
    refuses("flash-attn-cuda", "RTX4090", &["cu130-sm80: looking for"]);
    // CUDA 12 still has this card.
    set_torch(&shop, "2.9.1", "'12.8'", "None");
    refuses("diso", "GTX1080", &["torch2.9.1-sm61: looking for"]);
    set_torch(&shop, "2.4.1", "'12.1'", "None");
    refuses("diso", "RTX4090", &["CUDA 12.1 cannot be built with"]);
    set_torch(&shop, "2.13.0+cpu", "None", "None");
    refuses("sage2-gfx12", "gfx1201", &["2.13.0+cpu is a CPU build"]);
    spokeshave_host::files::remove_tree(site_packages(&shop).join("torch")).unwrap();
    refuses("sage2-gfx12", "gfx1201", &["needs torch, and the environment has none"]);

    let downloads = ["sources", "blobs", "packages", "downloads", "conda", "environments"];
    assert!(downloads.iter().all(|kind| !shop.home.join(kind).exists()), "{:?}", names_in(&shop.home));
    assert_eq!(
        (names_in(&shop.root), names_in(&shop.root.join("recipes"))),
        (vec!["env".into(), "recipes".into()], vec![])
    );
}

#[test]
fn what_a_matrix_excludes_is_not_built() {
    let shop = with_environment(with_sdk(plain_shop()), TORCH, false);
    for (key, phrase) in
        [("exclude = { torch = '2.14.*' }", "excludes"), ("supports.torch = '2.13.*'", "does not support")]
    {
        shop.recipe("plain", &for_gpu(PLAIN).replace("[build]", &format!("{key}\n[build]")));
        shop.run("build --recipe plain --for env").fails(2, &[phrase, "torch2.14.1", key]);
    }
}

#[test]
fn a_wheel_for_another_torch_or_sdk_than_the_users_is_not_compiled() {
    let shop = with_environment(with_sdk(plain_shop()), TORCH, false);
    let refuses = |phrases: &[&str]| {
        shop.run("build --recipe plain --for env --gpu gfx1100 --install").fails(2, phrases);
        assert!(!shop.root.join("dist").exists());
    };
    // The index's answer to `torch==2.14.1` has a label.
    shop.recipe("plain", &PLAIN.replace("[build]", "torch = '2.14.1'\n[build]")).run("lock --recipe plain").succeeds();
    set_torch(&shop, "2.14.1", "None", "'7.2.0'");
    refuses(&["would be for torch 2.14.1+rocm7.2, and the environment has 2.14.1"]);

    shop.recipe("plain", &for_gpu(PLAIN).replace("torch = \"2.13.0+rocm7.2\"", ""));
    set_torch(&shop, "2.9.1+rocm6.4", "None", "'6.4.0'");
    refuses(&["would be for ROCm 7.2.0, and the environment has ROCm 6.4", "ROCM_PATH"]);
    set_torch(&shop, "2.11.0", "'13.0'", "None");
    refuses(&["is for ROCm, and the environment has CUDA 13.0"]);
    set_torch(&shop, "2.11.0+cpu", "None", "None");
    shop.build("--recipe plain --for env --gpu gfx1100");
}

#[test]
fn an_offline_install_asks_no_index() {
    for has_pip in [true, false] {
        let shop = with_environment(plain_shop(), TORCH, has_pip);
        shop.recipe("plain", &PLAIN.replace("[source]", "requires = \"helper\"\n[source]")).build("--recipe plain");
        shop.run("build --recipe plain --for env --install --offline").fails(1, &["did not install", "helper"]);
    }
}
