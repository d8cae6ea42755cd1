//! A build changes no stored input, sees no more than it must, and dies with us.

use std::{fs, process::Stdio, thread, time::Duration};

use spokeshave_host::files;

use super::{EMPTY, package};
use crate::{
    everyday::{
        fixtures::{names_in, real_python, text_in},
        server::Server,
    },
    sandbox::EACH,
    support::{PROGRAM, Shop, UV_FOLDER, output},
};

fn edits_do_not_reach_the_next_build(sandbox: &str) {
    let (shop, server) = (Shop::new(), Server::start());
    // The large file is mounted into a build's environment, and the small one is copied.
    server.stand_in("kit", "1.0", &[("kit/small", "a"), ("kit/large", &"a".repeat(5 << 20))]);
    let each = "for file in $VIRTUAL_ENV/lib/python/site-packages/kit/*; do";
    let edit = format!("{each} touch -r $file time; printf b 1<>$file || true; touch -r time $file || true; done");
    package(&shop, "edits", &format!("{edit}; {EMPTY}"), "build.requires = 'kit'");
    package(&shop, "reads", &format!("{each} head -c1 $file >> out/seen; done"), "build.requires = 'kit'");
    server.run(&shop, &format!("build --recipe edits --sandbox {sandbox}")).succeeds();
    let cells = server.run(&shop, &format!("build --json --recipe reads --sandbox {sandbox}")).cells();
    assert_eq!(text_in(&cells[0], "seen"), "aa");
}

fn a_kill_ends_the_build(sandbox: &str) {
    let shop = Shop::new();
    // The process has a session of its own and no parent, as a daemon has. Its command line is this test's own.
    let script = format!("(setsid sh -c 'sleep 60; :' '{}' &); sleep 60", shop.top);
    let lives = || {
        let lines = names_in("/proc".into()).into_iter().filter_map(|id| fs::read(format!("/proc/{id}/cmdline")).ok());
        lines.into_iter().any(|line| line.ends_with(format!("sleep 60; :\0{}\0", shop.top).as_bytes()))
    };
    let mut command = package(&shop, "a", &script, "").command(PROGRAM);
    let mut build =
        command.args(["build", "--recipe", "a", "--sandbox", sandbox]).stderr(Stdio::null()).spawn().unwrap();
    while !lives() {
        assert_eq!(build.try_wait().unwrap(), None);
        thread::sleep(Duration::from_millis(20));
    }
    build.kill().and_then(|()| build.wait()).unwrap();
    // This run may find the killed build's folder still locked, and then the supervisor must remove all of it.
    package(&shop, "b", EMPTY, "").build(&format!("--recipe b --sandbox {sandbox}"));
    let is_over = |_| {
        thread::sleep(Duration::from_millis(50));
        !lives() && names_in(&shop.home.join("tmp")).is_empty()
    };
    assert!((0..200).any(is_over) || !lives(), "the build lives on under sandbox `{sandbox}`");
    assert_eq!(names_in(&shop.home.join("tmp")), [""; 0], "under sandbox `{sandbox}`");
}

#[test]
fn without_a_sandbox_an_edit_that_keeps_size_and_time_reaches_no_other_build() {
    edits_do_not_reach_the_next_build("none");
}

#[test]
fn without_a_sandbox_a_kill_ends_the_build() {
    a_kill_ends_the_build("none");
}

#[test]
fn what_a_link_out_of_a_local_source_leads_to_is_an_input() {
    let shop = Shop::new();
    package(&shop, "a", "cat file folder/inner folder/relative > out/seen", "")
        .write("shared/inner", "1")
        .write("one", "1");
    for (target, link) in
        [(shop.root.join("one").as_str(), "a/file"), ("../shared", "a/folder"), ("../one", "shared/relative")]
    {
        files::symlink(target, shop.root.join(link)).unwrap();
    }
    // Neither a loop nor a link to nothing is a fault.
    files::symlink("../a", shop.root.join("shared/back")).unwrap();
    files::symlink("/nowhere", shop.root.join("a/dangling")).unwrap();
    assert_eq!(text_in(&shop.build("--recipe a")[0], "seen"), "111");
    assert_eq!(text_in(&shop.write("one", "2").build("--recipe a")[0], "seen"), "212");
    assert_eq!(text_in(&shop.write("shared/inner", "3").build("--recipe a")[0], "seen"), "232");
}

#[test]
fn neither_a_recipes_path_nor_a_link_brings_the_users_other_files_into_a_build() {
    let shop = Shop::new();
    let private = shop.top.join("private");
    files::write_atomic(private.join("diary"), b"dear").unwrap();
    package(&shop, "links", "cp notes/diary out/seen", "");
    files::symlink("../../private", shop.root.join("links/notes")).unwrap();
    package(&shop, "names", "", "source.path = '../private'\nbuild.steps = [['cat', 'diary']]");
    for recipe in ["links", "names"] {
        shop.run(&format!("build --recipe {recipe}")).fails(2, &[private.as_str(), "`--allow-read`"]);
    }
    assert_eq!(text_in(&shop.build("--recipe links --allow-read ../private")[0], "seen"), "dear");
}

#[test]
fn no_link_reads_past_the_digest_or_the_patches() {
    let shop = Shop::new();
    let script = "cat top/real top/ignored output/file > out/seen 2>/dev/null || true";
    package(&shop, "a", script, "source.patches = 'real.patch'")
        .write("patches/a/real.patch", "--- a/real\n+++ b/real\n@@ -1 +1 @@\n-plain\n+patched\n");
    shop.write("a/real", "plain\n").write("a/.gitignore", "ignored").write("a/ignored", "1").write("dist/file", "2");
    files::symlink(shop.root.join("a"), shop.root.join("a/top")).unwrap();
    files::symlink(shop.root.join("dist"), shop.root.join("a/output")).unwrap();
    assert_eq!(text_in(&shop.build("--recipe a")[0], "seen").trim(), "patched");
}

mod sandbox {
    use super::*;

    #[test]
    #[ignore = "suite: sandbox"]
    fn an_edit_that_keeps_size_and_time_reaches_no_other_build() {
        EACH.into_iter().for_each(edits_do_not_reach_the_next_build);
    }

    #[test]
    #[ignore = "suite: sandbox"]
    fn the_stored_environments_are_read_only() {
        let shop = Shop::new();
        package(&shop, "a", &format!("touch \"{}\"/environments/new", shop.home), "");
        for sandbox in EACH {
            shop.run(&format!("build --recipe a --sandbox {sandbox}")).fails(1, &["the build failed"]);
            assert!(!shop.home.join("environments/new").exists());
        }
    }

    #[test]
    #[ignore = "suite: sandbox"]
    fn a_kill_ends_the_build_in_each() {
        EACH.into_iter().for_each(a_kill_ends_the_build);
    }

    #[test]
    #[ignore = "suite: sandbox"]
    fn a_kill_ends_a_bubblewrap_that_is_still_starting() {
        let (shop, host) = (Shop::new(), spokeshave_host::Host::capture().unwrap());
        let (wrapper, report) = (shop.top.join("bin/bwrap"), shop.top.join("report.json"));
        // `--block-fd` holds the real program's inner process at a point where `--die-with-parent` does not cover it.
        let held = format!(
            "#!/bin/bash\nexec {} --info-fd 8 --block-fd 9 \"$@\" 8>{report} 9< <(sleep 60)",
            host.env.which("bwrap").unwrap()
        );
        files::write_atomic(&wrapper, held.as_bytes()).unwrap();
        files::make_executable(&wrapper).unwrap();
        let path = format!("{}/bin:{}:{}", shop.top, *UV_FOLDER, host.env.get("PATH").unwrap());
        let mut command = package(&shop, "a", EMPTY, "").command(PROGRAM);
        command.env("PATH", path).args(["build", "--recipe", "a", "--sandbox", "bubblewrap"]);
        let mut build = command.stderr(Stdio::null()).spawn().unwrap();
        let inner = loop {
            assert_eq!(build.try_wait().unwrap(), None);
            match serde_json::from_slice::<serde_json::Value>(&fs::read(&report).unwrap_or_default()) {
                Ok(report) => break report["child-pid"].as_u64().unwrap(),
                Err(_) => thread::sleep(Duration::from_millis(20)),
            }
        };
        // A process that has ended has no command line, even while it is still listed.
        let lives = || fs::read(format!("/proc/{inner}/cmdline")).is_ok_and(|words| !words.is_empty());
        assert!(lives());
        build.kill().and_then(|()| build.wait()).unwrap();
        let has_ended = (0..400).any(|_| {
            thread::sleep(Duration::from_millis(50));
            !lives()
        });
        assert!(has_ended, "bubblewrap's inner process lives on, and holds the build folder's lock");
    }

    #[test]
    #[ignore = "suite: sandbox"]
    fn a_program_that_cannot_start_or_is_killed_is_reported_so() {
        let shop = Shop::new();
        let broken = shop.top.join("bin/bwrap");
        files::write_atomic(&broken, b"#!/no/such/interpreter").unwrap();
        files::make_executable(&broken).unwrap();
        package(&shop, "killed", "kill -9 $PPID", "");
        for sandbox in EACH {
            shop.run(&format!("build --recipe killed --sandbox {sandbox}")).fails(1, &["ended by a signal"]);
        }
        package(&shop, "step", EMPTY, &format!("build.steps = [['{broken}']]"));
        shop.run("build --recipe step --sandbox none").fails(1, &["cannot start", "No such file"]);
        let path = format!("{}/bin:{}:{}:/usr/bin:/bin", shop.top, *UV_FOLDER, real_python().parent().unwrap());
        shop.env("PATH", path).run("build --recipe killed --sandbox bubblewrap").fails(3, &["cannot start"]);
    }

    #[test]
    #[ignore = "suite: sandbox"]
    fn a_library_that_the_recipe_preloads_runs_only_inside() {
        let shop = Shop::new();
        let (library, seen) = (shop.top.join("note.so"), shop.top.join("seen"));
        let note = format!(
            r#"#include <stdio.h>
            #include <stdlib.h>
            __attribute__((constructor)) static void note(void) {{
                setenv("WAS_LOADED", "1", 1);
                fopen("{seen}", "a");
            }}"#
        );
        output(shop.write("note.c", note).command("gcc").args(["-shared", "-fPIC", "note.c", "-o"]).arg(&library));
        let script = format!("python -c 'import os; os.environ[\"WAS_LOADED\"]'; {EMPTY}");
        package(&shop, "a", &script, &format!("build.env.LD_PRELOAD = '{library}'"));
        for sandbox in EACH {
            shop.build(&format!("--recipe a --no-cache --sandbox {sandbox} --allow-read {library}"));
            assert!(!seen.exists(), "the library ran outside `{sandbox}`");
        }
    }
}
