//! HIP kernels in the cache.

use super::{assert_uncached_is_alike, misses};
use crate::{hip::with_sdk, support::Shop};

/// The host's pass, and the other target's, never see the header.
pub(super) fn kernel(start: &str, condition: &str) -> String {
    format!(
        "{start}\n#if {condition}\n#include \"device_only.h\"\n#else\n#define FACTOR 1\n#endif\n\
         __global__ void NAME(float *values) {{ values[threadIdx.x] *= FACTOR; }}\n"
    )
}

#[test]
#[ignore = "suite: hip"]
fn a_header_that_only_one_target_includes_is_noticed() {
    let recipe = r#"
        package = { name = "pair", version = "1.0" }
        source.path = "hip-pair"
        matrix = { python = "PYTHON", gfx = [["gfx1100", "gfx1201"]] }
        build = { toolchain = "rocm-system", method = "setup.py", env = { FIRST = "-O1", SECOND = "-O1" } }
    "#;
    let shop = with_sdk(Shop::new());
    shop.project("hip-pair").recipe("pair", recipe);
    shop.write("hip-pair/kernel.hip", kernel("#include <hip/hip_runtime.h>", "defined(__gfx1100__)"));
    let first = shop.write("hip-pair/device_only.h", "#define FACTOR 2\n").build("--recipe pair");

    let untouched = shop.write("hip-pair/pair/__init__.py", "# Only Python.\n").build("--recipe pair");
    assert_eq!((&first[0]["compiles"]["run"], &untouched[0]["compiles"]["cached"]), (&2.into(), &2.into()));

    let changed = shop.write("hip-pair/device_only.h", "#define FACTOR 3\n").build("--recipe pair");
    assert_eq!(misses(&changed[0]), ["kernel.hip: `device_only.h` changed"; 2]);
    assert_uncached_is_alike(&shop, "--recipe pair", &changed);
}
