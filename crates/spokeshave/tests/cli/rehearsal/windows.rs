//! Toolchain `rocm` under Wine, where the stand-in `rocm-sdk` has no symlink privilege.

use serde_json::Value;

use super::{
    index::Pages,
    stage::{STABLE, assert_passed, conditions, requirements, stage},
};
use crate::{
    everyday::fixtures::record_of,
    hip::bundled_targets,
    support::{lab, member, wheel_of},
    windows::Wine,
};

/// The lab has no git.exe, so the Linux program puts each source into the store. The Windows one writes the locks.
fn on_stable(recipes: &[&str]) -> Wine {
    let shop = stage(recipes, STABLE, Pages::WithHashes, &["multi-arch", "--windows-lab", lab("windows").as_str()]);
    for recipe in recipes {
        shop.run(&format!("lock --recipe {recipe} --os windows")).succeeds();
    }
    for recipe in recipes {
        std::fs::remove_file(shop.root.join(format!("recipes/{recipe}.lock"))).unwrap();
    }
    Wine::new(shop)
}

fn targets_of(cell: &Value, module: &str) -> Vec<String> {
    bundled_targets(&member(wheel_of(cell), &format!("{module}.cp312-win_amd64.pyd")))
}

#[test]
#[ignore = "suite: windows"]
fn sage2_gfx12_holds_both_targets_whatever_sdk_the_system_has() {
    let wine = on_stable(&["sage2-gfx12"]).env("HIP_PATH", r"C:\Program Files\AMD\ROCm\6.2\");
    let cell = &wine.build("--recipe sage2-gfx12")[0];
    for module in ["_qattn_gfx12_native", "_fused"] {
        assert_eq!(targets_of(cell, module), ["gfx1200", "gfx1201"]);
    }
    assert_passed(cell, &["members", "imports"]);
    let tools = &conditions(cell)["tools"];
    let msvc = tools.as_array().unwrap().iter().find(|tool| tool["name"] == "msvc").unwrap();
    assert_eq!(msvc["version"], "14.44.35207", "the newer toolsets break HIP's headers");
}

#[test]
#[ignore = "suite: windows"]
fn flash_attn_ck_is_compiled() {
    let wine = on_stable(&["flash-attn-ck"]);
    let cell = &wine.build("--recipe flash-attn-ck --gfx gfx1151")[0];
    assert_eq!(targets_of(cell, "flash_attn_2_cuda"), ["gfx1150", "gfx1151"]);
    assert!(crate::cache::misses(cell).iter().all(|miss| miss.ends_with("first compile")), "{cell}");
    assert_passed(cell, &["members", "imports"]);
}

#[test]
#[ignore = "suite: windows"]
fn flash_attn_triton_takes_the_aiter_recipes_wheel() {
    let wine = on_stable(&["flash-attn-triton", "aiter"]);
    let cell = &wine.build("--recipe flash-attn-triton --gfx gfx1201").pop().unwrap();
    let required = requirements(cell);
    for requirement in ["amd-aiter==0.1.1.dev1+g9bab8388c.rev.1", "triton-windows>=3.6.0"] {
        assert!(required.contains(&requirement.to_owned()), "{required:?}");
    }
    assert_eq!(record_of(cell)["runtime-env"]["FLASH_ATTENTION_TRITON_AMD_ENABLE"], "TRUE");
    assert_passed(cell, &["members", "imports"]);
}
