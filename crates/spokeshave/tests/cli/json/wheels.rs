//! The commands that take a finished wheel.

use std::fs;

use serde_json::Value;

use super::{shop_with_released, snapshot, snapshot_edited};
use crate::everyday::fixtures::{PLAIN, shop_with};

const PURE: &str = "wheels/words-1.0+rev.1-py3-none-any.whl";
const HIP: &str = "wheels/kernels_hip-1.0+gfx120x.rev.1-py3-none-manylinux_2_5_x86_64.whl";
const CUDA: &str = "wheels/kernels_cuda-1.0+sm80.90.rev.1-cp311-cp311-manylinux_2_17_x86_64.whl";
const BUILT: &str = "dist/plain-1.0+rev.1-py3-none-any.whl";

#[test]
fn released_wheels() {
    let shop = shop_with_released("0.1.0", "wheels");
    snapshot(&shop, "pure", &format!("inspect {PURE}"));
    snapshot(&shop, "hip", &format!("inspect {HIP} --gpu gfx1201"));
    snapshot(&shop, "cuda", &format!("inspect {CUDA}"));
    snapshot(&shop, "error", "inspect absent.whl");
    snapshot(&shop, "signed", &format!("verify {PURE} --key test-only.pub"));
    snapshot(&shop, "identical", &format!("diff {PURE} {PURE}"));
    fs::copy(shop.root.join(format!("{HIP}.provenance.json")), shop.root.join(format!("{PURE}.provenance.json")))
        .unwrap();
    let failed =
        |document: &mut Value| document["checks"].as_array_mut().unwrap().retain(|one| one["status"] == "failed");
    snapshot_edited(&shop, "failed", &format!("verify {PURE}"), failed);
}

#[test]
fn own_wheel() {
    let shop = shop_with("plain", PLAIN);
    shop.build("--recipe plain");
    snapshot(&shop, "pair", "keygen --out acme");
    snapshot(&shop, "wheel", &format!("sign {BUILT} --key acme.key"));
    snapshot(&shop, "recipe", &format!("verify {BUILT} --recipe plain"));
    snapshot(&shop, "identical", &format!("reproduce {BUILT} --out rebuilt"));
    // uv's wheel is vendored too, under a name that changes with its pin.
    let source = |document: &mut Value| {
        document["files"].as_object_mut().unwrap().retain(|_, name| name.as_str().unwrap().starts_with("plain"));
    };
    snapshot_edited(&shop, "wheel", &format!("vendor {BUILT} --out inputs"), source);
}

#[test]
fn native_difference() {
    let shop = shop_with("scripted", &PLAIN.replace("plain", "scripted").replace("\"none\"", "\"cc\""));
    shop.write("scripted/build.sh", "cc -shared -nostdlib -Wl,--build-id=none one.c -o out/one.so");
    for number in [1, 2] {
        shop.write("scripted/one.c", format!("int one = {number};\n"));
        let wheel = shop.build(&format!("--recipe scripted --out {number}")).remove(0)["wheel"].take();
        fs::copy(wheel.as_str().unwrap(), shop.root.join(format!("{number}/scripted-1.0-py3-none-any.whl"))).unwrap();
    }
    snapshot(&shop, "native", "diff 1/scripted-1.0-py3-none-any.whl 2/scripted-1.0-py3-none-any.whl");
}
