//! What each sandbox does show a build, and how a user adds to it.

use std::fs;

use spokeshave_host::{Host, files};

use super::{EACH, NOT_ROOT_WITHOUT_NAMESPACES};
use crate::{
    everyday::fixtures::{real_python, text_in},
    support::{PROGRAM, Run, Shop, UV_FOLDER, output, provenance_of, wheel_of},
    trust::{EMPTY, package},
};

/// What builds commonly do, and what each sandbox must therefore allow.
const ORDINARY_WORK: &str = r#"
cat /proc/cpuinfo > out/cpuinfo
grep -c MemTotal /proc/meminfo > /dev/stderr; grep -q Pid /proc/self/status; readlink /proc/self/exe
mkdir -p tree/deep; echo 1 > tree/file; chmod 755 tree/file; touch -d 2021-01-01 tree/file; ln -s file tree/link
tar cf "$TMPDIR/tree.tar" --owner=1234 tree; mkdir copy; tar xf "$TMPDIR/tree.tar" -C copy; cp -a copy/tree again
mv again/file again/deep/; touch -h -d 2022-01-01 again/link; stat -c '%a %Y' again/deep/file again/link > out/stats
for hidden in /etc/shadow /usr/src /var/lib; do test ! -e $hidden; done; ! cat /etc/shadow 2> out/error
git init --quiet repository
ls / /usr /etc > out/listed; find /usr -name stdio.h | sort > out/found; tar cf - -C / usr/include/stdio.h | wc -c > out/size
ln -s /usr to-usr; ls /usr/bin/.. to-usr/ /usr/include/../../etc >> out/listed; ls -l /usr > /dev/null; test ! -e /usr/bin/../src
lscpu | grep '^Model name' > out/model
mkdir many; touch $(seq -f many/%g 200); sh -c 'for f in many/*; do if [ -f $f ]; then echo $f & fi; done; wait' | sort > out/many
sleep 9 & kill -STOP $!; until grep -q 'State:.[Tt]' /proc/$!/status; do :; done; kill -CONT $!; kill $!; wait
cat <(echo substituted) > out/piped
python -c '
import ctypes, multiprocessing, ssl
assert ctypes.CDLL(None).tmpfile()
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map(abs, [-1, -2]))' > out/pool
"#;

#[test]
#[ignore = "suite: sandbox"]
fn each_sandbox_allows_ordinary_work_and_shows_the_same_processor() {
    let shop = Shop::new();
    let cells = EACH.map(|sandbox| {
        let cell = package(&shop, "a", ORDINARY_WORK, "")
            .build(&format!("--recipe a --no-cache --sandbox {sandbox}"))
            .remove(0);
        let flags = text_in(&cell, "cpuinfo").lines().find(|line| line.starts_with("flags")).unwrap().to_owned();
        assert!(flags.contains(" sse2") && !flags.contains("sse4") && !flags.contains("avx"), "{sandbox}: {flags}");
        assert_eq!(text_in(&cell, "stats"), "755 1609459200\n777 1640995200\n", "{sandbox}");
        assert_eq!(text_in(&cell, "many").lines().count(), 200, "{sandbox}");
        assert!(text_in(&cell, "found").contains("/usr/include/stdio.h\n"), "{sandbox}");
        (["listed", "found", "size", "model"].map(|name| text_in(&cell, name)), cell["sha256"].clone())
    });
    assert_eq!([&cells[1], &cells[2]], [&cells[0]; 2]);
}

#[test]
#[ignore = "suite: sandbox"]
fn the_commands_of_one_build_share_a_tmp_that_no_other_build_gets() {
    let shop = Shop::new();
    let name = format!("/tmp/{}-note", shop.top.file_name().unwrap());
    let step = format!("build.steps = [['sh', '-c', 'echo step >> {name}']]");
    package(&shop, "a", &format!("cp {name} out/seen"), &step);
    for sandbox in ["bubblewrap", "unshare"] {
        assert_eq!(text_in(&shop.build(&format!("--recipe a --no-cache --sandbox {sandbox}"))[0], "seen"), "step\n");
    }
    shop.run("build --recipe a --no-cache --sandbox landlock").fails(1, &["Permission denied", "`TMPDIR`"]);
    assert!(!fs::exists(name).unwrap());
}

#[test]
#[ignore = "suite: sandbox"]
fn only_the_user_adds_a_folder_which_stays_read_only_and_counts_as_an_input() {
    let shop = Shop::new();
    let extra = shop.top.join("extra");
    files::write_atomic(extra.join("value"), b"1").unwrap();
    let script =
        format!("cat {extra}/value > out/seen; echo 3 > {extra}/value || true; chmod 777 {extra}/value || true");
    package(&shop, "a", &script, &format!("build.env.SPOKESHAVE_ALLOW_READ = '{extra}'"));
    shop.run("build --recipe a").fails(1, &["the build failed", "`--allow-read`"]);
    shop.run("build --recipe a --allow-read absent").fails(2, &["absent", "does not exist"]);
    shop.run("build --recipe a --allow-read /").fails(2, &["the whole machine"]);
    for sandbox in EACH {
        let cell = shop.build(&format!("--recipe a --no-cache --allow-read ../extra --sandbox {sandbox}")).remove(0);
        assert_eq!(provenance_of(&cell)["predicate"]["buildDefinition"]["internalParameters"]["allowRead"], true);
        assert_eq!([text_in(&cell, "seen"), fs::read_to_string(extra.join("value")).unwrap()], ["1"; 2], "{sandbox}");
        assert!(!files::is_executable(&extra.join("value").metadata().unwrap()), "{sandbox}");
    }
    let shop = shop.env("SPOKESHAVE_ALLOW_READ", extra.join("../extra"));
    assert_eq!(text_in(&shop.build("--recipe a")[0], "seen"), "1");
    fs::write(extra.join("value"), "2").unwrap();
    assert_eq!(text_in(&shop.build("--recipe a")[0], "seen"), "2");
}

#[test]
#[ignore = "suite: sandbox"]
fn tools_in_the_home_folder_work_and_bring_nothing_else_of_it_into_view() {
    let shop = Shop::new();
    let (home, gcc) = (shop.top.join("home"), Host::capture().unwrap().env.which("gcc").unwrap());
    let (diary, tools) = (home.join(".local/share/diary"), home.join("tools"));
    files::write_atomic(&diary, b"dear").unwrap();
    // A script on PATH starts a gcc that is installed elsewhere in the home folder.
    files::copy_atomic(&gcc, tools.join("bin/gcc")).unwrap();
    files::symlink("/usr/lib", tools.join("lib")).and(files::symlink("/usr/libexec", tools.join("libexec"))).unwrap();
    files::write_atomic(home.join(".local/bin/gcc"), format!("#!/bin/sh\nexec {tools}/bin/gcc \"$@\"").as_bytes())
        .unwrap();
    // So does one for uv, as pyenv's does.
    files::link_or_copy(UV_FOLDER.join("uv"), home.join("versions/uv")).unwrap();
    files::write_atomic(home.join(".local/bin/uv"), format!("#!/bin/sh\nexec {home}/versions/uv \"$@\"").as_bytes())
        .unwrap();
    files::make_executable(home.join(".local/bin/uv")).unwrap();
    files::make_executable(home.join(".local/bin/gcc")).and(files::make_executable(tools.join("bin/gcc"))).unwrap();
    let path = format!("{home}/.local/bin:{}:/usr/bin:/bin", real_python().parent().unwrap());
    let shop = shop.with_store(home.join(".cache/spokeshave")).env("HOME", home.clone()).env("PATH", path);

    let script = format!("cat {diary} > out/seen || true; echo 'int one = 1;' > k.c; gcc -shared k.c -o out/k.so");
    package(&shop, "a", &script, "build.toolchain = 'cc'").write("a/TAG", "py3-none-linux_x86_64");
    for sandbox in EACH {
        assert_eq!(text_in(&shop.build(&format!("--recipe a --no-cache --sandbox {sandbox}"))[0], "seen"), "");
    }
}

#[test]
#[ignore = "suite: sandbox"]
fn a_root_among_the_systems_folders_stays_hidden_and_so_does_a_file_left_open() {
    let shop = Shop::new();
    let script = "cat /usr/local/share/recipes/notes > out/seen || true; cat <&7 >> out/seen || true";
    package(&shop, "a", script, "").write("notes", "private");
    files::copy_tree(&shop.root, shop.top.join("share/recipes")).unwrap();
    let share = shop.top.join("share");
    let shop = shop.launched_by(&["bwrap", "--dev-bind", "/", "/", "--bind", share.as_str(), "/usr/local/share"]);
    for sandbox in EACH {
        let build = format!(
            "\"$0\" --root /usr/local/share/recipes build --json -r a --no-cache --out out --sandbox {sandbox} 7<notes"
        );
        let cells = Run::of(shop.command("sh").args(["-c", &build, PROGRAM])).cells();
        assert_eq!(text_in(&cells[0], "seen"), "", "{sandbox}");
    }
}

#[test]
#[ignore = "suite: sandbox"]
fn a_link_that_the_build_leaves_does_not_lead_spokeshave_to_the_users_files() {
    let shop = Shop::new();
    let precious = shop.top.join("precious");
    fs::write(&precious, "mine").unwrap();
    let step = |script: String| format!("build.method = 'pip'\nbuild.steps = [['sh', '-c', '{script}']]");
    package(&shop, "writes", EMPTY, &step(format!("ln -s {precious} ../obj/build_wheel.py")));
    package(&shop, "reads", &format!("ln -s {precious} ../out/other.whl; {EMPTY}"), "");
    for (recipe, link) in [("writes", "obj/build_wheel.py"), ("reads", "out/other.whl")] {
        shop.run(&format!("build --recipe {recipe}")).fails(1, &["has put a link at", link]);
    }
    assert_eq!(fs::read_to_string(precious).unwrap(), "mine");
}

#[test]
#[ignore = "suite: sandbox"]
fn where_no_sandbox_works_a_build_is_refused_unless_the_user_wants_none() {
    let shop = Shop::new();
    // The kernel takes at most 16 layers of Landlock rules, so this program leaves none for spokeshave.
    let use_up_landlock = r#"#include <fcntl.h>
        #include <linux/landlock.h>
        #include <sys/prctl.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        int main(int count, char **words) {
            struct landlock_path_beneath_attr anywhere = {LANDLOCK_ACCESS_FS_REFER, open("/", O_RDONLY)};
            int rules = syscall(SYS_landlock_create_ruleset, &anywhere.allowed_access, 8, 0);
            syscall(SYS_landlock_add_rule, rules, LANDLOCK_RULE_PATH_BENEATH, &anywhere, 0);
            prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
            while (syscall(SYS_landlock_restrict_self, rules, 0) == 0) {}
            return execvp(words[1], words + 1);
        }"#;
    output(shop.write("full.c", use_up_landlock).command("gcc").args(["full.c", "-o", "full"]));
    package(&shop, "a", EMPTY, "");
    let shop = shop.launched_by(&[NOT_ROOT_WITHOUT_NAMESPACES, &["./full"]].concat());
    shop.run("build --recipe a").fails(3, &["bubblewrap: ", "unshare: ", "landlock: ", "`--sandbox none`"]);
    shop.run("plan --recipe a").succeeds();
    assert_eq!(shop.build("--recipe a --sandbox none")[0]["status"], "built");
}

#[test]
#[ignore = "suite: sandbox"]
fn provenance_follows_a_gcc_that_is_replaced_by_one_of_the_same_size_and_date() {
    let shop = Shop::new();
    let (real, copy) = (files::canonicalize("/usr/bin/gcc").unwrap(), shop.top.join("gcc"));
    fs::copy(&real, &copy).unwrap();
    let (mut bytes, modified) = (fs::read(&copy).unwrap(), copy.metadata().unwrap().modified().unwrap());
    package(&shop, "a", "true", "build.toolchain = 'cc'");
    let shop = shop.launched_by(&["bwrap", "--dev-bind", "/", "/", "--bind", copy.as_str(), real.as_str()]);
    for _ in 0..2 {
        // The last byte is in a section header, which the loader does not read.
        *bytes.last_mut().unwrap() ^= 1;
        fs::write(&copy, &bytes).unwrap();
        fs::File::open(&copy).unwrap().set_modified(modified).unwrap();
        let provenance = provenance_of(&shop.build("--recipe a")[0]).to_string();
        assert!(provenance.contains(files::digest_file(&copy).unwrap().as_str()), "{provenance}");
    }
}

#[test]
#[ignore = "suite: sandbox"]
fn a_wheel_is_stale_once_the_machines_files_change_or_the_sandbox_is_turned_on() {
    let shop = Shop::new();
    let (headers, programs) = (shop.top.join("include"), shop.top.join("sbin"));
    files::write_atomic(headers.join("zq7/value.h"), b"1").unwrap();
    files::write_atomic(programs.join("zq7-settings"), b"a").unwrap();
    package(
        &shop,
        "a",
        "cat /usr/local/include/zq7/* /usr/local/sbin/zq7-settings /usr/share/pkgconfig/zq7.pc /usr/include/tar.h > out/seen",
        "",
    );
    let (searched, mounted) = (shop.top.join("pkgconfig"), shop.top.join("mounted.h"));
    for file in [&searched.join("zq7.pc"), &mounted] {
        files::write_atomic(file, b"").unwrap();
    }
    let binds = [
        "--bind",
        searched.as_str(),
        "/usr/share/pkgconfig",
        "--bind",
        headers.as_str(),
        "/usr/local/include",
        "--bind",
        programs.as_str(),
        "/usr/local/sbin",
    ];
    let shop = shop.launched_by(
        &[&["bwrap", "--dev-bind", "/", "/"], &binds[..], &["--bind", mounted.as_str(), "/usr/include/tar.h"]].concat(),
    );
    let build = |options: &str| {
        let cell = shop.build(&format!("--recipe a {options}")).remove(0);
        format!("{} {}", cell["status"].as_str().unwrap(), text_in(&cell, "seen"))
    };
    assert_eq!([build("--sandbox none"), build(""), build("--sandbox unshare")], ["built 1a", "built 1a", "cached 1a"]);
    let edit = |file, text| {
        let modified = fs::metadata(&file).and_then(|found| found.modified());
        fs::write(&file, text).unwrap();
        modified.into_iter().for_each(|time| fs::File::open(&file).unwrap().set_modified(time).unwrap());
    };
    edit(headers.join("zq7/value.h"), "2");
    assert!(
        shop.run("plan --recipe a").stdout.contains("stale: the machine's `/usr/local/include/zq7/value.h` changed")
    );
    assert_eq!(build(""), "built 2a");
    edit(headers.join("zq7/z.h"), "3");
    assert_eq!(build(""), "built 23a");
    edit(programs.join("zq7-settings"), "b");
    assert_eq!([build(""), build("")], ["built 23b", "cached 23b"]);
    edit(searched.join("zq7.pc"), "c");
    assert_eq!(build(""), "built 23bc");
    edit(mounted, "d");
    assert_eq!(build(""), "built 23bcd");
}

#[test]
#[ignore = "suite: sandbox"]
fn verify_finds_the_editable_packages_and_the_data_of_the_users_environment() {
    let shop = Shop::new();
    let import = "import os, sys\nif os.path.basename(sys.prefix) == 'own':\n    import zq7dep\n    open(sys.prefix + '/share/data')\n";
    package(&shop, "a", "cp init.py out/__init__.py", "verify.imports = 'a'").write("a/init.py", import);
    let wheel = wheel_of(&shop.build("--recipe a")[0]).to_owned();
    shop.write("dep/zq7dep/__init__.py", "").write("dep/pyproject.toml", "[project]\nname = 'zq7dep'\nversion = '1'");
    output(shop.command("uv").args(["venv", "--quiet", "--python", real_python().as_str(), "own"]));
    output(
        shop.command("uv").args(["pip", "install", "--python", "own", "--editable", "dep"]).env("UV_SYSTEM_CERTS", "1"),
    );
    shop.run(&format!("verify {wheel} --python own/bin/python")).fails(1, &["imports"]);
    shop.write("own/share/data", "").run(&format!("verify {wheel} --python own/bin/python")).succeeds();
}
