//! Long builds: objects that are shared and kept, one budget of cores and memory, and runs that are cut short.

mod budget;
mod compilers;
mod cuda;
mod hip;
mod objects;
mod passing_through;
mod races;
mod random_edits;
mod resuming;
mod soundness;
mod split;
mod windows;

use std::{fs, process::Command, sync::LazyLock};

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;
use spokeshave_host::{Host, HostError, Store, files};

use crate::support::{SHARED, Shop, UV_FOLDER, output, repository};

pub(crate) const MANY: &str = r#"
package = { name = "many", version = "1.0" }
source.path = "many"
matrix.python = "PYTHON"
[build]
method = "setup.py"
requires = ["setuptools"]
"#;

/// A program that runs the script of its own name with `.sh` added.
static LAUNCHER: LazyLock<Utf8PathBuf> = LazyLock::new(|| {
    let source = repository().join("crates/spokeshave/tests/cli/cache/launcher.c");
    let compile = |folder: &Utf8Path| {
        output(Command::new("gcc").args([source.as_str(), "-o", folder.join("launcher").as_str()]));
        Ok::<_, HostError>(())
    };
    let key = files::digest_file(&source).unwrap();
    Store::new(SHARED.join("tools")).entry_or_make("launcher", key.short(16), compile).unwrap().join("launcher")
});
/// The shim would not cache a wrapper's objects, so the script claims to be gcc's driver itself.
const AS_THE_DRIVER: &str =
    r#"[ "$1" != '-###' ] || { $REAL "$@" 2>&1 | sed "s|^COLLECT_GCC=.*|COLLECT_GCC=${0%.sh}|" >&2; exit; }"#;

/// Project `many`. Its gcc is the real one behind a script that first runs what [`hook`] gave it.
pub(crate) fn shop(recipe: &str) -> Shop {
    let (shop, env) = (Shop::new(), Host::capture().unwrap().env);
    shop.project("many").recipe("many", recipe);
    let (script, hook) = (shop.top.join("bin/gcc.sh"), shop.top.join("bin/hook"));
    // It finds its hook through the folder that it is in, so that every shop's compiler has one identity.
    let text = format!(
        "#!/bin/sh\nTOP=${{0%/bin/gcc.sh}}\nNOTES=\"$TOP/root store/history/many\"\nREAL={}\n{AS_THE_DRIVER}\n. \"$TOP/bin/hook\"\nexec $REAL \"$@\"\n",
        env.which("gcc").unwrap()
    );
    files::write_atomic(&script, text.as_bytes()).unwrap();
    files::make_executable(&script).unwrap();
    fs::copy(&*LAUNCHER, script.with_extension("")).unwrap();
    fs::write(hook, "").unwrap();
    let path = format!("{}/bin:{}:{}", shop.top, *UV_FOLDER, env.get("PATH").unwrap());
    shop.env("PATH", path).env("UV_PYTHON_DOWNLOADS", "automatic")
}

/// Ends in `[build]`. Its project is built by a script that the test writes.
pub(crate) const SCRIPTED: &str = r#"
package = { name = "scripted", version = "1.0" }
source.path = "scripted"
matrix.python = "PYTHON"
verify.gpu-code = false
[build]
method = "setup.py"
requires = []
"#;

/// Project `scripted`, which runs `script` with bash and packs what that leaves in `out`.
pub(crate) fn scripted(shop: Shop, recipe: &str, script: &str) -> Shop {
    shop.project("scripted").recipe("scripted", recipe).write("scripted/build.sh", script);
    shop
}

/// Has the compiler run a shell command before it compiles `file`. `$TOP` is the shop's top, and `$REAL` gcc.
/// `$NOTES` is [`notes`].
pub(crate) fn hook(shop: &Shop, file: &str, command: &str) {
    fs::write(shop.top.join("bin/hook"), format!("case \"$*\" in *\"-c {file}\"*) {command};; esac")).unwrap();
}

/// A folder of the store that builds of `many` can write to, for what a hook has to tell its test.
fn notes(shop: &Shop) -> Utf8PathBuf {
    shop.home.join("history/many")
}

/// The files that a cell compiled, each with the reason, in name order.
pub(crate) fn misses(cell: &Value) -> Vec<String> {
    let units = cell["units"].as_array().unwrap().iter();
    let mut misses: Vec<String> =
        units.filter_map(|unit| Some(format!("{}: {}", unit["file"].as_str()?, unit["miss"].as_str()?))).collect();
    misses.sort();
    misses
}

/// Asserts that a build from nothing gives the same bytes as these cells.
fn assert_uncached_is_alike(shop: &Shop, args: &str, cells: &[Value]) {
    let fresh = shop.build(&format!("{args} --no-cache"));
    assert_eq!(fresh.len(), cells.len());
    for (fresh, cell) in fresh.iter().zip(cells) {
        assert_eq!((&fresh["sha256"], &fresh["compiles"]["cached"]), (&cell["sha256"], &0.into()), "{}", cell["id"]);
    }
}
