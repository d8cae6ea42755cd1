//! Python environments made from a lock. Each is made once in the store, and cloned for every use.

use std::time::SystemTime;

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::{Env, Invocation, files};
use spokeshave_recipe::{CellPlan, LockedPackage, Os, SdkKind, Sha256};

use crate::{EPOCH, Interpreter, Layout, Result, Uv, resolve::VendorIndex, uv};

/// Raised when stored environments must be made again.
const REVISION: u32 = 2;
const KIND: &str = "environments";
/// Makes Python name its packages by the version-free folder; a link alone leaves the version in `sys.path`.
const VERSION_FREE_PATHS: &str = "import sys; sys.path[:] = [p.replace(sys.prefix + '/lib/python%d.%d/' % \
    sys.version_info[:2], sys.prefix + '/lib/python/') for p in sys.path]\n";

pub struct Environment {
    key: String,
    stored: Utf8PathBuf,
    opened: SystemTime,
}

impl Environment {
    /// For reading only.
    pub fn path(&self) -> &Utf8Path {
        &self.stored
    }

    /// A copy for one use, so that nothing which a build adds or removes reaches the next one.
    pub fn clone_to(&self, folder: &Utf8Path) -> Result<()> {
        Ok(files::link_tree(&self.stored, folder)?)
    }
}

impl Uv {
    pub fn environment(
        &self,
        plan: &CellPlan,
        python: &Interpreter,
        packages: &[LockedPackage],
    ) -> Result<Environment> {
        let key = Sha256::of_json(&(REVISION, &python.executable, python.identity(), packages));
        let key = key.as_str()[..20].to_owned();
        let stored = self.host.store.sealed_entry(KIND, &key, |folder, was_damaged| {
            if was_damaged {
                self.forget(packages)?;
            }
            self.populate(&folder.join("e"), plan, python, packages)
        })?;
        Ok(Environment { key, stored: stored.join("e"), opened: SystemTime::now() })
    }

    /// A clone's files are links to the stored ones and to uv's cache, so a build that edits one in place would
    /// change every later build. Both are then thrown away.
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
        self.host.store.discard(KIND, &environment.key)?;
        self.forget(packages)?;
        let file = edited.path().strip_prefix(&environment.stored).unwrap_or(edited.path()).display();
        let cure = "a build must not edit a locked package: patch that out, or have it edit a copy";
        Err(crate::ToolchainError::mismatch(format!("the build edited `{file}` in its environment"), cure))
    }

    /// Takes packages out of uv's cache, whose files are the very ones that an environment links to.
    fn forget(&self, packages: &[LockedPackage]) -> Result<()> {
        // With no name, uv would clear it all.
        if !packages.is_empty() {
            let (scratch, names) = (self.folder("")?, packages.iter().map(|package| &package.name));
            let clean = self.local(scratch.path())?.args(["cache", "clean"]).args(names);
            uv::run(&clean, "clean uv's cache", "run `uv cache clean`")?;
        }
        Ok(())
    }

    /// Installs wheel files, and nothing that they require, into a clone of an environment.
    pub fn install_wheels(&self, env: &Utf8Path, wheels: &[Utf8PathBuf]) -> Result<()> {
        if !wheels.is_empty() {
            let scratch = self.folder("")?;
            let install = self.local(scratch.path())?.args([
                "pip",
                "install",
                "--no-deps",
                "--no-index",
                "--no-cache",
                "--reinstall",
            ]);
            let install = install
                .args(["--link-mode", "copy", "--python", env.as_str()])
                .args(wheels.iter().map(|wheel| wheel.as_str()));
            uv::run(&install, "install the wheel", "check it with `spokeshave verify`")?;
        }
        Ok(())
    }

    fn populate(
        &self,
        env: &Utf8Path,
        plan: &CellPlan,
        python: &Interpreter,
        packages: &[LockedPackage],
    ) -> Result<()> {
        let scratch = self.folder("")?;
        let create = ["venv", "--relocatable", "--no-project", "--python", python.executable.as_str(), env.as_str()];
        uv::run(&self.local(scratch.path())?.args(create), "create an environment", "check that this Python works")?;

        let vendor = VendorIndex::of(plan)?;
        let private = VendorIndex::with_variables(vendor.as_ref(), self.without_secrets(scratch.path())?);
        // Wheels first, so that an sdist is built by the locked backend and not by whatever is newest.
        let (wheels, sdists): (Vec<_>, Vec<_>) = packages.iter().partition(|package| package.file.ends_with(".whl"));
        // Fetched by us, so that the uv which runs their code needs no index.
        self.locked_files(plan, sdists.iter().copied().cloned().collect(), python)?;
        for (group, option) in [(wheels, "--no-build"), (sdists, "--no-build-isolation")] {
            if group.is_empty() {
                continue;
            }
            let line = |package: &&LockedPackage| {
                format!("{}=={} --hash=sha256:{}\n", package.name, package.version, package.sha256)
            };
            fs_err::write(scratch.path().join("locked.txt"), group.iter().map(line).collect::<String>())?;
            let stored = scratch.path().join(option);
            let install = if self.gather(&group, &stored)? {
                private.clone().env("UV_FIND_LINKS", stored.as_str()).args(["pip", "install", "--no-index"])
            } else {
                VendorIndex::apply(vendor.as_ref(), self.with_index(scratch.path())?).args(["pip", "install"])
            };
            let install = install.args(["--require-hashes", "--no-deps", "--link-mode", "hardlink", option]).args([
                "--python",
                env.as_str(),
                "--requirements",
                "locked.txt",
            ]);
            let help = "check that the package installs on this system, or lock another version of it";
            uv::run(&install, "install the locked packages", help).map_err(crate::locked_files::gone)?;
        }
        if plan.cell.os == Os::Linux {
            let versioned = env.join(format!("lib/python{}", plan.cell.python));
            fs_err::rename(&versioned, env.join("lib/python"))?;
            files::symlink(Utf8Path::new("python"), &versioned)?;
            fs_err::write(env.join(Layout::site_packages(Os::Linux)).join("0-spokeshave.pth"), VERSION_FREE_PATHS)?;
        }
        if plan.sdk.as_ref().is_some_and(|sdk| sdk.kind == SdkKind::RocmWheels) {
            crate::rocm_wheels::expand(env, plan.cell.os, &private.env)?;
        }
        compile_front_end(&private.env, env, plan.cell.os);
        fix_header_times(env)
    }
}

/// Leaves bytecode for just the modules that builds import, which each build would otherwise compile again.
fn compile_front_end(variables: &Env, env: &Utf8Path, os: Os) {
    let python = env.join(Layout::scripts(os)).join(os.exe("python"));
    // It only saves time, and a package that cannot be imported will say so in the build's log.
    let _ = Invocation::new(python, variables, env).args(["-I", "-c", include_str!("import_front_end.py")]).output();
}

/// By its name.
pub fn is_header(path: &Utf8Path) -> bool {
    "h hh hpp hxx h++ cuh inl inc tcc ipp def".split(' ').any(|ending| path.extension() == Some(ending))
}

/// nvcc's `-lineinfo` records each header's time. The headers are links into uv's cache, so they are copied first.
fn fix_header_times(env: &Utf8Path) -> Result<()> {
    let entries: Vec<_> =
        walkdir::WalkDir::new(env).into_iter().collect::<Result<_, _>>().map_err(std::io::Error::from)?;
    let files = entries.iter().filter(|entry| entry.file_type().is_file());
    for path in files.filter_map(|entry| Utf8Path::from_path(entry.path())) {
        let in_include = path.strip_prefix(env).is_ok_and(|inner| inner.iter().any(|part| part == "include"));
        if in_include || is_header(path) {
            let copy = path.with_file_name("copy.spokeshave");
            fs_err::copy(path, &copy)?;
            files::set_mtime(&copy, EPOCH)?;
            fs_err::rename(copy, path)?;
        }
    }
    Ok(())
}
