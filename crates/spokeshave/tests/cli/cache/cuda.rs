//! CUDA kernels in the cache.

use super::{assert_uncached_is_alike, hip::kernel, misses};
use crate::support::Shop;

#[test]
#[ignore = "suite: cuda"]
fn pythons_share_a_kernel_until_a_header_of_one_target_changes() {
    let recipe = r#"
        package = { name = "cuda-plain", version = "1.0" }
        source.path = "cuda-plain"
        matrix = { python = ["3.11", "3.12"], sm = [["80", "86", "90"]] }
        build.toolchain = "cuda"
    "#;
    let shop = Shop::new().env("UV_PYTHON_DOWNLOADS", "automatic");
    shop.project("cuda-plain").recipe("plain", recipe);
    shop.write("cuda-plain/scale.cu", kernel("", "__CUDA_ARCH__ == 860"));
    let first = shop.write("cuda-plain/device_only.h", "#define FACTOR 2\n").build("--recipe plain");
    assert_eq!(misses(&first[1]), ["module.cpp: Python's headers changed"]);

    let changed = shop.write("cuda-plain/device_only.h", "#define FACTOR 3\n").build("--recipe plain");
    assert_eq!((misses(&changed[0]), misses(&changed[1])), (vec!["scale.cu: `device_only.h` changed".into()], vec![]));
    assert_uncached_is_alike(&shop, "--recipe plain --python 3.12", &changed[1..]);
}
