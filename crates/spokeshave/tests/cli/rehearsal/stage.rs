//! A shop of shipped recipes, and what rehearsals ask of their results.

use serde_json::Value;
use spokeshave_recipe::{CellLock, Document, Lock};

use super::upstream;
use crate::{
    everyday::fixtures::{read, text_in},
    support::{Shop, provenance_of},
};

/// A shop with these shipped recipes, each pointed at the stand-in for its source.
pub(crate) fn stage(recipes: &[&str]) -> Shop {
    let shop = Shop::new().env("NO_PROXY", "127.0.0.1");
    for recipe in recipes {
        upstream::redirect(&shop, recipe, &shop.top.join("upstreams"), |path| format!("file://{path}"));
    }
    shop
}

/// Changes the first place that has `old`, in a recipe's own file or else in one that it extends.
pub(crate) fn edit(shop: &Shop, recipe: &str, old: &str, new: &str) {
    let file = upstream::files_of(&shop.root, recipe).into_iter().rfind(|file| file.text.contains(old));
    let file = file.unwrap_or_else(|| panic!("no `{old}` in `{recipe}`"));
    shop.write(&file.name, file.text.replacen(old, new, 1));
}

/// The first locked cell for that system.
pub(crate) fn lock_of(shop: &Shop, recipe: &str, os: &str) -> CellLock {
    let file = Document::decode(recipe, read(shop, &format!("recipes/{recipe}.lock")).as_bytes()).unwrap();
    Lock::parse(&file).unwrap().cells.into_iter().find(|(id, _)| id.starts_with(os)).unwrap().1
}

pub(crate) fn locked_file(lock: &CellLock, package: &str) -> Option<String> {
    lock.build.iter().chain(&lock.verify).find(|locked| locked.name == package).map(|locked| locked.file.clone())
}

pub(crate) fn requirements(cell: &Value) -> Vec<String> {
    let metadata = text_in(cell, ".dist-info/METADATA");
    metadata.lines().filter_map(|line| line.strip_prefix("Requires-Dist: ")).map(Into::into).collect()
}

pub(crate) fn conditions(cell: &Value) -> Value {
    provenance_of(cell)["predicate"]["buildDefinition"]["internalParameters"].clone()
}

#[track_caller]
pub(crate) fn assert_passed(cell: &Value, names: &[&str]) {
    let checks = &conditions(cell)["checks"];
    for name in names {
        let passed = |check: &Value| check["name"] == *name && check["status"] == "passed";
        assert!(checks.as_array().unwrap().iter().any(passed), "`{name}` did not pass: {checks:#}");
    }
}
