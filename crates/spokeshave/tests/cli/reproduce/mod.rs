//! `reproduce`, `vendor`, `diff` and signatures, as a stranger with only the published files uses them.

mod causes;
mod installed;
mod rebuilds;
mod resolved_cell;
mod signatures;
mod vendoring;

use std::fs;

use serde_json::Value;

use crate::support::{Run, Shop, wheel_of};

/// An empty folder with an empty store and uv cache, and in it only what lies beside the cell's wheel. Returns the
/// wheel's name too.
pub(crate) fn stranger_with(cell: &Value) -> (Shop, String) {
    let shop = Shop::named("elsewhere");
    fs::remove_dir(shop.root.join("recipes")).unwrap();
    let name = wheel_of(cell).file_name().unwrap().to_owned();
    for entry in wheel_of(cell).parent().unwrap().read_dir_utf8().unwrap().flatten() {
        if entry.file_name().starts_with(&name) {
            fs::copy(entry.path(), shop.root.join(entry.file_name())).unwrap();
        }
    }
    let cache = shop.top.join("uv-cache");
    (shop.env("UV_CACHE_DIR", cache).env("TZ", "Asia/Kolkata"), name)
}

/// The exit code and the verdict, and then each cause once.
pub(crate) fn outcome(run: &Run) -> String {
    let document = run.json();
    let differences = document["differences"].as_array().unwrap_or_else(|| panic!("{}", run.stderr));
    let causes: std::collections::BTreeSet<&str> =
        differences.iter().map(|found| found["cause"].as_str().unwrap()).collect();
    let head = format!("{} {}", run.code.unwrap(), document["verdict"].as_str().unwrap());
    causes.into_iter().fold(head, |text, cause| format!("{text} {cause}"))
}
