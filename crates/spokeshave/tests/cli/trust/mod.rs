//! Exit 0 means the right wheel: checks that run it, inputs that stay put, delivery, locks and errors.

mod delivery;
mod environments;
mod errors;
mod imports;
mod indexes;
mod inputs;
mod locks;
mod memory;
mod random_steps;
mod secrets;
mod wheel_sharing;

use std::fs;

use serde_json::Value;
use spokeshave_host::files;

use crate::{
    everyday::fixtures::names_in,
    support::{PYTHON, Shop, provenance_of, repository},
};

/// A script for [`package`] that makes an empty module.
pub(crate) const EMPTY: &str = "touch out/__init__.py";

/// Project `shaped` under this name, which runs `script` and packs `out`. `more` holds dotted keys for its recipe.
pub(crate) fn package<'a>(shop: &'a Shop, name: &str, script: &str, more: &str) -> &'a Shop {
    files::copy_tree(repository().join("crates/spokeshave/tests/projects/shaped"), shop.root.join(name)).unwrap();
    let defaults = [
        ("package.name", format!("'{name}'")),
        ("package.version", "'1.0'".to_owned()),
        ("source.path", format!("'{name}'")),
        ("matrix.os", "'linux'".to_owned()),
        ("matrix.python", format!("'{}'", *PYTHON)),
        ("build.toolchain", "'none'".to_owned()),
        ("build.method", "'setup.py'".to_owned()),
        ("build.requires", "[]".to_owned()),
    ];
    let unset = defaults.iter().filter(|(key, _)| !more.contains(&format!("{key} =")));
    let recipe: String = unset.map(|(key, value)| format!("{key} = {value}\n")).collect();
    shop.write(&format!("{name}/NAME"), name).write(&format!("{name}/build.sh"), script).recipe(name, &(recipe + more))
}

fn wheels_in(shop: &Shop, folder: &str) -> Vec<String> {
    names_in(&shop.root.join(folder)).into_iter().filter(|name| name.ends_with(".whl")).collect()
}

/// The status of one check in a delivered wheel's provenance, or nothing if it is not listed.
fn status_of(cell: &Value, check: &str) -> String {
    let statement = provenance_of(cell);
    let checks = statement["predicate"]["buildDefinition"]["internalParameters"]["checks"].as_array().unwrap();
    let found = checks.iter().find(|own| own["name"] == check);
    found.map(|own| own["status"].as_str().unwrap().to_owned()).unwrap_or_default()
}

/// Asserts that each wheel in `dist` has its provenance, and a signature only of that. Returns how many are signed.
#[track_caller]
fn audit_dist(shop: &Shop) -> usize {
    let mut signed = 0;
    for name in wheels_in(shop, "dist") {
        let wheel = shop.root.join("dist").join(&name);
        let statement = provenance_of(&serde_json::json!({ "wheel": wheel }));
        assert_eq!(
            statement["subject"][0]["digest"]["sha256"],
            files::digest_file(&wheel).unwrap().to_string(),
            "{name}"
        );
        if fs::exists(format!("{wheel}.sigstore.json")).unwrap() {
            shop.run(&format!("verify {wheel} --key key.pub")).succeeds();
            signed += 1;
        }
    }
    signed
}
