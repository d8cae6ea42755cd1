//! `inspect`, `verify` and the gate of every build: for each check, a really broken wheel that it catches.

mod builds;
pub(crate) mod cuda;
mod doctor;
mod foreign;
mod hip;
mod own_tests;
mod python_abi;
mod tampered;
mod wheel_edits;
mod wheels;

use std::{collections::BTreeMap, fs, process::Command};

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;

use crate::support::{PROGRAM, Run, Shop, output};

const FLAWED: &str = r#"
package = { name = "flawed", version = "1.0" }
source.path = "flawed"
matrix.python = "PYTHON"
build.method = "setup.py"
verify.imports = "flawed"
"#;

/// A changed copy of a wheel, in a folder of its own so that no provenance lies beside it.
pub(crate) fn repack(shop: &Shop, wheel: &Utf8Path, name: &str, change: &str) -> Utf8PathBuf {
    let target = shop.top.join("repacked").join(name);
    fs::create_dir_all(target.parent().unwrap()).unwrap();
    output(Command::new("python3").args(["-c", include_str!("repack.py"), wheel.as_str(), target.as_str(), change]));
    target
}

/// Another tool's wheel with these tags, which holds what a line of Python puts into it; see `repack.py`.
fn foreign_wheel(shop: &Shop, tags: &str, change: &str) -> Utf8PathBuf {
    repack(shop, Utf8Path::new(""), &format!("demo-1.0-{tags}.whl"), change)
}

/// Asserts one check's result for each wheel, given as its tags, its contents, the status and a phrase of the text.
/// No other check may fail.
fn assert_results(check: &str, cases: &[(&str, &str, &str, &str)]) {
    let shop = Shop::new();
    for (tags, change, status, phrase) in cases {
        let run = on_wheel(&shop, "verify --json", &foreign_wheel(&shop, tags, change));
        let checks = &run.json()["checks"];
        let found = checks.as_array().unwrap().iter().find(|found| found["name"] == check).unwrap();
        let text = format!("{}\n{}", found["detail"].as_str().unwrap(), found["help"].as_str().unwrap_or_default());
        assert!(found["status"] == *status && text.contains(phrase), "{tags} with {change}\n{found:#}");
        assert_eq!(run.code, Some((*status == "failed").into()), "{tags} with {change}\n{checks:#}");
    }
}

pub(crate) fn on_wheel(shop: &Shop, command: &str, wheel: &Utf8Path) -> Run {
    Run::of(shop.command(PROGRAM).args(command.split(' ')).arg(wheel))
}

/// The details of the checks that have this status, by name.
pub(crate) fn with_status(checks: &Value, status: &str) -> BTreeMap<String, String> {
    let checks = checks.as_array().unwrap().iter().filter(|check| check["status"] == status);
    checks
        .map(|check| (check["name"].as_str().unwrap().to_owned(), check["detail"].as_str().unwrap().to_owned()))
        .collect()
}

/// Asserts that `verify` fails this check and no other, with the phrase in its detail.
#[track_caller]
pub(crate) fn assert_caught(run: &Run, check: &str, phrase: &str) {
    let failed = with_status(&run.json()["checks"], "failed");
    assert_eq!((run.code, failed.keys().map(String::as_str).collect()), (Some(1), vec![check]), "{failed:?}");
    assert!(failed[check].contains(phrase), "{failed:?}");
}

fn strings(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|item| item.as_str().unwrap()).collect()
}
