//! Fills a new environment with a lock's packages. uv fetches wheels with the user's credentials and runs none of their
//! code; whatever does run it is in the sandbox.

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};
use spokeshave_host::{Digests, Enclosure, Invocation, files};
use spokeshave_recipe::{CellPlan, Layout, LockedPackage, Os, Rules, SdkKind};

use super::{
    headers,
    installed_files::Doubts,
    interpreter::Interpreter,
    locked_files::{LockedFiles, Wheels, gone},
    package_files::OnDownload,
    pins::{address_of, pin},
    uv::{self, Uv},
    vendor_index::VendorIndex,
};
use crate::{
    compiler::{names, native_tuning},
    error::{Result, ToolchainError},
    listing::names_in,
    sdk::rocm_wheels,
    tool_view,
};

/// A `.pth` line that takes the Python version out of `sys.path`, and so out of the header paths that compilers see.
const VERSION_FREE_PATHS: &str = "import sys; sys.path[:] = [p.replace(sys.prefix + '/lib/python%d.%d/' % \
    sys.version_info[:2], sys.prefix + '/lib/python/') for p in sys.path]\n";

/// uv's cache keeps unpacked wheels in a folder whose name starts so.
const UNPACKED_IN_CACHE: &str = "archive-v";

/// One environment that is being made.
pub(super) struct Install<'a> {
    pub(super) uv: &'a Uv,
    pub(super) files: &'a LockedFiles,
    pub(super) env: &'a Utf8Path,
    pub(super) plan: &'a CellPlan,
    pub(super) python: &'a Interpreter,
    pub(super) on_download: OnDownload<'a>,
}

impl Install<'_> {
    pub(super) fn run(&self, packages: &[LockedPackage], rules: &Rules, digests: &mut Digests) -> Result<()> {
        let (env, cell) = (self.env, &self.plan.cell);
        // Wheels first, so that an sdist is built by the locked backend and not by whatever is newest.
        let (sdists, wheels): (Vec<_>, Vec<_>) = packages.iter().cloned().partition(LockedPackage::is_sdist);
        let has_rocm = self.plan.sdk.as_ref().is_some_and(|sdk| sdk.kind == SdkKind::RocmWheels);
        let runs_writers = has_rocm || !sdists.is_empty();
        let sdist_files = self.files.fetch(self.plan, &sdists, self.python, self.on_download)?;
        // Code that writes to the environment must not reach the user's other ones through hard links.
        let uv = if runs_writers { self.uv.with_our_cache()? } else { self.uv.clone() };
        self.start_with(&uv, &wheels, digests)?;
        if cell.os == Os::Linux {
            fs_err::write(self.packages().join("0-spokeshave.pth"), VERSION_FREE_PATHS)?;
        }

        if runs_writers {
            let mut enclosure = self.enclosure()?;
            enclosure.allow_writes(env)?;
            self.add_sdists(&sdists, &sdist_files, rules, &mut enclosure)?;
            if has_rocm {
                let python = self.own_python(&mut enclosure)?;
                rocm_wheels::expand(env, cell.os, enclosure.wrap(python))?;
            }
            self.check_links()?;
        }
        // The address of the store is no part of a locked package.
        for name in names_in(&self.packages())?.iter().filter(|name| name.ends_with(".dist-info")) {
            files::remove_tree(self.packages().join(name).join("direct_url.json"))?;
        }
        self.add_bytecode()?;
        headers::set_times(env, rules.epoch)
    }

    fn packages(&self) -> Utf8PathBuf {
        self.env.join(Layout::site_packages(self.plan.cell.os))
    }

    fn enclosure(&self) -> Result<Enclosure> {
        let mut enclosure = self.uv.host().enclosure()?;
        self.python.show_to(&mut enclosure);
        Ok(enclosure)
    }

    fn with_channel(&self, command: Invocation) -> Result<Invocation> {
        Ok(VendorIndex::with_variables(VendorIndex::of(self.plan)?.as_ref(), command))
    }

    fn own_python(&self, enclosure: &mut Enclosure) -> Result<Invocation> {
        let (os, scratch) = (self.plan.cell.os, enclosure.scratch()?);
        let python = self.env.join(Layout::scripts(os)).join(os.exe("python"));
        let variables = tool_view::plain_variables(&self.uv.host().env, &scratch);
        self.with_channel(Invocation::new(python, &variables, scratch).arg("-I"))
    }

    fn installing(&self, uv: Invocation, pins: &str) -> Result<Invocation> {
        let list = uv.cwd.join("locked.txt");
        fs_err::write(&list, pins)?;
        let command = uv.args(["pip", "install", "--require-hashes", "--no-deps", "--python", self.env.as_str()]);
        Ok(command.args(["--requirements", "locked.txt"]))
    }

    fn install(&self, command: &Invocation) -> Result<()> {
        let help = "check that the package installs on this system, or lock another version of it";
        self.uv.ask_index(command, "install the locked packages", help).map(drop).map_err(gone)
    }

    /// In one call, since uv starts the environment's Python first, which would run the `.pth` files of an earlier one.
    fn add_wheels(&self, uv: &Uv, wheels: &[LockedPackage], folder: &Utf8Path, options: &[&str]) -> Result<()> {
        if wheels.is_empty() {
            return Ok(());
        }
        let Wheels { stored, for_uv } =
            self.files.through(uv).fetch_large(self.plan, wheels, self.python, self.on_download)?;
        let mut pins: String = stored.iter().map(|(package, file)| pin(package, Some(&address_of(file)))).collect();
        pins += &self.files.pins_for_index(self.plan, &for_uv, self.python)?;
        let uv = match for_uv.is_empty() {
            true => uv.local(folder)?,
            false => uv.with_vendor(VendorIndex::of(self.plan)?.as_ref(), folder)?,
        };
        let command = self.installing(uv, &pins)?.args(for_uv.is_empty().then_some("--no-index"));
        self.install(&command.args(["--no-build", "--link-mode", "hardlink"]).args(options))
    }

    /// Makes the environment, with exactly the files of these wheels.
    fn start_with(&self, uv: &Uv, wheels: &[LockedPackage], digests: &mut Digests) -> Result<()> {
        let (env, cell, folder) = (self.env, &self.plan.cell, self.uv.folder("")?);
        let mut install = |options: &[&str]| {
            files::remove_tree(env)?;
            let create =
                ["venv", "--relocatable", "--no-project", "--python", self.python.executable.as_str(), env.as_str()];
            uv::run(&uv.local(folder.path())?.args(create), "create an environment", "check that this Python works")?;
            self.add_wheels(uv, wheels, folder.path(), options)?;
            if cell.os == Os::Linux {
                let versioned = env.join(format!("lib/python{}", cell.python));
                files::rename(&versioned, env.join("lib/python"))?;
                files::symlink(Utf8Path::new("python"), &versioned)?;
            }
            Doubts::find(&self.packages(), digests)
        };
        let fetch_owners = |doubts: &Doubts| {
            let owners = Vec::from_iter(wheels.iter().filter(|package| doubts.owners.contains(&package.name)).cloned());
            let files = self.files.fetch(self.plan, &owners, self.python, self.on_download)?;
            Ok::<_, ToolchainError>(Vec::from_iter(files.into_iter().map(|(_, file)| file)))
        };
        let empty_cache = folder.path().join("cache");
        let mut doubts = match install(&[]) {
            // uv gives up if its cache has lost a wheel's metadata. That cache may be the user's, so it stays as it is.
            Err(error) if error.to_string().contains(UNPACKED_IN_CACHE) => {
                return install(&["--cache-dir", empty_cache.as_str()]).map(drop);
            }
            doubts => doubts?,
        };
        if doubts.need_fresh_install {
            // uv unpacks a local wheel again when the wheel's time has changed.
            let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
            fetch_owners(&doubts)?.iter().try_for_each(|wheel| files::set_mtime(wheel, now))?;
            doubts = install(&[])?;
        }
        let owners = fetch_owners(&doubts)?;
        doubts.mend(&owners)
    }

    /// We have downloaded the sdists ourselves, so the uv that runs their code needs no index and no credentials.
    fn add_sdists(
        &self,
        sdists: &[LockedPackage],
        files: &[(String, Utf8PathBuf)],
        rules: &Rules,
        enclosure: &mut Enclosure,
    ) -> Result<()> {
        if sdists.is_empty() {
            return Ok(());
        }
        let mut uv = self.uv.enclosed(enclosure)?;
        let mut pins = String::new();
        for (name, file) in files {
            enclosure.show(file);
            pins.extend(
                sdists.iter().find(|sdist| sdist.file == *name).map(|sdist| pin(sdist, Some(&address_of(file)))),
            );
        }
        for compiler in tool_view::compilers_on_path(&uv.env) {
            tool_view::show_compiler(enclosure, &compiler);
        }
        enclosure.show_baseline_cpu()?;
        // The package may hold a static library, which a build then links into its wheel.
        if rules.shims_every_compiler_name && self.plan.cell.os == Os::Linux {
            let layout = Layout { os: Os::Linux, inside: uv.cwd.clone(), outside: uv.cwd.clone() };
            let compilers = names::on_builds_path(&uv.env, &layout);
            for (at, text) in native_tuning::turn_off(&compilers, &mut uv.env, &layout, rules)? {
                enclosure.add_file(&at, &text)?;
            }
        }
        let command = self.installing(self.with_channel(uv)?, &pins)?;
        self.install(&enclosure.wrap(command.args(["--no-index", "--no-build-isolation", "--link-mode", "copy"])))
    }

    /// We write into each clone of the environment from outside the sandbox, where a link could lead anywhere.
    fn check_links(&self) -> Result<()> {
        let (top, base) = (files::canonicalize(self.env)?, files::canonicalize(&self.python.executable)?);
        let entries = walkdir::WalkDir::new(&top).into_iter().flatten().filter(walkdir::DirEntry::path_is_symlink);
        for link in entries.map(|link| files::utf8(link.into_path())) {
            let link = link?;
            let stays_inside = match files::canonicalize(&link) {
                Ok(real) => real.starts_with(&top) || (real == base && link.parent() == Some(&top.join("bin"))),
                // An SDK has links to the parts of it that are not installed.
                Err(_) => {
                    let target = link.read_link_utf8()?;
                    let steps_up = target.components().filter(|part| *part == Utf8Component::ParentDir).count();
                    target.is_relative() && link.ancestors().nth(steps_up + 1).is_some_and(|up| up.starts_with(&top))
                }
            };
            if !stays_inside {
                let name = link.strip_prefix(&top).unwrap_or(&link);
                let what = format!("a locked package has made `{name}` a link out of its environment");
                return Err(ToolchainError::mismatch(
                    what,
                    "lock another version of that package, or one with a wheel",
                ));
            }
        }
        Ok(())
    }

    /// Leaves bytecode for just the modules that builds import, which each build would otherwise compile again.
    fn add_bytecode(&self) -> Result<()> {
        let mut enclosure = self.enclosure()?;
        enclosure.show(self.env);
        let python = self.own_python(&mut enclosure)?.args(["-c", include_str!("import_front_end.py")]);
        let made = python.cwd.join("bytecode");
        // It only saves time, and a package that cannot be imported will say so in the build's log.
        let _ = enclosure.wrap(python.arg(&made)).output_end();
        let entries = walkdir::WalkDir::new(&made).follow_root_links(false).into_iter().flatten();
        for file in entries.filter(|entry| entry.file_type().is_file()) {
            let to = self.env.as_std_path().join(file.path().strip_prefix(&made).unwrap_or(file.path()));
            if let Some(folder) = to.parent().filter(|folder| folder.ends_with("__pycache__")) {
                fs_err::create_dir_all(folder)?;
                files::rename(file.path(), &to)?;
            }
        }
        Ok(())
    }
}
