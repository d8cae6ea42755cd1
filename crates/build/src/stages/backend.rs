//! The command that has a source's build backend make its wheel.

use std::collections::BTreeMap;

use spokeshave_host::Invocation;
use spokeshave_recipe::{Layout, Method, Version, VersionSpecifiers};

use crate::{
    build_dir::BuildDir,
    resolve::{Declared, ResolvedCell},
    session::{BuildError, Result},
};

const SCRIPT: &str = "obj/build_wheel.py";

pub(super) fn command(cell: &ResolvedCell, build_dir: &BuildDir) -> Result<Invocation> {
    let (build, out) = (&cell.plan().build, build_dir.layout.inside(Layout::OUTPUT));
    if build.method == Method::SetupPy {
        return Ok(build_dir.python().args(["setup.py", "bdist_wheel", "--dist-dir", out.as_str()]));
    }
    let settings = build.config_settings.iter().map(|(name, value)| Ok((name, value.expand(&build_dir.env.values)?)));
    let settings = settings.collect::<Result<BTreeMap<_, _>>>()?;
    // A recipe that configures pip needs pip.
    let configures_pip = cell.plan().platform.env.keys().chain(build.env.keys()).any(|name| name.starts_with("PIP_"));
    if cell.resolution.rules.calls_backend_directly && !configures_pip {
        // `pyproject.toml` is read only now, since a step may have written it.
        let declared = Declared::read(&build_dir.project_folder())?;
        check_python(cell, &declared)?;
        // The script is a file, and not an argument of `-c`, so that the backend may use `multiprocessing`.
        fs_err::write(build_dir.layout.outside(SCRIPT), include_str!("build_wheel.py"))?;
        let (script, settings) = (build_dir.layout.inside(SCRIPT), serde_json::json!(settings).to_string());
        let python = build_dir.python().args([script.as_str(), out.as_str(), &settings, declared.backend()]);
        return Ok(python.args(&declared.backend_path));
    }
    // `python -m pip` would let the source's folders shadow pip's modules, and `-I` would drop PYTHONHASHSEED.
    let start_pip = "import runpy, sys; del sys.path[0]; runpy.run_module('pip', run_name='__main__')";
    let pip = build_dir.python().args(["-c", start_pip, "wheel", ".", "--verbose", "--wheel-dir", out.as_str()]);
    let settings = settings.iter().map(|(name, value)| format!("--config-settings={name}={value}"));
    Ok(pip.args(settings).args(["--no-deps", "--no-build-isolation", "--no-cache-dir"]))
}

/// A wheel for a Python that the package excludes would fail to install, but only after the build.
fn check_python(cell: &ResolvedCell, declared: &Declared) -> Result<()> {
    let python = &cell.toolchain.python.version;
    let excludes =
        |range: &&VersionSpecifiers| python.parse::<Version>().is_ok_and(|own| !range.contains(&own.only_release()));
    match declared.requires_python.as_ref().filter(excludes) {
        Some(range) => Err(BuildError::failed(
            format!("the package requires Python `{range}`, and this cell has {python}"),
            "take that Python out of the recipe's `matrix.python`",
        )),
        None => Ok(()),
    }
}
