//! Python, gcc, binutils and an old glibc from conda-forge, so that nothing of the host distribution reaches a wheel.

mod channel;
mod install;

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::files;
use spokeshave_recipe::{CondaPackage, CondaRole, Identity, Problem};

use crate::{Active, Layout, Result, Uv, gcc::Gcc};

const TRIPLE: &str = "x86_64-conda-linux-gnu";
const GCC: &str = "gcc_impl_linux-64";
/// Each identity's name, and the package that supplies it.
const TOOLS: [(&str, &str); 4] =
    [("cc", GCC), ("c++", "gxx_impl_linux-64"), ("ld", "ld_impl_linux-64"), ("libc", "sysroot_linux-64")];

/// The locked packages, installed in the store.
#[derive(Debug, Clone)]
pub(crate) struct Prefix {
    stored: Utf8PathBuf,
    gcc_folder: String,
    pub(crate) identities: Vec<Identity>,
}

impl Prefix {
    pub(crate) fn find(uv: &Uv, packages: &[CondaPackage]) -> Result<Self> {
        let identity = |(name, package): (&str, &str)| {
            let CondaPackage { version, file, sha256, .. } = locked(packages, package)?;
            Ok(Identity::new(name, version, &format!("{} {file}", channel::NAME), Some(sha256.clone())))
        };
        let identities = TOOLS.into_iter().map(identity).collect::<Result<_>>()?;
        Ok(Self { stored: uv.conda_prefix(packages)?, gcc_folder: gcc_folder(packages)?, identities })
    }

    /// A clone and not a link, because gcc resolves links and would write the store's path into its output.
    pub(crate) fn activate(&self, active: &mut Active, layout: &Layout) -> Result<()> {
        files::link_tree(&self.stored, layout.outside(Layout::PYTHON))?;
        let prefix = layout.inside(Layout::PYTHON);
        let (programs, sysroot) = (prefix.join(TRIPLE).join("bin"), prefix.join(TRIPLE).join("sysroot"));
        // This also puts binutils on PATH, under their plain names.
        Gcc::put_behind_shim(Some(&programs.join("gcc")), Some(&programs.join("g++")), active, layout);
        active.env.set("PKG_CONFIG_LIBDIR", sysroot.join("usr/lib64/pkgconfig"));
        active.env.set("CCC_OVERRIDE_OPTIONS", clang_options(&sysroot, &prefix.join(&self.gcc_folder)));
        Ok(())
    }
}

/// ROCm's clang compiles host code itself. This variable reaches it whether hipcc or CMake calls it.
fn clang_options(sysroot: &Utf8Path, gcc: &Utf8Path) -> String {
    format!(
        "# ^--end-no-unused-arguments ^-Wl,--exclude-libs,libstdc++.a ^--gcc-install-dir={gcc} ^--sysroot={sysroot} \
         ^--start-no-unused-arguments"
    )
}

/// gcc's own headers and libraries, below the prefix.
fn gcc_folder(packages: &[CondaPackage]) -> Result<String> {
    Ok(format!("lib/gcc/{TRIPLE}/{}", locked(packages, GCC)?.version))
}

fn locked<'a>(packages: &'a [CondaPackage], name: &str) -> Result<&'a CondaPackage> {
    let found = packages.iter().find(|package| package.name == name && package.role != CondaRole::LinkAgainst);
    let help = "name it in the toolchain's `[conda]` table, and run `spokeshave lock`";
    Ok(found.ok_or_else(|| Problem::new(format!("the cell's lock lacks the conda package `{name}`"), help))?)
}
