//! Installs locked conda packages with no network, and sets their gcc and Python up for portable modules.

use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_digest::ToKeyInput;
use spokeshave_host::{Env, Host, Invocation, files};
use spokeshave_recipe::{CellLock, CondaPackage, CondaRole, Layout, Os, Problem, Rules};

use super::{
    channel::CondaChannel,
    packages::{TRIPLE, gcc_folder, locked},
};
use crate::{
    error::{Result, ToolchainError},
    listing::names_in,
    store_key,
};

/// Part of every key. Raise it when the prefixes in users' stores must be made again.
const REVISION: u32 = 2;
const KIND: &str = "conda";
/// Folders that are deleted after installing: no build reads them, and every build would have to clone them.
const UNUSED: [&str; 4] = ["share/terminfo", "share/man", "share/info", "lib/terminfo"];
const UNUSED_IN_SYSROOT: [&str; 3] = ["usr/share", "usr/lib/locale", "usr/lib64/locale"];

/// The store's conda prefixes. Each holds one lock's packages, and is installed on first use.
pub struct CondaPrefixes {
    host: Host,
    channel: Arc<CondaChannel>,
}

/// `epoch` and `build_path` are the rules that reach the files of a prefix.
fn key(packages: &[CondaPackage], epoch: u64, build_path: &str) -> String {
    store_key::folder_name([REVISION.key_input(), packages.key_input(), epoch.key_input(), build_path.key_input()])
}

impl CondaPrefixes {
    pub(crate) fn new(host: &Host, channel: &Arc<CondaChannel>) -> Self {
        Self { host: host.clone(), channel: Arc::clone(channel) }
    }

    /// Whether there are conda packages yet to be installed, which takes long enough to tell the user.
    pub fn must_install(&self, packages: &[CondaPackage], rules: &Rules) -> bool {
        !packages.is_empty()
            && self.host.store.entry(KIND, &key(packages, rules.epoch, rules.build_path(Os::Linux))).is_none()
    }

    /// The error for an absent micromamba, if one is needed to lock the cell or to fetch its packages.
    pub(crate) fn missing_micromamba(&self, lock: Option<&CellLock>, rules: &Rules) -> Option<ToolchainError> {
        let is_absent = |package: &CondaPackage| matches!(self.host.store.find_blob(&package.sha256), Ok(None));
        let must_fetch = |lock: &CellLock| self.must_install(&lock.conda, rules) && lock.conda.iter().any(is_absent);
        self.channel.program().err().filter(|_| lock.is_none_or(|lock| lock.conda.is_empty() || must_fetch(lock)))
    }

    /// The prefix's folder in the store. The paths inside its files are relocated to the build path, not to the store.
    pub(crate) fn get(&self, packages: &[CondaPackage], rules: &Rules) -> Result<Utf8PathBuf> {
        if let Some(bad) = packages.iter().find(|package| package.build().is_none()) {
            let what = format!("the locked conda package {:?} has a malformed name or file", bad.name);
            return Err(Problem::new(what, "restore the lock, or fetch the provenance again").into());
        }
        let make = |folder: &Utf8Path, _: &mut _| self.install(packages, &folder.join("p"), rules);
        Ok(self
            .host
            .store
            .sealed_entry(KIND, &key(packages, rules.epoch, rules.build_path(Os::Linux)), make)?
            .join("p"))
    }

    fn install(&self, packages: &[CondaPackage], prefix: &Utf8Path, rules: &Rules) -> Result<()> {
        let (installer, gcc) = (locked(packages, "micromamba")?, prefix.join(gcc_folder(packages)?));
        // micromamba runs packages' scripts. It links their files into the prefix, so one folder must hold both.
        let (mut enclosure, scratch) = (self.host.enclosure()?, &prefix.with_file_name("scratch"));
        enclosure.allow_writes(prefix.parent().unwrap_or(prefix))?;
        let named = |package: &CondaPackage| scratch.join("linux-64").join(&package.file);
        for (package, file) in packages.iter().zip(self.channel.files(packages)?) {
            enclosure.show(&file);
            fs_err::create_dir_all(scratch.join("linux-64"))?;
            files::symlink(file, named(package))?;
        }
        let micromamba = scratch.join("micromamba");
        unpack_installer(&named(installer), &micromamba)?;

        let seen_at = Utf8PathBuf::from(format!("{}/{}", rules.build_path(Os::Linux), Layout::PYTHON));
        let mut env = Env::case_sensitive();
        env.set("PATH", "/usr/bin:/bin");
        env.set("HOME", scratch.as_str());
        env.set("MAMBA_ROOT_PREFIX", scratch.join("root"));
        let old = scratch.join("old");
        for (role, folder) in [(CondaRole::Requires, prefix), (CondaRole::LinkAgainst, &old)] {
            let addresses = packages.iter().filter(|package| package.role == role).map(named);
            let lines: String =
                addresses.filter_map(|file| Some(format!("{}\n", url::Url::from_file_path(file).ok()?))).collect();
            if lines.is_empty() {
                continue;
            }
            fs_err::write(scratch.join("explicit.txt"), format!("@EXPLICIT\n{lines}"))?;
            let create = Invocation::new(&micromamba, &env, scratch)
                .args(["create", "--yes", "--quiet", "--offline", "--no-rc", "--no-pyc", "--file", "explicit.txt"])
                .args(["--prefix", folder.as_str(), "--relocate-prefix", seen_at.as_str()]);
            let output = enclosure.wrap(create).output()?;
            if !output.success() {
                let what = format!("could not install the locked conda packages:\n{}", output.stderr_end());
                return Err(ToolchainError::missing(what, "check that `SPOKESHAVE_HOME` has 2 GB free"));
            }
        }
        set_up_gcc(prefix, &gcc, &seen_at)?;
        link_against(&old.join("lib"), prefix, &gcc)?;
        set_up_python(prefix)?;
        files::remove_tree(scratch)?;
        let sysroot = prefix.join(TRIPLE).join("sysroot");
        let unused =
            UNUSED.iter().map(|name| prefix.join(name)).chain(UNUSED_IN_SYSROOT.map(|name| sysroot.join(name)));
        unused.into_iter().try_for_each(files::remove_tree)?;
        // nvcc's `-lineinfo` records each header's time.
        let headers = [prefix.join("include"), gcc, sysroot.join("usr/include"), prefix.join("targets")];
        Ok(headers
            .iter()
            .filter(|folder| folder.exists())
            .try_for_each(|folder| files::set_tree_mtime(folder, rules.epoch))?)
    }
}

/// Takes micromamba from its locked package, so that installing needs nothing but the vendored inputs.
fn unpack_installer(package: &Utf8Path, program: &Utf8Path) -> Result<()> {
    let unusable = |reason: &dyn std::fmt::Display| {
        let what = format!("cannot take micromamba from `{}`: {reason}", package.file_name().unwrap_or_default());
        ToolchainError::mismatch(what, "set `conda.installer` to a release that comes as a `.tar.bz2`")
    };
    let mut archive = tar::Archive::new(bzip2::read::MultiBzDecoder::new(fs_err::File::open(package)?));
    for entry in archive.entries()? {
        let mut entry = entry.map_err(|error| unusable(&error))?;
        if *entry.path_bytes() == *b"bin/micromamba" {
            std::io::copy(&mut entry, &mut fs_err::File::create(program)?)?;
            return Ok(files::make_executable(program)?);
        }
    }
    Err(unusable(&"it holds no `bin/micromamba`"))
}

/// conda-forge's `specs` file adds an rpath to every link. Replaces that with an option that hides the symbols of
/// `libstdc++.a`, and gives the compilers their usual names.
fn set_up_gcc(prefix: &Utf8Path, gcc: &Utf8Path, seen_at: &Utf8Path) -> Result<()> {
    let (specs, rpath) = (fs_err::read_to_string(gcc.join("specs"))?, format!("-rpath {seen_at}/lib"));
    if !specs.contains(&rpath) {
        let what = "this gcc's `specs` file is not laid out as spokeshave expects";
        return Err(ToolchainError::mismatch(what, "use the gcc that the built-in `manylinux` toolchain names"));
    }
    files::write_atomic(gcc.join("specs"), specs.replace(&rpath, "--exclude-libs libstdc++.a").as_bytes())?;
    for name in ["gcc", "g++", "cc", "c++", "cpp", "gcc-ar", "gcc-nm", "gcc-ranlib"] {
        let link = prefix.join(TRIPLE).join("bin").join(name);
        files::remove_tree(&link)?;
        files::symlink(format!("../../bin/{TRIPLE}-{name}"), link)?;
    }
    Ok(())
}

/// Makes modules link dynamically to an old libstdc++ and libgcc_s, and statically for symbols that those lack.
/// These libraries, more than glibc, decide a C++ module's manylinux tag.
fn link_against(old: &Utf8Path, prefix: &Utf8Path, gcc: &Utf8Path) -> Result<()> {
    for (name, soname, archive) in
        [("libstdc++.so", "libstdc++.so.6", "libstdc++.a"), ("libgcc_s.so", "libgcc_s.so.1", "libgcc.a")]
    {
        if old.join(soname).exists() {
            files::copy_atomic(old.join(soname), gcc.join(format!("old-{soname}")))?;
            files::remove_tree(gcc.join(name))?;
            fs_err::write(gcc.join(name), format!("GROUP(old-{soname} {archive})\n"))?;
            // The prefix also has the newest version, for Python to run with. The linker must not find that one.
            files::remove_tree(prefix.join("lib").join(name))?;
        }
    }
    Ok(())
}

/// Appends `plain_flags.py` to Python's build settings, and removes their stale bytecode.
fn set_up_python(prefix: &Utf8Path) -> Result<()> {
    let is_settings = |name: &String| name.starts_with("_sysconfigdata");
    for name in names_in(&prefix.join("lib"))?.iter().filter(|name| name.starts_with("python3")) {
        let library = prefix.join("lib").join(name);
        if library.is_symlink() || !library.is_dir() {
            continue;
        }
        for name in names_in(&library)?.into_iter().filter(|name| is_settings(name) && name.ends_with(".py")) {
            let text = fs_err::read_to_string(library.join(&name))? + include_str!("plain_flags.py");
            files::write_atomic(library.join(name), text.as_bytes())?;
        }
        let compiled = library.join("__pycache__");
        for name in names_in(&compiled).unwrap_or_default().into_iter().filter(is_settings) {
            files::remove_tree(compiled.join(name))?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use spokeshave_digest::Sha256;

    use super::*;

    #[test]
    fn the_epoch_and_the_build_path_are_part_of_the_key() {
        let digest = Sha256::of("");
        let package = format!(r#"{{"name":"a","version":"1","file":"a.conda","sha256":"{digest}","role":"requires"}}"#);
        let key = |epoch, build_path| key(&[serde_json::from_str(&package).unwrap()], epoch, build_path);
        let (epoch, build_path) = (Rules::ONE.epoch, Rules::ONE.build_path(Os::Linux));
        assert_ne!(key(epoch + 1, build_path), key(epoch, build_path));
        assert_ne!(key(epoch, "/elsewhere"), key(epoch, build_path));
    }
}
