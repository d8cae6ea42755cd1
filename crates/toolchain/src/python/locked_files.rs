//! Fetches the files that a lock names into the store, for vendoring and for installing without an index.

use camino::Utf8PathBuf;
use spokeshave_host::HostError;
use spokeshave_recipe::{CellPlan, LockedPackage};

use super::{
    interpreter::Interpreter,
    package_files::{OnDownload, PackageFiles},
    pins::pin,
    resolver::Resolver,
    uv::Uv,
    vendor_index::VendorIndex,
};
use crate::error::{Result, ToolchainError};

/// In bytes. uv fetches smaller files, many at a time.
const LARGE: u64 = 16 << 20;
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

/// A file's name in its index, and its path in the store.
pub(crate) type NamedFile = (String, Utf8PathBuf);

/// Locked packages, by where they are to be installed from.
pub(super) struct Wheels {
    pub(super) stored: Vec<(LockedPackage, Utf8PathBuf)>,
    pub(super) for_uv: Vec<LockedPackage>,
}

impl Wheels {
    fn look_up(store: &PackageFiles, packages: &[LockedPackage]) -> Result<Self> {
        let mut wheels = Self { stored: Vec::new(), for_uv: Vec::new() };
        for package in packages {
            match store.find(package)? {
                Some(file) => wheels.stored.push((package.clone(), file)),
                None => wheels.for_uv.push(package.clone()),
            }
        }
        Ok(wheels)
    }
}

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

    /// These files, for a uv with another cache.
    pub(super) fn through(&self, uv: &Uv) -> Self {
        Self::new(uv, &self.resolver)
    }

    /// Each package's file, which is downloaded if the store lacks it.
    pub(crate) fn fetch(
        &self,
        plan: &CellPlan,
        packages: &[LockedPackage],
        python: &Interpreter,
        on_download: OnDownload,
    ) -> Result<Vec<NamedFile>> {
        let store = PackageFiles { host: self.uv.host(), on_download };
        let Wheels { mut stored, for_uv: absent } = Wheels::look_up(&store, packages)?;
        if let Some(package) = absent.first().filter(|_| self.uv.is_offline()) {
            let what = format!("`{}` is not in the store, and we are offline", package.file);
            return Err(ToolchainError::missing(what, "run once without `--offline`"));
        }
        for (package, address) in absent.iter().zip(self.resolver.addresses(plan, &absent, python).map_err(gone)?) {
            let file = download(&store, package, &address.ok_or_else(|| has_left(package))?)?;
            stored.push((package.clone(), file));
        }
        Ok(stored.into_iter().map(|(package, file)| (package.file, file)).collect())
    }

    /// Finds the wheels that the store has, and downloads the large ones that uv's cache lacks too.
    pub(super) fn fetch_large(
        &self,
        plan: &CellPlan,
        packages: &[LockedPackage],
        python: &Interpreter,
        on_download: OnDownload,
    ) -> Result<Wheels> {
        let store = PackageFiles { host: self.uv.host(), on_download };
        let mut wheels = Wheels::look_up(&store, packages)?;
        let may_be_large = plan.sdk.is_some() || packages.iter().any(|package| package.name == "torch");
        if self.uv.is_offline() || !may_be_large || self.is_in_uv_cache(plan, &wheels.for_uv, python)? {
            return Ok(wheels);
        }
        let mut large = Vec::new();
        let addresses = self.resolver.addresses(plan, &wheels.for_uv, python).map_err(gone)?;
        for (package, address) in std::mem::take(&mut wheels.for_uv).into_iter().zip(addresses) {
            // A file that we cannot ask about, as behind credentials that only uv has, is left to uv.
            let size = address.as_ref().and_then(|address| self.uv.host().remote_file(address)).map(|file| file.size);
            match address.zip(size.filter(|size| *size >= LARGE)) {
                Some((address, size)) if !self.is_in_uv_cache(plan, std::slice::from_ref(&package), python)? => {
                    large.push((package, address, size));
                }
                _ => wheels.for_uv.push(package),
            }
        }
        store.check_room(large.iter().map(|(.., size)| *size))?;
        for (package, address, _) in large {
            let file = download(&store, &package, &address)?;
            wheels.stored.push((package, file));
        }
        Ok(wheels)
    }

    /// A requirements file for packages that uv is to fetch. It has the address of each that the vendor's index must
    /// not be asked for.
    pub(super) fn pins_for_index(
        &self,
        plan: &CellPlan,
        packages: &[LockedPackage],
        python: &Interpreter,
    ) -> Result<String> {
        let (public, own) = self.resolver.split_by_index(plan, packages)?;
        let addresses = self.resolver.addresses(plan, &own, python).map_err(gone)?;
        let mut pins: String = public.iter().map(|package| pin(package, None)).collect();
        for (package, address) in own.iter().zip(addresses) {
            pins += &pin(package, Some(&address.ok_or_else(|| has_left(package))?));
        }
        Ok(pins)
    }

    fn is_in_uv_cache(&self, plan: &CellPlan, packages: &[LockedPackage], python: &Interpreter) -> Result<bool> {
        let folder = self.uv.folder("")?;
        let output = self
            .uv
            .with_vendor(VendorIndex::of(plan)?.as_ref(), folder.path())?
            .args([
                "pip",
                "install",
                "--dry-run",
                "--offline",
                "--no-deps",
                "--no-build",
                "--target",
                "none",
                "--requirements",
                "-",
            ])
            .args(["--python", python.executable.as_str()])
            .stdin(packages.iter().map(|package| pin(package, None)).collect::<String>())
            .output()?;
        Ok(output.success() && !output.stderr_text().contains("Would download"))
    }
}

fn has_left(package: &LockedPackage) -> ToolchainError {
    ToolchainError::missing(format!("the locked file `{}` has left its index", package.file), GONE_CURE)
}

fn download(store: &PackageFiles, package: &LockedPackage, address: &str) -> Result<Utf8PathBuf> {
    match store.download(package, address) {
        Err(ToolchainError::Host(HostError::Gone { .. })) => Err(has_left(package)),
        other => other,
    }
}
