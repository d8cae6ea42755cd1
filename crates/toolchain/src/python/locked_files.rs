//! Fetches the files that a lock names into the store, for vendoring and for installing without an index.

use camino::Utf8PathBuf;
use spokeshave_host::HostError;
use spokeshave_recipe::{CellPlan, LockedPackage};

use super::{interpreter::Interpreter, resolver::Resolver, uv::Uv};
use crate::error::{Result, ToolchainError};

const GONE_CURE: &str = "nightlies expire: use `--vendor` with inputs that were saved in time, \
    or a mirror that kept the file, or run `spokeshave lock --upgrade`";

/// Rewords uv's "not found" for a locked file, which must have been removed from its index. Other errors pass through.
pub(super) fn gone(error: ToolchainError) -> ToolchainError {
    let ToolchainError::Input(problem) = &error else { return error };
    let signs =
        ["no solution found", "404 not found", "410 gone", "no version of", "not found in the package registry"];
    if !signs.iter().any(|sign| problem.message.to_lowercase().contains(sign)) {
        return error;
    }
    ToolchainError::missing(format!("a locked file has left its index, so spokeshave {}", problem.message), GONE_CURE)
}

/// A file's name in its index, and its path in the store or among the vendored inputs.
pub(crate) type NamedFile = (String, Utf8PathBuf);

/// The files of locked Python packages.
#[derive(Clone)]
pub(crate) struct LockedFiles {
    uv: Uv,
    resolver: Resolver,
}

impl LockedFiles {
    pub(crate) fn new(uv: &Uv, resolver: &Resolver) -> Self {
        Self { uv: uv.clone(), resolver: resolver.clone() }
    }

    /// Each package's file, which is downloaded if the store lacks it.
    pub(crate) fn fetch(
        &self,
        plan: &CellPlan,
        packages: &[LockedPackage],
        python: &Interpreter,
    ) -> Result<Vec<NamedFile>> {
        let (mut found, mut absent) = (Vec::new(), Vec::new());
        for package in packages {
            match self.uv.host().store.find_blob(&package.sha256)? {
                Some(file) => found.push((package.file.clone(), file)),
                None => absent.push(package.clone()),
            }
        }
        if let Some(package) = absent.first().filter(|_| self.uv.is_offline()) {
            let what = format!("`{}` is not in the store, and we are offline", package.file);
            return Err(ToolchainError::missing(what, "run once without `--offline`"));
        }
        for (package, address) in absent.iter().zip(self.resolver.addresses(plan, &absent, python).map_err(gone)?) {
            let gone =
                || ToolchainError::missing(format!("the locked file `{}` has left its index", package.file), GONE_CURE);
            let blob = match self.uv.host().download(&address.ok_or_else(gone)?, &|_, _| ()) {
                Err(HostError::Gone { .. }) => return Err(gone()),
                other => other?,
            };
            if *blob.digest() != package.sha256 {
                let what =
                    format!("`{}` has the digest {}, but {} is locked", package.file, blob.digest(), package.sha256);
                return Err(ToolchainError::mismatch(
                    what,
                    "the index serves other bytes: find out why before locking again",
                ));
            }
            found.push((package.file.clone(), self.uv.host().store.keep_blob(blob)?));
        }
        Ok(found)
    }

    /// The packages' files, if the store has every one of them.
    pub(super) fn all_stored(&self, packages: &[LockedPackage]) -> Result<Option<Vec<NamedFile>>> {
        let stored = |package: &LockedPackage| {
            let file = self.uv.host().store.find_blob(&package.sha256)?;
            Ok(file.map(|file| (package.file.clone(), file)))
        };
        packages.iter().map(stored).collect()
    }
}
