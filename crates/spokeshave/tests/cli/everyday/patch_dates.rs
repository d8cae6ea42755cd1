//! What is generated from a patched file is generated again, as after `patch` by hand.

use super::fixtures::{plain_from, shop_with, text_in};

/// Copies each `X.in` to `X` if it is newer, as make would, and lists what it copied.
const GENERATE: &str = "import glob, os, shutil
made = []
for source in sorted(glob.glob('*.in'), key=len, reverse=True):
    if os.stat(source).st_mtime > os.stat(source[:-3]).st_mtime:
        shutil.copyfile(source, source[:-3])
        made.append(source[:-3])
dates = [int(os.stat(path).st_mtime) - 1577836800 for path in ['generate.py', 'folder', 'folder/new', 'both.txt.in']]
print(*sorted(made), *dates, file=open('made.txt', 'w'))
";
const MADE: &str = "chain.txt chain.txt.in later.txt linked.txt renamed.txt 0 120 120 60";

fn edit(file: &str, from: &str, to: &str) -> String {
    format!("diff --git a/{file} b/{file}\n--- a/{file}\n+++ b/{file}\n@@ -1 +1 @@\n-{from}\n+{to}\n")
}

#[test]
fn a_patched_input_is_newer_in_the_build_the_shell_and_the_tests() {
    let settings = "steps = [['python', 'generate.py']]\n[verify]\ntest = ['sh', '-c', 'python $0 && cat made.txt', 'generate.py']";
    let shop = shop_with("plain", &(plain_from("path = 'plain'\npatches = ['1.patch', '2.patch']") + settings));
    let outputs = ["chain.txt", "chain.txt.in", "both.txt", "later.txt", "linked.txt", "renamed.txt", "same.txt"];
    let inputs = ["chain.txt.in.in", "both.txt.in", "later.txt.in", "target", "old", "same.txt.in", "folder/other"];
    for file in inputs.iter().chain(&outputs) {
        shop.write(&format!("plain/{file}"), "0\n");
    }
    spokeshave_host::files::symlink("target", shop.root.join("plain/linked.txt.in")).unwrap();
    let first = ["chain.txt.in.in", "both.txt.in", "both.txt", "later.txt.in", "later.txt", "target"];
    let second = edit("later.txt.in", "1", "2")
        + "diff --git a/old b/renamed.txt.in\nrename from old\nrename to renamed.txt.in\n\
           diff --git a/folder/new b/folder/new\nnew file mode 100644\n--- /dev/null\n+++ b/folder/new\n@@ -0,0 +1 @@\n+1\n";
    shop.write("plain/generate.py", GENERATE).write("patches/plain/2.patch", second);
    shop.write("plain/run.sh", "python generate.py; cat made.txt");
    spokeshave_host::files::set_tree_mtime(shop.root.join("plain"), 1).unwrap();
    shop.write("patches/plain/1.patch", first.map(|file| edit(file, "0", "1")).concat());

    let cell = &shop.build("--recipe plain")[0];
    assert_eq!(
        ["made.txt", "chain.txt", "later.txt"].map(|name| text_in(cell, name).trim().to_owned()),
        [MADE, "1", "2"]
    );
    assert!(crate::support::provenance_of(cell).to_string().contains(MADE), "the tests see the same dates");
    let run = shop.run("shell --recipe plain -- sh run.sh");
    assert!(run.succeeds().stdout.contains(MADE), "{}", run.stdout);
}
