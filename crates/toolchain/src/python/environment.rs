//! Python environments made from a lock. Each is made once in the store, and cloned for every use.

use std::time::SystemTime;

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_digest::{KeyInput, ToKeyInput};
use spokeshave_host::{Invocation, files};
use spokeshave_recipe::{CellPlan, Layout, LockedPackage, Os, Rules, SdkKind};

use super::{
    headers,
    interpreter::Interpreter,
    locked_files::{LockedFiles, Wheels, gone, install_from_index, pins},
    package_files::OnDownload,
    uv::{self, Uv},
    vendor_index::VendorIndex,
};
use crate::{
    error::{Result, ToolchainError},
    sdk::rocm_wheels,
    store_key,
};

/// Part of every key. Raise it when the environments in users' stores must be made again.
const REVISION: u32 = 2;
const KIND: &str = "environments";
/// A `.pth` line that takes the Python version out of `sys.path`, and so out of the header paths that compilers see.
const VERSION_FREE_PATHS: &str = "import sys; sys.path[:] = [p.replace(sys.prefix + '/lib/python%d.%d/' % \
    sys.version_info[:2], sys.prefix + '/lib/python/') for p in sys.path]\n";

/// A virtual environment in the store, with a lock's packages installed.
pub struct Environment {
    key: String,
    stored: Utf8PathBuf,
    /// A file that was modified after this time was edited by a build.
    opened: SystemTime,
}

impl Environment {
    /// The folder in the store, which callers must not change.
    pub fn path(&self) -> &Utf8Path {
        &self.stored
    }

    /// A copy for one use, so that nothing which a build adds, removes or edits reaches the next one.
    /// Returns the hard links that the caller must protect from writes.
    pub fn clone_linking_large_files(&self, folder: &Utf8Path) -> Result<Vec<Utf8PathBuf>> {
        Ok(files::copy_tree_linking_large_files(&self.stored, folder)?)
    }
}

/// The store's Python environments.
pub struct Environments {
    uv: Uv,
    files: LockedFiles,
}

fn key(python: &Interpreter, packages: &[LockedPackage], epoch: u64) -> String {
    let inputs =
        [REVISION.key_input(), KeyInput::text(&python.executable), python.identity().key_input(), packages.key_input()];
    store_key::folder_name(inputs.into_iter().chain([epoch.key_input()]))
}

/// uv splits a plain path at commas.
fn address_of(folder: &Utf8Path) -> String {
    url::Url::from_file_path(folder).map_or_else(|()| folder.to_string(), |url| url.as_str().replace(',', "%2C"))
}

impl Environments {
    pub(crate) fn new(uv: &Uv, files: &LockedFiles) -> Self {
        Self { uv: uv.clone(), files: files.clone() }
    }

    /// The stored environment that holds exactly these packages. It is made if it is absent or damaged.
    pub fn get(
        &self,
        plan: &CellPlan,
        python: &Interpreter,
        packages: &[LockedPackage],
        rules: &Rules,
        on_download: OnDownload,
    ) -> Result<Environment> {
        self.uv.host().show_program(&python.executable);
        self.uv.host().show_installation(&python.prefix);
        let key = key(python, packages, rules.epoch);
        let stored = self.uv.host().store.stat_checked_entry(KIND, &key, |folder, was_damaged| {
            if was_damaged {
                self.evict_from_uv_cache(packages)?;
            }
            self.populate(&folder.join("e"), plan, python, packages, rules, on_download)
        })?;
        Ok(Environment { key, stored: stored.join("e"), opened: SystemTime::now() })
    }

    /// Fails if a build edited a file in the store itself, which only one without a sandbox can reach. Stored files
    /// are hard links into uv's cache, so both copies are discarded.
    ///
    /// The store's own check cannot do this: it has one digest for all files, so it cannot name the edited one, and
    /// it compares whole seconds, so it misses an edit of equal size in the second of the installation.
    pub fn check_unedited(&self, environment: &Environment, packages: &[LockedPackage]) -> Result<()> {
        let files = walkdir::WalkDir::new(&environment.stored)
            .into_iter()
            .flatten()
            .filter(|entry| entry.file_type().is_file());
        let is_edited = |entry: &walkdir::DirEntry| {
            let modified = entry.metadata().ok().and_then(|metadata| metadata.modified().ok());
            modified.is_some_and(|time| time > environment.opened)
                && entry.path().extension().is_none_or(|ending| ending != "pyc")
        };
        let Some(edited) = files.into_iter().find(is_edited) else { return Ok(()) };
        self.uv.host().store.discard(KIND, &environment.key)?;
        self.evict_from_uv_cache(packages)?;
        let file = edited.path().strip_prefix(&environment.stored).unwrap_or(edited.path()).display();
        let cure = "a build must not edit a locked package: patch that out, or have it edit a copy";
        Err(ToolchainError::mismatch(format!("the build edited `{file}` in its environment"), cure))
    }

    /// An environment's files are hard links into uv's cache, so damage to one is damage to both.
    fn evict_from_uv_cache(&self, packages: &[LockedPackage]) -> Result<()> {
        // Without a package name, uv would clear its whole cache.
        if !packages.is_empty() {
            let (scratch, names) = (self.uv.folder("")?, packages.iter().map(|package| &package.name));
            let clean = self.uv.local(scratch.path())?.args(["cache", "clean"]).args(names);
            uv::run(&clean, "clean uv's cache", "run `uv cache clean`")?;
        }
        Ok(())
    }

    /// Installs wheel files, and nothing that they require, into a clone of an environment.
    pub fn install_wheels(&self, env: &Utf8Path, wheels: &[Utf8PathBuf]) -> Result<()> {
        if wheels.is_empty() {
            return Ok(());
        }
        let options = ["install", "--no-deps", "--no-index", "--reinstall", "--link-mode", "copy"];
        let args: Vec<&str> = options.into_iter().chain(wheels.iter().map(|wheel| wheel.as_str())).collect();
        self.change_clone(env, &args, wheels, ("install the wheel", "check it with `spokeshave verify`"))
    }

    /// Takes packages out of a clone of an environment.
    pub fn uninstall(&self, env: &Utf8Path, names: &[&str]) -> Result<()> {
        let args = [&["uninstall"], names].concat();
        self.change_clone(env, &args, &[], ("remove the build's packages", "check the disk, and build again"))
    }

    /// uv starts the environment's Python, which runs its packages' `.pth` files.
    fn change_clone(
        &self,
        env: &Utf8Path,
        args: &[&str],
        reads: &[Utf8PathBuf],
        (doing, help): (&str, &str),
    ) -> Result<()> {
        let scratch = self.uv.host().store.temp_dir()?;
        let command = self.uv.without_secrets(scratch.path())?.arg("pip").args(args);
        let command = command.args(["--no-cache", "--python", env.as_str()]).env("TMPDIR", scratch.path());
        uv::run(&self.uv.host().confine(command, reads, &[env, scratch.path()]), doing, help).map(drop)
    }

    fn populate(
        &self,
        env: &Utf8Path,
        plan: &CellPlan,
        python: &Interpreter,
        packages: &[LockedPackage],
        rules: &Rules,
        on_download: OnDownload,
    ) -> Result<()> {
        // Packages' code runs in `scratch`, so the user's settings and credentials are in another folder.
        let (scratch, with_settings) = (self.uv.host().store.temp_dir()?, self.uv.folder("")?);
        let create = ["venv", "--relocatable", "--no-project", "--python", python.executable.as_str(), env.as_str()];
        uv::run(
            &self.uv.local(with_settings.path())?.args(create),
            "create an environment",
            "check that this Python works",
        )?;

        let vendor = VendorIndex::of(plan)?;
        let private = VendorIndex::with_variables(vendor.as_ref(), self.uv.without_secrets(scratch.path())?);
        let confine = |command: Invocation| {
            self.uv.host().confine(command.env("TMPDIR", scratch.path()), &[], &[env, scratch.path()])
        };
        // Wheels first, so that an sdist is built by the locked backend and not by whatever is newest.
        let (wheels, sdists): (Vec<_>, Vec<_>) =
            packages.iter().cloned().partition(|package| package.file.ends_with(".whl"));
        let install = |command: Invocation, pins: String| {
            let list = scratch.path().join("locked.txt");
            fs_err::write(&list, &pins)?;
            let command = command.args(["--require-hashes", "--no-deps", "--link-mode", "hardlink"]);
            Ok::<_, ToolchainError>(command.args(["--python", env.as_str(), "--requirements", list.as_str()]))
        };
        let run = |command: Invocation| {
            let help = "check that the package installs on this system, or lock another version of it";
            self.uv.ask_index(&command, "install the locked packages", help).map_err(gone)
        };
        let from_folders = |folders: Vec<&Utf8Path>| {
            let options = folders.into_iter().flat_map(|folder| ["--find-links".to_owned(), address_of(folder)]);
            private.clone().args(["pip", "install", "--no-index"]).args(options)
        };
        // We download sdists ourselves, so that the uv which runs their code needs no index and no credentials.
        let sdist_files = self.files.fetch(plan, &sdists, python, on_download)?;
        let Wheels { stored, for_uv } = self.files.fetch_large(plan, &wheels, python, on_download)?;
        if !for_uv.is_empty() {
            let command = install_from_index(&self.uv, plan, with_settings.path())?;
            run(install(command.arg("--no-build"), pins(&for_uv))?)?;
        }
        if !stored.is_empty() {
            let command = from_folders(stored.iter().filter_map(|(_, file)| file.parent()).collect());
            run(install(command.arg("--no-build"), pins(stored.iter().map(|(package, _)| package)))?)?;
        }
        if !sdists.is_empty() {
            let links = scratch.path().join("sdists");
            sdist_files.iter().try_for_each(|(name, file)| files::link_or_copy(file, links.join(name)))?;
            // Only sdists run code here. It must not write to uv's cache, which every environment is made from.
            let command = from_folders(vec![&links]).args(["--no-build-isolation", "--no-cache"]);
            run(confine(install(command, pins(&sdists))?))?;
        }
        if plan.cell.os == Os::Linux {
            let versioned = env.join(format!("lib/python{}", plan.cell.python));
            files::rename(&versioned, env.join("lib/python"))?;
            files::symlink(Utf8Path::new("python"), &versioned)?;
            fs_err::write(env.join(Layout::site_packages(Os::Linux)).join("0-spokeshave.pth"), VERSION_FREE_PATHS)?;
        }
        let python = env.join(Layout::scripts(plan.cell.os)).join(plan.cell.os.exe("python"));
        let python = confine(Invocation::new(python, &private.env, env)).arg("-I");
        if plan.sdk.as_ref().is_some_and(|sdk| sdk.kind == SdkKind::RocmWheels) {
            rocm_wheels::expand(env, plan.cell.os, python.clone())?;
        }
        // Leaves bytecode for just the modules that builds import, which each build would otherwise compile again.
        // It only saves time, and a package that cannot be imported will say so in the build's log.
        let _ = python.args(["-c", include_str!("import_front_end.py")]).output_end();
        headers::set_times(env, rules.epoch)
    }
}

#[cfg(test)]
mod tests {
    use spokeshave_digest::Sha256;

    use super::*;

    #[test]
    fn the_epoch_is_part_of_the_key() {
        let python = r#"{"executable": "/bin/python", "prefix": "/", "include": "/include", "version": "3.12.1",
            "build": "main", "settings": ["gcc"], "usable": true}"#;
        let python: Interpreter = serde_json::from_str(python).unwrap();
        let package = format!(r#"{{"name":"a","version":"1.0","file":"a.whl","sha256":"{}"}}"#, Sha256::of(""));
        let key = |epoch| key(&python, &[serde_json::from_str(&package).unwrap()], epoch);
        assert_ne!(key(Rules::ONE.epoch + 1), key(Rules::ONE.epoch));
    }
}
