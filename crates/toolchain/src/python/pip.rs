//! The user's pip, which can install uv.

use camino::Utf8PathBuf;
use spokeshave_host::{Host, Invocation};

/// `python -m pip`, from the first Python on PATH that has pip, or else from `spare`.
pub(super) fn command(host: &Host, spare: Option<&Utf8PathBuf>) -> Option<Invocation> {
    let has_pip = ["-c", "import importlib.util, sys; sys.exit(not importlib.util.find_spec('pip'))"];
    let cwd = host.exe.parent().unwrap_or(&host.cwd);
    let pythons = ["python3", "python", "py"].into_iter().filter_map(|name| host.env.which(name));
    let mut commands = pythons.chain(spare.cloned()).map(|python| Invocation::new(python, &host.env, cwd));
    commands.find(|python| python.clone().args(has_pip).read().is_ok()).map(|python| python.args(["-m", "pip"]))
}
