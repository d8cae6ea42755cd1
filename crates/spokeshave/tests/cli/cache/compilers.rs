//! The programs behind a compiler's name, the names themselves, and what only an assembler reads.

use std::{fs, process::Command};

use spokeshave_host::{Host, files};

use super::{SCRIPTED, assert_uncached_is_alike, misses, scripted};
use crate::{
    sandbox::EACH,
    support::{Shop, UV_FOLDER, member, output, wheel_of},
};

/// Each reads `t` through a directive that the text does not spell out.
const HIDDEN_DIRECTIVES: [&str; 4] = [
    "#define E(kind, file) \".inc\" #kind \" \\\"\" file \"\\\"\\n\"\n__asm__(\".data\\n\" E(bin, \"t\") \".text\\n\");",
    "#define CAT(a, b) a##b\n#define S(x) #x\nCAT(__as, m__)(S(.) S(in) S(cbin) \" \\\"t\\\"\");",
    "__asm__(\".\\151ncbin \\\"t\\\"\");",
    "__asm__(\".irp kind, bin\\n.inc\\\\kind \\\"t\\\"\\n.endr\");",
];
/// Macros write its assembly too, but that reads nothing.
const HARMLESS: &str = "#define S(x) #x\n__asm__(S(.text));";

/// Compiles each source with `compile`, before and after a change of `t`.
fn assert_hidden_directives_are_noticed(shop: Shop, recipe: &str, compile: &str, extension: &str) {
    let script = format!("for f in *.{extension}; do {compile} -c $f -o out/$f.object; done");
    let shop = scripted(shop, recipe, &script);
    for (number, source) in HIDDEN_DIRECTIVES.iter().chain([&HARMLESS]).enumerate() {
        shop.write(&format!("scripted/{number}.{extension}"), format!("#include <stdio.h>\n{source}\n"));
    }
    shop.write("scripted/t", "1111").build("--recipe scripted");
    let changed = shop.write("scripted/t", "2222").build("--recipe scripted");
    let missed = misses(&changed[0]);
    assert_eq!(missed.len(), HIDDEN_DIRECTIVES.len(), "{compile}: {missed:#?}");
    assert!(missed.iter().all(|miss| miss.contains("not cached: its inline assembly")), "{compile}: {missed:#?}");
    assert_uncached_is_alike(&shop, "--recipe scripted", &changed);
}

#[test]
fn a_directive_that_macros_put_together_is_noticed() {
    for compile in ["gcc -g", "gcc -flto -ffat-lto-objects"] {
        assert_hidden_directives_are_noticed(Shop::new(), SCRIPTED, compile, "c");
    }
}

fn real(program: &str) -> String {
    Host::capture().unwrap().env.which(program).unwrap().into_string()
}

/// A shop that finds its compiler in `bin`, beside its root.
fn with_own_bin(script: &str) -> Shop {
    let shop = scripted(Shop::new(), SCRIPTED, script);
    fs::create_dir(shop.top.join("bin")).unwrap();
    let path = format!("{}/bin:{}:{}", shop.top, *UV_FOLDER, Host::capture().unwrap().env.get("PATH").unwrap());
    shop.write("scripted/k.c", "int v = 1;\n");
    shop.env("PATH", path)
}

fn write_script(shop: &Shop, name: &str, text: &str) {
    files::write_atomic(shop.top.join("bin").join(name), format!("#!/bin/sh\n{text}\n").as_bytes()).unwrap();
    files::make_executable(shop.top.join("bin").join(name)).unwrap();
}

/// The misses of a build after a change that reaches no object.
fn misses_again(shop: &Shop, round: &str) -> Vec<String> {
    misses(&shop.write("scripted/round.txt", round).build("--recipe scripted")[0])
}

#[test]
fn a_script_or_wrapper_in_the_compiler_keeps_its_objects_out() {
    let shop = with_own_bin("gcc -c k.c");
    write_script(&shop, "gcc", &format!("exec {} \"$@\"", real("gcc")));
    assert_eq!(misses_again(&shop, "1"), ["k.c: not cached: `gcc` is a script, which may read any file"]);

    files::rename(shop.top.join("bin/gcc"), shop.top.join("bin/gcc.sh")).unwrap();
    fs::copy(&*super::LAUNCHER, shop.top.join("bin/gcc")).unwrap();
    assert_eq!(misses_again(&shop, "2"), ["k.c: not cached: `gcc` is a wrapper around another compiler"]);

    fs::remove_file(shop.top.join("bin/gcc")).unwrap();
    files::symlink(real("gcc"), shop.top.join("bin/gcc")).unwrap();
    write_script(&shop, "as", &format!("exec {} \"$@\"", real("as")));
    assert_eq!(misses_again(&shop, "3"), ["k.c: not cached: `as` is a script, which may read any file"]);
}

#[test]
fn another_assembler_behind_the_same_driver_compiles_again() {
    let shop = with_own_bin("gcc -c k.c");
    files::symlink(real("gcc"), shop.top.join("bin/gcc")).unwrap();
    let install = |last: u8| {
        files::write_atomic(shop.top.join("bin/as"), &[fs::read(real("as")).unwrap(), vec![last]].concat()).unwrap();
        files::make_executable(shop.top.join("bin/as")).unwrap();
        files::set_mtime(shop.top.join("bin/as"), 1).unwrap();
    };
    install(1);
    assert_eq!([misses_again(&shop, "1"), misses_again(&shop, "2")], [vec!["k.c: first compile"], vec![]]);
    install(2);
    assert_eq!(misses_again(&shop, "3"), ["k.c: its compiler changed"]);
}

const UNTUNED: &str = "#ifdef __SSE3__\n#error tuned\n#endif\n";

fn gcc_with_version() -> String {
    format!("gcc-{}", output(Command::new("gcc").arg("-dumpversion")))
}

#[test]
fn every_name_of_a_compiler_reaches_the_shim_and_its_own_program() {
    let shop = with_own_bin("for c in gcc-99 my-linux-g++-99 c99; do cp k.c $c.c; $c -march=native -c $c.c; done");
    files::symlink(real("gcc"), shop.top.join("bin/gcc")).unwrap();
    for name in ["gcc-99", "my-linux-g++-99", "c99"] {
        write_script(&shop, name, &format!("echo $1 $2 $3 > out/{name}.txt; exec {} \"$@\"", real("gcc")));
    }
    let cell = &shop.build("--recipe scripted")[0];
    for name in ["gcc-99", "my-linux-g++-99", "c99"] {
        let words = String::from_utf8(member(wheel_of(cell), &format!("{name}.txt"))).unwrap();
        assert!(words.starts_with(&format!("-c {name}.c -frandom-seed=")), "{words}");
    }
    shop.recipe("scripted", &format!("{SCRIPTED}toolchain = 'none'"));
    let run = shop.write("scripted/build.sh", format!("{} -c k.c", gcc_with_version())).run("build --recipe scripted");
    assert_eq!(run.code, Some(2), "{}", run.stderr);
}

#[test]
fn a_gcc_on_a_recipes_own_path_is_not_run_outside_the_build() {
    let shop = scripted(Shop::new(), SCRIPTED, "");
    write_script(&shop, "gcc-99", &format!("touch {}/ran", shop.top));
    shop.recipe("scripted", &format!("{SCRIPTED}env.PATH = '{}/bin:/usr/bin:/bin'", shop.top))
        .build("--recipe scripted");
    assert!(!shop.top.join("ran").exists());
}

/// Also links C++ with an exception, which needs all of gcc's own specs.
fn assert_untuned(shop: Shop, settings: &str, compilers: &str) {
    let script = format!("for c in {compilers}; do $c -march=native -mtune=native -x c++ k.c -lstdc++ -o k; ./k; done");
    let shop = scripted(shop, &format!("{SCRIPTED}{settings}"), &script);
    shop.write("scripted/k.c", format!("{UNTUNED}int main() {{ try {{ throw 1; }} catch (int) {{ return 0; }} }}"));
    shop.build("--recipe scripted");
}

#[test]
fn a_call_that_passes_the_shim_by_is_not_tuned_for_this_processor() {
    assert_untuned(Shop::new(), "env.LIBRARY_PATH = '{src}'", &format!("{} {}", real("gcc"), real("g++")));
    assert_untuned(Shop::new(), "shim = false", "gcc $CXX");
}

#[test]
#[ignore = "suite: cache"]
fn a_gcc_that_is_called_with_no_variables_is_not_tuned_either() {
    let ask = |question| output(Command::new("gcc").arg(question));
    // A gcc in a prefix of its own, with a file that changes where it looks for its specs.
    let target = ask("-dumpmachine");
    let own_specs = format!("lib/gcc/{target}/{}/specs", ask("-dumpversion"));
    for file in [None, Some(format!("{target}/lib/other")), Some(own_specs)] {
        for sandbox in EACH {
            let mut shop = Shop::new().env("SPOKESHAVE_SANDBOX", sandbox);
            let mut gcc = real("gcc").to_string();
            if let Some(file) = &file {
                let prefix = shop.top.join("prefix");
                let folder = format!("lib/gcc/{target}/{}", ask("-dumpversion"));
                fs::create_dir_all(prefix.join(&folder)).unwrap();
                for entry in fs::read_dir(format!("/usr/{folder}")).unwrap().flatten() {
                    std::os::unix::fs::symlink(
                        entry.path(),
                        prefix.join(&folder).as_std_path().join(entry.file_name()),
                    )
                    .unwrap();
                }
                files::write_atomic(prefix.join(file), ask("-dumpspecs").as_bytes()).unwrap();
                files::copy_atomic(&gcc, prefix.join("bin/gcc"))
                    .and(files::make_executable(prefix.join("bin/gcc")))
                    .unwrap();
                gcc = format!("{prefix}/bin/gcc");
                let path = format!("{prefix}/bin:{}:{}", *UV_FOLDER, Host::capture().unwrap().env.get("PATH").unwrap());
                shop = shop.env("PATH", path);
            }
            let script = format!("env -i PATH=/usr/bin {gcc} -march=native -nostdinc -c k.c");
            scripted(shop, SCRIPTED, &script).write("scripted/k.c", UNTUNED).build("--recipe scripted");
        }
    }
}

mod hip {
    use super::*;
    use crate::hip::with_sdk;

    #[test]
    #[ignore = "suite: hip"]
    fn clang_is_held_to_the_same() {
        assert_hidden_directives_are_noticed(Shop::new(), SCRIPTED, "clang-19", "c");
        let recipe = SCRIPTED.replace("[build]", "matrix.gfx = 'gfx1201'\n[build]\ntoolchain = 'rocm-system'");
        assert_hidden_directives_are_noticed(with_sdk(Shop::new()), &recipe, "hipcc", "hip");
        assert_untuned(Shop::new(), "", &format!("{} clang++-19", real("clang-19")));
    }
}

mod cuda {
    use super::*;

    #[test]
    #[ignore = "suite: cuda"]
    fn nvccs_host_code_is_held_to_the_same() {
        let recipe = SCRIPTED.replace("[build]", "matrix.sm = '90'\n[build]\ntoolchain = 'cuda'");
        assert_hidden_directives_are_noticed(Shop::new(), &recipe, "nvcc", "cu");
    }

    #[test]
    #[ignore = "suite: cuda"]
    fn line_information_follows_a_patched_files_date() {
        let recipe = SCRIPTED.replace("[build]", "matrix.sm = '90'\n[build]\ntoolchain = 'cuda'");
        let shop = scripted(Shop::new(), &recipe, "nvcc -lineinfo -c k.cu -o out/k.object");
        shop.write("scripted/k.cu", "__global__ void k(int *x) { *x = 2; }\n").build("--recipe scripted");
        let patch = "--- a/k.cu\n+++ b/k.cu\n@@ -1 +1 @@\n-old\n+__global__ void k(int *x) { *x = 2; }\n";
        shop.write("scripted/k.cu", "old\n").write("patches/scripted/k.patch", patch);
        let cells = shop.recipe("scripted", &format!("source.patches = 'k.patch'{recipe}")).build("--recipe scripted");
        assert_uncached_is_alike(&shop, "--recipe scripted", &cells);
    }
}

mod manylinux {
    use super::*;

    #[test]
    #[ignore = "suite: manylinux"]
    fn condas_gcc_is_not_tuned_either() {
        let shop = Shop::new().env("SPOKESHAVE_HOME", &*crate::manylinux::STORE);
        assert_untuned(shop, "toolchain = 'manylinux'\nshim = false", "$CXX");
    }
}
