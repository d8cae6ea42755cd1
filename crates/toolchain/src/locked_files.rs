//! The files that a lock names, as files: fetched into the store, and found there for installing.

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::{HostError, files};
use spokeshave_recipe::{CellLock, CellPlan, LockedPackage};

use crate::{Interpreter, Result, ToolchainError, Uv};

const GONE_CURE: &str = "nightlies expire: use `--vendor` with inputs that were saved in time, \
    or a mirror that kept the file, or run `spokeshave lock --upgrade`";

/// When the index answers but has no locked file, the file has left it. A network that is down stays as it is.
pub(crate) fn gone(error: ToolchainError) -> ToolchainError {
    let ToolchainError::Input(problem) = &error else { return error };
    let signs =
        ["no solution found", "404 not found", "410 gone", "no version of", "not found in the package registry"];
    if !signs.iter().any(|sign| problem.message.to_lowercase().contains(sign)) {
        return error;
    }
    ToolchainError::missing(format!("a locked file has left its index, so spokeshave {}", problem.message), GONE_CURE)
}

impl Uv {
    /// The name and place of each file that the cell needs on a machine with no network: its packages, `extra`, uv,
    /// and what it takes from conda-forge.
    pub fn files_to_vendor(
        &self,
        plan: &CellPlan,
        lock: &CellLock,
        extra: &[LockedPackage],
        python: &Interpreter,
    ) -> Result<Vec<(String, Utf8PathBuf)>> {
        let packages = [&lock.build, extra, &[crate::uv::pinned(plan.cell.os)?]].concat();
        let names = lock.conda.iter().map(|package| package.file.clone());
        let mut found: Vec<_> = names.zip(self.conda_files(&lock.conda)?).collect();
        found.extend(self.locked_files(plan, packages, python)?);
        Ok(found)
    }

    /// The name and place of each package's file, which is downloaded if the store lacks it.
    pub(crate) fn locked_files(
        &self,
        plan: &CellPlan,
        packages: Vec<LockedPackage>,
        python: &Interpreter,
    ) -> Result<Vec<(String, Utf8PathBuf)>> {
        let (mut found, mut absent) = (Vec::new(), Vec::new());
        for package in packages {
            match self.host.store.blob(package.sha256.as_str())? {
                Some(file) => found.push((package.file, file)),
                None => absent.push(package),
            }
        }
        if let Some(package) = absent.first().filter(|_| self.offline) {
            let what = format!("`{}` is not in the store, and we are offline", package.file);
            return Err(ToolchainError::missing(what, "run once without `--offline`"));
        }
        for (package, address) in absent.iter().zip(self.addresses(plan, &absent, python)?) {
            let gone =
                || ToolchainError::missing(format!("the locked file `{}` has left its index", package.file), GONE_CURE);
            let blob = match self.host.download(&address.ok_or_else(gone)?, &|_, _| ()) {
                Err(HostError::Gone { .. }) => return Err(gone()),
                other => other?,
            };
            if blob.sha256 != package.sha256.as_str() {
                let what =
                    format!("`{}` has the digest {}, but {} is locked", package.file, blob.sha256, package.sha256);
                return Err(ToolchainError::mismatch(
                    what,
                    "the index serves other bytes: find out why before locking again",
                ));
            }
            found.push((package.file.clone(), self.host.store.keep_blob(blob)?));
        }
        Ok(found)
    }

    /// Puts the packages into `folder` under their own names, if the store has every one of them.
    pub(crate) fn gather(&self, packages: &[&LockedPackage], folder: &Utf8Path) -> Result<bool> {
        let mut stored = Vec::new();
        for package in packages {
            let Some(file) = self.host.store.blob(package.sha256.as_str())? else { return Ok(false) };
            stored.push((file, folder.join(&package.file)));
        }
        stored.iter().try_for_each(|(file, named)| files::link_or_copy(file, named))?;
        Ok(true)
    }
}
