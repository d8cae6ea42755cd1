//! Files as people save them.

use std::fs;

use serde_json::Value;
use spokeshave_provenance::RecordedPlan;

use super::sh;
use crate::{
    everyday::fixtures::{PLAIN, shop_with},
    support::{PROGRAM, Run, Shop, provenance_of, wheel_of},
};

const DIGEST: &str = "ab12ab12ab12ab12ab12ab12ab12ab12ab12ab12ab12ab12ab12ab12ab12ab12";

fn clean() -> String {
    format!(
        "format = 1\n[package]\nname = 'a'\nversion = '1.0'\nlicense = 'MIT'\n\
         [source]\npypi = 'a==1.0'\nsha256 = '{DIGEST}'\nsubdir = 'b/c'\n\
         [matrix]\nos = ['linux']\npython = ['3.10', '3.12']\ntorch = ['2.13.0+cu130']\nsm = ['90']\n\
         [build]\ntoolchain = 'cuda'\nmethod = 'pip'\nrequires = ['ninja']\nflags = [{{ files = ['x/*.cu'] }}]\n"
    )
}

fn saved_forms(text: &str) -> [Vec<u8>; 3] {
    let crlf = text.replace('\n', "\r\n");
    let utf16 = format!("\u{feff}{crlf}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    [format!("\u{feff}{text}").into(), crlf.into(), utf16]
}

/// The whole plan, which is what a cell's fingerprint covers.
fn plan(recipe: &[u8], toolchain: &[u8]) -> Value {
    use spokeshave_recipe::{Document, Recipe, Rules, Toolchain};
    let recipe = Recipe::parse(Rules::NEWEST, "a", Document::decode("a", recipe).unwrap()).unwrap();
    let toolchain = Toolchain::parse(Rules::NEWEST, Document::decode("t", toolchain).unwrap()).unwrap();
    let plans = spokeshave_recipe::plan(&recipe, &toolchain).unwrap();
    serde_json::json!(Vec::from_iter(plans.iter().map(RecordedPlan::new)))
}

#[test]
fn every_spelling_plans_as_the_clean_one() {
    let (clean, toolchain) = (clean(), "format = 1\nsdk.kind = 'cuda-wheels'\nlinux.compiler = 'gcc'\n");
    let (capitals, prefixed) = (DIGEST.to_uppercase(), format!("sha256:{DIGEST}"));
    let spellings = [
        ("['90']", "'sm_90'"),
        ("['90']", "[9.0]"),
        ("['90']", "90"),
        ("['90']", "['9.0']"),
        ("'3.12'", "'cp312'"),
        ("'3.12'", "' 3.12 '"),
        (DIGEST, &capitals),
        (DIGEST, &prefixed),
        ("'1.0'", "' 1.0 '"),
        ("'MIT'", "'MIT '"),
        ("'pip'", "' pip'"),
        ("['ninja']", "' ninja '"),
        ("['linux']", "'Linux'"),
        ("b/c", "b\\c"),
        ("['x/*.cu']", "'x\\*.cu'"),
    ];
    let expected = plan(clean.as_bytes(), toolchain.as_bytes());
    for (old, new) in spellings {
        assert_eq!(plan(clean.replace(old, new).as_bytes(), toolchain.as_bytes()), expected, "{new}");
    }
    for (recipe, toolchain) in saved_forms(&clean).iter().zip(saved_forms(&toolchain.replace("'gcc'", "' gcc '"))) {
        assert_eq!(plan(recipe, &toolchain), expected);
    }
}

#[test]
fn each_slip_names_its_cause() {
    let shop = Shop::named("my rôot");
    let slips = [
        ("['3.10', '3.12']", "[3.10]", "3.10 and 3.1"),
        ("['3.10', '3.12']", "3.10", "3.10 and 3.1"),
        ("['3.10', '3.12']", "['3.12', 'cp312']", "would both make"),
        ("subdir", "commit = '66f5e64'\nsubdir", "40"),
        ("subdir", "sbudir", "did you mean `subdir`"),
        ("'b/c'", "\"b\\fix\"", "backslash"),
        ("'b/c'", "\"b\\c\"", "backslash"),
        ("['ninja']", "['ninja>>1']", "not a requirement"),
        ("version = '1.0'", "version = 1.0", "in quotes"),
        ("['ninja']", "['ninja 1.0']", "not a requirement"),
        ("[build]", "[verify]\nmembers = '**.so'\n[build]", "not a glob"),
        ("['90']", "['sm_91']", "91"),
        ("cu130", "rocm10.0.0", "not a CUDA build"),
    ];
    for (old, new, cause) in slips {
        shop.write("recipes/a.toml", clean().replace(old, new)).run("plan -r a").fails(2, &[cause, "recipes/a.toml:"]);
    }
}

#[test]
fn a_checkout_with_autocrlf_gives_the_same_wheel_and_saved_provenance_still_verifies() {
    let recipe = PLAIN.replace("path = \"plain\"", "url = 'file://TOP/plain.tar'\nsha256 = 'SUM'\npatches = 'a.patch'");
    let shop = shop_with("plain", PLAIN);
    let digest = sh(&shop, "tar cf ../plain.tar plain; rm -r plain; sha256sum ../plain.tar | cut -c-64");
    shop.recipe("plain", &recipe.replace("TOP", shop.top.as_str()).replace("SUM", &digest));
    shop.write(
        "patches/plain/a.patch",
        "--- a/words.txt\n+++ b/words.txt\n@@ -1,3 +1,3 @@\n one\n-two\n+deux\n three\n",
    );
    shop.write("toolchains/none.toml", "format = 1\n[linux]\ncompiler = 'none'\n");
    let first = &shop.build("--recipe plain")[0];
    sh(
        &shop,
        "git init -q; git add recipes patches toolchains; git commit -qm a; git clone -qc core.autocrlf=true . '../my clône'",
    );
    let clone = shop.top.join("my clône");
    for file in ["recipes/plain.toml", "recipes/plain.lock", "patches/plain/a.patch", "toolchains/none.toml"] {
        assert!(fs::read_to_string(clone.join(file)).unwrap().contains("\r\n"), "{file}");
    }
    let build = ["build", "--json", "--locked", "--no-cache", "-r", "plain"];
    let second = &Run::of(shop.command(PROGRAM).current_dir(clone).args(build)).cells()[0];
    assert_eq!(first["sha256"], second["sha256"]);
    let fingerprint =
        |cell| provenance_of(cell).pointer("/predicate/buildDefinition/internalParameters/fingerprint").cloned();
    assert_eq!(fingerprint(first).unwrap(), fingerprint(second).unwrap());

    let provenance = format!("{}.provenance.json", wheel_of(first));
    for form in saved_forms(&fs::read_to_string(&provenance).unwrap()) {
        fs::write(&provenance, form).unwrap();
        shop.run(&format!("reproduce {}", wheel_of(first))).succeeds();
    }
}
