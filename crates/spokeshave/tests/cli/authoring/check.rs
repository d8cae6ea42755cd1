//! `check`, schemas and completions.

use super::sh;
use crate::{
    everyday::fixtures::{PLAIN, shop_with},
    support::{Shop, repository},
};

const FAULTY: &str = r#"[package]
name = "a"
[source]
git = "a"
commit = "66f5e64"
patches = ["lost.patch"]
[matrix]
python = [3.10, "3.12", "4"]
gfx = ["gfx1299"]
[build]
toolchain = "rcom"
metod = "pip"
"#;

#[test]
fn every_fault_of_every_file_is_found_at_once_and_nothing_runs() {
    let shop = Shop::new().env("PATH", "");
    shop.project("plain").recipe("a", FAULTY).recipe("good", PLAIN).recipe("c", "[package");
    shop.recipe("b", &format!("{PLAIN}env = {{ A = '{{gfx}}' }}\nwheels = 'god'\n[verify]\ngpu-test = 'lost.py'"));
    shop.recipe("d", &PLAIN.replace("1.0", "1+x").replace("path =", "pypi =").replace("linux", "macos"));
    shop.write("toolchains/own.toml", "format = 1\n[linux]\ncompiler = 'gxx'\nenvv = {}");
    let run = shop.run("check --json");
    assert_eq!(run.code, Some(2));
    let place = |fault: &serde_json::Value| format!("{}:{}", fault["file"].as_str().unwrap(), fault["line"]);
    let places: Vec<String> = run.json()["faults"].as_array().unwrap().iter().map(place).collect();
    let lines = |file: &str, lines: &[u8]| lines.iter().map(|line| format!("{file}.toml:{line}")).collect::<Vec<_>>();
    let expected = [
        lines("toolchains/own", &[3, 4]),
        lines("recipes/a", &[2, 6, 9, 9, 10, 13, 12, 7]),
        lines("recipes/b", &[15, 18, 16]),
        lines("recipes/c", &[2]),
        lines("recipes/d", &[9, 5, 7]),
    ];
    assert_eq!(places, expected.concat(), "{}", run.stderr);
    for hint in ["`method`", "`rocm`", "`good`", "`gcc`", "3.10 and 3.1", "`version` is missing"] {
        assert!(run.stderr.contains(hint), "no {hint} in {}", run.stderr);
    }
}

#[test]
fn the_shipped_recipes_have_no_fault_and_fetching_finds_a_stale_patch() {
    let shop = shop_with("plain", &PLAIN.replace("[matrix]", "patches = 'old.patch'\n[matrix]"));
    shop.run(&format!("check --root {}", repository())).succeeds();
    shop.write("patches/plain/old.patch", "--- a/words.txt\n+++ b/words.txt\n@@ -1 +1 @@\n-none\n+x\n");
    shop.run("check").succeeds();
    shop.run("check --fetch").fails(2, &["old.patch", "words.txt"]);
}

#[test]
fn the_schemas_take_the_shipped_files_and_refuse_a_misspelt_key() {
    const VALIDATE: &str = r#"
import glob, json, sys, jsonschema, tomli
for kind in ["recipe", "toolchain"]:
    validator = jsonschema.Draft7Validator(json.load(open(kind + ".json")))
    for path in glob.glob(f"{sys.argv[1]}/{kind}s/*.toml"):
        file = tomli.load(open(path, "rb"))
        validator.validate(file)
        print(validator.is_valid({**file, "pakage": {}}), validator.is_valid({**file, "format": "x"}))
        assert not validator.is_valid({key: file[key] for key in file.keys() - {"extends"}} | {"package": {}})
"#;
    let shop = Shop::new();
    shop.write("validate.py", VALIDATE);
    let run = format!(
        "spokeshave schema recipe > recipe.json; spokeshave schema toolchain > toolchain.json\n\
         uv run -q --no-project --with jsonschema --with tomli python validate.py '{}'",
        repository()
    );
    let answers = sh(&shop, &run);
    assert!(answers.lines().count() > 10 && answers.lines().all(|line| line == "False False"), "{answers}");
}

#[test]
fn bash_completes_commands_and_options() {
    let complete = "spokeshave completions bash > c; bash -c '. ./c; COMP_WORDS=(spokeshave build --dead); COMP_CWORD=2; \
        _spokeshave spokeshave --dead build; echo $COMPREPLY'";
    assert_eq!(sh(&Shop::new(), complete), "--deadline");
}
