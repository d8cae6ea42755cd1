//! Locks, and the user's own index.

use spokeshave_digest::Sha256;

use super::{
    fixtures::{ADDER, PLAIN, files_below, plain_from, read, shop_with},
    server::{ENCODED, PASSWORD, Server},
    sources::{archive, archive_of},
};
use crate::support::Shop;

fn requiring(recipe: &str, requires: &str) -> String {
    recipe.replace("requires = []", &format!("requires = {requires}"))
}

#[test]
fn what_setup_py_asks_for_is_locked() {
    let shop = shop_with("adder", &ADDER.replace("requires = [\"setuptools\"]", ""));
    shop.write("adder/setup.py", read(&shop, "adder/setup.py").replace("setup(", "setup(setup_requires=['six'],"));
    assert_eq!(shop.run("lock --recipe adder --json").cells()[0]["status"], "written");
    assert!(read(&shop, "recipes/adder.lock").contains("name = \"six\""));
    assert_eq!(shop.run("lock --recipe adder --json --locked").cells()[0]["status"], "unchanged");
}

#[test]
fn a_lock_goes_stale_with_its_requirements_and_not_with_the_index() {
    let (shop, index) = (shop_with("plain", &requiring(PLAIN, "[\"first\"]")), Server::start());
    index.stand_in("first", "1.0", &[]);
    index.stand_in("second", "1.0", &[]);
    index.run(&shop, "build --recipe plain --locked").fails(2, &["recipes/plain.lock", "spokeshave lock"]);
    index.run(&shop, "lock --recipe plain --offline").fails(3, &["--offline"]);
    assert_eq!(index.requests(), 0);
    index.run(&shop, "build --recipe plain").succeeds();
    let lock = read(&shop, "recipes/plain.lock");

    let newer = Server::start();
    newer.stand_in("first", "2.0", &[]);
    newer.run(&shop, "lock --recipe plain").succeeds();
    assert_eq!(read(&shop, "recipes/plain.lock"), lock);
    newer.run(&shop, "lock --recipe plain --upgrade").succeeds();
    assert!(read(&shop, "recipes/plain.lock").contains("first-2.0-"));

    shop.write("recipes/plain.lock", &lock).recipe("plain", &requiring(PLAIN, "[\"first\", \"second\"]"));
    index.run(&shop, "build --recipe plain --locked").fails(2, &["out of date", "spokeshave lock"]);
    assert_eq!(read(&shop, "recipes/plain.lock"), lock);
    assert_eq!(index.run(&shop, "build --recipe plain --json").cells()[0]["status"], "built");
    assert!(read(&shop, "recipes/plain.lock").contains("second-1.0-"));
}

#[test]
fn a_lock_works_behind_any_mirror_and_credentials_stay_private() {
    let (shop, index, mirror) = (shop_with("plain", PLAIN), Server::start(), Server::start());
    let sdist = archive(&shop);
    let recipe = plain_from(&format!("pypi = \"plain==1.0\"\nsha256 = \"{}\"", Sha256::of(&sdist)));
    shop.recipe("plain", &(requiring(&recipe, "[\"helper\"]") + "steps = [[\"python\", \"-c\", \"import helper\"]]"));
    for server in [&index, &mirror] {
        server.stand_in("helper", "1.0", &[("helper.py", "")]);
        server.release("plain", "plain-1.0.tar.gz", sdist.clone());
    }
    let run = index.run(&shop, "build --recipe plain --json");
    let cell = &run.cells()[0];
    let lock = read(&shop, "recipes/plain.lock");
    assert!(!lock.contains("://") && !lock.contains(&index.address), "{lock}");
    assert!(read(&shop, cell["log"].as_str().unwrap()).contains("the build's environment"));
    assert!(!run.stdout.contains(PASSWORD) && !run.stderr.contains(PASSWORD));
    for file in [files_below(&shop.root), files_below(&shop.home)].concat().iter().filter(|file| !file.is_symlink()) {
        let bytes = std::fs::read(file).unwrap();
        let text = String::from_utf8_lossy(&bytes);
        assert!(!text.contains(PASSWORD) && !text.contains(ENCODED), "{file}");
    }

    let elsewhere = Shop::new();
    elsewhere.write("recipes/plain.toml", read(&shop, "recipes/plain.toml")).write("recipes/plain.lock", lock);
    assert_eq!(mirror.run(&elsewhere, "build --recipe plain --locked --json").cells()[0]["sha256"], cell["sha256"]);

    let run = index.run(shop.recipe("plain", &requiring(&recipe, "[\"absent\"]")), "build --recipe plain");
    assert!(!run.fails(2, &["absent"]).stderr.contains(PASSWORD));
}

#[test]
fn a_locked_sdist_is_built_without_the_users_credentials() {
    const BACKEND: &str = r#"
import os, zipfile
def build_wheel(folder, *_, **__):
    with zipfile.ZipFile(f"{folder}/helper-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("helper.py", f"open('seen.txt', 'w').write({repr(str(dict(os.environ)))})")
        wheel.write("PKG-INFO", "helper-1.0.dist-info/METADATA")
        wheel.writestr("helper-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("helper-1.0.dist-info/RECORD", "")
    return "helper-1.0-py3-none-any.whl"
"#;
    let steps = r#"steps = [["python", "-c", "import helper; print(open('seen.txt').read()); __import__('os').remove('seen.txt')"]]"#;
    let shop = shop_with("plain", &(requiring(PLAIN, "['helper']") + steps)).env("ACME_TOKEN", PASSWORD);
    shop.write("helper-1.0/PKG-INFO", "Metadata-Version: 2.2\nName: helper\nVersion: 1.0\n")
        .write(
            "helper-1.0/pyproject.toml",
            "[build-system]\nrequires = []\nbuild-backend = 'own'\nbackend-path = ['.']\n",
        )
        .write("helper-1.0/own.py", BACKEND);
    let index = Server::start();
    index.release("helper", "helper-1.0.tar.gz", archive_of(&shop, "helper-1.0", "helper-1.0"));
    let log = read(&shop, index.run(&shop, "build --recipe plain --json").cells()[0]["log"].as_str().unwrap());
    assert!(log.contains("UV_OFFLINE") && !log.contains(PASSWORD), "{log}");
}
