//! An installed conda prefix as a cell's compiler.

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::files;
use spokeshave_recipe::{CondaPackage, Identity, Layout, Rules};

use super::{
    channel,
    install::CondaPrefixes,
    packages::{GCC, TRIPLE, gcc_folder, locked},
};
use crate::{
    build_env::BuildEnv,
    compiler::{gcc::Gcc, native_tuning},
    error::Result,
};

/// Each identity's name, and the package that supplies it.
const TOOLS: [(&str, &str); 4] =
    [("cc", GCC), ("c++", "gxx_impl_linux-64"), ("ld", "ld_impl_linux-64"), ("libc", "sysroot_linux-64")];
/// Only a prefix for CUDA 12 has it.
const NVCC: (&str, &str) = ("nvcc", "cuda-nvcc-tools");

/// The locked packages, installed in the store.
#[derive(Debug, Clone)]
pub(crate) struct Prefix {
    stored: Utf8PathBuf,
    gcc_folder: String,
    pub(crate) identities: Vec<Identity>,
}

impl Prefix {
    pub(crate) fn find(prefixes: &CondaPrefixes, packages: &[CondaPackage], rules: &Rules) -> Result<Self> {
        let identity = |(name, package): (&str, &str)| {
            let CondaPackage { version, file, sha256, .. } = locked(packages, package)?;
            Ok(Identity::new(name, version, &format!("{} {file}", channel::NAME), Some(sha256.clone())))
        };
        let nvcc = Some(NVCC).filter(|(_, package)| locked(packages, package).is_ok());
        let identities = TOOLS.into_iter().chain(nvcc).map(identity).collect::<Result<_>>()?;
        Ok(Self { stored: prefixes.get(packages, rules)?, gcc_folder: gcc_folder(packages)?, identities })
    }

    /// Clones the prefix into the build folder. gcc would resolve a symlink, and record the store's path.
    pub(crate) fn activate(&self, build: &mut BuildEnv, layout: &Layout, rules: &Rules) -> Result<()> {
        build.large_files.extend(files::copy_tree_but_large_files(&self.stored, &layout.outside(Layout::PYTHON))?);
        if rules.shims_every_compiler_name {
            native_tuning::add_to_specs(&layout.outside(Layout::PYTHON).join(&self.gcc_folder).join("specs"), rules)?;
        }
        let prefix = layout.inside(Layout::PYTHON);
        let (programs, sysroot) = (prefix.join(TRIPLE).join("bin"), prefix.join(TRIPLE).join("sysroot"));
        // This also puts binutils on PATH, under their plain names.
        Gcc::put_behind_shim(Some(&programs.join("gcc")), Some(&programs.join("g++")), build, layout);
        build.env.set("PKG_CONFIG_LIBDIR", sysroot.join("usr/lib64/pkgconfig"));
        build.env.set("CCC_OVERRIDE_OPTIONS", clang_options(&sysroot, &prefix.join(&self.gcc_folder)));
        Ok(())
    }
}

/// Points ROCm's clang, which compiles host code too, at this gcc and sysroot. `CCC_OVERRIDE_OPTIONS` reaches clang
/// whether hipcc or CMake calls it. In it, `#` silences clang's report and `^` prepends an argument.
fn clang_options(sysroot: &Utf8Path, gcc: &Utf8Path) -> String {
    format!(
        "# ^--end-no-unused-arguments ^-Wl,--exclude-libs,libstdc++.a ^--gcc-install-dir={gcc} ^--sysroot={sysroot} \
         ^--start-no-unused-arguments"
    )
}
