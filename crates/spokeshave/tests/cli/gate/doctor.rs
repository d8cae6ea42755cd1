use super::{FLAWED, with_status};
use crate::{
    everyday::fixtures::names_in,
    support::{PYTHON, Shop},
};

#[test]
fn doctor_reports_the_machine_and_tries_its_compiler() {
    let report = Shop::new().run("doctor --json").succeeds().json();
    let [machine, toolchain] = [0, 1].map(|section| with_status(&report["sections"][section]["checks"], "passed"));
    assert!(["system", "gpu", "store", "uv", "git"].iter().all(|name| machine.contains_key(*name)), "{machine:?}");
    assert_eq!(toolchain["preflight"], "compiles and links");
}

#[test]
fn doctor_names_the_cure_and_writes_no_lock() {
    let shop = Shop::new();
    shop.project("flawed").recipe("flawed", &FLAWED.replace("\"PYTHON\"", &format!("['{}', '3.99']", *PYTHON)));
    let run = shop.run("doctor --recipe flawed");
    assert_eq!(run.code, Some(3), "{}", run.stderr);
    for phrase in
        ["compiles and links", "# linux-cp399", "Python 3.99 is not installed", "cure for set-up: install CPython 3.99"]
    {
        assert!(run.stdout.contains(phrase), "no `{phrase}` in:\n{}", run.stdout);
    }
    assert_eq!(names_in(&shop.root.join("recipes")), ["flawed.toml"]);
}
