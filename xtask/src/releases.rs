//! Checks that programs written against each release still compile against today's libraries.
//!
//! The programs are the release's own: its command line and examples, its libraries' integration tests, and its
//! `build` crate, which calls most of what the other libraries offer.

use camino::Utf8Path;
use spokeshave_host::files;
use toml::{Table, Value};

use crate::repository::{self, Repository, Result};

/// The commit of every release. Add one with each release, and never remove any.
const RELEASES: &[&str] = &["4032c40f53baed97a8aff8a3fc45a2a8b1839b2c"];
/// What is taken from a release, besides tests. The last three are compiled into `build`.
const PROGRAMS: [&str; 8] = [
    "Cargo.toml",
    "crates/spokeshave/Cargo.toml",
    "crates/spokeshave/src",
    "crates/spokeshave/examples",
    "crates/build",
    "patches",
    "recipes",
    "toolchains",
];
/// The libraries whose integration tests are compiled too.
const TESTED: [&str; 4] = ["host", "recipe", "source", "wheel"];

pub(crate) fn run(repository: &Repository) -> Result {
    let target = repository.top.join("target");
    for commit in RELEASES {
        let folder = target.join("releases").join(commit);
        extract(repository, commit, &folder)?;
        check_toolchains_are_kept(&repository.top, &folder)?;
        use_todays_libraries(&repository.top, &folder)?;
        let check = repository.command("cargo")?.args(["check", "--workspace", "--all-targets", "--keep-going"]);
        let check =
            check.args(["--manifest-path", folder.join("Cargo.toml").as_str(), "--target-dir", target.as_str()]);
        repository::run(&check).map_err(|error| {
            format!("{error}\nprograms of release {commit} must compile: keep each old name in its crate's `compat.rs`")
        })?;
    }
    Ok(())
}

/// A release's locks and published cells stay current only while its toolchain files are built in.
fn check_toolchains_are_kept(top: &Utf8Path, release: &Utf8Path) -> Result {
    let manifest: Table = std::fs::read_to_string(release.join("Cargo.toml"))?.parse()?;
    let version = manifest["workspace"]["package"]["version"].as_str().ok_or("the release has no version")?;
    let copies = top.join("crates/build/released-toolchains").join(version);
    for entry in release.join("toolchains").read_dir_utf8()? {
        let entry = entry?;
        let copy = copies.join(entry.file_name());
        if copy.extension() == Some("toml") && std::fs::read(&copy).ok() != Some(std::fs::read(entry.path())?) {
            return Err(format!("`{copy}` must be a copy of that file in `toolchains/` of release {version}").into());
        }
    }
    Ok(())
}

/// Writes the release's programs and manifests to `folder`.
fn extract(repository: &Repository, commit: &str, folder: &Utf8Path) -> Result {
    let git = repository.command("git")?;
    if !git.clone().args(["cat-file", "-e", commit]).output()?.success() {
        let cure = "run `git fetch --unshallow`, or in GitHub Actions give the checkout `fetch-depth: 0`";
        return Err(format!("this clone lacks the released commit {commit}; {cure}").into());
    }
    let tests = TESTED.iter().flat_map(|name| ["Cargo.toml", "tests"].map(|path| format!("crates/{name}/{path}")));
    let archive = git.args(["archive", "--format=tar", commit]).args(PROGRAMS).args(tests).output()?;
    if !archive.success() {
        return Err(format!("git cannot archive {commit}: {}", archive.stderr_end()).into());
    }
    files::remove_tree(folder)?;
    // The files get the commit's time, so cargo sees no change from one run to the next.
    Ok(tar::Archive::new(archive.stdout.as_slice()).unpack(folder)?)
}

/// Rewrites the manifests in `folder`, so that each of our libraries is the one in `top`.
fn use_todays_libraries(top: &Utf8Path, folder: &Utf8Path) -> Result {
    edit(&folder.join("Cargo.toml"), |manifest| {
        let workspace = manifest.get_mut("workspace")?.as_table_mut()?;
        workspace.insert("members".into(), vec!["crates/*"].into());
        workspace.insert("lints".into(), toml::toml! { rust.deprecated = "allow" }.into());
        for (_, dependency) in workspace.get_mut("dependencies")?.as_table_mut()? {
            if let Some(Value::String(path)) = dependency.get_mut("path") {
                *path = top.join(&*path).into_string();
            }
        }
        Some(())
    })?;
    for name in TESTED.into_iter().chain(["build"]) {
        edit(&folder.join("crates").join(name).join("Cargo.toml"), |manifest| {
            // Today's library has this package's name, and becomes its dependency.
            let package = manifest.get_mut("package")?.as_table_mut()?;
            let library = package.insert("name".into(), format!("released-{name}").into())?;
            let dependencies = manifest.get_mut("dependencies")?.as_table_mut()?;
            dependencies.insert(library.as_str()?.into(), toml::toml! { workspace = true }.into());
            Some(())
        })?;
    }
    // With today's versions of other crates, most of them are compiled already.
    fs_err::copy(top.join("Cargo.lock"), folder.join("Cargo.lock"))?;
    Ok(())
}

fn edit(path: &Utf8Path, change: impl FnOnce(&mut Table) -> Option<()>) -> Result {
    let mut manifest: Table = fs_err::read_to_string(path)?.parse()?;
    change(&mut manifest).ok_or_else(|| format!("`{path}` lacks a table that this check rewrites"))?;
    Ok(fs_err::write(path, manifest.to_string())?)
}
