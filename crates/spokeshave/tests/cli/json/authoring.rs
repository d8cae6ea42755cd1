//! The commands that write and read recipes, and those that describe the machine.

use serde_json::Value;

use super::{redact::type_of, snapshot, snapshot_edited};
use crate::{
    authoring::sh,
    everyday::{
        fixtures::{PLAIN, plain_from, shop_with},
        server::{self, PASSWORD, Server},
    },
    support::Shop,
};

const BROKEN: &str = "[package]\nname = 7\n";
const PROJECT: &str = "[project]\nname = 'plain'\nversion = '1.0'\nlicense = 'MIT'\n";

#[test]
fn recipes() {
    let shop = shop_with("plain", PLAIN);
    snapshot(&shop, "passed", "check");
    snapshot(&shop, "unlocked", "plan --recipe plain");
    snapshot(&shop, "written", "lock --recipe plain");
    snapshot(&shop, "unknown-recipe", "plan --recipe absent");
    shop.recipe("broken", BROKEN);
    snapshot(&shop, "faults", "check");
    snapshot(&shop, "all", "plan");
    snapshot(&shop, "all", "lock");
    // The built-in recipes change from release to release.
    let own = |document: &mut Value| document["recipes"].as_array_mut().unwrap().retain(|one| one["built_in"] == false);
    snapshot_edited(&shop, "own", "list", own);
}

#[test]
fn locked_packages() {
    let index = Server::start();
    let address = format!("http://user:{}@{}/simple", PASSWORD, index.address);
    let shop = shop_with("plain", &PLAIN.replace("requires = []", "requires = ['zz-json-helper']"));
    let shop = shop.env("UV_DEFAULT_INDEX", address).env("UV_NO_CACHE", "1").env("NO_PROXY", "127.0.0.1");
    snapshot(&shop, "failed", "lock --recipe plain --locked");
    index.release("zz-json-helper", "zz_json_helper-1.0-py3-none-any.whl", stand_in("1.0"));
    shop.run("lock --recipe plain").succeeds();
    index.release("zz-json-helper", "zz_json_helper-2.0-py3-none-any.whl", stand_in("2.0"));
    snapshot(&shop, "upgraded", "lock --recipe plain --upgrade");
}

fn stand_in(version: &str) -> Vec<u8> {
    server::stand_in("zz_json_helper", version, "", &[])
}

#[test]
fn upstream() {
    let shop = shop_with("plain", PLAIN);
    shop.write("plain/pyproject.toml", PROJECT);
    let first = sh(&shop, "cd plain; git init -qb main; git add -A; git commit -qm first; git rev-parse HEAD");
    shop.recipe("tracked", &plain_from(&format!("git = 'plain'\ncommit = '{first}'\ntrack = 'main'")));
    shop.recipe("broken", BROKEN);
    sh(&shop, "cd plain; git commit -qm second --allow-empty");
    snapshot(&shop, "moved", "outdated");
    snapshot(&shop, "latest", "lock --recipe tracked --rev latest");
    snapshot(&shop, "path", "new fresh --path plain");
}

#[test]
fn edits() {
    let shop = shop_with("plain", PLAIN);
    snapshot(&shop, "edited", "shell --recipe plain -- cp words.txt more.txt");
    snapshot(&shop, "saved", "patch --recipe plain more");
}

#[test]
fn machine() {
    // The other checks pass or warn as the machine has it.
    let portable = |document: &mut Value| {
        for section in document["sections"].as_array_mut().unwrap() {
            let is_portable = |check: &Value| ["spokeshave", "uv", "python"].iter().any(|name| check["name"] == *name);
            section["checks"].as_array_mut().unwrap().retain(is_portable);
        }
    };
    let shop = shop_with("plain", PLAIN);
    snapshot_edited(&shop, "recipe", "doctor --recipe plain", portable);
    snapshot(&shop, "size", "cache");
    snapshot(&shop, "pruned", "cache --prune 0B");
}

#[test]
fn files_for_other_programs() {
    let shop = Shop::new();
    snapshot(&shop, "bash", "completions bash");
    // The whole schemas are in `docs/schemas`, where the lint holds them.
    let top_level = |schema: &mut Value| {
        for value in schema.as_object_mut().unwrap().values_mut() {
            *value = value.as_object().map_or_else(|| type_of(value), |table| table.keys().cloned().collect());
        }
    };
    snapshot_edited(&shop, "recipe", "schema recipe", top_level);
}
