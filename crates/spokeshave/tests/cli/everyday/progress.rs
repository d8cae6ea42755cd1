//! What a build shows while it runs.

use super::fixtures::{PLAIN, shop_with};
use crate::support::{PROGRAM, Run};

const ON_A_TERMINAL: &str = "import os, pty, sys; sys.exit(os.WEXITSTATUS(pty.spawn(sys.argv[1:])))";

#[test]
fn a_terminal_gets_a_bar_and_anything_else_gets_lines() {
    let shop = shop_with("plain", PLAIN).env("TERM", "xterm");
    let on_terminal = |ci: &str| {
        let mut command = shop.command("python3");
        command.env("CI", ci).args(["-c", ON_A_TERMINAL, PROGRAM, "build", "--recipe", "plain", "--no-cache"]);
        Run::of(&mut command).succeeds().stdout.clone()
    };
    let live = on_terminal("");
    assert!(live.contains("] 0/1") && live.contains("\x1b[2K") && live.contains(": built"), "{live:?}");
    let in_ci = on_terminal("true");
    assert!(!in_ci.contains('\x1b') && in_ci.contains(": running the build"), "{in_ci:?}");

    let piped = shop.run("build --recipe plain --no-cache");
    assert!(!piped.succeeds().stderr.contains(['\x1b', '\r']) && piped.stderr.contains(": running the build\n"));
    let table: Vec<&str> = piped.stdout.lines().collect();
    assert!(table.len() == 2 && table[1].ends_with(" dist/plain-1.0+rev.1-py3-none-any.whl"), "{table:?}");
}
