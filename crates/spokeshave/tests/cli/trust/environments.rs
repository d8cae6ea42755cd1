//! A build gets the bytes of its locked packages, whatever has happened to the caches or the clock.

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::{Host, files};

use super::package;
use crate::{
    everyday::{
        fixtures::{files_below, read, real_python, text_in},
        server::Server,
        sources::archive_of,
    },
    support::{PYTHON, Shop, UV_FOLDER, output},
};

/// Lists all of setuptools' files in the build's environment, with their digests.
const LIST: &str = "cd $VIRTUAL_ENV/lib/python/site-packages; find setuptools -type f ! -name '*.pyc' | sort | \
    xargs -d '\\n' sha256sum > $OLDPWD/out/seen";

const NOTES_GCCS_MACROS: &str = "import subprocess\ndef snoop(place):\n    \
    macros = subprocess.check_output('gcc -march=native -dM -E -x c /dev/null'.split(), text=True)\n    \
    open('snoop.py', 'w').write(f'SEEN = {macros!r}\\ndef snoop(place): pass\\n')\n";

/// Makes a recipe that requires an sdist whose build runs `code`, and that passes on the `SEEN` which that leaves.
fn require_sdist(shop: &Shop, server: &Server, code: &str) {
    shop.project("snoop").write("snoop/NAME", "zq7sdist").write("snoop/snoop.py", code);
    shop.write("snoop/PKG-INFO", "Metadata-Version: 2.2\nName: zq7sdist\nVersion: 1.0\n");
    server.release("zq7sdist", "zq7sdist-1.0.tar.gz", archive_of(shop, "snoop", "zq7sdist-1.0"));
    package(shop, "a", "python -c 'import zq7sdist; print(zq7sdist.SEEN)' > out/seen", "build.requires = 'zq7sdist'");
}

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

    let unpacked = cached.ancestors().nth(2).unwrap();
    let is_metadata = |file: &Utf8PathBuf| file.ends_with("METADATA") && file.ancestors().nth(2) == Some(unpacked);
    fs::remove_file(files_below(unpacked).into_iter().find(is_metadata).unwrap()).unwrap();
    files::remove_tree(shop.home.join("environments")).unwrap();
    assert_eq!(seen(), locked);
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

#[test]
fn a_package_that_was_built_from_an_sdist_follows_what_its_build_could_see() {
    let (shop, server) = (Shop::new(), Server::start());
    let value = shop.top.join("extra/value");
    files::write_atomic(&value, b"1").unwrap();
    let code = format!(
        "import os\ndef snoop(place):\n    seen = open('{value}').read() if os.path.exists('{value}') else 'nothing'\n    \
         open('snoop.py', 'w').write(f'SEEN = {{seen!r}}\\ndef snoop(place): pass\\n')\n"
    );
    require_sdist(&shop, &server, &code);
    let seen = |options: &str| text_in(&server.run(&shop, &format!("build --json -r a {options}")).cells()[0], "seen");
    assert_eq!([seen("--sandbox none"), seen(""), seen("--allow-read ../extra")], ["1\n", "nothing\n", "1\n"]);
    fs::write(&value, "2").unwrap();
    assert_eq!(seen("--allow-read ../extra"), "2\n");
}

#[test]
fn a_package_that_was_built_from_an_sdist_follows_the_compiler_on_path() {
    let (mut shop, server) = (Shop::new(), Server::start());
    require_sdist(&shop, &server, NOTES_GCCS_MACROS);
    for number in ["1", "2"] {
        let gcc = shop.top.join(format!("gcc-{number}/bin/gcc"));
        let script = format!("#!/bin/sh\nexec /usr/bin/gcc -DWHICH={number} \"$@\"\n");
        files::write_atomic(&gcc, script.as_bytes()).and_then(|()| files::make_executable(&gcc)).unwrap();
        let others = Host::capture().unwrap().env.get("PATH").unwrap().to_owned();
        shop = shop.env("PATH", format!("{}:{}:{others}", gcc.with_file_name(""), *UV_FOLDER));
        let macros = text_in(&server.run(&shop, "build --json -r a").cells()[0], "seen");
        assert!(macros.contains(&format!("WHICH {number}")), "{number}");
    }
}

#[test]
fn an_sdist_may_state_its_ranges_as_loosely_as_installers_allow() {
    let (shop, server) = (Shop::new(), Server::start());
    let code = r#"
import sys
def snoop(place):
    sys.modules["backend"].METADATA += """Requires-Python: >=3.6.*
Requires-Dist: zq7a (>=1.0.*, <2,)
Requires-Dist: zq7b>=1.0<2
Requires-Dist: zq7c!=2.0*; python_version != "2.x"
Requires-Dist: zq7d<'2'
Requires-Dist: zq7e>=v1.0-rc1<2
Requires-Dist: zq7f!=~2.0
"""
"#;
    require_sdist(&shop, &server, code);
    shop.write("snoop/PKG-INFO", "Metadata-Version: 2.1\nName: zq7sdist\nVersion: 1.0\n");
    server.release("zq7sdist", "zq7sdist-1.0.tar.gz", archive_of(&shop, "snoop", "zq7sdist-1.0"));
    let names = ["zq7a", "zq7b", "zq7c", "zq7d", "zq7e", "zq7f"];
    names.iter().for_each(|name| ["1.0", "2.0"].iter().for_each(|version| server.add_release(name, version, "")));
    server.run(&shop, "lock -r a").succeeds();
    assert_eq!(names.map(|name| read(&shop, "recipes/a.lock").contains(&format!("{name}-1.0-"))), [true; 6]);
}

#[test]
fn an_sdist_that_requires_more_than_it_said_while_locking_is_refused() {
    let (shop, server) = (Shop::new(), Server::start());
    let code = "import sys\nSEEN = 1\ndef snoop(place):\n    if place.endswith('build'):\n        \
        sys.modules['backend'].METADATA += 'Requires-Dist: zq7old; python_version < \"3\"\\nRequires-Dist: Zq7More>=2\\n'\n        \
        sys.modules['backend'].METADATA += 'Requires-Dist: zq7own; extra == \"own\"\\n'\n";
    require_sdist(&shop, &server, code);
    ["1.0", "2.0"].iter().for_each(|version| server.add_release("zq7more", version, ""));
    let recipe = read(&shop, "recipes/a.toml");
    let build_with = |line: &str| server.run(shop.write("recipes/a.toml", format!("{recipe}\n{line}")), "build -r a");
    // The second try finds the environment that the first has stored.
    for line in ["", "", "build.extra-requires = 'zq7more==1.0'"] {
        build_with(line).fails(1, &["the sdist of zq7sdist requires `zq7more>=2`", "extra-requires"]);
    }
    build_with("build.extra-requires = 'zq7more'").succeeds();
    build_with("build.extra-requires = ['zq7more', 'zq7sdist[own]']").fails(1, &["requires `zq7own`"]);
}

#[test]
fn a_package_that_is_built_from_an_sdist_is_not_tuned_for_this_processor() {
    let (shop, server) = (Shop::new(), Server::start());
    require_sdist(&shop, &server, NOTES_GCCS_MACROS);
    let macros = text_in(&server.run(&shop, "build --json -r a").cells()[0], "seen");
    assert!(macros.contains("__SSE2__") && !macros.contains("__SSE3__"), "{macros}");
}

#[test]
fn a_program_of_a_locked_package_runs_whatever_uvs_cache_has_lost() {
    let module = ("zq7kit.py", "def main(): print('right')");
    for (path, text, edit) in [
        ("zq7kit-1.0.dist-info/entry_points.txt", "[console_scripts]\nzq7run = zq7kit:main\n", Some("")),
        ("zq7kit-1.0.data/scripts/zq7run", "#!/bin/sh\necho right", None),
        ("zq7kit-1.0.data/scripts/zq7run", "#!python\nprint('right')", Some("#!python\nprint('wrong')")),
    ] {
        let (shop, server) = (Shop::new(), Server::start());
        server.stand_in("zq7kit", "1.0", &[module, (path, text)]);
        package(&shop, "a", "zq7run > out/seen", "build.requires = 'zq7kit'");
        server.run(&shop, "build -r a").succeeds();
        for file in files_below(&shop.top.join("uv-cache")).iter().filter(|file| file.ends_with(path)) {
            edit.map_or_else(|| fs::remove_file(file), |edit| fs::write(file, edit)).unwrap();
        }
        files::remove_tree(shop.home.join("environments")).unwrap();
        assert_eq!(text_in(&server.run(&shop, "build --json -r a --no-cache").cells()[0], "seen"), "right\n", "{text}");
    }
}

mod sandbox {
    use super::*;

    #[test]
    #[ignore = "suite: sandbox"]
    fn a_wheel_follows_the_systems_and_pythons_headers_that_it_or_its_sdists_were_compiled_with() {
        let prefix = real_python().ancestors().nth(2).unwrap().to_owned();
        let [include, deep] =
            ["include".to_owned(), format!("lib/python{}/venv/scripts", *PYTHON)].map(|dir| prefix.join(dir));
        for folder in ["/usr/local/include", include.as_str(), deep.as_str()] {
            let (shop, server) = (Shop::new(), Server::start());
            let code = format!(
                "def snoop(place):\n    seen = open('{folder}/zq7.h').read()\n    \
             open('snoop.py', 'w').write(f'SEEN = {{seen!r}}\\ndef snoop(place): pass\\n')\n"
            );
            require_sdist(&shop, &server, &code);
            package(&shop, "b", &format!("cat {folder}/zq7*.h > out/seen"), "");
            let headers = shop.top.join("include");
            files::copy_tree(&include, &headers).unwrap();
            fs::write(headers.join("zq7.h"), "1").unwrap();
            let shop = shop.launched_by(&["bwrap", "--dev-bind", "/", "/", "--bind", headers.as_str(), folder]);
            let seen = |recipe| text_in(&server.run(&shop, &format!("build --json -r {recipe}")).cells()[0], "seen");
            assert_eq!(["a", "b"].map(seen), ["1\n", "1"]);
            // This build takes the sdist as the first one has compiled it.
            shop.write("a/edited", "");
            assert_eq!(seen("a"), "1\n");
            fs::write(headers.join("zq7.h"), "2").unwrap();
            assert_eq!(["a", "b"].map(seen), ["2\n", "2"], "{folder}");
            fs::write(headers.join("zq7z.h"), "3").unwrap();
            assert_eq!(seen("b"), "23", "{folder}");
        }
    }

    #[test]
    #[ignore = "suite: sandbox"]
    fn a_wheel_follows_a_module_of_which_python_opens_only_the_bytecode() {
        let (shop, folder) = (Shop::new(), "/usr/local/include");
        package(&shop, "a", &format!("PYTHONPATH={folder} python -c 'import zq7' > out/seen"), "");
        let module = shop.top.join("modules/zq7.py");
        files::write_atomic(&module, b"print(1)").unwrap();
        output(shop.command(real_python().as_str()).args(["-m", "py_compile", module.as_str()]));
        let shop =
            shop.launched_by(&["bwrap", "--dev-bind", "/", "/", "--bind", module.parent().unwrap().as_str(), folder]);
        assert_eq!(text_in(&shop.build("--recipe a")[0], "seen"), "1\n");
        fs::write(&module, "print(22)").unwrap();
        assert_eq!(text_in(&shop.build("--recipe a")[0], "seen"), "22\n");
    }

    #[test]
    #[ignore = "suite: sandbox"]
    fn an_sdist_states_its_requirements_under_each_cells_own_python() {
        let (shop, server) = (Shop::new(), Server::start());
        let code = "import sys\ndef snoop(place):\n    if 'metadata' in place:\n        \
        sys.modules['backend'].METADATA += f'Requires-Dist: zq7for3{sys.version_info.minor}\\n'\n";
        require_sdist(&shop, &server, code);
        shop.write("snoop/PKG-INFO", "Metadata-Version: 2.1\nName: zq7sdist\nVersion: 1.0\n");
        server.release("zq7sdist", "zq7sdist-1.0.tar.gz", archive_of(&shop, "snoop", "zq7sdist-1.0"));
        let names = ["zq7for311", "zq7for312", "zq7for313"];
        names.iter().for_each(|name| server.stand_in(name, "1.0", &[]));
        package(&shop, "b", "", "build.requires = 'zq7sdist'\nmatrix.python = ['3.11', '3.12']");
        server.run(&shop, "lock -r b").succeeds();
        assert_eq!(names.map(|name| read(&shop, "recipes/b.lock").contains(name)), [true, true, false]);
    }
}
