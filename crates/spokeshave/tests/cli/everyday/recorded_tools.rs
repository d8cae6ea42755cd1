//! `reproduce` finds the tools that built a wheel, and says which are gone.

use std::{
    fs,
    io::{BufRead, BufReader, Read},
    process::{Command, Stdio},
};

use spokeshave_host::{Host, files};

use super::fixtures::{ADDER, shop_with, text_in};
use crate::{
    hip::with_sdk,
    support::{PROGRAM, Shop, UV_FOLDER, output, provenance_of, wheel_of},
    trust::package,
};

#[test]
fn a_wheel_follows_the_tools_beside_a_link_to_the_systems_compiler() {
    let (shop, real) = (Shop::new(), output(Command::new("sh").args(["-c", "command -v gcc"])));
    package(&shop, "a", "nm > out/seen; gcc-99 >> out/seen", "build.toolchain = 'cc'");
    let folder = shop.top.join("tools/bin");
    fs::create_dir_all(&folder).unwrap();
    files::symlink(&real, folder.join("gcc")).unwrap();
    let path = format!("{folder}:{}:{}", *UV_FOLDER, Host::capture().unwrap().env.get("PATH").unwrap());
    let shop = shop.env("PATH", path);
    let install = |name: &str, text: &str| {
        fs::write(folder.join(name), format!("#!/bin/sh\necho {text}\n")).unwrap();
        files::make_executable(folder.join(name)).unwrap();
    };
    install("gcc-99", "3");
    for (name, text, expected) in [("nm", "1", "1\n3\n"), ("nm", "22", "22\n3\n"), ("gcc-99", "44", "22\n44\n")] {
        install(name, text);
        assert_eq!(text_in(&shop.build("--recipe a")[0], "seen"), expected);
    }
}

#[test]
fn reproduce_finds_the_recorded_compiler_down_path_and_stops_when_it_is_gone() {
    let shop = shop_with("adder", ADDER);
    let real = output(Command::new("sh").args(["-c", "command -v gcc || command -v cc"]));
    // A stand-in for another release: the real compiler behind another banner.
    let stand_in =
        format!("#!/bin/sh\n[ \"$1\" != --version ] || exec echo 'gcc (stand-in) 99.1.0'\nexec {real} \"$@\"\n");
    shop.write("stand-in/gcc", stand_in);
    let folder = shop.root.join("stand-in");
    files::make_executable(folder.join("gcc")).unwrap();
    let usual = format!("{}:{}", *UV_FOLDER, Host::capture().unwrap().env.get("PATH").unwrap());
    let shop = shop.env("PATH", format!("{folder}:{usual}"));
    let reproduce = format!("reproduce {} --json", wheel_of(&shop.build("--recipe adder")[0]));

    let shop = shop.env("PATH", format!("{usual}:{folder}"));
    files::rename(folder.join("gcc"), folder.join("gcc-99")).unwrap();
    assert_eq!(shop.run(&reproduce).succeeds().json()["verdict"], "identical");

    fs::remove_file(folder.join("gcc-99")).unwrap();
    let run = shop.run(&reproduce);
    run.fails(3, &["recorded: gcc (stand-in) 99.1.0", "here:", "`gcc-99`", "--any-toolchain"]);
    assert!(!run.stderr.contains("installing the locked packages"), "{}", run.stderr);
}

mod hip {
    use super::*;

    #[test]
    #[ignore = "suite: hip"]
    fn an_upgrade_of_the_compiler_fails_the_running_cell_and_the_next_records_it() {
        let (shop, real) = (Shop::new(), output(Command::new("sh").args(["-c", "command -v gcc || command -v cc"])));
        let (gcc, gate) = (shop.root.join("stand-in/gcc"), shop.root.join("gate"));
        let install = |version: &str| {
            let script =
                format!("#!/bin/sh\n[ \"$1\" != --version ] || exec echo 'gcc {version}'\nexec {real} \"$@\"\n");
            // As on Debian, the earlier release stays on PATH under its own name.
            let own = gcc.with_file_name(format!("gcc-{}", &version[..2]));
            files::write_atomic(&own, script.as_bytes()).and_then(|()| files::make_executable(&own)).unwrap();
            output(Command::new("ln").args(["-sf", own.as_str(), gcc.as_str()]));
        };
        install("98.1.0");
        let held = format!("timeout 60 sh -c 'until [ -e {gate}/open ]; do sleep 0.1; done'");
        let recipe = "build.toolchain = 'rocm-system'\nmatrix.gfx = ['gfx1100', 'gfx1201']\nverify.gpu-code = false";
        package(&shop, "a", &held, recipe).write("gate/other", "");
        let path =
            format!("{}/stand-in:{}:{}", shop.root, *UV_FOLDER, Host::capture().unwrap().env.get("PATH").unwrap());
        let shop = with_sdk(shop).env("PATH", path);
        let mut build = shop.command(PROGRAM);
        build.args("build --recipe a --json --memory 4G --allow-read gate".split(' '));
        let mut build = build.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut stderr = BufReader::new(build.stderr.take().unwrap());
        let mut lines = stderr.by_ref().lines().map(Result::unwrap).inspect(|line| println!("{line}"));
        assert!(lines.any(|line| line.contains("running the build")));
        install("99.2.0");
        shop.write("gate/open", "");
        let said = std::io::read_to_string(stderr).unwrap();
        assert!(said.contains("stand-in/gcc` was replaced during the build"), "{said}");
        let report: serde_json::Value = serde_json::from_slice(&build.wait_with_output().unwrap().stdout).unwrap();
        assert_eq!(report["cells"][0]["status"], "failed");
        assert!(provenance_of(&report["cells"][1]).to_string().contains("gcc 99.2.0"));
    }
}
