//! `shell` and `patch`.

use super::in_cell;
use crate::{
    everyday::fixtures::{ADDER, PLAIN, read, shop_with, text_in},
    support::{PROGRAM, Run},
};

/// Types into a terminal, with a Ctrl-C between the lines, and then closes it.
const TYPIST: &str = r#"
import os, pty, sys
pid, terminal = pty.fork()
if pid == 0:
    os.execv(sys.argv[1], sys.argv[1:])
seen = b""
for wanted, keys in [(b"bash-", b"echo sl''eeping; sleep 600\n"), (b"sleeping", b"\x03"), (b"bash-", b"echo typed > words.txt; echo do''ne\n"), (b"done", b"")]:
    while wanted not in seen:
        seen += os.read(terminal, 4096)
    seen = seen.split(wanted, 1)[1]
    if keys == b"\x03":
        __import__("time").sleep(1)
    os.write(terminal, keys)
os.close(terminal)
assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) != 101, "it panicked"
"#;

#[test]
fn edits_wait_across_visits_and_become_the_next_patch() {
    let shop = shop_with("plain", &format!("{PLAIN}env = {{ WORD = '{{os}} $HOME `x`' }}")).env("MINE", "leaked");
    shop.write("plain/gone.txt", "x\n").write("plain/.gitignore", "*.log\n");
    let seen = in_cell(&shop, "plain", "echo $WORD $MINE $PWD; exit 7");
    assert_eq!((seen.code, seen.stdout.as_str()), (Some(7), "linux $HOME `x` /var/tmp/spokeshave/src\n"));
    shop.run("patch --recipe plain").fails(2, &["no edits", "spokeshave shell"]);

    let products = "mkdir build; echo x | tee build/a.txt a.log; printf 'a\\0' > a.o; touch '\\' $(printf '\\377')";
    in_cell(&shop, "plain", &format!("printf 'one\\r\\ndeux\\r\\nthree\\r\\n' > words.txt; rm gone.txt; {products}"))
        .succeeds();
    let again = in_cell(&shop, "plain", "grep -q deux words.txt && mkdir -p 'é f' && printf new > 'é f/new.txt'");
    assert!(again.succeeds().stderr.contains("edited gone.txt, words.txt, é f/new.txt\n"), "{}", again.stderr);
    let dropped = in_cell(&shop, "plain", "echo x > a.log").stderr;
    assert!(dropped.contains("ignored files: a.log\n"), "{dropped}");
    assert!(shop.run("build --recipe plain").succeeds().stderr.contains("not used until you save them"));
    Run::of(shop.command(PROGRAM).args(["patch", "-r", "plain", "Speak French", "-m", "Why."])).succeeds();
    let patch = read(&shop, "patches/plain/0001-speak-french.patch");
    assert!(patch.starts_with("Why.\n\ndiff --git") && patch.contains(" one\n-two\n+deux\n three\n"), "{patch}");

    in_cell(&shop, "plain", "echo wrong > words.txt").succeeds();
    shop.run("patch --recipe plain --discard").succeeds();
    in_cell(&shop, "plain", "sed -i s/three/trois/ words.txt").succeeds();
    shop.run("patch --recipe plain").succeeds();
    assert!(read(&shop, "recipes/plain.toml").contains(r#"["0001-speak-french.patch", "0002-edits.patch"]"#));
    let cell = &shop.build("--recipe plain")[0];
    assert_eq!([text_in(cell, "words.txt"), text_in(cell, "new.txt")], ["one\ndeux\ntrois\n", "new"]);
}

#[test]
fn ctrl_c_is_the_shells_own_and_closing_the_terminal_loses_no_edit() {
    let shop = shop_with("plain", PLAIN);
    let typist = ["120", "python3", "-c", TYPIST, PROGRAM, "shell", "--recipe", "plain"];
    Run::of(shop.command("timeout").args(typist)).succeeds();
    assert_eq!(in_cell(&shop, "plain", "cat words.txt").stdout, "typed\n");
}

#[test]
fn a_failed_build_prints_a_command_that_leads_to_the_failure() {
    let shop = shop_with("adder", ADDER);
    let failed = shop.write("adder/adder.c", "#error on purpose\n").run("build --recipe adder");
    let command = failed.stderr.lines().find_map(|line| line.split_once(": spokeshave ")).unwrap().1;
    let again = shop.run(&format!("{command} -- python setup.py build_ext"));
    assert!(again.code == Some(1) && again.stderr.contains("on purpose"), "{}", again.stderr);
}
