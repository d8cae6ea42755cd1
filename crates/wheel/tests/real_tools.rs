//! Normalised wheels meet pip, and gcc's libraries meet the dynamic loader.
#![cfg(unix)]
#![allow(clippy::unwrap_used, reason = "helpers of tests")]

mod common;

use std::fs;
use std::process::Command;

use common::{Raw, Scratch, everything};
use object::read::elf::ElfFile64;
use object::{Endianness, elf};
use spokeshave_wheel::Normalize;

#[track_caller]
fn run(scratch: &Scratch, program: &str, arguments: &[&str]) -> String {
    let output = Command::new(program).args(arguments).current_dir(scratch.path("")).output().unwrap();
    assert!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

fn run_paths(library: &[u8]) -> Vec<String> {
    let file = ElfFile64::<Endianness>::parse(library).unwrap();
    let table = file.elf_dynamic_table().unwrap();
    let entries = table.iter().filter(|entry| [elf::DT_RUNPATH, elf::DT_RPATH].contains(&entry.tag));
    entries.map(|entry| String::from_utf8(table.string(entry).unwrap().to_vec()).unwrap()).collect()
}

#[test]
fn pip_installs_it_by_name_and_version() {
    let scratch = Scratch::new();
    let raw = Raw::new().with("demo-1.0.data/scripts/tool", "#!/bin/sh\necho ran").with("demo/é", vec![7; 3 << 20]);
    scratch.wheel(&raw, &everything());
    let install = "-m pip --isolated install --no-index --no-deps -f out --target site acme-demo==1.0+gfx1201.rev.1";
    run(&scratch, "python3", &install.split(' ').collect::<Vec<_>>());
    let script = "import sys; sys.path.insert(0, 'site'); import demo, importlib.metadata as m; \
                  print(demo.answer, m.version('acme-demo'), *m.requires('acme-demo'))";
    assert_eq!(run(&scratch, "python3", &["-c", script]), "42 1.0+gfx1201.rev.1 torch==2.11.0");
    assert_eq!(run(&scratch, scratch.path("site/bin/tool").as_str(), &[]), "ran");
    assert!(fs::read(scratch.path("site/demo/é")).unwrap() == vec![7; 3 << 20]);
}

#[test]
fn libraries_lose_absolute_run_paths_and_still_load() {
    let scratch = Scratch::new();
    fs::write(scratch.path("dep.c"), "int dep(void) { return 41; }").unwrap();
    run(&scratch, "gcc", &["-shared", "-fPIC", "dep.c", "-o", "libdep.so"]);
    // The linker stores the name `lib` as the tail of each run path below.
    fs::write(scratch.path("needs.c"), "int dep(void); int lib(void) { return dep() + 1; }").unwrap();
    fs::write(scratch.path("alone.c"), "int lib(void) { return 42; }").unwrap();
    fs::write(scratch.path("large.c"), "char pad[9 << 20] = {42}; int lib(void) { return pad[0]; }").unwrap();

    for (inputs, run_path, expected) in [
        ("alone.c", "/builder/lib", &[][..]),
        ("large.c", "/builder/lib", &[]),
        ("needs.c -L. -ldep", "$ORIGIN:/builder/lib", &["$ORIGIN"]),
        ("needs.c -L. -ldep", "/builder:$ORIGIN:$ORIGIN/lib", &["$ORIGIN:$ORIGIN/lib"]),
        ("needs.c -L. -ldep", "$ORIGIN:$ORIGIN/lib", &["$ORIGIN:$ORIGIN/lib"]),
    ] {
        for tags in ["--enable-new-dtags", "--disable-new-dtags"] {
            let link = format!("-shared -fPIC {inputs} -o module -Wl,{tags},-rpath,{run_path}");
            run(&scratch, "gcc", &link.split(' ').collect::<Vec<_>>());
            let before = fs::read(scratch.path("module")).unwrap();
            assert_eq!(run_paths(&before), [run_path]);

            let clean = |library: &[u8]| {
                let wheel = scratch.wheel(&Raw::new().with("demo/module", library), &Normalize::default());
                wheel.read_small("demo/module").unwrap()
            };
            let after = clean(&before);
            assert_eq!(run_paths(&after), expected, "{link}");
            assert_eq!(after.len(), before.len());
            assert_eq!(after == before, expected == [run_path]);
            assert!(!String::from_utf8_lossy(&after).contains("/builder"), "{link}");
            assert!(clean(&after) == after);

            fs::write(scratch.path("module"), after).unwrap();
            assert_eq!(run(&scratch, "python3", &["-c", "import ctypes; print(ctypes.CDLL('./module').lib())"]), "42");
        }
    }
}
