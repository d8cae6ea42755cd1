//! A run that is cut short loses only the compiles that were running.

use std::{process::Stdio, thread, time::Duration};

use super::{MANY, assert_uncached_is_alike, hook, misses, notes, shop};
use crate::{
    everyday::fixtures::names_in,
    support::{PROGRAM, Run, Shop},
};

/// It compiles in order, and hangs at the third part.
fn stuck() -> Shop {
    let shop = shop(&(MANY.to_owned() + "env.THREADS = \"1\""));
    hook(&shop, "part3.c", "touch \"$NOTES/reached\"; sleep 600");
    shop
}

fn assert_goes_on_from_the_third_part(shop: &Shop) {
    assert_eq!(names_in(&shop.root.join("dist")), [""; 0]);
    hook(shop, "part3.c", "true");
    let cells = shop.build("--recipe many");
    assert_eq!(misses(&cells[0]), ["module.c: first compile", "part3.c: first compile"]);
    assert_uncached_is_alike(shop, "--recipe many", &cells);
}

#[test]
#[ignore = "suite: cache"]
fn after_a_deadline() {
    let shop = stuck();
    // However slow the machine, some deadline is long enough to get there.
    let mut seconds = 0;
    while !notes(&shop).join("reached").exists() {
        let run = shop.run(&format!("build --recipe many --json --deadline {seconds}s"));
        run.fails(75, &["deadline", "run the same command again"]);
        assert_eq!(run.json()["cells"][0]["status"], "deferred");
        seconds = 2 * seconds + 1;
    }
    assert_eq!(names_in(&shop.home.join("tmp")), [""; 0]);
    assert_goes_on_from_the_third_part(&shop);
    assert_eq!(shop.build("--recipe many --deadline 0s")[0]["status"], "cached");
}

#[test]
#[ignore = "suite: cache"]
fn after_a_kill() {
    let shop = stuck();
    let mut command = shop.command(PROGRAM);
    let mut build =
        command.args(["build", "-r", "many", "--sandbox", "bubblewrap"]).stderr(Stdio::null()).spawn().unwrap();
    while !notes(&shop).join("reached").exists() {
        assert_eq!(build.try_wait().unwrap(), None, "the build ended by itself");
        thread::sleep(Duration::from_millis(50));
    }
    build.kill().unwrap();
    build.wait().unwrap();
    assert_goes_on_from_the_third_part(&shop);
}

#[test]
#[ignore = "suite: cache"]
fn after_a_refusal_provenance_names_the_sandbox_of_the_compile() {
    let refused = super::SCRIPTED.replace("[build]", "verify.members = 'typo'\n[build]");
    let shop = super::scripted(crate::support::Shop::new(), &refused, "touch out/a");
    shop.run("build --recipe scripted --sandbox unshare").fails(1, &["typo"]);
    let cell = &shop.recipe("scripted", super::SCRIPTED).build("--recipe scripted --sandbox bubblewrap")[0];
    assert_eq!(crate::rehearsal::stage::conditions(cell)["sandbox"], "unshare");
}

#[test]
fn a_refused_wheel_that_lacks_an_optional_module_is_not_gone_on_from() {
    let shop = crate::support::Shop::new();
    let (script, headers) = ("touch out/b; gcc -I{} -shared a.c -o out/a.so || true", shop.top.join("headers"));
    let refused = super::SCRIPTED.replace("[build]", "verify.members = 'typo'\n[build]");
    let shop = super::scripted(shop, &refused, &script.replace("{}", &format!("'{headers}'")));
    shop.write("scripted/a.c", "#include <late.h>").run("build --recipe scripted --sandbox none").fails(1, &["typo"]);
    std::fs::create_dir(&headers).unwrap();
    std::fs::write(headers.join("late.h"), "int a;").unwrap();
    let cell = &shop.recipe("scripted", super::SCRIPTED).build("--recipe scripted --sandbox none")[0];
    assert_eq!(super::misses(cell).len(), 1, "{cell}");
}

#[test]
#[ignore = "suite: cache"]
fn after_a_full_disk() {
    let shop = stuck();
    hook(&shop, "part3.c", "if mkdir \"$NOTES/once\"; then head -c 500M /dev/zero > ballast 2>/dev/null; fi");
    // The store is a small disk of this shell's own, which the build's folder is on too.
    let script = r#"mkdir "$SPOKESHAVE_HOME" && mount -t tmpfs -o size=400M small "$SPOKESHAVE_HOME" || exit
        "$0" build -r many --sandbox unshare >&2 && exit 9
        "$0" build -r many --sandbox unshare --json"#;
    let run = Run::of(shop.command("unshare").args(["-rm", "sh", "-c", script, PROGRAM]));
    let cells = run.cells();
    assert!(run.stderr.contains("No space left on device") && run.stderr.contains("cache --prune"), "{}", run.stderr);
    assert_eq!(misses(&cells[0]), ["module.c: first compile", "part3.c: first compile"]);
    hook(&shop, "part3.c", "true");
    assert_uncached_is_alike(&shop, "--recipe many", &cells);
}
