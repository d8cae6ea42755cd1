use std::fs;

use crate::{
    everyday::fixtures::{PLAIN, shop_with},
    gate::{assert_caught, repack},
    support::{PYTHON, output, wheel_of},
};

#[test]
fn our_distribution_is_told_from_an_unmanaged_one_and_changes_are_found() {
    let shop = shop_with("plain", &PLAIN.replace("[source]", "rename = 'acme-plain'\n[source]"));
    let cells = shop.build("--recipe plain");
    let ours = repack(
        &shop,
        wheel_of(&cells[0]),
        wheel_of(&cells[0]).file_name().unwrap(),
        "files['plain/__init__.py'] = b''",
    );
    let uv = |args: &str| output(shop.command("uv").args(args.split(' ')));
    uv(&format!("venv -q --python {} env", crate::everyday::fixtures::real_python()));
    let verify = || shop.run("verify --json --installed plain --python env/bin/python");
    assert_caught(&verify(), "origin", "is not installed");

    uv(&format!("pip install -q --python env --link-mode copy {ours}"));
    assert!(verify().succeeds().stdout.contains("acme-plain 1.0+rev.1"));
    let package = shop.root.join(format!("env/lib/python{}/site-packages/plain", *PYTHON));
    fs::write(package.join("words.txt"), "overwritten").unwrap();
    fs::write(package.join("extra.py"), "").unwrap();
    fs::remove_file(package.join("__init__.py")).unwrap();
    for phrase in ["`plain/words.txt` was changed", "`plain/extra.py` was added", "`plain/__init__.py` is missing"] {
        assert_caught(&verify(), "files", phrase);
    }

    uv("pip uninstall -q --python env acme-plain");
    let without_record = "del files[info + '/spokeshave.json']";
    uv(&format!(
        "pip install -q --python env {}",
        repack(&shop, wheel_of(&cells[0]), ours.file_name().unwrap(), without_record)
    ));
    assert_caught(&verify(), "origin", "was not built by spokeshave");
}
