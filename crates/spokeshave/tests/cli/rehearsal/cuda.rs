//! `sage2-cuda`, with real nvcc and a stand-in torch.

use std::{fs, process::Command};

use super::{
    index::Pages,
    stage::{assert_passed, conditions, lock_of, locked_file, requirements, stage},
};
use crate::{
    everyday::fixtures::text_in,
    support::{lab, member, output, wheel_of},
};

#[test]
#[ignore = "suite: cuda"]
fn each_module_of_sage2_cuda_holds_its_own_targets() {
    let shop = stage(&["sage2-cuda"], "/whl/cu130/", Pages::WithHashes, &["pytorch"]);
    let cell = &shop.build("--recipe sage2-cuda")[0];
    assert!(wheel_of(cell).file_name().unwrap().starts_with("spokeshave_sageattention-2.2.0-cp312-cp312-manylinux"));

    let extract = |name: &str| {
        let module = shop.top.join(name);
        fs::write(&module, member(wheel_of(cell), &format!("/{name}.cpython-312-x86_64-linux-gnu.so"))).unwrap();
        module
    };
    for (name, expected) in [
        ("_fused", "80 86 89 90a 120"),
        ("_qattn_sm80", "80 86 89 90a 120"),
        ("_qattn_sm89", "89 90a 120"),
        ("_qattn_sm90", "90a"),
    ] {
        let listing = output(Command::new(lab("cuda").join("cuobjdump")).arg("--list-elf").arg(extract(name)));
        let found: Vec<&str> =
            listing.lines().filter_map(|line| line.rsplit_once("sm_")?.1.strip_suffix(".cubin")).collect();
        assert_eq!(found.join(" "), expected, "{name}");
    }
    assert!(output(Command::new("readelf").arg("-d").arg(extract("_qattn_sm90"))).contains("[libcuda.so.1]"));

    assert_eq!(
        requirements(cell),
        ["triton; sys_platform == 'linux'", "triton-windows; sys_platform == 'win32'", "torch==2.13.0"]
    );
    assert!(text_in(cell, "/LICENSE").contains("stand-in"));
    assert!(conditions(cell)["checks"].to_string().contains("NOTICE"));
    assert_passed(cell, &["members", "imports"]);

    shop.run("lock --recipe sage2-cuda").succeeds();
    let windows = lock_of(&shop, "sage2-cuda", "windows");
    assert_eq!(windows.torch().unwrap().to_string(), "2.13.0+cu130");
    assert!(locked_file(&windows, "nvidia-cuda-nvcc").unwrap().ends_with("win_amd64.whl"));
    assert!(locked_file(&windows, "triton-windows").is_some());
}
