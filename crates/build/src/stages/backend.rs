//! The command that has a source's build backend make its wheel.

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::Invocation;
use spokeshave_recipe::{Layout, Method, Version, VersionSpecifiers};
use spokeshave_wheel::Wheel;

use crate::{
    build_dir::BuildDir,
    resolve::{Declared, ResolvedCell},
    session::{BuildError, Result},
};

pub(super) fn command(cell: &ResolvedCell, build_dir: &BuildDir) -> Result<Invocation> {
    let (build, out) = (&cell.plan().build, build_dir.layout.inside(Layout::OUTPUT));
    if build.method == Method::SetupPy {
        return Ok(build_dir.python().args(["setup.py", "bdist_wheel", "--dist-dir", out.as_str()]));
    }
    let mut settings = BTreeMap::<_, Vec<_>>::new();
    for (name, item) in
        build.config_settings.iter().flat_map(|(name, value)| value.iter().map(move |item| (name, item)))
    {
        settings.entry(name).or_default().push(item.expand(&build_dir.env.values)?);
    }
    if is_called_directly(cell) {
        // `pyproject.toml` is read only now, since a step may have written it.
        let declared = Declared::read(&build_dir.project_folder())?;
        check_python(cell, declared.requires_python.as_ref())?;
        // The script is a file, and not an argument of `-c`, so that the backend may use `multiprocessing`.
        let script = scratch_file(build_dir, "build_wheel.py", include_str!("build_wheel.py"))?;
        // The command line seeds the backend's temporary names, which must not vary with `{jobs}` or `{gfx}`.
        let settings = scratch_file(build_dir, "config-settings.json", &serde_json::json!(settings).to_string())?;
        let python = build_dir.python().args([script.as_str(), out.as_str(), settings.as_str(), declared.backend()]);
        return Ok(python.args(&declared.backend_path));
    }
    // `python -m pip` would let the source's folders shadow pip's modules, and `-I` would drop PYTHONHASHSEED.
    let start_pip = "import runpy, sys; del sys.path[0]; runpy.run_module('pip', run_name='__main__')";
    let pip = build_dir.python().args(["-c", start_pip, "wheel", ".", "--verbose", "--wheel-dir", out.as_str()]);
    let settings = settings
        .iter()
        .flat_map(|(name, items)| items.iter().map(move |item| format!("--config-settings={name}={item}")));
    Ok(pip.args(settings).args(["--no-deps", "--no-build-isolation", "--no-cache-dir"]))
}

/// Returns the file's path as the build sees it.
fn scratch_file(build_dir: &BuildDir, name: &str, text: &str) -> Result<Utf8PathBuf> {
    let file = format!("{}/{name}", Layout::SCRATCH);
    fs_err::write(build_dir.own(&file)?, text)?;
    Ok(build_dir.layout.inside(&file))
}

fn is_called_directly(cell: &ResolvedCell) -> bool {
    let plan = cell.plan();
    // A recipe that configures pip needs pip.
    let configures_pip = plan.platform.env.keys().chain(plan.build.env.keys()).any(|name| name.starts_with("PIP_"));
    plan.build.method == Method::Pip && cell.resolution.rules.calls_backend_directly && !configures_pip
}

/// Refuses what pip would have refused: a package whose `setup.py` or `setup.cfg` excludes the cell's Python.
pub(super) fn check_wheel(cell: &ResolvedCell, raw: &Utf8Path) -> Result<()> {
    if !is_called_directly(cell) {
        return Ok(());
    }
    let range = Wheel::open(raw)?.metadata()?.get("Requires-Python").and_then(|range| range.parse().ok());
    check_python(cell, range.as_ref())
}

/// A wheel for a Python that the package excludes would fail to install.
fn check_python(cell: &ResolvedCell, allowed: Option<&VersionSpecifiers>) -> Result<()> {
    let python = &cell.toolchain.python.version;
    let excludes =
        |range: &&VersionSpecifiers| python.parse::<Version>().is_ok_and(|own| !range.contains(&own.only_release()));
    match allowed.filter(excludes) {
        Some(range) => Err(BuildError::failed(
            format!("the package requires Python `{range}`, and this cell has {python}"),
            "take that Python out of the recipe's `matrix.python`",
        )),
        None => Ok(()),
    }
}

/// The wheels that a backend or a step has left in a folder below the build's root.
pub(super) fn wheels_in(build_dir: &BuildDir, folder: &str) -> Result<Vec<Utf8PathBuf>> {
    let files = build_dir.own(folder)?.read_dir_utf8()?.flatten().map(camino::Utf8DirEntry::into_path);
    files.filter(|path| path.extension() == Some("whl")).map(|wheel| Ok(build_dir.workspace.own(wheel)?)).collect()
}
