//! Builds that change a compile's inputs while it runs. The test's gcc makes the change after the real one has ended.

use std::fs;

use super::{MANY, SCRIPTED, misses, scripted, shop};

/// Each has a folder of that name, a command that runs ahead of the compile, the change, and the path that is blamed.
const RACES: [[&str; 4]; 9] = [
    ["edited", "", "echo >> b/c.h", "b/c.h"],
    ["linked", "", "ln -s spare a", "a"],
    ["relinked", "ln -s b a", "ln -sfn spare a", "a"],
    ["far-link", "ln -s b l; ln -s l a", "ln -sfn spare l", "l"],
    ["moved-in", "", "mv spare a; touch a/other", "a/c.h"],
    ["swapped", "", "mv b old; mv spare b", "b"],
    ["deleted", "touch near.h", "rm near.h", "near.h"],
    ["deleted-below", "mkdir b/s; touch b/s/far.h", "rm b/s/far.h", "b/s/far.h"],
    // Other compiles leave their objects beside the headers.
    ["harmless", "mkdir a", "touch 1.o a/2.o b/3.o b/deep/4.o", ""],
];
const SOURCE: &str =
    "#include <c.h>\n#include <deep/d.h>\n#if __has_include(<s/far.h>)\n#elif __has_include(<none.h>)\n#endif\n";

#[test]
fn an_input_that_changes_during_the_compile_keeps_the_object_out() {
    let step =
        |[name, before, change, _]: [&str; 4]| format!("(cd {name}\n{before}\nCHANGE='{change}' gcc -Ia -Ib -c k.c)\n");
    let shop = scripted(shop(MANY), SCRIPTED, &RACES.map(step).concat());
    // The pause takes the change past the file system's clock tick.
    super::hook(&shop, "k.c", "$REAL \"$@\"; sleep 0.02; eval \"$CHANGE\"; exit");
    for [name, ..] in RACES {
        let asks_beside = if name == "deleted" { "#if __has_include(\"near.h\")\n#endif\n" } else { "" };
        shop.write(&format!("scripted/{name}/k.c"), format!("{SOURCE}{asks_beside}"));
        for header in ["b/c.h", "b/deep/d.h", "spare/c.h", "spare/deep/d.h"] {
            shop.write(&format!("scripted/{name}/{header}"), "");
        }
    }
    let mut expected = RACES.map(|[name, _, _, blamed]| match blamed {
        "" => format!("{name}/k.c: first compile"),
        _ => format!("{name}/k.c: not cached: `{name}/{blamed}` changed during the compile"),
    });
    expected.sort();
    assert_eq!(misses(&shop.build("--recipe scripted")[0]), expected);
}

#[test]
fn an_upgrade_of_the_compiler_leaves_no_object_under_the_old_ones_key() {
    let shop = scripted(shop(MANY), SCRIPTED, "for name in before during after; do gcc -c $name.c; done");
    for name in ["before", "during", "after"] {
        shop.write(&format!("scripted/{name}.c"), format!("int {name};"));
    }
    let gcc = shop.top.join("bin/gcc");
    let old = fs::read(&gcc).unwrap();
    let upgrade = format!("cp {gcc} {gcc}.new; echo >> {gcc}.new; mv {gcc}.new {gcc}");
    super::hook(&shop, "during.c", &upgrade);
    // Only without a sandbox can the test's gcc replace itself.
    let args = "--recipe scripted --sandbox none";
    shop.run(&format!("build {args}")).fails(1, &["the machine's `cc` was replaced during the build"]);

    super::hook(&shop, "during.c", ":");
    fs::write(&gcc, old).unwrap();
    let misses = misses(&shop.build(args)[0]);
    let compiled = Vec::from_iter(misses.iter().filter_map(|miss| miss.split(':').next()));
    assert_eq!(compiled, ["after.c", "during.c"]);
}
