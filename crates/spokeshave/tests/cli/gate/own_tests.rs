//! `verify.test`.

use super::{on_wheel, with_status};
use crate::{
    everyday::fixtures::{PLAIN, names_in, read, shop_with},
    support::{Shop, provenance_of, wheel_of},
};

/// The package `plain` is in the source's top, where a test runner finds it first. Only the wheel has `words.txt` in it.
fn tested(assertion: &str) -> Shop {
    let shop =
        shop_with("plain", &format!("{PLAIN}[verify]\ntest = ['python', '-m', 'unittest', 'discover', 'tests']"));
    let setup = read(&shop, "plain/setup.py") + "    wheel.write('plain/__init__.py')\n";
    let test = format!(
        "import os, unittest, plain\nclass Test(unittest.TestCase):\n def test_it(self):\n  assert {assertion}"
    );
    shop.write("plain/setup.py", setup).write("plain/plain/__init__.py", "").write("plain/tests/test_plain.py", test);
    shop.env("CUDA_VISIBLE_DEVICES", "0").env("MINE", "leaked")
}

#[test]
fn the_sources_tests_run_on_the_installed_wheel_with_no_gpu() {
    let shop = tested(
        "'words.txt' in os.listdir(plain.__path__[0]) and 'MINE' not in os.environ \
         and all(os.environ[f'{vendor}_VISIBLE_DEVICES'] in ('', '-1') for vendor in ['CUDA', 'HIP'])",
    );
    let cell = &shop.build("--recipe plain")[0];
    let checks = &provenance_of(cell)["predicate"]["buildDefinition"]["internalParameters"]["checks"];
    assert!(with_status(checks, "passed").contains_key("tests"), "{checks:#}");
    let verified = on_wheel(&shop, "verify --json --recipe plain", wheel_of(cell)).succeeds().json();
    assert!(with_status(&verified["checks"], "passed").contains_key("tests"), "{verified:#}");
}

#[test]
fn a_failing_test_holds_the_wheel_back_even_one_that_was_built_before() {
    let shop = tested("False, 'the sum is wrong'");
    let with_tests = read(&shop, "recipes/plain.toml");
    shop.recipe("plain", PLAIN).build("--recipe plain --out before");
    shop.write("recipes/plain.toml", &with_tests).run("build --recipe plain").fails(1, &["tests", "the sum is wrong"]);
    assert!(names_in(&shop.root.join("dist")).is_empty());
    shop.write("recipes/plain.toml", with_tests.replace("'python', '-m', 'unittest'", "'pytest'"));
    shop.run("build --recipe plain").fails(1, &["`pytest`", "verify.requires"]);
}

#[test]
fn the_source_does_not_stand_in_for_what_the_wheel_lacks() {
    for lacking in ["helper", "forgotten"] {
        let shop = tested(&format!("__import__('{lacking}')"));
        shop.write("plain/helper.py", "").write("plain/forgotten/__init__.py", "").write("plain/forgotten/a/b.c", "");
        shop.run("build --recipe plain").fails(1, &[&format!("No module named '{lacking}'")]);
    }
    let shop = tested("True");
    let recipe = read(&shop, "recipes/plain.toml").replace("'-m', 'unittest', 'discover', 'tests'", "'{src}/check.py'");
    shop.write("plain/check.py", "import plain").write("recipes/plain.toml", recipe).build("--recipe plain");
}
