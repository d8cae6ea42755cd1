//! What a wheel's modules need from outside it: libraries, torch's symbols, and a platform.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_recipe::Check;

use super::pattern::matches;
use crate::{Format, Inspection, Module, Wheel, manylinux};

/// The DLLs of Windows and CPython, and the C++ runtime, which torch needs anyway.
const WINDOWS_LIBRARIES: &str = "api-ms-win-* ext-ms-* python3*.dll ucrtbase.dll vcruntime140.dll vcruntime140_1.dll \
    msvcp140.dll msvcp140_1.dll msvcp140_2.dll msvcp140_atomic_wait.dll vcomp140.dll concrt140.dll msvcrt.dll advapi32.dll \
    bcrypt.dll bcryptprimitives.dll cfgmgr32.dll comctl32.dll comdlg32.dll crypt32.dll d3d11.dll d3d12.dll dbghelp.dll \
    dxgi.dll gdi32.dll imm32.dll iphlpapi.dll kernel32.dll mswsock.dll netapi32.dll ntdll.dll ole32.dll oleaut32.dll \
    opengl32.dll pdh.dll powrprof.dll psapi.dll rpcrt4.dll secur32.dll setupapi.dll shell32.dll shlwapi.dll user32.dll \
    userenv.dll version.dll winmm.dll wintrust.dll ws2_32.dll";

pub(super) fn libraries(inspection: &Inspection, allowed: &[String]) -> Check {
    const NAME: &str = "libraries";
    if inspection.modules.is_empty() {
        return Check::not_run(NAME, "the wheel has no native module");
    }
    let names =
        inspection.modules.iter().flat_map(|module| [Some(module.file_name()), module.linkage.soname.as_deref()]);
    let shipped: BTreeSet<String> = names.flatten().map(str::to_ascii_lowercase).collect();
    let (mut faults, mut outside) = (Vec::new(), BTreeSet::new());
    for module in &inspection.modules {
        let system = if module.format == Format::Pe { WINDOWS_LIBRARIES } else { manylinux::SYSTEM_LIBRARIES };
        for library in &module.linkage.needed {
            if shipped.contains(&library.to_ascii_lowercase())
                || system.split_whitespace().any(|glob| matches(glob, library))
            {
                continue;
            }
            outside.insert(library.as_str());
            if !allowed.iter().any(|glob| matches(glob, library)) {
                faults.push(format!("`{}` needs `{library}`, which users may not have", module.path));
            }
        }
        let absolute = module.linkage.run_paths.iter().filter(|path| path.starts_with('/'));
        faults.extend(
            absolute.map(|path| {
                format!("`{}` looks for libraries in `{path}`, a folder of its build machine", module.path)
            }),
        );
    }
    let detail = match Vec::from_iter(outside).join(", ") {
        none if none.is_empty() => "only the system's".to_owned(),
        others => format!("the system's, and {others}"),
    };
    if let Some(lost) =
        inspection.modules.iter().find_map(|module| unreachable(module, inspection)).filter(|_| faults.is_empty())
    {
        return Check::warning(
            NAME,
            lost,
            "unless the package loads that library first, link with an `$ORIGIN` run path",
        );
    }
    Check::of_faults(
        NAME,
        faults,
        "link it statically or ship it; if your users do have it, list it in `verify.libraries`",
        detail,
    )
}

/// A library that is in the wheel, but not where the Linux loader looks for this module.
fn unreachable(module: &Module, inspection: &Inspection) -> Option<String> {
    let searched = |run_path: &String, library: &str| {
        let relative = run_path.strip_prefix("$ORIGIN").or(run_path.strip_prefix("${ORIGIN}"))?;
        let mut parts: Vec<&str> = module.path.split('/').collect();
        parts.pop();
        for part in relative.split('/').filter(|part| !["", "."].contains(part)) {
            if part == ".." {
                parts.pop();
            } else {
                parts.push(part);
            }
        }
        Some([&parts[..], &[library]].concat().join("/"))
    };
    let library = module.linkage.needed.iter().filter(|_| module.format == Format::Elf).find(|library| {
        let places: Vec<String> = module.linkage.run_paths.iter().filter_map(|path| searched(path, library)).collect();
        inspection.modules.iter().any(|other| other.file_name() == *library)
            && !inspection.modules.iter().any(|other| places.contains(&other.path))
    })?;
    Some(format!("`{}` needs `{library}`, which is shipped but on none of its run paths", module.path))
}

pub(super) fn torch_symbols(inspection: &Inspection, torch: &Result<(Utf8PathBuf, String), String>) -> Check {
    const NAME: &str = "torch-symbols";
    let own = |symbol: &&String| inspection.modules.iter().any(|module| module.linkage.torch_exports.contains(*symbol));
    let needs = |module: &'_ Module| {
        module.linkage.torch_imports.iter().filter(|symbol| !own(symbol)).cloned().collect::<Vec<_>>()
    };
    let mut missing: BTreeSet<String> = inspection.modules.iter().flat_map(needs).collect();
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
    let help = "the wheel was built against another torch, and its import would fail: use the wheel for this one";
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

pub(super) fn platform(wheel: &Wheel, inspection: &Inspection) -> Check {
    let name = wheel.name();
    let mut faults = Vec::new();
    for module in inspection.modules.iter().filter(|module| module.format != Format::Gpu) {
        let (system, machine) = match (module.format, module.linkage.machine.as_str()) {
            (Format::Pe, "x86_64") => ("win", "amd64"),
            (Format::Pe, "aarch64") => ("win", "arm64"),
            (Format::Pe, _) => ("win", "32"),
            (_, "other") => ("linux", ""),
            (_, machine) => ("linux", machine),
        };
        // Launchers for other systems are data, as in pip's own wheel.
        let is_launcher = module.format == Format::Pe && module.path.ends_with(".exe");
        if !is_launcher && !name.platform.split('.').all(|tag| tag.contains(system) && tag.ends_with(machine)) {
            faults.push(format!(
                "`{}` is for {system} {}, but the wheel is tagged `{}`",
                module.path, module.linkage.machine, name.platform
            ));
        }
        let after =
            |mark| module.file_name().split_once(mark).and_then(|(_, rest)| rest.split_once('-')?.0.parse::<u8>().ok());
        if let Some(minor) = after(".cpython-3").or(after(".cp3")).filter(|minor| !name.supports_python(*minor)) {
            faults
                .push(format!("`{}` is for Python 3.{minor}, but the wheel is tagged `{}`", module.path, name.python));
        }
    }
    let promised = name.platform.split('.').filter_map(manylinux::promised).min();
    if let Some((promised, (needed, version, module))) = promised.zip(inspection.manylinux_need())
        && needed.is_none_or(|needed| needed > promised)
    {
        faults.push(format!("the wheel is tagged manylinux_2_{promised}, but `{module}` needs {version}"));
    }
    let earned = inspection.linux_tag().map(|tag| format!("the symbols allow {tag}"));
    let help = "installers would put it where it cannot load: build it again, which computes the tag";
    Check::of_faults("platform", faults, help, earned.unwrap_or_else(|| name.platform.clone()))
}
