//! Ctrl-C, and a kill that leaves no time to clean up.

use std::{
    fs,
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
    thread,
    time::Duration,
};

use spokeshave_host::files;

use super::fixtures::{PLAIN, names_in, shop_with};
use crate::support::{PROGRAM, Shop, output, provenance_of};

fn start(shop: &Shop, args: &[&str]) -> Child {
    let mut command = shop.command(PROGRAM);
    command.args(["build", "--recipe", "plain"]).args(args).stdout(Stdio::null()).stderr(Stdio::piped());
    command.spawn().unwrap()
}

fn processes_naming(word: &str) -> usize {
    let lines = names_in("/proc".into()).into_iter().filter_map(|id| fs::read(format!("/proc/{id}/cmdline")).ok());
    lines.filter(|line| String::from_utf8_lossy(line).contains(word)).count()
}

fn interrupt(sandbox: &str) {
    let shop = shop_with("plain", PLAIN);
    let mark = format!("sleeper-of-{}", shop.top);
    // The sleeper is deaf to polite signals, as a compiler deep in a pass can be.
    let sleeper =
        "import signal as s, time; s.signal(s.SIGINT, s.SIG_IGN); s.signal(s.SIGTERM, s.SIG_IGN); time.sleep(300)";
    shop.write(
        "plain/setup.py",
        format!("import subprocess, sys\nsubprocess.run([sys.executable, '-c', {sleeper:?}, {mark:?}])"),
    );
    let mut build = start(&shop, &["--sandbox", sandbox]);
    while processes_naming(&mark) == 0 {
        assert_eq!(build.try_wait().unwrap(), None, "the build ended by itself");
        thread::sleep(Duration::from_millis(50));
    }
    output(Command::new("sh").args(["-c", &format!("kill -INT {}", build.id())]));
    let ended = build.wait_with_output().unwrap();
    let stderr = String::from_utf8_lossy(&ended.stderr);
    assert_eq!((ended.status.code(), stderr.lines().last()), (Some(130), Some("interrupted")), "{stderr}");
    // A killed process stays listed until the kernel has dealt with it.
    let gone = (0..600).any(|_| {
        thread::sleep(Duration::from_millis(50));
        processes_naming(&mark) == 0
    });
    assert!(gone, "the build's grandchild lives on");
    assert!(names_in(&shop.root.join("dist")).is_empty());
}

#[test]
fn ctrl_c_ends_the_whole_tree() {
    interrupt("auto");
}

#[test]
fn ctrl_c_ends_the_whole_tree_without_a_sandbox() {
    interrupt("none");
}

#[test]
fn a_kill_leaves_no_partial_wheel_and_the_next_run_tidies_up() {
    let shop = shop_with("plain", PLAIN);
    let dist = shop.root.join("dist");
    let check = |mut build: Child| {
        build.kill().unwrap();
        build.wait().unwrap();
        for wheel in names_in(&dist).iter().filter(|name| name.ends_with(".whl")).map(|name| dist.join(name)) {
            let statement = provenance_of(&serde_json::json!({ "wheel": wheel }));
            assert_eq!(statement["subject"][0]["digest"]["sha256"], files::digest_file(&wheel).unwrap().to_string());
        }
    };
    for stage in ["locking", "installing", "running the build", "normalising"] {
        let mut build = start(&shop, &["--no-cache"]);
        let mut lines = BufReader::new(build.stderr.take().unwrap()).lines().map_while(Result::ok);
        assert!(lines.any(|line| line.contains(stage)), "no stage `{stage}`");
        check(build);
    }
    // Each round replaces the last one's wheel, and is killed at a later change to the folder.
    for changes in 1..=4 {
        shop.write("plain/words.txt", changes.to_string());
        let (mut build, mut seen, mut left) = (start(&shop, &[]), names_in(&dist), changes);
        while left > 0 && build.try_wait().unwrap().is_none() {
            let now = names_in(&dist);
            left -= usize::from(now != seen);
            seen = now;
            thread::sleep(Duration::from_micros(200));
        }
        check(build);
    }
    shop.build("--recipe plain --no-cache");
    let wheel = "plain-1.0+rev.1-py3-none-any.whl";
    assert_eq!(names_in(&dist), [wheel.to_owned(), format!("{wheel}.provenance.json")]);
    assert_eq!(names_in(&shop.root.join("recipes")), ["plain.lock", "plain.toml"]);
    assert_eq!(names_in(&shop.home.join("tmp")), [""; 0]);
}
