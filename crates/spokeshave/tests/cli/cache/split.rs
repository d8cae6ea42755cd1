//! HIP compiles, split into one pass for each target.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

use serde_json::Value;
use spokeshave_host::files;

use super::{SCRIPTED, assert_uncached_is_alike, misses, scripted};
use crate::{
    hip::{bundled_targets, with_sdk},
    support::{PROGRAM, Run, Shop, lab, member, wheel_of},
};

/// It needs no header, and so compiles in a moment.
const KERNEL: &str = "__attribute__((device, used)) float twice(float value) { return 2 * value; }\n\
    __attribute__((device)) int counter = 1;\n";

fn recipe(gfx: &str) -> String {
    SCRIPTED.replace("[build]", &format!("matrix.gfx = {gfx}\n[build]"))
        + "toolchain = 'rocm-system'\nenv.WANTED = '{gfx}'\n"
}

fn shop(gfx: &str, script: &str) -> Shop {
    let shop = scripted(with_sdk(Shop::new()), &recipe(gfx), script);
    shop.write("scripted/k.hip", KERNEL);
    shop
}

/// The targets of the passes that were compiled.
fn compiled_targets(run: &Run) -> Vec<&str> {
    let mut targets: Vec<_> =
        run.stderr.lines().filter_map(|line| Some(line.split_once("compiled k.hip for ")?.1)).collect();
    targets.sort_unstable();
    targets
}

fn compiled_files(cells: &[Value]) -> u64 {
    cells.iter().map(|cell| cell["compiles"]["run"].as_u64().unwrap()).sum()
}

mod hip {
    use super::*;

    const ONE_KERNEL: &str = "hipcc -nogpuinc -c k.hip -o out/k.object";

    #[test]
    #[ignore = "suite: hip"]
    fn two_pythons_and_three_gpus_compile_five_files_and_none_for_another_header() {
        let gpus = "['gfx1100', 'gfx1200', 'gfx1201']";
        // As torch does, it compiles in a folder that names the Python.
        let script = "folder=temp-cpython-3$(python -c 'import sys; print(sys.version_info[1])'); mkdir $folder; cd $folder\n\
            hipcc -nogpuinc -c ../k.hip; gcc -I$VIRTUAL_ENV/../include -c ../host.c; cat k.o host.o > ../out/both.object";
        let shop = shop(gpus, script).env("SPOKESHAVE_CCACHE", "no-such-ccache");
        shop.recipe("scripted", &recipe(gpus).replace("\"PYTHON\"", "['3.11', '3.12']"));
        shop.write("scripted/host.c", "#include <Python.h>\nint version = PY_MINOR_VERSION;\n");
        let first = shop.build("--recipe scripted --jobs 2 --memory 16G");
        assert_eq!((first.len(), compiled_files(&first)), (6, 5));
        let again = shop.write("scripted/unrelated.h", "").build("--recipe scripted");
        assert_eq!((&again[5]["status"], compiled_files(&again)), (&"built".into(), 0));
        assert_uncached_is_alike(&shop, "--recipe scripted --python 3.12 --gfx gfx1201", &again[5..]);
    }

    #[test]
    #[ignore = "suite: hip"]
    fn a_second_python_is_locked_once_and_while_the_first_compiles() {
        let held = format!("timeout 60 sh -c 'until [ -e \"$GATE/open\" ]; do sleep 0.1; done' && {ONE_KERNEL}");
        let shop = shop("'gfx1201'", &held).env("UV_PYTHON_DOWNLOADS", "never");
        let gate = shop.top.join("gate");
        let two_pythons =
            recipe("'gfx1201'").replace("\"PYTHON\"", "['3.11', '3.12']").replace("code = false", "code = true");
        shop.recipe("scripted", &format!("{two_pythons}env.GATE = '{gate}'\n")).write("../gate/other", "");
        let mut build = shop.command(PROGRAM);
        build.args("build --recipe scripted --jobs 2 --memory 16G --allow-read".split(' ')).arg(&gate);
        let mut build = build.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut said = String::new();
        for line in BufReader::new(build.stderr.take().unwrap()).lines().map(Result::unwrap) {
            if line.contains("waiting for the kernels") {
                shop.write("../gate/open", "");
            }
            said += &(line + "\n");
        }
        assert!(build.wait().unwrap().success(), "{said}");
        assert_eq!(said.lines().filter(|line| line.ends_with("locking")).count(), 2, "{said}");
        assert_eq!(shop.build("--recipe scripted --locked --no-cache --allow-read ../gate").len(), 2);
    }

    #[test]
    #[ignore = "suite: hip"]
    fn a_cell_takes_anothers_target_until_the_bitcode_changes() {
        let shop = shop("'gfx1201'", ONE_KERNEL);
        let sdk = shop.top.join("sdk");
        files::copy_tree(lab("hip").join("rocm"), &sdk).unwrap();
        let shop = shop.env("ROCM_PATH", sdk.as_str());
        shop.build("--recipe scripted");
        let run = shop.recipe("scripted", &recipe("'gfx120x'")).run("build --recipe scripted --json");
        assert_eq!((compiled_targets(&run), compiled_files(&run.cells())), (vec!["gfx1200"], 1));
        assert!(run.stderr.contains("took k.hip for gfx1201 from the cache"), "{}", run.stderr);

        let library = |name: &str| sdk.join(format!("amdgcn/bitcode/oclc_finite_only_{name}.bc"));
        std::fs::copy(library("on"), library("off")).unwrap();
        assert_eq!(compiled_targets(shop.run("build --recipe scripted").succeeds()), ["gfx1200", "gfx1201"]);
    }

    #[test]
    #[ignore = "suite: hip"]
    fn shards_divide_one_files_targets() {
        let [one, two, last] =
            [(); 3].map(|()| shop("'gfx120x'", ONE_KERNEL).env("SPOKESHAVE_CCACHE", "no-such-ccache"));
        let shared = last.top.join("shared");
        for (number, shop, target) in [(1, &one, "gfx1200"), (2, &two, "gfx1201")] {
            let own = shop.top.join("shared");
            let run = shop.run(&format!("build --recipe scripted --shared-cache {own} --compile-shard {number}/2"));
            assert_eq!(compiled_targets(run.succeeds()), [target]);
            files::copy_tree(own, &shared).unwrap();
        }
        let run = last.run(&format!("build --recipe scripted --json --shared-cache {shared}"));
        assert_eq!(compiled_targets(&run), [""; 0]);
        assert_uncached_is_alike(&last, "--recipe scripted", &run.cells());
    }

    #[test]
    #[ignore = "suite: hip"]
    fn calls_with_the_same_names_link_together_and_a_failed_target_loses_no_other() {
        let script = "for n in 1 2; do (mkdir $n; cd $n; hipcc -nogpuinc -fPIC -Dcounter=c$n -c ../k.hip) & done; wait\n\
            for n in 3 4; do hipcc -nogpuinc -fPIC -Dcounter=c$n -c k.hip; mv k.o $n.o; done\n\
            hipcc -shared 1/k.o 2/k.o 3.o 4.o -o all.so; nm all.so | grep -c ' c[1-4]$' > out/count.txt";
        let shop = shop("'gfx120x'", script);
        assert_eq!(member(wheel_of(&shop.build("--recipe scripted")[0]), "count.txt"), b"4\n");

        let picky = "#ifdef __gfx1201__\n#include \"late.h\"\n#else\n#warning others\n#endif\n";
        shop.write("scripted/build.sh", ONE_KERNEL).write("scripted/k.hip", format!("{picky}{KERNEL}"));
        let all = "build --recipe scripted --jobs 2 --memory 16G";
        // It fails only after the other target has surely started.
        let slow =
            "constexpr long sum(int n) { return n ? sum(n - 1) + sum(n - 1) : 1; }\nstatic_assert(sum(16) == 0);\n";
        shop.write("scripted/late.h", slow).run(all).fails(1, &["late.h:2"]);
        assert_eq!(compiled_targets(shop.write("scripted/late.h", "").run(all).succeeds()), ["gfx1201"]);
    }
}

mod wheels {
    use super::*;

    #[test]
    #[ignore = "suite: wheels"]
    fn the_passes_give_the_drivers_bytes_on_two_clangs() {
        let flags = ["-O2", "-O2 --offload-compress", "-O1 -g", "-O2 -fgpu-rdc"];
        // The second compiler does not tell its plan, so its calls stay whole. `echo` keeps the gate from
        // taking an object for a module.
        let script = format!(
            "for version in 19 22; do clang=/usr/lib/llvm-$version/bin/clang++\n\
             printf '#!/bin/sh\\ncase \"$*\" in *-###*) exit 1;; esac; exec %s \"$@\"' $clang > $TMPDIR/silent; chmod +x $TMPDIR/silent\n\
             export HIP_CLANG=${{SILENT:+$TMPDIR/silent}}; HIP_CLANG=${{HIP_CLANG:-$clang}}\n\
             for flags in '{}'; do hipcc -nogpuinc $flags -c k.hip; (echo; cat k.o) > \"out/$version$flags.object\"; done\n\
             hipcc -O2 -c real.hip -o out/$version.object; done",
            flags.join("' '")
        );
        let shop = shop("'gfx120x'", &script);
        shop.write(
            "scripted/real.hip",
            "#include <hip/hip_runtime.h>\n__global__ void g(float *x) { *x = expf(*x); }\n",
        );
        let build = || {
            let run = shop.run("build --recipe scripted --json");
            let cell = run.cells().remove(0);
            let names =
                [19, 22].map(|version| flags.iter().chain(&[""]).map(move |flags| format!("/{version}{flags}.object")));
            let objects: Vec<_> = names.into_iter().flatten().map(|name| member(wheel_of(&cell), &name)).collect();
            let uncached = misses(&cell).iter().filter(|miss| miss.contains("not cached")).count();
            ((compiled_targets(&run).len(), uncached), objects)
        };
        let (passes, split) = build();
        shop.recipe("scripted", &(recipe("'gfx120x'") + "env.SILENT = '1'"));
        let (none, whole) = build();
        // `-fgpu-rdc` stays whole, and a whole call of this hipcc, which is a script, is not cached.
        assert_eq!((passes, none), ((2 * 3 * 2, 2), (0, 10)));
        assert_eq!(bundled_targets(&split[0]), ["gfx1200", "gfx1201"]);
        assert_eq!(split.iter().zip(&whole).map(|(split, whole)| split == whole).collect::<Vec<_>>(), [true; 10]);
    }
}
