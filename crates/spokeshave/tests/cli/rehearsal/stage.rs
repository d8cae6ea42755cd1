//! A shop whose indexes are stand-ins, and what rehearsals ask of their results.

use serde_json::Value;
use spokeshave_recipe::{CellLock, Document, Lock};

use super::{
    index::{Pages, publish},
    upstream,
};
use crate::{
    everyday::{
        fixtures::{read, text_in},
        server::Server,
    },
    support::{Shop, provenance_of},
};

/// The path of the `rocm` toolchain's stable index.
pub(super) const STABLE: &str = "/rocm/whl-next/";

/// The user's own index has a CUDA torch and a Triton, as the public one has. Other packages are the real ones.
pub(super) fn stage(recipes: &[&str], path: &str, style: Pages, args: &[&str]) -> Shop {
    let server = Server::start();
    publish(&server, path, style, args);
    let shop = Shop::new()
        .env("SPOKESHAVE_SDK_INDEX", format!("http://{}", server.address))
        .env("UV_INDEX", publish(&server, "/user/", Pages::WithHashes, &["user"]))
        .env("NO_PROXY", "127.0.0.1")
        .env("UV_PYTHON_DOWNLOADS", "automatic");
    for recipe in recipes {
        let text = upstream::redirected(recipe, &shop.top.join("upstreams"), |path| format!("file://{path}"));
        shop.write(&format!("recipes/{recipe}.toml"), text);
    }
    shop
}

/// Changes the recipe, for the tests that show what one of its lines is for.
pub(super) fn edit(shop: &Shop, recipe: &str, old: &str, new: &str) {
    let path = format!("recipes/{recipe}.toml");
    let text = read(shop, &path);
    assert!(text.contains(old), "no `{old}` in `{path}`");
    shop.write(&path, text.replacen(old, new, 1));
}

/// The first locked cell for that system.
pub(super) fn lock_of(shop: &Shop, recipe: &str, os: &str) -> CellLock {
    let file = Document::decode(recipe, read(shop, &format!("recipes/{recipe}.lock")).as_bytes()).unwrap();
    Lock::parse(&file).unwrap().cells.into_iter().find(|(id, _)| id.starts_with(os)).unwrap().1
}

pub(super) fn locked_file(lock: &CellLock, package: &str) -> Option<String> {
    lock.build.iter().chain(&lock.verify).find(|locked| locked.name == package).map(|locked| locked.file.clone())
}

pub(super) fn requirements(cell: &Value) -> Vec<String> {
    let metadata = text_in(cell, ".dist-info/METADATA");
    metadata.lines().filter_map(|line| line.strip_prefix("Requires-Dist: ")).map(Into::into).collect()
}

pub(super) fn conditions(cell: &Value) -> Value {
    provenance_of(cell)["predicate"]["buildDefinition"]["internalParameters"].clone()
}

#[track_caller]
pub(super) fn assert_passed(cell: &Value, names: &[&str]) {
    let checks = &conditions(cell)["checks"];
    for name in names {
        let passed = |check: &Value| check["name"] == *name && check["status"] == "passed";
        assert!(checks.as_array().unwrap().iter().any(passed), "`{name}` did not pass: {checks:#}");
    }
}
