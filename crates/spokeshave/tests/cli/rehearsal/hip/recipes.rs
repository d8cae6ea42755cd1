//! Each ROCm recipe: a Linux cell is built, and the Windows cells are locked.

use std::{fs, process::Command};

use serde_json::json;

use super::on_stable;
use crate::{
    everyday::fixtures::{names_in, read, record_of},
    hip::bundled_targets,
    rehearsal::stage::{assert_passed, edit, lock_of, locked_file, requirements},
    support::{Shop, member, output, wheel_of},
};

const TORCH: &str = "torch==2.13.0+rocm10.0.0";
const MODULE: &str = "cpython-312-x86_64-linux-gnu.so";

fn assert_windows_locks(shop: &Shop, recipe: &str, packages: &[&str]) {
    shop.run(&format!("lock --recipe {recipe}")).succeeds();
    let lock = lock_of(shop, recipe, "windows");
    assert_eq!(locked_file(&lock, "rocm-sdk-devel").unwrap(), "rocm_sdk_devel-10.0.0-py3-none-win_amd64.whl");
    assert_eq!(locked_file(&lock, "triton"), None);
    for package in packages {
        assert!(locked_file(&lock, package).is_some(), "{package}");
    }
}

#[test]
#[ignore = "suite: hip"]
fn sage2_gfx12_pins_itself_and_holds_both_targets_whatever_sdk_the_system_has() {
    let shop = on_stable(&["sage2-gfx12"]);
    let system = shop.top.join("a system SDK");
    let shop = ["HIP_PATH", "ROCM_PATH", "ROCM_HOME", "HIP_CLANG_PATH", "HIP_DEVICE_LIB_PATH"]
        .iter()
        .fold(shop.env("GPU_ARCHS", "gfx1100"), |shop, name| shop.env(name, system.as_str()));
    shop.run("build --recipe sage2-gfx12 --locked").fails(2, &["tree-sha256"]);

    let cell = &shop.build("--recipe sage2-gfx12")[0];
    assert!(
        read(&shop, "recipes/sage2-gfx12.toml").contains(record_of(cell)["source"]["tree-sha256"].as_str().unwrap())
    );
    let lock = lock_of(&shop, "sage2-gfx12", "linux");
    for package in ["rocm-sdk-device-gfx1200", "rocm-sdk-device-gfx1201", "amd-torch-device-gfx1201"] {
        assert!(locked_file(&lock, package).is_some(), "{package}");
    }
    assert!(locked_file(&lock, "triton").unwrap().contains("+stand.in"), "Triton must be the one that torch pins");

    assert!(wheel_of(cell).as_str().contains("/sageattention-2.2.0+rocm.10.0.0.torch.2.13.0.gfx120x.rev.1-cp312-"));
    for name in ["_qattn_gfx12_native", "_fused"] {
        assert_eq!(bundled_targets(&member(wheel_of(cell), &format!("{name}.{MODULE}"))), ["gfx1200", "gfx1201"]);
    }
    assert_eq!(
        requirements(cell),
        ["triton; sys_platform == 'linux'", "triton-windows; sys_platform == 'win32'", TORCH]
    );
    assert_passed(cell, &["members", "imports"]);

    let again = &shop.build("--recipe sage2-gfx12 --locked --no-cache --sandbox none")[0];
    assert_eq!([&again["status"], &again["sha256"]], [&json!("built"), &cell["sha256"]]);
    assert_windows_locks(&shop, "sage2-gfx12", &["triton-windows"]);
}

#[test]
#[ignore = "suite: hip"]
fn sage2_gfx12_without_its_native_module_is_refused() {
    let shop = on_stable(&["sage2-gfx12"]);
    edit(&shop, "sage2-gfx12", r#"GPU_ARCHS = "{gfx}""#, r#"GPU_ARCHS = "gfx1100""#);
    shop.run("build --recipe sage2-gfx12").fails(1, &["_qattn_gfx12_native"]);
    assert!(names_in(&shop.root.join("dist")).is_empty());
}

#[test]
#[ignore = "suite: hip"]
fn flash_attn_ck_is_compiled_from_one_submodule() {
    let shop = on_stable(&["flash-attn-ck"]);
    let cell = &shop.build("--recipe flash-attn-ck --gfx gfx1100")[0];
    assert_eq!(bundled_targets(&member(wheel_of(cell), MODULE)), ["gfx1100", "gfx1101", "gfx1102"]);
    let record = record_of(cell);
    assert_eq!(
        record["source"]["submodules"].as_object().unwrap().keys().collect::<Vec<_>>(),
        ["csrc/composable_kernel"]
    );
    assert_eq!(requirements(cell), ["einops", TORCH]);
    assert_passed(cell, &["members", "imports"]);
    assert_windows_locks(&shop, "flash-attn-ck", &["einops"]);
}

#[test]
#[ignore = "suite: hip"]
fn flash_attn_triton_takes_the_aiter_recipes_wheel() {
    let shop = on_stable(&["flash-attn-triton", "aiter"]);
    let cells = shop.build("--recipe flash-attn-triton --gfx gfx1201");
    let cell = cells.last().unwrap();
    assert!(wheel_of(cell).as_str().ends_with(".gfx120x.triton.rev.1-py3-none-any.whl"));
    let required = requirements(cell);
    for requirement in ["amd-aiter==0.1.1.dev1+g9bab8388c.rev.1", "triton>=3.6.0", TORCH] {
        assert!(required.contains(&requirement.to_owned()), "{required:?}");
    }
    assert_eq!(record_of(cell)["runtime-env"]["FLASH_ATTENTION_TRITON_AMD_ENABLE"], "TRUE");
    assert_passed(cell, &["members", "imports"]);

    let aiter = &shop.build("--recipe aiter --locked")[0];
    assert_eq!(aiter["status"], "cached");
    assert_passed(aiter, &["members"]);
    assert_windows_locks(&shop, "flash-attn-triton", &["triton-windows"]);
    assert_eq!(locked_file(&lock_of(&shop, "aiter", "windows"), "triton"), None);
}

#[test]
#[ignore = "suite: hip"]
fn bitsandbytes_names_its_library_after_hips_version() {
    let shop = on_stable(&["bitsandbytes-rocm"]);
    let run = shop.run("build --json --recipe bitsandbytes-rocm --gfx gfx1151");
    let cell = &run.cells()[0];
    // CMake calls clang by its full path, and ninja tells the total.
    assert!(run.stderr.contains(".hip for gfx1150"), "{}", run.stderr);
    let has_total = |line: &str| line.split_once("] compiled").is_some_and(|(count, _)| count.contains('/'));
    assert!(run.stderr.lines().any(has_total), "{}", run.stderr);
    // The bundle is compressed, so LLVM's own tools are the judge.
    let (library, bundle) = (shop.top.join("library.so"), shop.top.join("bundle"));
    fs::write(&library, member(wheel_of(cell), "/libbitsandbytes_rocm715.so")).unwrap();
    output(Command::new("llvm-objcopy-19").arg(format!("--dump-section=.hip_fatbin={bundle}")).arg(library));
    let listed = output(Command::new("clang-offload-bundler-19").args(["--list", "--type=o", "--input"]).arg(bundle));
    assert_eq!(bundled_targets(listed.as_bytes()), ["gfx1150", "gfx1151"]);
    assert_passed(cell, &["members", "imports"]);
    assert_windows_locks(&shop, "bitsandbytes-rocm", &["cmake", "ninja"]);

    edit(&shop, "bitsandbytes-rocm", r#""-DROCM_VERSION={hip-digits}","#, "");
    shop.run("build --recipe bitsandbytes-rocm --gfx gfx1151").fails(1, &["libbitsandbytes_rocm715"]);
}
