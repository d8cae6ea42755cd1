//! Hundreds of tiny C files, where the shim's cost for each compile shows most.

use super::{
    measure::{Bench, race},
    shop::Shop,
};
use crate::repository::Result;

const FILES: usize = 300;
const RECIPE: &str = "format = 1\npackage = { name = 'tiny', version = '1.0' }\nsource.path = 'tiny'\n\
    matrix.python = '3.12'\nverify.imports = ['tiny']\n";
const SETUP: &str = "import glob, setuptools\n\
    setuptools.setup(name='tiny', version='1.0', ext_modules=[setuptools.Extension('tiny', sorted(glob.glob('*.c')))])\n";
const MODULE: &str = "#include <Python.h>\nstatic struct PyModuleDef module = {PyModuleDef_HEAD_INIT, \"tiny\"};\n\
    PyMODINIT_FUNC PyInit_tiny(void) { return PyModule_Create(&module); }\n";

pub(super) fn run(bench: &Bench) -> Result {
    let shop = Shop::new(bench, RECIPE)?;
    for (name, text) in [("setup.py", SETUP), ("module.c", MODULE), ("LICENSE", "Do as you like.\n")] {
        shop.write(&format!("tiny/{name}"), text)?;
    }
    for number in 1..FILES {
        shop.write(
            &format!("tiny/f{number}.c"),
            &format!("int f{number}(int value) {{ return value + {number}; }}\n"),
        )?;
    }
    shop.spokeshave("build").read()?;
    let python = shop.python("3.12")?;
    shop.shell(&format!(
        "uv venv --quiet --python '{python}' peer; uv pip install --quiet --python peer pip setuptools"
    ))
    .read()?;

    // Moving is quick, and leaves the deleting until after the race.
    let ours =
        "mv store/objects store/wheels store/history dist $(mktemp -d old.XXXXXX); exec \"$0\" build --recipe bench";
    let ours = shop.shell(ours).arg(&bench.program);
    let pip = "copy=$(mktemp -d old.XXXXXX); cp -r tiny $copy; exec peer/bin/pip wheel --no-build-isolation -w $copy $copy/tiny";
    let [ours, pip] = race([&ours, &shop.shell(pip)], 5)?;
    println!("{FILES} files into an empty cache {ours:.2} s, pip wheel {pip:.2} s: {:.2} times as long", ours / pip);
    Ok(())
}
