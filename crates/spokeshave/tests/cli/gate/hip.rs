//! The gate and the preflight, with a real HIP compiler. The shim is off, so the project's own mistakes get through.

use super::{assert_caught, on_wheel, repack, strings, with_status};
use crate::{
    everyday::fixtures::names_in,
    hip::with_sdk,
    support::{Shop, provenance_of, wheel_of},
};

const BOTH: &str = "--offload-arch=gfx1200 --offload-arch=gfx1201";

fn pair(gfx: &str, env: &str) -> Shop {
    let shop = with_sdk(Shop::new());
    let recipe = format!(
        r#"
        package = {{ name = "pair", version = "1.0" }}
        source.path = "hip-pair"
        matrix = {{ python = "PYTHON", gfx = "{gfx}" }}
        build = {{ toolchain = "rocm-system", method = "setup.py", shim = false, env = {{ {env} }} }}
        verify.gpu-test = "test.py"
        "#
    );
    shop.project("hip-pair").recipe("pair", &recipe).write("recipes/test.py", "raise SystemExit(1)");
    shop
}

#[test]
#[ignore = "suite: hip"]
fn one_translation_unit_without_a_target_is_refused() {
    let shop = pair("gfx120X", &format!("FIRST = '{BOTH}', SECOND = '--offload-arch=gfx1201 --offload-compress'"));
    shop.run("build --recipe pair")
        .fails(1, &["holds gfx1201 in 1 of 2 translation units, not gfx1200, gfx1201", "no module runs on it"]);
    assert_eq!(names_in(&shop.root.join("dist")), [""; 0]);

    let kept = shop.home.join("logs/pair");
    let refused = kept.join(names_in(&kept).iter().find(|name| name.ends_with(".whl")).unwrap());
    let runs = |gpu| {
        let run = on_wheel(&shop, &format!("inspect --json --gpu {gpu}"), &refused);
        format!("{} {:?}", run.json()["gpu"]["runs"], run.code.unwrap())
    };
    assert_eq!(
        ["gfx1201", "gfx1200", "gfx1100", "sm_89"].map(runs),
        [r#""yes" 0"#, r#""partly" 0"#, r#""no" 1"#, r#""no" 1"#]
    );
}

#[test]
#[ignore = "suite: hip"]
fn a_target_too_many_and_a_pure_wheel_are_refused() {
    let shop = pair("gfx1201", &format!("FIRST = '{BOTH}', SECOND = '{BOTH}'"));
    shop.run("build --recipe pair").fails(1, &["holds gfx1200, gfx1201 in 2 of 2 translation units, not gfx1201"]);
    pair("gfx1201", "").run("build --recipe pair").fails(1, &["the cell is for gfx1201, but the wheel is pure Python"]);
}

#[test]
#[ignore = "suite: hip"]
fn code_under_another_targets_name_is_caught_and_a_damaged_bundle_is_an_error() {
    let shop = pair("gfx1201", "FIRST = '--offload-arch=gfx1201', SECOND = '--offload-arch=gfx1201'");
    let cells = shop.build("--recipe pair");
    let checks = &provenance_of(&cells[0])["predicate"]["buildDefinition"]["internalParameters"]["checks"];
    assert_eq!(with_status(checks, "passed")["gpu-targets"], "gfx1201 in 2 translation units");
    assert!(with_status(checks, "not-run").contains_key("gpu-test"));
    let (good, name) = (wheel_of(&cells[0]), wheel_of(&cells[0]).file_name().unwrap());

    let misnamed = repack(
        &shop,
        good,
        name,
        "edit('.so', b'hipv4-amdgcn-amd-amdhsa--gfx1201', b'hipv4-amdgcn-amd-amdhsa--gfx1200')",
    );
    assert_caught(
        &on_wheel(&shop, "verify --json", &misnamed),
        "gpu-targets",
        "its gfx1200 entry holds code for gfx1201",
    );
    let damaged = repack(&shop, good, name, "edit('.so', b'__CLANG_OFFLOAD', b'__CLANG_MANGLED')");
    on_wheel(&shop, "inspect", &damaged).fails(1, &["libpair.so", "offload bundle at offset 0 is unreadable"]);

    // What ROCm's kpack does to a module: the wrappers get another magic number.
    let kpack = repack(&shop, good, name, "edit('.so', b'FPIH\\1\\0\\0\\0', b'HIPK\\1\\0\\0\\0')");
    let found = on_wheel(&shop, "inspect --json --gpu gfx1201", &kpack).json();
    assert_eq!((&found["modules"][0]["kpack"], &found["gpu"]["runs"]), (&true.into(), &"unknown".into()));
    assert_eq!(strings(&found["modules"][0]["gpu_targets"]), [""; 0]);
}

#[test]
#[ignore = "suite: hip"]
fn the_preflight_stops_a_target_that_the_compiler_does_not_know() {
    let shop = pair("gfx950", "");
    let run = shop.run("build --recipe pair");
    run.fails(3, &["cannot compile and link a small test file", "gfx950", "does not know the target"]);
    assert!(!run.stderr.contains("running the build"));
    let doctor = shop.run("doctor --json --recipe pair");
    let checks = &doctor.json()["sections"][1]["checks"];
    assert_eq!(
        (doctor.code, Vec::from_iter(with_status(checks, "failed").into_keys())),
        (Some(3), vec!["preflight".to_owned()])
    );
    assert!(with_status(checks, "passed")["hip-clang"].contains("clang version 19"));
}

#[test]
#[ignore = "suite: hip"]
fn headers_that_are_missing_or_do_not_compile_are_the_machines_fault() {
    let shop = pair("gfx1201", "FIRST = '--offload-arch=gfx1201'");
    let sdk = shop.top.join("sdk");
    spokeshave_host::files::copy_tree(crate::support::lab("hip").join("rocm"), &sdk).unwrap();
    let shop = shop.env("ROCM_PATH", sdk.as_str());
    for (text, is_early) in [("#include <absent.h>", true), ("not C++;", false)] {
        std::fs::write(sdk.join("include/hip/hip_runtime.h"), text).unwrap();
        let run = shop.run("build --recipe pair");
        run.fails(3, &["cannot compile and link a small test file", "hip_runtime.h"]);
        assert_eq!(!run.stderr.contains("running the build"), is_early, "{}", run.stderr);
    }
}
