//! `diff` of two indexes.

use super::{build_plain, plain_shop, statuses};
use crate::everyday::fixtures::{PLAIN, read};

#[test]
fn it_says_what_came_went_and_changed_and_why() {
    let shop = plain_shop();
    for name in ["moved", "same", "yanked"] {
        build_plain(&shop, name, 1, "first");
    }
    statuses(&shop, "first --to index");
    shop.write("before.bak", read(&shop, "index/manifest.json"));
    assert!(shop.run("diff before.bak index").succeeds().stdout.starts_with("identical"));

    build_plain(&shop, "new", 1, "second");
    shop.write("patches/plain/more.patch", "--- /dev/null\n+++ b/more.txt\n@@ -0,0 +1 @@\n+more\n");
    shop.recipe(
        "plain",
        &PLAIN.replace("[source]", "rename = 'moved'\nrevision = 2\n[source]\npatches = 'more.patch'"),
    );
    shop.build("--recipe plain --out second");
    statuses(&shop, "second --to index --keep 1 --yank yanked-* --reason wrong");
    let run = shop.run("diff before.bak index");
    let lines = run.stdout.lines().skip(1).map(|line| Vec::from_iter(line.split_whitespace()).join(" "));
    assert_eq!(
        Vec::from_iter(lines.map(|line| line.replace("-py3-none-any.whl", ":"))),
        [
            "went moved-1.0+rev.1: retired; the newest of its line is 1.0+rev.2",
            "came moved-1.0+rev.2: patches none -> more.patch; revision 1 -> 2",
            "came new-1.0+rev.1: a new package",
            "changed yanked-1.0+rev.1: yanked: wrong",
        ]
    );
    assert_eq!(
        (run.code, &shop.run("diff --json index before.bak").json()["wheels"][0]["change"]),
        (Some(1), &"came".into())
    );
    shop.run("diff index first").fails(2, &["no index at `first`"]);
    shop.run("diff index second/new-1.0+rev.1-py3-none-any.whl").fails(2, &["two wheels, or two indexes"]);
}
