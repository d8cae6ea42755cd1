//! `build`, in each of its statuses.

use super::snapshot;
use crate::everyday::fixtures::{PLAIN, read, shop_with};

#[test]
fn pure_wheel() {
    let shop = shop_with("plain", PLAIN);
    snapshot(&shop, "deferred", "build --recipe plain --deadline 0s");
    snapshot(&shop, "built", "build --recipe plain");
    snapshot(&shop, "cached", "build --recipe plain");
    snapshot(&shop, "current", "plan --recipe plain");
    shop.write("plain/setup.py", "raise SystemExit('no')");
    snapshot(&shop, "stale", "plan --recipe plain");
    snapshot(&shop, "failed", "build --recipe plain");
    shop.recipe("broken", "[package]\nname = 7\n");
    snapshot(&shop, "all", "build");
    snapshot(&shop, "error", "build --recipe broken");
}

#[test]
fn compiled_wheel() {
    let shop = shop_with("scripted", &PLAIN.replace("plain", "scripted").replace("\"none\"", "\"cc\""));
    // An object's symbols need no version of glibc, so the wheel's tag is the same everywhere.
    shop.write("scripted/one.c", "int one(void) { return 1; }\n");
    shop.write("scripted/build.sh", "cc -fPIC -c one.c -o one.o; cc -shared -nostdlib one.o -o out/one.so");
    snapshot(&shop, "sampled", "build --recipe scripted --sample");
    shop.write("scripted/one.c", read(&shop, "scripted/one.c").replace('1', "2"));
    snapshot(&shop, "sharded", "build --recipe scripted --shared-cache shared --compile-shard 1/1");
    snapshot(&shop, "compiled", "build --recipe scripted");
}
