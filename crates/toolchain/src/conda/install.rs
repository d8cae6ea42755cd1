//! Installs locked conda packages with no network, and sets their gcc and Python up for portable modules.

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::{Env, Invocation, files};
use spokeshave_recipe::{CondaPackage, CondaRole, Os, Problem, Sha256};

use super::{TRIPLE, gcc_folder, locked};
use crate::{EPOCH, Layout, Result, ToolchainError, Uv, sdk_view::names_in};

/// Raised when stored prefixes must be made again.
const REVISION: u32 = 1;
const KIND: &str = "conda";
/// No build reads these, and every build would clone them.
const UNUSED: [&str; 4] = ["share/terminfo", "share/man", "share/info", "lib/terminfo"];
const UNUSED_IN_SYSROOT: [&str; 3] = ["usr/share", "usr/lib/locale", "usr/lib64/locale"];

fn key(packages: &[CondaPackage]) -> String {
    Sha256::of_json(&(REVISION, packages)).as_str()[..20].to_owned()
}

impl Uv {
    /// Whether there are conda packages yet to be installed, which takes long enough to tell the user.
    pub fn must_install(&self, packages: &[CondaPackage]) -> bool {
        !packages.is_empty() && self.host.store.entry(KIND, &key(packages)).is_none()
    }

    /// The folder in the store. Paths inside its files name the place where a build sees it, whatever the store's is.
    pub(crate) fn conda_prefix(&self, packages: &[CondaPackage]) -> Result<Utf8PathBuf> {
        if let Some(bad) = packages.iter().find(|package| package.build().is_none()) {
            let what = format!("the locked conda package {:?} has a malformed name or file", bad.name);
            return Err(Problem::new(what, "restore the lock, or fetch the provenance again").into());
        }
        let make = |folder: &Utf8Path, _| self.install_conda(packages, &folder.join("p"));
        Ok(self.host.store.sealed_entry(KIND, &key(packages), make)?.join("p"))
    }

    fn install_conda(&self, packages: &[CondaPackage], prefix: &Utf8Path) -> Result<()> {
        let (installer, gcc) = (locked(packages, "micromamba")?, prefix.join(gcc_folder(packages)?));
        let scratch = self.host.store.temp_dir()?;
        let scratch = scratch.path();
        let named = |package: &CondaPackage| scratch.join("linux-64").join(&package.file);
        for (package, file) in packages.iter().zip(self.conda_files(packages)?) {
            files::link_or_copy(file, named(package))?;
        }
        let micromamba = scratch.join("micromamba");
        unpack_installer(&named(installer), &micromamba)?;

        let seen_at = Layout::canonical_root(Os::Linux).join(Layout::PYTHON);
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
            let output = Invocation::new(&micromamba, &env, scratch)
                .args(["create", "--yes", "--quiet", "--offline", "--no-rc", "--no-pyc", "--file", "explicit.txt"])
                .args(["--prefix", folder.as_str(), "--relocate-prefix", seen_at.as_str()])
                .output()?;
            if !output.success() {
                let what = format!("could not install the locked conda packages:\n{}", output.stderr_end());
                return Err(ToolchainError::missing(what, "check that `SPOKESHAVE_HOME` has 2 GB free"));
            }
        }
        set_up_gcc(prefix, &gcc, &seen_at)?;
        link_against(&old.join("lib"), prefix, &gcc)?;
        set_up_python(prefix)?;
        let sysroot = prefix.join(TRIPLE).join("sysroot");
        let unused =
            UNUSED.iter().map(|name| prefix.join(name)).chain(UNUSED_IN_SYSROOT.map(|name| sysroot.join(name)));
        unused.into_iter().try_for_each(files::remove_tree)?;
        // nvcc's `-lineinfo` records each header's time.
        let headers = [prefix.join("include"), gcc, sysroot.join("usr/include")];
        Ok(headers.iter().try_for_each(|folder| files::set_tree_mtime(folder, EPOCH))?)
    }
}

/// So that a machine with nothing but vendored inputs can install them.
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

/// conda-forge's gcc adds a run-time path to every link. In its place, what comes from `libstdc++.a` is kept private.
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

/// Symbols that the old libraries have come from the user's machine, and newer ones are linked statically.
/// These libraries, more than glibc, decide a C++ module's manylinux tag.
fn link_against(old: &Utf8Path, prefix: &Utf8Path, gcc: &Utf8Path) -> Result<()> {
    for (name, soname, archive) in
        [("libstdc++.so", "libstdc++.so.6", "libstdc++.a"), ("libgcc_s.so", "libgcc_s.so.1", "libgcc.a")]
    {
        if old.join(soname).exists() {
            files::copy_atomic(old.join(soname), gcc.join(format!("old-{soname}")))?;
            files::remove_tree(gcc.join(name))?;
            fs_err::write(gcc.join(name), format!("GROUP(old-{soname} {archive})\n"))?;
            // The newest one, which Python runs with, must not be found through `-L`.
            files::remove_tree(prefix.join("lib").join(name))?;
        }
    }
    Ok(())
}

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
