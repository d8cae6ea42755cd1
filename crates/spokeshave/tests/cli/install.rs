//! The two ways to install the program. Each then builds a wheel outside the checkout, with no uv.

use std::fs;

use camino::Utf8Path;

use crate::{
    everyday::{first_command::path_without_uv, fixtures::names_in},
    support::{Run, Shop, output, repository},
};

fn builds_in_an_empty_folder(shop: &Shop, program: &Utf8Path) {
    fs::remove_dir(shop.root.join("recipes")).unwrap();
    let mut command = shop.command(program.as_str());
    command.env("PATH", path_without_uv(shop)).env_remove("UV_CACHE_DIR");
    Run::of(command.args(["build", "--recipe", "sage1-rocm"])).succeeds();
    assert_eq!(names_in(&shop.root.join("dist"))[0], "sageattention-1.0.6+rev.1-py3-none-any.whl");
}

#[test]
#[ignore = "suite: install"]
fn with_cargo_from_the_last_commit() {
    let shop = Shop::new();
    let (url, target) = (format!("file://{}", repository()), repository().join("target"));
    let install = ["install", "--locked", "--git", &url, "spokeshave", "--root", shop.top.as_str()];
    output(shop.command("cargo").args(install).args(["--target-dir", target.as_str()]));
    builds_in_an_empty_folder(&shop, &shop.top.join("bin/spokeshave"));
}

#[test]
#[ignore = "suite: install"]
fn with_pip_from_its_own_wheel() {
    let shop = Shop::new();
    let wheel =
        output(shop.command("cargo").current_dir(repository()).args(["xtask", "dist", "--out", shop.top.as_str()]));
    assert!(wheel.contains("-py3-none-manylinux_"), "{wheel}");
    let venv = shop.top.join("venv");
    output(shop.command("python3").args(["-m", "venv", venv.as_str()]));
    output(shop.command(venv.join("bin/pip").as_str()).args(["install", "--no-index", &wheel]));
    builds_in_an_empty_folder(&shop, &venv.join("bin/spokeshave"));
}
