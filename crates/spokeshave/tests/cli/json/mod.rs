//! Snapshots of every command's JSON, which users' scripts rely on. A document may gain a key, and never loses one.
//!
//! After such an addition, `INSTA_UPDATE=always cargo test --test cli json::` writes the snapshots again.

mod authoring;
mod building;
mod publishing;
mod redact;
mod wheels;

use camino::Utf8Path;
use serde_json::Value;
use spokeshave_host::files;

use crate::{
    everyday::fixtures::names_in,
    support::{Shop, repository},
};

/// Runs the command line with `--json`, and compares its exit code and document with `COMMAND-SHAPE.snap`.
#[track_caller]
fn snapshot(shop: &Shop, shape: &str, line: &str) {
    snapshot_edited(shop, shape, line, |_| ());
}

/// `edit` takes out what varies in this one document.
#[track_caller]
fn snapshot_edited(shop: &Shop, shape: &str, line: &str, edit: impl FnOnce(&mut Value)) {
    let run = shop.run(&format!("--json {line}"));
    let mut document = run.json();
    edit(&mut document);
    let text = format!("exit code {}\n{:#}", run.code.unwrap(), redact::document(&shop.top, document));
    let name = format!("{}-{shape}", line.split(' ').next().unwrap());
    let description = format!("spokeshave --json {line}");
    insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true, description => description }, {
        insta::assert_snapshot!(name, text);
    });
}

/// A root with a folder of a release's fixtures, which are the same on every machine.
fn shop_with_released(version: &str, folder: &str) -> Shop {
    let shop = Shop::new();
    let fixtures = repository().join(format!("crates/spokeshave/tests/fixtures/release-{version}"));
    files::copy_tree(fixtures.join(folder), shop.root.join(folder)).unwrap();
    std::fs::copy(fixtures.join("test-only.pub"), shop.root.join("test-only.pub")).unwrap();
    shop
}

#[test]
fn every_command_has_a_snapshot() {
    let snapshots = names_in(&Utf8Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/json/snapshots"));
    let has_snapshot = |command: &&str| {
        snapshots.iter().any(|name| name.starts_with(&format!("{command}-")) && name.ends_with(".snap"))
    };
    let program = spokeshave::command_line();
    let commands = program.get_subcommands().map(|command| command.get_name());
    assert_eq!(Vec::from_iter(commands.filter(|command| !has_snapshot(command))), [""; 0]);
}
