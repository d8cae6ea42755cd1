//! Builds real sdists twice with spokeshave and twice with `uv build`, and counts the wheels that are identical.

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::{Invocation, files};

use super::measure::Bench;
use crate::repository::Result;

const SDISTS: &str = include_str!("sdists.txt");
const PYTHON: &str = "3.12";

struct Sdist<'a> {
    name: &'a str,
    version: &'a str,
    sha256: &'a str,
}

pub(super) fn run(bench: &Bench, only: &[String]) -> Result {
    let rows = SDISTS.lines().filter(|line| !line.starts_with('#')).map(|line| line.split(' ').collect::<Vec<_>>());
    let sdists = rows.map(|row| Sdist { name: row[0], version: row[1], sha256: row[2] });
    let scratch = bench.repository.host.store.temp_dir()?;
    let (mut count, mut ours, mut theirs) = (0, 0, 0);
    for sdist in sdists.filter(|sdist| only.is_empty() || only.iter().any(|name| name == sdist.name)) {
        let describe = |outcome: Result<String>| outcome.unwrap_or_else(|error| format!("not built: {error}"));
        let [first, second] = [with_spokeshave, with_uv].map(|build| describe(build(bench, &sdist, scratch.path())));
        println!("{:20} spokeshave: {first:12} uv build: {second}", sdist.name);
        (count, ours, theirs) =
            (count + 1, ours + usize::from(first == "identical"), theirs + usize::from(second == "identical"));
    }
    println!("identical: spokeshave {ours} of {count}, uv build {theirs} of {count}");
    Ok(())
}

/// The second build has another root, store, umask, time zone, CFLAGS and number of jobs, and no sandbox.
fn with_spokeshave(bench: &Bench, sdist: &Sdist, scratch: &Utf8Path) -> Result<String> {
    let Sdist { name, version, sha256 } = sdist;
    let recipe = format!(
        "format = 1\npackage = {{ name = '{name}', version = '{version}' }}\n\
         source = {{ pypi = '{name}=={version}', sha256 = '{sha256}' }}\nmatrix.python = '{PYTHON}'\n"
    );
    let conditions = [
        ("one", "umask 022", "--sandbox bubblewrap"),
        ("the other", "umask 077; export TZ=Asia/Kolkata CFLAGS=-O0", "--sandbox none -j 1"),
    ];
    let mut wheels = Vec::new();
    for (folder, setting, options) in conditions {
        let root = scratch.join(folder).join(name);
        files::write_atomic(root.join("recipes/sdist.toml"), recipe.as_bytes())?;
        let script = format!("{setting}; exec \"$0\" build --recipe sdist --root \"$1\" {options}");
        let build = bench.repository.command("sh")?.args(["-c", &script, bench.program.as_str(), root.as_str()]);
        build.env("SPOKESHAVE_HOME", scratch.join(folder).join("store")).read()?;
        wheels.push(wheel_in(&root.join("dist"))?);
    }
    compare(bench, &wheels)
}

/// `uv build` gets the easiest conditions: `SOURCE_DATE_EPOCH` is set, and nothing differs but the source's folder.
fn with_uv(bench: &Bench, sdist: &Sdist, scratch: &Utf8Path) -> Result<String> {
    let archive = scratch.join("one/store/blobs").join(sdist.sha256);
    let mut wheels = Vec::new();
    for folder in ["uv-one", "uv-the-other"] {
        let source = scratch.join(folder).join(sdist.name);
        std::fs::create_dir_all(&source)?;
        bench
            .repository
            .command("tar")?
            .args(["xf", archive.as_str(), "--strip-components=1", "-C", source.as_str()])
            .read()?;
        let uv = bench.repository.command("uv")?;
        let build = Invocation::new(&uv.program, &uv.env, &source).args([
            "build",
            "--wheel",
            "--python",
            PYTHON,
            "--out-dir",
            "built",
        ]);
        build.env("SOURCE_DATE_EPOCH", "1577836800").read()?;
        wheels.push(wheel_in(&source.join("built"))?);
    }
    compare(bench, &wheels)
}

/// The native wheel. Several sdists fall back to pure Python when a compile fails, and that must not count.
fn wheel_in(folder: &Utf8Path) -> Result<Utf8PathBuf> {
    let mut files = folder.read_dir_utf8()?.flatten().map(camino::Utf8DirEntry::into_path);
    Ok(files
        .find(|file| file.extension() == Some("whl") && !file.as_str().ends_with("-any.whl"))
        .ok_or("no native wheel")?)
}

fn compare(bench: &Bench, wheels: &[Utf8PathBuf]) -> Result<String> {
    let text = bench.spokeshave().arg("diff").args(wheels).output()?.stdout_text();
    let verdict = text.split([':', '\n']).next().unwrap_or_default();
    let causes: std::collections::BTreeSet<&str> = text
        .lines()
        .skip(1)
        .filter(|line| !line.starts_with("    "))
        .filter_map(|line| line.split(": ").nth(1))
        .collect();
    Ok(causes.into_iter().fold(verdict.to_owned(), |text, cause| format!("{text} {cause}")))
}
