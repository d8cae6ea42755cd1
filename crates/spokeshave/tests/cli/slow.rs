//! Real kernels, at several minutes a cell.

use crate::{
    cuda::listed_targets,
    hip::bundled_targets,
    rehearsal::stage::conditions,
    reproduce::{outcome, stranger_with},
    rocm::{torch, with_wheels},
    support::{Shop, member, repository, wheel_of},
};

#[test]
#[ignore = "suite: slow"]
fn causal_conv1d_holds_one_target_of_its_nine_and_is_reproduced_from_fresh_downloads() {
    let shop = Shop::new();
    let cells = shop.build("--recipe causal-conv1d --locked --sandbox bubblewrap");
    assert_eq!(cells.iter().map(listed_targets).collect::<Vec<_>>(), [["sm_90.cubin"]; 3]);
    let (stranger, name) = stranger_with(&cells[0]);
    assert_eq!(outcome(&stranger.run(&format!("reproduce --json --sandbox none {name}"))), "0 identical");
}

#[test]
#[ignore = "suite: slow"]
fn causal_conv1d_is_built_for_gfx1201_by_the_real_hipcc_and_reproduced_from_fresh_downloads() {
    let (shop, shipped) = (with_wheels(Shop::new()), |name| std::fs::read_to_string(repository().join(name)).unwrap());
    let matrix = "recipes/catalogue/rocm-torch.toml";
    shop.write(matrix, shipped(matrix).replace("2.13.0+rocm10.0.0", &torch()));
    let cell = &shop.build("--recipe causal-conv1d-rocm --gfx gfx1201 --sandbox bubblewrap")[0];
    assert_eq!(bundled_targets(&member(wheel_of(cell), ".so")), ["gfx1201"]);
    let (stranger, name) = stranger_with(cell);
    let empty_store = stranger.home.clone();
    let run = with_wheels(stranger).with_store(empty_store).run(&format!("reproduce --json --sandbox landlock {name}"));
    assert_eq!(outcome(&run), "0 identical");
}

#[test]
#[ignore = "suite: slow"]
fn a_torch_extension_is_built_with_cuda_12_8_and_reproduced_from_fresh_downloads() {
    let recipe = r#"
        package = { name = "cuda-torch", version = "1.0" }
        source.path = "cuda-torch"
        matrix = { python = "PYTHON", torch = "2.10.0", sm = [["61", "90"]] }
        build = { toolchain = "cuda", host = "manylinux", method = "setup.py", env.FORCE_BUILD = "TRUE" }
        verify.imports = "cuda_torch"
    "#;
    let shop = Shop::new();
    // nvcc names what is in a file of templates alone after its process id. `-lineinfo` records headers' times.
    let templates = "#include <c10/util/Half.h>\n\
        namespace { template <typename T> __global__ void clear(T *all) { *all = c10::Half(__shfl_sync(~0, *all, 1)); } }\n\
        template <typename T> void launch(T *values) { clear<<<1, 1>>>(values); }\ntemplate void launch<float>(float *);";
    let cell = &shop
        .project("cuda-torch")
        .write("cuda-torch/fill.cu", templates)
        .recipe("old", recipe)
        .build("--recipe old --sandbox bubblewrap")[0];
    assert_eq!(listed_targets(cell), ["sm_61.cubin", "sm_90.cubin"]);
    assert_eq!(crate::cache::misses(cell), ["fill.cu: first compile", "module.cpp: first compile"]);
    let tools = &conditions(cell)["tools"];
    let is_nvcc = |tool: &serde_json::Value| tool["name"] == "nvcc" && tool["version"].to_string().contains("12.8.");
    assert!(tools.as_array().unwrap().iter().any(is_nvcc), "{tools:#}");

    let (stranger, name) = stranger_with(cell);
    let run = stranger
        .project("cuda-torch")
        .write("cuda-torch/fill.cu", templates)
        .run(&format!("reproduce --json --sandbox none {name}"));
    assert_eq!(outcome(&run), "0 identical");
}
