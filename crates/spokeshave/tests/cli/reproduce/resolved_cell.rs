//! A rebuild follows the statement's resolved cell, rules and platform tag, and not today's planning or policy.

use std::fs;

use camino::Utf8PathBuf;
use serde_json::{Value, json};

use super::outcome;
use crate::{
    everyday::fixtures::{ADDER, PLAIN, names_in, shop_with},
    support::{Run, Shop, provenance_of, wheel_of},
};

const CONDITIONS: &str = "/predicate/buildDefinition/internalParameters";
const RECIPE_TEXT: &str = "/predicate/buildDefinition/externalParameters/recipe/text";

/// A built wheel, whose statement can be edited before each command.
struct Built {
    shop: Shop,
    wheel: Utf8PathBuf,
    statement: Value,
}

impl Built {
    fn new(project: &str, recipe: &str) -> Self {
        let shop = shop_with(project, recipe);
        let cell = shop.build(&format!("--recipe {project}")).remove(0);
        Self { wheel: wheel_of(&cell).to_owned(), statement: provenance_of(&cell), shop }
    }

    fn get(&self, pointer: &str) -> &Value {
        self.statement.pointer(pointer).unwrap()
    }

    fn run_with(&self, pointer: &str, value: Value, command: &str) -> Run {
        let mut statement = self.statement.clone();
        *statement.pointer_mut(pointer).unwrap() = value;
        fs::write(format!("{}.provenance.json", self.wheel), statement.to_string()).unwrap();
        self.shop.run(&format!("{command} --json {}", self.wheel))
    }
}

#[test]
fn the_resolved_cell_decides_and_a_recipe_that_disagrees_is_pointed_out() {
    let built = Built::new("plain", PLAIN);
    assert_eq!(*built.get(&format!("{CONDITIONS}/rules")), 3);
    let edited = built.get(RECIPE_TEXT).as_str().unwrap().replace("[source]", "revision = 7\n[source]");
    let run = built.run_with(RECIPE_TEXT, edited.clone().into(), "reproduce");
    assert_eq!(outcome(&run), "0 identical");
    assert!(run.stderr.contains("the version went from 1.0+rev.7 to 1.0+rev.1"), "{}", run.stderr);
    assert!(run.json()["disagreement"].is_string());
    built.run_with(RECIPE_TEXT, edited.into(), "verify").fails(1, &["provenance: ", "the version went from"]);
    built.run_with(RECIPE_TEXT, "junk".into(), "verify").fails(1, &["not what its recipe"]);

    let steps = json!([["python", "-c", "open('words.txt', 'w').write('other')"]]);
    let run = built.run_with(&format!("{CONDITIONS}/resolvedCell/plan/build/steps"), steps, "reproduce");
    assert_eq!(run.json()["verdict"], "different");
    assert!(run.stderr.contains("the recipe's `[build]` changed"), "{}", run.stderr);
}

#[test]
fn a_statement_that_no_build_could_have_written_is_refused_before_anything_runs() {
    let built = Built::new("plain", PLAIN);
    let plan = format!("{CONDITIONS}/resolvedCell/plan");
    let cases = [
        (format!("{CONDITIONS}/rules"), json!(99), "upgrade spokeshave"),
        (format!("{plan}/source/subdir"), json!("../.."), "not inside its folder"),
        (format!("{plan}/source/patches"), json!(["absent.patch"]), "lacks the patch"),
        (format!("{plan}/build/steps"), json!([[]]), "a step is empty"),
        (format!("{plan}/build"), json!({ "from-a-later-release": true }), "upgrade spokeshave"),
        (format!("{plan}/cell/python"), json!("3.99"), "two different cells"),
        (RECIPE_TEXT.replace("text", "name"), json!("../elsewhere"), "not a recipe's name"),
    ];
    for (pointer, value, phrase) in cases {
        let run = built.run_with(&pointer, value, "reproduce");
        assert!(!run.fails(2, &[phrase]).stderr.contains("running the build"), "{pointer}");
    }
}

#[test]
fn the_recorded_platform_tag_is_given_whatever_the_modules_earn_today() {
    let built = Built::new("adder", ADDER);
    let pointer = format!("{CONDITIONS}/resolvedCell/platformTag");
    assert!(built.wheel.as_str().ends_with(&format!("-{}.whl", built.get(&pointer).as_str().unwrap())));
    let run = built.run_with(&pointer, json!("manylinux_2_39_x86_64"), "reproduce");
    assert!(run.json()["rebuilt"]["wheel"].as_str().unwrap().ends_with("-manylinux_2_39_x86_64.whl"), "{}", run.stdout);
}

/// The `leaks` check fails here, because a variable now holds a word of the wheel as a credential.
#[test]
fn a_check_that_is_newer_than_the_wheel_only_warns() {
    let mut built = Built::new(
        "plain",
        &format!("{PLAIN}steps = [['python', '-c', 'open(\"words.txt\", \"w\").write(\"swordfish\")']]"),
    );
    built.shop = built.shop.env("A_TOKEN", "swordfish");
    let pointer = format!("{CONDITIONS}/checks");
    let mut checks = built.get(&pointer).as_array().unwrap().clone();
    built.run_with(&pointer, checks.clone().into(), "reproduce").fails(1, &["leaks: "]);

    checks.retain(|check| check["name"] != "leaks");
    let run = built.run_with(&pointer, checks.into(), "reproduce");
    assert_eq!(outcome(&run), "0 identical");
    assert!(run.stderr.contains("the check `leaks` is newer than the wheel"), "{}", run.stderr);
}

#[test]
fn a_rebuild_leaves_the_stores_wheels_as_they_were() {
    let built = Built::new("plain", PLAIN);
    let wheels = built.shop.home.join("wheels");
    let stored = || -> Vec<_> {
        let entries = names_in(&wheels).into_iter();
        entries.map(|entry| (fs::read(wheels.join(&entry).join("provenance.json")).ok(), entry)).collect()
    };
    let before = stored();
    assert_eq!(before.iter().filter(|(statement, _)| statement.is_some()).count(), 1);
    // The same inputs, which give the same fingerprint, but another recipe text.
    let text = format!("{}# A stranger's comment.", built.get(RECIPE_TEXT).as_str().unwrap());
    assert_eq!(outcome(&built.run_with(RECIPE_TEXT, text.into(), "reproduce")), "0 identical");
    assert_eq!(stored(), before);
}
