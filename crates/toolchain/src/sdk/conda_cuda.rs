//! CUDA 12: nvcc from conda-forge, joined with the libraries of NVIDIA's wheels into one toolkit.

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::files;
use spokeshave_recipe::{CellLock, Layout};

use crate::{error::Result, listing::names_in};

/// The folder of a conda prefix that nvcc takes headers and libraries from.
const TARGET: &str = "targets/x86_64-linux";
/// The folder of the runtime's wheel, below `nvidia`. Each library of CUDA 12 has a folder of its own there.
pub(super) const RUNTIME: &str = "cuda_runtime";
const PROGRAMS: [&str; 6] = ["bin2c", "crt", "cudafe++", "fatbinary", "nvlink", "ptxas"];

/// Holds nvcc to the release of the locked runtime, which torch decides.
pub(crate) fn version_spec(lock: &CellLock) -> Option<String> {
    let &[major, minor, ..] = lock.package("nvidia-cuda-runtime-cu12")?.version.release() else { return None };
    Some(format!("cuda-version={major}.{minor}"))
}

/// Makes [`TARGET`] in the build's clone of the prefix a whole toolkit, and returns it, from the build's root.
pub(super) fn join(layout: &Layout) -> Result<String> {
    let toolkit = format!("{}/{TARGET}", Layout::PYTHON);
    let wheels = format!("{}/{}/nvidia", Layout::ENV, Layout::site_packages(layout.os));
    let link = |target: Utf8PathBuf, name: &str| match layout.outside(&format!("{toolkit}/{name}")) {
        taken if taken.symlink_metadata().is_ok() => Ok(()),
        free => files::symlink(target, free),
    };
    for library in names_in(&layout.outside(&wheels))? {
        for folder in ["include", "lib"] {
            let source = format!("{wheels}/{library}/{folder}");
            for name in
                names_in(&layout.outside(&source)).unwrap_or_default().iter().filter(|name| !name.starts_with("__"))
            {
                link(layout.inside(&source).join(name), &format!("{folder}/{name}"))?;
            }
        }
    }
    PROGRAMS.iter().try_for_each(|name| link(Utf8Path::new("../../../bin").join(name), &format!("bin/{name}")))?;
    Ok(toolkit)
}
