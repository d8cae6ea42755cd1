//! A build gets the bytes of its locked packages, whatever has happened to the caches or the clock.

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::files;

use super::package;
use crate::{
    everyday::{
        fixtures::{files_below, text_in},
        server::Server,
    },
    support::{Shop, output},
};

/// Lists all of setuptools' files in the build's environment, with their digests.
const LIST: &str = "cd $VIRTUAL_ENV/lib/python/site-packages; find setuptools -type f ! -name '*.pyc' | sort | \
    xargs -d '\\n' sha256sum > $OLDPWD/out/seen";

/// A shop whose uv cache is its own, and what its first build saw.
fn after_a_build() -> (Shop, String) {
    let shop = Shop::new();
    let cache = shop.top.join("uv-cache");
    let shop = shop.env("UV_CACHE_DIR", cache);
    let seen = text_in(&package(&shop, "a", LIST, "build.requires = 'setuptools'").build("--recipe a")[0], "seen");
    (shop, seen)
}

fn file_in(folder: &Utf8Path, name: &str) -> Utf8PathBuf {
    files_below(folder).into_iter().find(|file| file.ends_with(name)).unwrap()
}

fn flip_a_bit_keeping_size_and_time(file: &Utf8Path) {
    let (mut bytes, time) = (fs::read(file).unwrap(), file.metadata().unwrap().modified().unwrap());
    *bytes.last_mut().unwrap() ^= 2;
    fs::write(file, bytes).and_then(|()| fs::File::open(file)?.set_modified(time)).unwrap();
}

#[test]
fn no_change_of_uvs_cache_or_a_stored_environment_reaches_a_build() {
    let (shop, locked) = after_a_build();
    let seen = || text_in(&shop.build("--recipe a --no-cache")[0], "seen");
    flip_a_bit_keeping_size_and_time(&file_in(&shop.home.join("environments"), "setuptools/version.py"));
    assert_eq!(seen(), locked);

    let cached = file_in(&shop.top.join("uv-cache"), "setuptools/version.py");
    flip_a_bit_keeping_size_and_time(&cached.with_file_name("errors.py"));
    fs::remove_file(cached.with_file_name("glob.py")).and(fs::write(cached.with_file_name("added.py"), "")).unwrap();
    files::remove_tree(shop.home.join("environments")).unwrap();
    assert_eq!(seen(), locked);
    assert!(cached.with_file_name("added.py").exists(), "the cache is the user's, and is left as it is");
}

#[test]
fn a_clock_that_is_set_back_loses_no_build() {
    let (shop, locked) = after_a_build();
    let an_hour_earlier = "#define _GNU_SOURCE\n#include <dlfcn.h>\n#include <time.h>\n\
        int clock_gettime(clockid_t clock, struct timespec *time) {\n\
            int code = ((int (*)(clockid_t, struct timespec *))dlsym(RTLD_NEXT, \"clock_gettime\"))(clock, time);\n\
            if (clock == CLOCK_REALTIME) time->tv_sec -= 3600;\n\
            return code;\n\
        }";
    output(shop.write("back.c", an_hour_earlier).command("gcc").args(["-shared", "-fPIC", "back.c", "-o", "back.so"]));
    let library = shop.root.join("back.so");
    assert_eq!(text_in(&shop.env("LD_PRELOAD", library).build("--recipe a --no-cache --offline")[0], "seen"), locked);
}

#[test]
fn a_store_and_an_index_may_have_any_characters_in_their_paths() {
    let (shop, server) = (Shop::new(), Server::start());
    let store = shop.top.join("C#,[x];$y%20/store");
    let shop = shop.with_store(store);
    server.stand_in("zq7kit", "1.0", &[("zq7kit.py", "")]);
    package(&shop, "a", "python -c 'import zq7kit'; touch out/__init__.py", "build.requires = 'zq7kit'");
    server.run(&shop, "build --recipe a").succeeds();
    shop.run("publish dist --to C#/site").succeeds();
    assert_eq!(shop.run("select a --json --index C#/site").succeeds().json()["version"], "1.0+rev.1");
    shop.run("diff C#/site C#/site").succeeds();
}
