//! The CUDA compiler: from NVIDIA's wheels in the cell's own environment, or from its conda prefix.

use camino::Utf8Path;
use spokeshave_host::files;
use spokeshave_recipe::{CellLock, Layout, Os, Rules, ToolKind};

use super::{conda_cuda, driver_stub, view::SdkView};
use crate::{
    build_env::BuildEnv,
    error::{Result, ToolchainError},
    listing::names_in,
};

pub(crate) fn activate(build: &mut BuildEnv, lock: &CellLock, layout: &Layout, rules: &Rules) -> Result<()> {
    let unusable = || {
        let cure = "run `spokeshave lock --upgrade`, with the built-in `toolchains/cuda.toml`";
        ToolchainError::mismatch("the locked packages hold no CUDA compiler", cure)
    };
    let nvcc = lock.nvcc().ok_or_else(unusable)?;
    let &[major, minor, ..] = nvcc.release() else { return Err(unusable()) };
    let is_from_conda = lock.package("nvidia-cuda-nvcc").is_none();
    let folder = match is_from_conda {
        true => conda_cuda::join(layout)?,
        false => format!("{}/{}/nvidia/cu{major}", Layout::ENV, Layout::site_packages(layout.os)),
    };
    let (outside, inside) = (layout.outside(&folder), layout.inside(&folder));
    if !outside.join("bin").join(layout.os.exe("nvcc")).is_file() {
        return Err(unusable());
    }
    build.runtime_version = Some(format!("{major}.{minor}"));
    build.values.set("sdk-version", format!("{major}.{minor}"));

    if layout.os == Os::Linux {
        add_linker_names(&outside)?;
        if rules.supplies_driver_stub {
            // CMake looks in `stubs`, as in NVIDIA's own toolkit, and a plain `-lcuda` in the folder above.
            driver_stub::write(&outside, &outside.join("lib/stubs/libcuda.so"))?;
            files::symlink("stubs/libcuda.so", outside.join("lib/libcuda.so"))?;
        }
    }
    let view = SdkView { outside: &outside, inside: &inside, compiler: "nvcc", kind: ToolKind::Nvcc };
    view.link(layout)?;
    // nvcc finds its settings only when it is called in the folder that really holds it.
    let home = if is_from_conda { layout.inside(Layout::PYTHON) } else { inside.clone() };
    SdkView { inside: &home, ..view }.add_compiler(build, layout)
}

/// The wheels hold `libcudart.so.13` only, but a linker looks for `libcudart.so`, and nvcc looks in `lib64`.
fn add_linker_names(sdk: &Utf8Path) -> Result<()> {
    let libraries = sdk.join("lib");
    for name in names_in(&libraries)? {
        let plain = name.split_once(".so.").map(|(stem, _)| libraries.join(format!("{stem}.so")));
        if let Some(plain) = plain.filter(|plain| !plain.exists()) {
            files::symlink(Utf8Path::new(&name), &plain)?;
        }
    }
    if !sdk.join("lib64").exists() {
        files::symlink(Utf8Path::new("lib"), sdk.join("lib64"))?;
    }
    Ok(())
}
