//! A lock is the same on every machine, and what can never build is refused early.

use std::fs;

use super::{EMPTY, package};
use crate::{
    everyday::{
        fixtures::{read, real_python},
        server::{PASSWORD, Server, stand_in},
    },
    support::{PROGRAM, PYTHON, Run, Shop, UV_FOLDER},
};

fn index_with(name: &str, versions: &[&str]) -> Server {
    let server = Server::start();
    versions.iter().for_each(|version| server.add_release(name, version, ""));
    server
}

fn address(server: &Server) -> String {
    format!("http://user:{PASSWORD}@{}/simple", server.address)
}

/// Locks recipe `a` afresh, for a user whose only settings are these variables and this `uv.toml`.
fn lock(shop: &Shop, variables: &[(&str, &str)], uv_toml: &str) -> Run {
    let _ = fs::remove_file(shop.root.join("recipes/a.lock"));
    let mut command = shop.write("settings/uv/uv.toml", uv_toml).command(PROGRAM);
    let others =
        "UV_DEFAULT_INDEX UV_INDEX_URL UV_INDEX UV_EXTRA_INDEX_URL UV_CONFIG_FILE PIP_INDEX_URL PIP_EXTRA_INDEX_URL";
    others.split(' ').for_each(|name| _ = command.env_remove(name));
    command.env("XDG_CONFIG_HOME", shop.root.join("settings")).env("UV_CACHE_DIR", shop.top.join("uv-cache"));
    Run::of(command.env("NO_PROXY", "127.0.0.1").envs(variables.iter().copied()).args(["lock", "--recipe", "a"]))
}

#[test]
fn of_the_users_uv_settings_only_the_index_counts() {
    let (shop, server) = (Shop::new(), index_with("tool", &["1.0", "2.0"]));
    package(&shop, "a", EMPTY, "build.requires = 'tool'");
    let index = format!("[[index]]\nurl = '{}'\ndefault = true\n", address(&server));
    lock(&shop, &[], &index).succeeds();
    let plain = read(&shop, "recipes/a.lock");
    assert!(plain.contains("tool-2.0"));
    let variables = [("UV_RESOLUTION", "lowest"), ("UV_EXCLUDE_NEWER", "2020-01-01"), ("UV_NO_BINARY", "1")];
    let settings =
        "\u{feff}resolution = 'lowest'\nconstraint-dependencies = ['tool<2']\n[pip]\nno-binary = [':all:']\n";
    lock(&shop, &variables, &format!("{settings}{index}exclude-newer = '2020-01-01'")).succeeds();
    assert_eq!(read(&shop, "recipes/a.lock"), plain);
    lock(&shop, &[], "[[index]\n").fails(3, &["uv.toml` is not TOML"]);
}

#[test]
fn pips_extra_index_hides_no_newer_version_and_displaces_no_vendors_package() {
    let (shop, main, extra) = (Shop::new(), index_with("tool", &["84.0"]), index_with("tool", &["70.2"]));
    let pip = [("PIP_INDEX_URL", &*address(&main)), ("PIP_EXTRA_INDEX_URL", &*address(&extra))];
    lock(package(&shop, "a", EMPTY, "build.requires = 'tool'"), &pip, "").succeeds();
    assert!(read(&shop, "recipes/a.lock").contains("tool-84.0"));

    let vendor = index_with("sdk", &["1.0"]);
    main.add_release("sdk", "9.0", "");
    let toolchain = "format = 1\nlinux.compiler = 'none'\nchannels.stable.index = 'https://vendor.invalid/simple'";
    let mirror = address(&vendor).replace("/simple", "");
    let pip = [pip[0], pip[1], ("SPOKESHAVE_SDK_INDEX", &mirror)];
    shop.write("toolchains/own.toml", toolchain);
    lock(package(&shop, "a", EMPTY, "build.requires = ['tool', 'sdk']\nbuild.toolchain = 'own'"), &pip, "").succeeds();
    let locked = read(&shop, "recipes/a.lock");
    assert!(locked.contains("tool-84.0") && locked.contains("sdk-1.0"), "{locked}");
}

#[test]
fn pips_index_counts_when_pip_is_quiet_and_uv_would_ask_no_other() {
    let (shop, pips, uvs) = (Shop::new(), index_with("six", &["99.0"]), index_with("six", &["98.0"]));
    package(&shop, "a", EMPTY, "build.requires = 'six'");
    let file =
        shop.write("pip.conf", format!("[global]\nquiet = 1\nindex-url = {}", address(&pips))).root.join("pip.conf");
    let index = format!("[[index]]\nname = 'own'\nurl = '{}'\n", address(&uvs));
    for (no_config, uv_toml) in [("0", String::new()), ("0", format!("{index}explicit = true")), ("1", index)] {
        lock(&shop, &[("PIP_CONFIG_FILE", file.as_str()), ("UV_NO_CONFIG", no_config)], &uv_toml).succeeds();
        assert!(read(&shop, "recipes/a.lock").contains("six-99.0"), "{uv_toml}");
    }
}

#[test]
fn an_index_that_refuses_us_is_the_machines_fault() {
    let (shop, server) = (Shop::new(), Server::start());
    package(&shop, "a", EMPTY, "build.requires = 'tool'");
    let at = |path: &str| format!("http://{}/{path}", server.address);
    lock(&shop, &[("UV_DEFAULT_INDEX", &at("simple"))], "").fails(3, &["credentials"]);
    for name in ["tool", "pip"] {
        server.serve(&format!("/portal/{name}/"), b"<form><input type=password></form>".into());
    }
    lock(&shop, &[("UV_DEFAULT_INDEX", &at("portal"))], "").fails(3, &["answers with a login page"]);
    lock(&shop, &[("UV_DEFAULT_INDEX", &address(&server))], "").fails(2, &["tool", "the recipe's `requires`"]);
}

#[test]
fn the_backend_is_asked_or_no_lock_is_written() {
    let shop = Shop::new();
    let backend = "def get_requires_for_build_wheel(config_settings=None): return ['six']";
    let project = "[build-system]\nrequires = []\nbuild-backend = 'own'\nbackend-path = ['.']";
    let recipe = |matrix: &str| format!("package = {{ name = 'a', version = '1.0' }}\nsource.path = 'a'\n{matrix}");
    shop.write("a/own.py", backend).write("a/pyproject.toml", project);
    let path = format!("{}:{}:/usr/bin:/bin", *UV_FOLDER, real_python().parent().unwrap());
    let shop = shop.env("PATH", path);
    shop.recipe("a", &recipe("matrix.python = '3.99'"))
        .run("lock --recipe a")
        .fails(3, &["Python 3.99 is not installed"]);
    assert!(!shop.root.join("recipes/a.lock").exists());
    shop.recipe("a", &recipe("matrix = { os = 'windows', python = \"PYTHON\" }")).run("lock --recipe a").succeeds();
    assert!(read(&shop, "recipes/a.lock").contains("name = \"six\""));
}

#[test]
fn one_cell_that_cannot_resolve_stops_no_other() {
    let (shop, server) = (Shop::new(), Server::start());
    let more = "matrix.python = ['3.10', '3.11', '3.12']\n[[override]]\nwhen.python = '3.11'\nrequires = 'absent'";
    let run = server.run(package(&shop, "a", EMPTY, more), "lock --json --recipe a");
    let said = run.fails(2, &["a linux-cp311: failed", "absent"]).json();
    assert_eq!((said["errors"][0]["id"].as_str(), &said["error"]["exit"]), (Some("linux-cp311"), &2.into()));
    assert_eq!(read(&shop, "recipes/a.lock").matches("[[cell]]").count(), 2);
}

#[test]
fn what_can_never_build_is_refused_by_check_and_by_lock() {
    let shop = Shop::new();
    package(&shop, "old", EMPTY, "matrix.python = '3.8'");
    package(&shop, "twin", EMPTY, "package.name = 'a'");
    package(&shop, "back", EMPTY, "build.wheels = 'a'");
    let cuda = "build.toolchain = 'cuda'\nmatrix.sm = 90\n";
    let too_old = format!("requires-python = '>{}.99'", *PYTHON);
    for (more, project, phrase) in [
        ("build.wheels = 'old'", "", "has no cell that fits"),
        ("build.wheels = 'twin'", "", "makes the same distribution"),
        ("build.wheels = 'back'", "", "recipes need each other"),
        ("build.requires = 'torch'", "", "the matrix names no version"),
        (&format!("{cuda}matrix.torch = '2.4.0+cu121'"), "", "hold no nvcc"),
        ("", &too_old, "the package requires Python"),
        ("", "name = 'a'\nversion = '2.0'", "the source builds a 2.0"),
    ] {
        package(&shop, "a", EMPTY, more).write("a/pyproject.toml", format!("[project]\n{project}"));
        shop.run(if project.is_empty() { "check --recipe a" } else { "check --recipe a --fetch" }).fails(2, &[phrase]);
        shop.run("lock --offline --recipe a").fails(2, &[phrase]);
    }
}

#[test]
fn a_torch_that_cannot_serve_the_cell_is_refused_by_lock() {
    let (shop, server) = (Shop::new(), index_with("torch", &["2.13.0"]));
    server.add_release("ninja", "1.0", "");
    server.release("cuda-toolkit", "cuda_toolkit-12.8-py3-none-any.whl", stand_in("cuda_toolkit", "12.8", "", &[]));
    for (os, phrase) in [("windows", "no CUDA on Windows"), ("linux", "hold no CUDA compiler")] {
        let recipe = format!("build.toolchain = 'cuda'\nmatrix.sm = 90\nmatrix.torch = '2.13.0'\nmatrix.os = '{os}'");
        server.run(package(&shop, "a", EMPTY, &recipe), "lock --recipe a").fails(2, &[phrase]);
    }
    assert!(!shop.root.join("recipes/a.lock").exists());
}
