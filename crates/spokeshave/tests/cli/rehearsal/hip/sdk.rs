//! The SDK's channels, and the faults that AMD's packages have had.

use serde_json::Value;

use super::{on_index, on_stable};
use crate::{
    everyday::fixtures::names_in,
    hip::bundled_targets,
    rehearsal::{
        index::Pages,
        stage::{STABLE, conditions, edit, lock_of, locked_file},
    },
    support::{Shop, member, wheel_of},
};

const RECIPE: &str = "sage2-gfx12";
const BUILD: &str = "build --recipe sage2-gfx12 --json";

fn with_fault(fault: &str) -> Shop {
    on_index(&[RECIPE], STABLE, Pages::WithHashes, &["multi-arch", "--fault", fault])
}

/// Builds on another channel, and returns the cell.
fn build_on(channel: &str, shop: &Shop, libraries: &str) -> Value {
    edit(shop, RECIPE, "[build]\n", &format!("[build]\nchannel = '{channel}'\n"));
    let cell = shop.run(BUILD).cells().remove(0);
    let module = member(wheel_of(&cell), "_native.cpython-312-x86_64-linux-gnu.so");
    assert_eq!(bundled_targets(&module), ["gfx1200", "gfx1201"]);
    assert!(locked_file(&lock_of(shop, RECIPE, "linux"), libraries).is_some());
    cell
}

#[test]
#[ignore = "suite: hip"]
fn a_flat_list_of_files_serves() {
    let shop = on_index(&[RECIPE], "/rocm/windows/rocm-rel-10.0.0/", Pages::Flat, &["flat"]);
    let cell = build_on("windows-files", &shop, "rocm-sdk-libraries");
    assert!(!conditions(&cell)["notes"].to_string().contains("headers"));
}

#[test]
#[ignore = "suite: hip"]
fn a_per_family_nightly_without_hashes_or_clang_headers_serves() {
    let args = ["per-family", "--fault", "no-clang-headers"];
    let shop = on_index(&[RECIPE], "/v2/gfx120X-all/", Pages::WithoutHashes, &args);
    let notes = conditions(&build_on("per-family", &shop, "rocm-sdk-libraries-gfx120x-all"))["notes"].to_string();
    assert!(notes.contains("lacks clang's headers, so those of its core package were used"), "{notes}");
}

#[test]
#[ignore = "suite: hip"]
fn a_truncated_sdk_is_refused_and_not_kept() {
    let shop = on_stable(&[RECIPE]);
    // Only a channel's variables reach `rocm-sdk`.
    let toolchain = std::fs::read_to_string(crate::support::repository().join("toolchains/rocm.toml")).unwrap();
    let header = "[channels.stable]\n";
    shop.write("toolchains/rocm.toml", toolchain.replace(header, &format!("{header}env.STAND_IN_NO_SYMLINKS = '1'\n")));
    shop.run(BUILD).fails(1, &["the ROCm SDK is incomplete", "include/hip/hip_runtime.h"]);
    let stored = shop.home.join("environments");
    assert!(names_in(&stored).iter().all(|name| !stored.join(name).join("e").exists()));
}

#[test]
#[ignore = "suite: hip"]
fn a_cuda_torch_is_refused() {
    with_fault("cuda-torch").run(BUILD).fails(1, &["torch `2.13.0+rocm10.0.0` is a CUDA build"]);

    // AMD's index lacks torch, and the user's has one of that series.
    let shop = with_fault("no-torch");
    shop.run(BUILD).fails(2, &["2.13.0+rocm10.0.0"]);
    edit(&shop, RECIPE, "2.13.0+rocm10.0.0", "2.13.*");
    shop.run(BUILD).fails(2, &["the index gave torch `2.13.0`"]);
    assert_eq!(names_in(&shop.root.join("recipes")), ["sage2-gfx12.toml"]);
}
