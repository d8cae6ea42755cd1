//! Long builds: objects that are shared and kept, one budget of cores and memory, and runs that are cut short.

mod budget;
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

use std::fs;

use serde_json::Value;
use spokeshave_host::{Host, files};

use crate::support::{Shop, UV_FOLDER};

pub(crate) const MANY: &str = r#"
package = { name = "many", version = "1.0" }
source.path = "many"
matrix.python = "PYTHON"
[build]
method = "setup.py"
requires = ["setuptools"]
"#;

/// Project `many`. Its gcc is the real one behind a script that first runs what [`hook`] gave it.
pub(crate) fn shop(recipe: &str) -> Shop {
    let (shop, env) = (Shop::new(), Host::capture().unwrap().env);
    shop.project("many").recipe("many", recipe);
    let (script, hook) = (shop.top.join("bin/gcc"), shop.top.join("hook"));
    // It finds its hook through the folder that it is in, so that every shop's compiler has one identity.
    let text = format!(
        "#!/bin/sh\nTOP=${{0%/bin/gcc}}\nREAL={}\n. \"$TOP/hook\"\nexec $REAL \"$@\"\n",
        env.which("gcc").unwrap()
    );
    files::write_atomic(&script, text.as_bytes()).unwrap();
    files::make_executable(&script).unwrap();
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
pub(crate) fn hook(shop: &Shop, file: &str, command: &str) {
    fs::write(shop.top.join("hook"), format!("case \"$*\" in *\"-c {file}\"*) {command};; esac")).unwrap();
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
