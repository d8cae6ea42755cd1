//! The web page in Chromium, and the manifest against its schema. `visitor.py` holds what each visit expects to see.

use std::sync::LazyLock;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::{Value, json};
use spokeshave_host::files;

use super::{
    MARKUP, TORCH, build_plain, for_gpu, gallery, index_with, manifest_in, served_source, sign, statuses, tests,
    with_environment, with_sdk,
};
use crate::{
    everyday::{
        fixtures::{names_in, plain_from},
        server::Server,
    },
    support::{PROGRAM, SHARED, Shop, lab, output, repository},
};

/// The gallery with one wheel yanked; `public`, which is signed and has a public source; and `pure`, for any machine.
static SITE: LazyLock<Utf8PathBuf> = LazyLock::new(|| {
    let (shop, top) = (gallery(), SHARED.join("page"));
    files::remove_tree(&top).unwrap();
    let public = for_gpu(&plain_from(&served_source(&shop))).replace("[source]", "rename = 'public'\n[source]");
    let cells = index_with("2.13.0+rocm7.2")
        .run(shop.recipe("public", &public), "build --recipe public --out signed --json")
        .cells();
    sign(&shop, &cells[0], "own");
    build_plain(&shop, "pure", 1, "dist");
    statuses(&shop, &format!("signed --to {top}/index --key own.pub"));
    let yank = ["--yank", "plain-*2.13.0.gfx1151*", "--reason", "it gives <b>NaN</b>"];
    output(shop.command(PROGRAM).args(["publish", "dist", "--to", &format!("{top}/index")]).args(yank));
    top
});

/// The address of `top/index`.
pub(super) fn serve(top: &Utf8Path) -> String {
    format!("http://{}/index/", Server::start().serve_from(top, "/index/").address)
}

pub(super) fn visit(shop: &Shop, address: &str, job: &str, more: &[&str]) -> Value {
    let mut python = shop.command(lab("publish").join("tools/bin/python").as_str());
    serde_json::from_str(&output(python.arg(tests("cli/publish/visitor.py")).args([job, address]).args(more))).unwrap()
}

fn user() -> Shop {
    Shop::new().env("NO_PROXY", "127.0.0.1")
}

/// Runs a copied command in the shop's root, with `env` active and the program on PATH.
fn run_in_sh(shop: &Shop, command: &Value) -> String {
    let program_folder = Utf8Path::new(PROGRAM).parent().unwrap();
    let script = format!("PATH=\"$PWD/env/bin:{program_folder}:$PATH\"\n{}", command.as_str().unwrap());
    output(shop.command("sh").args(["-ec", &script]))
}

#[test]
#[ignore = "suite: publish"]
fn one_command_or_comfyuis_log_fills_the_form_and_the_result_installs() {
    let (shop, site) = (with_environment(user(), TORCH, true), serve(&SITE));
    visit(&shop, &site, "paste_log", &[]);
    let command = visit(&shop, &site, "versions_command", &["linux"]);
    // People paste the command along with what it printed.
    let screen = format!("$ {}\n{}", command.as_str().unwrap(), run_in_sh(&shop, &command));
    let seen = visit(&shop, &site, "paste_output", &[&screen]);
    assert_eq!(seen["form"], json!(["linux", *crate::support::PYTHON, TORCH, "ROCm 7.2", "AMD Radeon RX 9070 XT"]));
    let check = "\necho \"$MODE\"; python -c 'import helper'; ls env/lib/*/site-packages";
    let said = run_in_sh(&shop, &json!(format!("{}{check}", seen["command"].as_str().unwrap())));
    assert!(
        said.contains("\nit's $on\n") && said.contains("plain-1.0+rocm.7.2.torch.2.14.1.gfx120x.rev.1.dist-info"),
        "{said}"
    );
}

#[test]
#[ignore = "suite: publish"]
fn a_cell_with_no_wheel_gets_the_reason_the_nearest_wheel_and_a_command_that_builds_it() {
    let shop = with_environment(with_sdk(user()), TORCH, false);
    let said = run_in_sh(&shop, &visit(&shop, &serve(&SITE), "no_wheel", &[]));
    assert!(said.contains("public-1.0+rocm.7.2.torch.2.14.1.gfx1100.rev.1"), "{said}");
}

#[test]
#[ignore = "suite: publish"]
fn a_pasted_link_and_back_show_their_own_choice() {
    // Straight from the folder, with no server.
    visit(&user(), &format!("file://{}/index/index.html", *SITE), "links", &[]);
}

#[test]
#[ignore = "suite: publish"]
fn cards_are_read_as_the_program_reads_them_and_an_unknown_one_fits_no_row() {
    visit(&user(), &serve(&SITE), "cards", &[repository().join("crates/index/tests/card-names.json").as_str()]);
}

/// `windows.rs` runs those for Command Prompt.
#[test]
#[ignore = "suite: publish"]
fn the_commands_for_powershell_install_windows_requirements() {
    let shop = with_environment(user(), TORCH, true);
    files::symlink(shop.root.join("env"), shop.root.join("Zoë’s $env")).unwrap();
    let command = visit(&shop, &serve(&SITE), "commands", &["./Zoë’s $env/bin/python"])["PowerShell"].take();
    shop.write(
        "typed.ps1",
        format!("{}\nenv/bin/python -c 'import plain, winhelper'\n$LASTEXITCODE; $env:MODE", command.as_str().unwrap()),
    );
    let mut powershell = shop.command(lab("publish").join("powershell/bin/pwsh").as_str());
    powershell.env("POWERSHELL_TELEMETRY_OPTOUT", "1").env("POWERSHELL_UPDATECHECK", "Off");
    let said = output(powershell.args(["-NoProfile", "-File", "typed.ps1"]));
    assert!(said.ends_with("\n0\nit's $on"), "{said}");
}

#[test]
#[ignore = "suite: publish"]
fn a_wheel_can_be_checked_and_rebuilt_from_what_the_page_gives() {
    let shop = with_environment(with_sdk(user()), "2.13.0+rocm7.2", false);
    let seen = visit(&shop, &serve(&SITE), "rebuild", &[]);
    let manifest = manifest_in(&SITE.join("index"));
    let entry = manifest["wheels"].as_array().unwrap().iter().find(|entry| entry["name"] == "public").unwrap();
    assert!(seen["facts"].as_str().unwrap().contains(entry["sha256"].as_str().unwrap()), "{seen}");
    assert!(seen["command"].as_str().unwrap().contains(" --key "), "{seen}");
    assert!(run_in_sh(&shop, &seen["command"]).starts_with("identical"));
}

#[test]
#[ignore = "suite: publish"]
fn a_phone_shows_each_rows_gpu_and_python() {
    visit(&user(), &serve(&SITE), "phone", &[]);
}

#[test]
#[ignore = "suite: publish"]
fn copied_resets_and_a_refused_clipboard_says_so() {
    visit(&user(), &serve(&SITE), "copy", &[]);
}

/// A shop whose index is the site's, with other entries.
fn with_entries(edit: impl FnOnce(&mut Vec<Value>)) -> Shop {
    let (shop, mut manifest) = (user(), manifest_in(&SITE.join("index")));
    edit(manifest["wheels"].as_array_mut().unwrap());
    let change_nothing = format!("--to index --unyank {}", manifest["wheels"][0]["file"].as_str().unwrap());
    statuses(shop.write("index/manifest.json", manifest.to_string()), &change_nothing);
    shop
}

#[test]
#[ignore = "suite: publish"]
fn markup_stays_text_a_need_follows_the_visitors_python_and_the_manifest_has_its_schema() {
    // Each wheel was built with another for Python 3.11, and the visitor has 3.12.
    let file = |minor| format!("zed-1-cp3{minor}-none-any.whl");
    let shop = with_entries(|wheels| {
        let mut needed = wheels[0].clone();
        wheels.iter_mut().for_each(|wheel| wheel["needs"] = json!([file(11)]));
        for minor in [11, 12] {
            (needed["name"], needed["file"], needed["url"]) = (json!("zed"), json!(file(minor)), json!(file(minor)));
            needed["pythons"] = json!([format!("3.{minor}")]);
            wheels.push(needed.clone());
        }
    });
    let seen = visit(&shop, &serve(&shop.root), "markup", &[SHARED.join("index-page.png").as_str()]);
    let command = seen["command"].to_string();
    assert_eq!(seen["summary"], MARKUP);
    assert!(command.contains(&file(12)) && !command.contains(&file(11)), "{command}");

    let validate = "import json, jsonschema; load = lambda name: json.load(open(f'index/{name}.json'))\n\
        check = jsonschema.Draft202012Validator(load('manifest.schema')); manifest = load('manifest'); check.validate(manifest)\n\
        del manifest['wheels'][0]['sha256']; assert not check.is_valid(manifest)";
    output(shop.command(lab("publish").join("tools/bin/python").as_str()).args(["-c", validate]));
    assert_eq!(names_in(&shop.root.join("index/keys")).len(), 1, "a publish without a key keeps it");
}

#[test]
#[ignore = "suite: publish"]
fn five_thousand_wheels_make_a_small_page() {
    let shop = with_entries(|wheels| {
        let model =
            wheels.iter().find(|wheel| wheel["file"].as_str().unwrap().contains("2.14.1.gfx120x")).unwrap().clone();
        let wheel = |number: usize| {
            let (name, minor) = (format!("package-{}", number / 100), 10 + number % 4);
            let version = format!("1.{}+rocm.7.2.torch.2.14.1.gfx120x.rev.1", number / 4 % 25);
            let file = format!("{}-{version}-cp3{minor}-cp3{minor}-manylinux_2_28_x86_64.whl", name.replace('-', "_"));
            let digest = spokeshave_digest::Sha256::of(&file);
            let mut wheel = model.clone();
            wheel["url"] = json!(format!("files/{}/{}", digest.short(16), file.replace('+', "%2B")));
            (wheel["name"], wheel["version"], wheel["file"], wheel["sha256"]) =
                (json!(name), json!(version), json!(file), json!(digest));
            (wheel["pythons"], wheel["cell"]) = (json!([format!("3.{minor}")]), json!(format!("linux-cp3{minor}")));
            wheel
        };
        *wheels = (0..5000).map(wheel).collect();
    });
    let bytes = shop.root.join("index/index.html").metadata().unwrap().len();
    let seen = visit(&shop, &serve(&shop.root), "size", &[]);
    assert!(bytes < 1_000_000 && seen["elements"].as_u64().unwrap() < 5000, "{bytes} bytes, {seen}");
    assert!(
        seen["command"].to_string().contains("package_49-1.24%2Brocm.7.2.torch.2.14.1.gfx120x.rev.1-cp312"),
        "{seen}"
    );
}
