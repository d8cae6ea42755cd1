//! `new`, and `lock --rev`.

use super::{in_cell, sh};
use crate::{
    everyday::fixtures::{names_in, read},
    support::{Shop, wheel_of},
};

/// Takes its version from git, and imports a package that it does not declare.
const SETUP: &str = "import os, packaging\nfrom setuptools import setup, Extension\n\
    assert os.environ.get('ADDER_FORCE_BUILD') == 'TRUE'\n\
    setup(name='adder', use_scm_version=True, license='MIT', ext_modules=[Extension('adder', ['adder.c'])])\n";
const PYPROJECT: &str =
    "[build-system]\nrequires = ['setuptools', 'setuptools-scm']\nbuild-backend = 'setuptools.build_meta'\n";

#[test]
fn a_tag_becomes_a_recipe_that_builds_and_moves_to_the_next_tag() {
    let shop = Shop::new();
    shop.project("adder").write("adder/setup.py", SETUP).write("adder/pyproject.toml", PYPROJECT);
    shop.write("adder/LICENSE", "MIT").write("adder/a.txt", "a\n").write("adder/b.txt", "b\n");
    shop.write(".gitattributes", "*.png binary");
    let commit =
        sh(&shop, "cd adder; git init -q; git add .; git commit -qm a; git tag -am a v1.2.0; git rev-parse HEAD");
    let next = sh(&shop, "cd adder; echo moved > a.txt; git commit -qam b; git tag v1.3.0; git rev-parse HEAD");

    shop.run("new add --git adder --rev 1.2.0").fails(2, &["did you mean `v1.2.0`"]);
    shop.run(&format!("new add --git adder --rev {}", &commit[..8])).fails(2, &["all 40 digits"]);
    assert_eq!(names_in(&shop.root.join("recipes")), [""; 0]);
    let made = shop.run("new add --git adder --rev v1.2.0 --os linux --json").succeeds().json();
    assert_eq!([&made["package"], &made["version"], &made["license"]], ["adder", "1.2.0", "MIT"]);
    assert!(read(&shop, "recipes/add.toml").contains(&commit));
    assert!(read(&shop, ".gitattributes").starts_with("*.png binary\npatches/** -text\n"));
    shop.run("new add --git adder").fails(2, &["exists already"]);
    let cell = &shop.build("--recipe add")[0];
    assert!(wheel_of(cell).file_name().unwrap().starts_with("adder-1.2.0+rev.1-cp3"));

    for name in ["a", "b"] {
        in_cell(&shop, "add", &format!("echo ours > {name}.txt")).succeeds();
        shop.run(&format!("patch --recipe add {name}")).succeeds();
    }
    let commented = read(&shop, "recipes/add.toml").replace(&format!("{commit}\""), &format!("{commit}\"  # stable"));
    shop.write("recipes/add.toml", commented.replace("[source]", "# Upstream.\n[source]"));
    let moved = shop.run("lock --recipe add --rev v1.3.0");
    assert!(!moved.fails(2, &["0001-a.patch", "a.txt", "spokeshave shell"]).stderr.contains("0002-b.patch"));
    let recipe = read(&shop, "recipes/add.toml");
    for kept in [&format!("{next}\"  # stable"), "# Upstream.\n[source]", "version = \"1.3.0\""] {
        assert!(recipe.contains(kept), "{recipe}");
    }
    let mending = in_cell(&shop, "add", "cat a.txt b.txt");
    assert!(mending.succeeds().stdout == "moved\nours\n" && mending.stderr.contains("a.txt.rej"), "{}", mending.stderr);
    shop.write("recipes/add.toml", recipe.replace("\"0001-a.patch\", ", ""));
    assert!(wheel_of(&shop.build("--recipe add")[0]).as_str().contains("adder-1.3.0+"));
}

#[test]
fn an_sdist_is_pinned_and_moved_by_its_version() {
    let shop = Shop::new();
    let made = shop.run("new safe --pypi MarkupSafe==3.0.2 --os linux --json").succeeds().json();
    assert_eq!([&made["version"], &made["toolchain"]], ["3.0.2", "cc"]);
    let before = read(&shop, "recipes/safe.toml");
    shop.run("lock --recipe safe --rev 3.0.3").succeeds();
    let after = read(&shop, "recipes/safe.toml");
    assert_eq!(before.lines().zip(after.lines()).filter(|(old, new)| old != new).count(), 3, "{after}");
    shop.run("check --fetch").succeeds();
    let latest = shop.run("new six --pypi six --json").succeeds().json();
    assert_eq!([&latest["package"], &latest["toolchain"], &latest["license"]], ["six", "none", "MIT"]);
}

#[test]
fn an_archive_is_digested_and_a_torch_extension_asks_for_its_torch() {
    let shop = Shop::new();
    shop.write("k/setup.py", "import torch\n").write("k/PKG-INFO", "Name: kernels\nVersion: 2.0\nLicense: BSD\n");
    let digest = sh(&shop, "tar czf k.tar.gz k; sha256sum k.tar.gz | cut -c-64");
    let new = format!("new k --url file://{}/k.tar.gz --json", shop.root);
    shop.run(&new).fails(2, &["needs torch", "--gfx"]);
    let made = shop.run(&format!("{new} --torch 2.13.0+rocm10.0.0 --gfx gfx120X --gfx gfx1100")).succeeds().json();
    assert!(made["toolchain"] == "rocm" && made["license"].is_null(), "{made}");
    assert!(read(&shop, "recipes/k.toml").contains(&digest));
    assert_eq!(shop.run("plan --recipe k --json").cells().len(), 4);
}

#[test]
fn a_folder_is_named_from_the_root_and_a_missing_extension_is_pointed_out() {
    let shop = Shop::new();
    shop.write("../up/setup.py", "import setuptools; setuptools.setup(name='up', version='2', py_modules=[])");
    shop.write("../up/unused.c", "").write("a/b/c", "");
    sh(&shop, "cd a/b; spokeshave new up.toml --path ../../../up");
    assert!(read(&shop, "recipes/up.toml").contains("path = \"../up\""));
    assert!(shop.run("build --recipe up").succeeds().stderr.contains("the wheel is pure Python"));

    let attribute = sh(
        &shop,
        "cp -r ../up 'my up'; spokeshave new own --path 'my up'; git init -q; git check-attr text 'my up/setup.py'",
    );
    assert!(attribute.ends_with("text: unset"), "{attribute}");
}
