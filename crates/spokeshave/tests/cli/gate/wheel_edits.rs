//! The `[wheel]` table, whose changes come before the gate.

use super::on_wheel;
use crate::{
    cache::{SCRIPTED, scripted},
    everyday::fixtures::{ADDER, PLAIN, shop_with, text_in},
    reproduce::outcome,
    support::{Shop, member, wheel_of},
};

#[test]
fn debug_information_is_named_where_it_is_most_of_a_wheel_and_strip_removes_it() {
    let script = "seq -f 'struct kind_%g { int field; };' 60000 > a.c; echo 'int one(void) { return 1; }' >> a.c\n\
                  $CC -c -g -fno-eliminate-unused-debug-types a.c -o a.o; $CC -shared a.o -o out/liba.so";
    let shop = scripted(Shop::new(), SCRIPTED, script);
    let run = shop.run("build --json --recipe scripted");
    let whole = member(wheel_of(&run.cells()[0]), "liba.so").len();
    assert!(run.stderr.contains("strip = true"), "{}", run.stderr);
    assert!(on_wheel(&shop, "inspect", wheel_of(&run.cells()[0])).stdout.contains("Debug information is"));

    let run =
        shop.recipe("scripted", &format!("{SCRIPTED}[wheel]\nstrip = true")).run("build --json --recipe scripted");
    let cell = &run.cells()[0];
    assert!(!run.stderr.contains("strip = true") && member(wheel_of(cell), "liba.so").len() < whole / 20);
    assert_eq!(cell["compiles"]["run"], 0, "the objects of the first build serve");
    assert_eq!(outcome(&shop.run(&format!("reproduce --json {}", wheel_of(cell)))), "0 identical");
}

#[test]
fn excluded_members_are_gone_before_the_gate_looks() {
    let shop = shop_with("plain", PLAIN);
    shop.write("plain/tests/deep/a.txt", "").write("plain/contests/b.txt", "");
    let build = |more: &str| shop.recipe("plain", &format!("{PLAIN}{more}")).run("build --json --recipe plain");
    let run = build("[wheel]\nexclude = ['*/tests/*', '*METADATA']");
    let record = text_in(&run.cells()[0], "/RECORD");
    assert!(record.contains("contests/b.txt") && !record.contains("a.txt"), "{record}");
    assert!(run.stderr.contains("`*METADATA` of `wheel.exclude` matched no member"), "{}", run.stderr);
    build("[wheel]\nexclude = '*/words.txt'\n[verify]\nmembers = 'plain/words.txt'").fails(1, &["plain/words.txt"]);
    build("[wheel]\nexclude = '[a'").fails(2, &["recipes/plain.toml", "[a"]);
}

#[test]
fn a_tag_is_given_only_to_a_wheel_that_earns_it() {
    let shop = scripted(
        Shop::new(),
        &format!("{SCRIPTED}[wheel]\ntag = 'py3-none'"),
        "echo 'int one;' | $CC -shared -x c - -o out/liba.so",
    );
    let cell = &shop.build("--recipe scripted")[0];
    assert!(wheel_of(cell).as_str().contains("-py3-none-manylinux"), "{cell}");
    assert!(text_in(cell, "/WHEEL").contains("Tag: py3-none-manylinux"));

    let build = |tag: &str| shop.recipe("adder", &format!("{ADDER}[wheel]\ntag = '{tag}'")).run("build --recipe adder");
    shop.project("adder");
    build("py3-none").fails(1, &["python-abi", "adder.cpython"]);
    build("py3-none-any").fails(2, &["recipes/adder.toml", "py3-none"]);
}

#[test]
fn steps_run_in_order_and_their_wheel_is_normalised_and_checked() {
    let shop = shop_with("plain", PLAIN);
    // Each run adds a member with the time of day, and leaves RECORD as it was.
    let add = "import shutil, sys, zipfile\nwheel = shutil.copy(*sys.argv[2:]) if sys.argv[3:] else sys.argv[2]\n\
               with zipfile.ZipFile(wheel, 'a') as file: file.writestr(f'plain/{sys.argv[1]}', str(len(file.namelist())))";
    shop.write("plain/add.py", add);
    let build = |steps: &str| {
        shop.recipe("plain", &format!("{PLAIN}[wheel]\nsteps = [{steps}]")).run("build --json --recipe plain")
    };
    let run =
        build("['python', 'add.py', 'first', '{wheel}', '{wheel-out}'], ['python', 'add.py', 'second', '{wheel}']");
    let cell = &run.cells()[0];
    assert_eq!([text_in(cell, "first"), text_in(cell, "second")], ["4", "5"]);
    on_wheel(&shop, "verify", wheel_of(cell)).succeeds();
    assert_eq!(outcome(&shop.run(&format!("reproduce --json {}", wheel_of(cell)))), "0 identical");

    build("['python', '-c', 'pass', '{wheel}', '{wheel-out}']").fails(1, &["left 0 wheels"]);
    build("['python', '-c', 'exit(\"no luck\")', '{wheel}']").fails(1, &["wheel step `python`", "no luck"]);
    build("['python', 'add.py', '../../escaped', '{wheel}']").fails(1, &["escaped"]);
    build("[]").fails(2, &["recipes/plain.toml"]);
}
