//! The symbols that a wheel's modules need from torch, against one torch's libraries.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_recipe::Check;

use crate::{Inspection, Module};

/// The name of [`check_stable`]'s result.
pub const STABLE_CHECK: &str = "torch-stable";

/// Proves what `torch-pin = "stable"` promises.
pub fn check_stable(inspection: &Inspection) -> Check {
    let faults = inspection.modules.iter().flat_map(|module| {
        let symbols = inspection.unstable_torch_imports(module);
        symbols.map(|symbol| format!("`{}` needs `{symbol}`, which is outside torch's stable interface", module.path))
    });
    let help = "the source uses ATen or torch's other C++ interfaces, which change with each release: \
                set `torch-pin = \"series\"`, or port it to the headers in `torch/csrc/stable`";
    Check::of_faults(STABLE_CHECK, faults.collect(), help, "no module needs a symbol outside torch's stable interface")
}

pub(super) fn check(inspection: &Inspection, torch: &Result<(Utf8PathBuf, String), String>) -> Check {
    const NAME: &str = "torch-symbols";
    let needed = inspection.modules.iter().flat_map(|module| inspection.torch_imports(module));
    let mut missing: BTreeSet<String> = needed.cloned().collect();
    let count = missing.len();
    let (folder, name) = match torch {
        _ if count == 0 => return Check::not_run(NAME, "no module needs a symbol of torch"),
        Err(reason) => return Check::not_run(NAME, reason),
        Ok(torch) => torch,
    };
    if let Err(error) = remove_exported(folder, &mut missing) {
        return Check::failed(NAME, format!("the libraries of {name} cannot be read: {error}"), "reinstall that torch");
    }
    let faults = inspection.modules.iter().flat_map(|module| {
        module
            .linkage
            .torch_imports
            .intersection(&missing)
            .map(|symbol| format!("`{}` needs `{symbol}`, which {name} lacks", module.path))
    });
    let help =
        "the wheel was built against another torch, so that module does not load: use a wheel built for this torch";
    Check::of_faults(NAME, faults.collect(), help, format!("{name} has all {count}"))
}

fn remove_exported(folder: &Utf8Path, symbols: &mut BTreeSet<String>) -> std::io::Result<()> {
    for entry in fs_err::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if !symbols.is_empty()
            && entry.path().is_file()
            && ["torch", "c10", "caffe2"].iter().any(|word| name.contains(word))
        {
            let linkage = Module::linkage(&name, fs_err::File::open(entry.path())?)?;
            symbols.retain(|symbol| !linkage.torch_exports.contains(symbol));
        }
    }
    Ok(())
}
