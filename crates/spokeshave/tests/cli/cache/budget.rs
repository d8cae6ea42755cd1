//! Cores and memory, against a project that starts all its compiles at once.

use std::{fs, process::Stdio, thread, time::Duration};

use super::{MANY, hook, notes, shop};
use crate::{
    everyday::fixtures::names_in,
    support::{PROGRAM, Shop},
};

/// The kernel's own figures for the compiler passes of one shop: the most at once, and the most MiB together.
fn watch(shop: &Shop, args: &str) -> (usize, u64, String) {
    let mut command = shop.command(PROGRAM);
    let log = shop.top.join("stderr");
    command.args(args.split(' ')).stdout(Stdio::null()).stderr(fs::File::create(&log).unwrap());
    let (mut build, mut most, mut memory) = (command.spawn().unwrap(), 0, 0);
    let resident = |id: &String| {
        let line = String::from_utf8(fs::read(format!("/proc/{id}/cmdline")).ok()?).ok()?;
        let is_ours = line.split('\0').next()?.ends_with("/cc1") && line.contains(&format!("{}/mark", shop.top));
        let status = fs::read_to_string(format!("/proc/{id}/status")).ok().filter(|_| is_ours)?;
        status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.trim().strip_suffix(" kB")?.parse::<u64>().ok())
    };
    while build.try_wait().unwrap().is_none() {
        let sizes: Vec<u64> = names_in("/proc".into()).iter().filter_map(resident).collect();
        (most, memory) = (most.max(sizes.len()), memory.max(sizes.iter().sum::<u64>() / 1024));
        thread::sleep(Duration::from_millis(20));
    }
    let stderr = fs::read_to_string(log).unwrap();
    assert!(build.wait().unwrap().success(), "{stderr}");
    (most, memory, stderr)
}

/// Each of its three parts takes gcc over half a gigabyte, and is marked for [`watch`].
fn hungry(recipe: &str) -> Shop {
    let shop = shop(recipe);
    for number in 1..=3 {
        let tens = "#define T(x) x,x,x,x,x,x,x,x,x,x\n#define U(...) __VA_ARGS__,__VA_ARGS__,__VA_ARGS__,__VA_ARGS__\n";
        shop.write(
            &format!("many/part{number}.c"),
            format!("{tens}char table{number}[] = {{U(U(U(U(U(U(U(U(U(T(1))))))))))}};\n"),
        );
    }
    hook(&shop, "part", "set -- \"$@\" -I\"$TOP/mark\"");
    shop
}

#[test]
#[ignore = "suite: cache"]
fn compiles_that_together_exceed_the_memory_stay_within_it() {
    let shop = hungry(MANY);
    let (_, unlimited, _) = watch(&shop, "build -r many --no-cache --jobs 8 --memory 64G");
    let budget = 1100;
    assert!(unlimited > budget, "the project is not hungry enough to test anything: {unlimited} MiB");
    let limited = format!("build -r many --no-cache --jobs 8 --memory {budget}M");

    let (_, measured, said) = watch(&shop, &limited);
    assert!(measured <= budget && !said.contains("again"), "{measured} MiB\n{said}");

    // With nothing known of them, two start, and the younger gives way as they grow.
    fs::remove_dir_all(shop.home.join("history")).unwrap();
    let (_, guessed, said) = watch(&shop, &limited);
    assert!(guessed <= budget && said.contains("after giving way"), "{guessed} MiB\n{said}");
}

#[test]
#[ignore = "suite: cache"]
fn cells_run_side_by_side_and_share_the_jobs() {
    let two_groups = MANY.replace("\"PYTHON\"", "[\"3.11\", \"3.12\"]") + "env.OWN = \"{python}\"";
    let shop = shop(&two_groups);
    // Each compile is listed while it runs, and counts the others.
    let count = "touch \"$NOTES/running/$2$$\"; ls \"$NOTES/running\" | wc -l >> \"$NOTES/counts\"; sleep 0.5; rm \"$NOTES/running/$2$$\"";
    hook(
        &shop,
        "part",
        &count.replace("$2$$", "$name").replacen("touch", "name=$(cat /proc/sys/kernel/random/uuid); touch", 1),
    );
    fs::create_dir_all(notes(&shop).join("running")).unwrap();
    let run = shop.run("build -r many --no-cache --jobs 2 --memory 16G --sandbox bubblewrap");
    let at = |phrase| run.succeeds().stderr.find(phrase).unwrap();
    assert!(at("linux-cp312: installing") < at("linux-cp311: built"), "{}", run.stderr);
    let counts = fs::read_to_string(notes(&shop).join("counts")).unwrap();
    assert_eq!((counts.lines().count(), counts.lines().max()), (6, Some("2")));
}

#[test]
#[ignore = "suite: cache"]
fn a_compiler_that_is_killed_once_is_run_again_alone() {
    let shop = shop(MANY);
    let whole = shop.build("--recipe many --no-cache");
    // As the kernel does, this kills the pass and spares gcc's driver.
    shop.write("../bin/die", "#!/bin/sh\nkill -9 $$\n");
    spokeshave_host::files::make_executable(shop.top.join("bin/die")).unwrap();
    hook(&shop, "part2.c", "if mkdir \"$NOTES/once\"; then set -- -wrapper \"$TOP/bin/die\" \"$@\"; fi");
    let run = shop.run("build --recipe many --no-cache --json");
    assert_eq!(run.cells()[0]["sha256"], whole[0]["sha256"]);
    assert!(run.stderr.contains("compiling part2.c again, alone, after it was killed"), "{}", run.stderr);

    hook(&shop, "part2.c", "kill -9 $$");
    shop.run("build --recipe many --no-cache").fails(1, &["ran out of memory", "even on its own"]);
}
