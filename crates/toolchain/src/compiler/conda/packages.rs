//! Finds particular packages in a cell's conda lock.

use spokeshave_recipe::{CondaPackage, CondaRole, Problem};

use crate::error::Result;

pub(super) const TRIPLE: &str = "x86_64-conda-linux-gnu";
pub(super) const GCC: &str = "gcc_impl_linux-64";

/// gcc's own headers and libraries, below the prefix.
pub(super) fn gcc_folder(packages: &[CondaPackage]) -> Result<String> {
    Ok(format!("lib/gcc/{TRIPLE}/{}", locked(packages, GCC)?.version))
}

pub(super) fn locked<'a>(packages: &'a [CondaPackage], name: &str) -> Result<&'a CondaPackage> {
    let found = packages.iter().find(|package| package.name == name && package.role != CondaRole::LinkAgainst);
    let help = "name it in the toolchain's `[conda]` table, and run `spokeshave lock`";
    Ok(found.ok_or_else(|| Problem::new(format!("the cell's lock lacks the conda package `{name}`"), help))?)
}
