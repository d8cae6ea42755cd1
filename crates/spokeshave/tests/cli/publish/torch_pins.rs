//! `torch-pin`, from the label to the choice of a wheel. The torches are stand-ins.

use serde_json::json;

use super::{
    for_gpu, foreign::built_elsewhere, index_with, manifest_in, page, plain_shop, set_torch, statuses,
    with_environment, with_sdk,
};
use crate::{
    everyday::fixtures::{PLAIN, names_in, read},
    rehearsal::stage::requirements,
    reproduce::outcome,
    support::{Shop, wheel_of},
};

const BUILT_WITH: &str = "2.13.0+rocm7.2";

fn pinned(pin: &str) -> String {
    for_gpu(PLAIN).replace("[source]", &format!("rename = '{pin}'\ntorch-pin = '{pin}'\nrequires = 'helper'\n[source]"))
}

/// `index` has one package for each pin, named after it.
fn farm() -> (Shop, Vec<serde_json::Value>) {
    let shop = with_sdk(plain_shop());
    for pin in ["exact", "series", "stable"] {
        shop.recipe(pin, &pinned(pin));
    }
    let cells = index_with(BUILT_WITH).run(&shop, "build --json -r exact -r series -r stable").cells();
    statuses(&shop, "dist --to index");
    (shop, cells)
}

#[test]
fn labels_requirements_groups_and_select_follow_the_pin() {
    let (shop, cells) = farm();
    let manifest = manifest_in(&shop.root.join("index"));
    let seen = cells.iter().zip(manifest["wheels"].as_array().unwrap());
    let seen = seen.map(|(cell, entry)| json!([entry["version"], requirements(cell).pop(), entry["group"]]));
    assert_eq!(
        Vec::from_iter(seen),
        [
            json!(["1.0+rocm.7.2.torch.2.13.0.gfx1100.rev.1", "torch==2.13.0+rocm7.2", "rocm7.2-torch2.13.0-gfx1100"]),
            json!(["1.0+rocm.7.2.torch.2.13.gfx1100.rev.1", "torch==2.13.*", "rocm7.2-torch2.13-gfx1100"]),
            json!(["1.0+rocm.7.2.torch.2.13.stable.gfx1100.rev.1", "torch>=2.13", "rocm7.2-torch2.13.stable-gfx1100"]),
        ]
    );
    let packages = |torch: &str| names_in(&shop.root.join(format!("index/simple/for-rocm7.2-torch{torch}-gfx1100")));
    let served = |torch| {
        String::from_iter(packages(torch).iter().filter(|name| !name.contains('.')).map(|name| format!("{name} ")))
    };
    assert_eq!(["2.13.0", "2.13", "2.13.stable"].map(served), ["exact series stable ", "series stable ", "stable "]);
    let again = index_with(BUILT_WITH).run(&shop, &format!("reproduce --json {}", wheel_of(&cells[2])));
    assert_eq!(outcome(&again), "0 identical");

    let shop = with_environment(shop, BUILT_WITH, false);
    for (torch, hip, fitting) in [
        (BUILT_WITH, "'7.2.0'", "exact series stable"),
        ("2.13.1+rocm7.2", "'7.2.0'", "series stable"),
        ("2.13.1+rocm7.3", "'7.3.0'", "stable"),
        ("2.16.0+rocm7.2", "'7.2.0'", "stable"),
        ("2.16.0+rocm10.0.0", "'10.0.0'", ""),
        ("2.12.1+rocm7.2", "'7.2.0'", ""),
    ] {
        set_torch(&shop, torch, "None", hip);
        let fits =
            |name: &&str| shop.run(&format!("select {name} --index index --python env --gpu gfx1100")).code == Some(0);
        assert_eq!(
            Vec::from_iter(["exact", "series", "stable"].into_iter().filter(fits)).join(" "),
            fitting,
            "{torch}"
        );
    }
}

#[test]
fn a_newer_torch_in_the_matrix_is_no_work_where_a_published_wheel_serves_it() {
    let (shop, _) = farm();
    let torches = format!("['2.13.1+rocm7.2', '{BUILT_WITH}', '2.14.0+rocm7.2']");
    for (pin, missing) in [("exact", "2.13.1 2.14.0"), ("series", "2.14.0"), ("stable", "")] {
        shop.recipe(pin, &pinned(pin).replace(&format!("\"{BUILT_WITH}\""), &torches));
        let jobs = shop.run(&format!("matrix --format github --missing-from index --recipe {pin}")).succeeds().json();
        let torch =
            |job: &serde_json::Value| job["cells"][0].as_str().unwrap().split('-').nth(2).unwrap().replace("torch", "");
        assert_eq!(Vec::from_iter(jobs["include"].as_array().unwrap().iter().map(torch)).join(" "), missing, "{pin}");
    }
    let run = shop
        .recipe("series", &pinned("series").replace("2.13.0", "2.13.1"))
        .run("matrix --missing-from index -r series");
    assert!(run.json()["jobs"] == json!([]) && run.stderr.contains("serves its torch already"), "{}", run.stderr);
    assert_eq!(shop.run("plan --json --recipe stable --torch 2.14.0").cells()[0]["torch"], BUILT_WITH);
    let newer = "[[override]]\nwhen.torch = '>=2.14'\nenv.NEWER = '1'";
    let run =
        shop.write("recipes/stable.toml", read(&shop, "recipes/stable.toml") + newer).run("plan --json -r stable");
    assert_eq!(run.cells().len(), 2, "a cell with other overrides has a wheel of its own");
}

#[test]
fn a_pin_that_the_torch_cannot_keep_is_refused() {
    let shop = plain_shop();
    for (pin, torch, phrase) in [
        ("stable", "2.8.0+rocm6.4", "2.9"),
        ("series", "2.15.0.dev20261201+rocm7.2", "pre-release"),
        ("seires", BUILT_WITH, "series"),
    ] {
        shop.recipe("plain", &pinned(pin).replace(BUILT_WITH, torch))
            .run("check")
            .fails(2, &["recipes/plain.toml", phrase]);
    }
}

#[test]
#[ignore = "suite: publish"]
fn the_page_offers_what_select_would_and_marks_a_foreign_wheel() {
    let (shop, _) = farm();
    built_elsewhere(
        &shop,
        "other-1.0-py3-none-any.whl",
        "edit('METADATA', b'Name', b'Requires-Dist: torch==2.13.1\\nName')",
    );
    statuses(&shop, "../repacked --to index --foreign");
    let torches = ["2.13.1+rocm7.2", "2.16.0+rocm7.2", "2.12.1+rocm7.2"];
    let seen = page::visit(&shop, &page::serve(&shop.root), "pins", &torches);
    let offered = |torch: &str| {
        json!([Vec::from_iter(seen[torch]["commands"].as_object().unwrap().keys()), seen[torch]["index"]])
    };
    assert_eq!(
        torches.map(offered),
        [
            json!([["other", "series", "stable"], "for-rocm7.2-torch2.13-gfx1100"]),
            json!([["stable"], "for-rocm7.2-torch2.13.stable-gfx1100"]),
            json!([[], null]),
        ]
    );
    let command = seen[torches[1]]["commands"]["stable"].as_str().unwrap();
    assert!(command.contains("torch==2.16.0"), "pip must keep the visitor's own torch: {command}");
}
