//! Which wheels use only torch's stable interface, with torch-abi-audit as the peer. That reads no PE file.

use std::{collections::BTreeMap, fs, process::Command};

use camino::Utf8Path;
use serde_json::{Value, json};

use crate::{
    gate::{foreign_wheel, on_wheel},
    support::{Run, Shop, lab},
};

const STABLE: &str = "aoti_torch_get_dim torch_call_dispatcher";

/// Asserts that each module of a Linux wheel has the peer's verdict, and returns the wheel's.
fn agreed_verdict(shop: &Shop, wheel: &Utf8Path) -> Value {
    let (found, folder) = (on_wheel(shop, "inspect --json", wheel).succeeds().json(), shop.top.join("unpacked"));
    spokeshave_host::files::remove_tree(&folder).unwrap();
    zip::ZipArchive::new(fs::File::open(wheel).unwrap()).unwrap().extract(&folder).unwrap();
    let report =
        Run::of(Command::new(lab("wheels").join("tools/bin/torch-abi-audit")).arg("--json").arg(&folder)).json();
    let verdict = |library: &Value| {
        let path = library["path"].as_str().unwrap().strip_prefix(&format!("{folder}/")).unwrap().to_owned();
        let word = if library["torch"]["stable"] == true { "stable" } else { "unstable" };
        (library["torch"]["uses_torch"] == true).then(|| (path, json!(word)))
    };
    let libraries = ["extensions", "bundled_libs"].iter().flat_map(|kind| report[kind].as_array().unwrap());
    let ours = found["modules"].as_array().unwrap().iter().filter(|module| !module["torch_abi"].is_null());
    assert_eq!(
        BTreeMap::from_iter(
            ours.map(|module| (module["path"].as_str().unwrap().to_owned(), module["torch_abi"].clone()))
        ),
        libraries.filter_map(verdict).collect(),
        "{wheel}"
    );
    found["torch_abi"].clone()
}

#[test]
#[ignore = "suite: wheels"]
fn published_wheels_get_the_peers_verdict_and_the_same_one_for_windows() {
    let (shop, mut verdicts) = (Shop::new(), Vec::new());
    for name in crate::everyday::fixtures::names_in(&lab("wheels").join("published")) {
        let wheel = lab("wheels").join("published").join(&name);
        let verdict = match name.contains("linux") {
            true if name.starts_with("torch") || name.starts_with("xgrammar") => agreed_verdict(&shop, &wheel),
            _ => on_wheel(&shop, "inspect --json", &wheel).json()["torch_abi"].take(),
        };
        verdicts.extend(verdict.as_str().map(|verdict| format!("{} {verdict}", name.split('-').next().unwrap())));
    }
    assert_eq!(verdicts, ["torchao stable", "torchaudio stable", "torchaudio stable"]);
}

#[test]
#[ignore = "suite: wheels"]
fn one_symbol_outside_the_interface_makes_elf_and_pe_unstable() {
    let shop = Shop::new();
    for symbol in ["", "_ZN2at4_ops3abs4callERKNS_6TensorE", "_ZN3c105ErrorD1Ev", "_ZTIN5torch8autograd4NodeE"] {
        let change = format!("files['a.so'] = elf('a', '{STABLE} {symbol}', 'libtorch_cpu.so')");
        let verdict = agreed_verdict(&shop, &foreign_wheel(&shop, "py3-none-linux_x86_64", &change));
        assert_eq!(verdict, if symbol.is_empty() { "stable" } else { "unstable" }, "{symbol}");
    }
    // The peer passes over the C names of torch's Python bindings, which are not stable either.
    let change = format!("files['a.so'] = elf('a', '{STABLE} THPVariableClass', 'libtorch_python.so')");
    let found = on_wheel(&shop, "inspect --json", &foreign_wheel(&shop, "py3-none-linux_x86_64", &change)).json();
    assert_eq!(found["torch_abi"], "unstable");

    for (symbol, library) in
        [("", "torch_cpu.dll"), ("any_name", "torch_cpu.dll"), ("any_name", "C10.DLL"), ("any_name", "torch_hip.dll")]
    {
        let change = format!("files['a.dll'] = dll('a', '{STABLE} {symbol}', '{library}')");
        let found = on_wheel(&shop, "inspect --json", &foreign_wheel(&shop, "py3-none-win_amd64", &change)).json();
        let expected = if symbol.is_empty() { json!(["stable", []]) } else { json!(["unstable", [symbol]]) };
        assert_eq!(json!([found["torch_abi"], found["modules"][0]["unstable_torch_symbols"]]), expected, "{library}");
    }
}
