//! For each known cause, two wheels that really differ that way, made by real compilers with no shim.

use std::{fs, io::Write};

use serde_json::Value;

use super::outcome;
use crate::{
    everyday::fixtures::{PLAIN, shop_with},
    support::{Run, Shop, lab, output, wheel_of},
};

/// Runs two shell commands that each write `module`, and compares wheels that hold what they wrote.
fn compare(shop: &Shop, commands: [&str; 2]) -> Run {
    for (command, folder) in commands.into_iter().zip(["a", "b"]) {
        output(shop.command("sh").args(["-ec", command]));
        pack(shop, folder, &[("module", &fs::read(shop.root.join("module")).unwrap())]);
    }
    shop.run("diff --json a/x-1-py3-none-any.whl b/x-1-py3-none-any.whl")
}

fn pack(shop: &Shop, folder: &str, members: &[(&str, &[u8])]) {
    let mut wheel = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, contents) in members.iter().chain(&[("x-1.dist-info/RECORD", &[][..])]) {
        wheel.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        wheel.write_all(contents).unwrap();
    }
    shop.write(&format!("{folder}/x-1-py3-none-any.whl"), wheel.finish().unwrap().into_inner());
}

fn first(run: &Run) -> Value {
    run.json()["differences"][0].clone()
}

#[test]
fn a_build_path_and_a_timestamp() {
    let shop = Shop::new();
    shop.write("one/path.c", "const char *file = __FILE__;").write("two/path.c", "const char *file = __FILE__;");
    let run =
        compare(&shop, ["cc -shared -fPIC $PWD/one/path.c -o module", "cc -shared -fPIC $PWD/two/path.c -o module"]);
    assert_eq!(outcome(&run), "1 different build-path");
    assert!(first(&run)["sections"].as_array().unwrap().contains(&".rodata".into()));
    assert!(first(&run)["detail"].as_str().unwrap().contains("two/path.c"));

    shop.write("time.c", "const char *time_built = __DATE__ \" \" __TIME__;");
    let at = |epoch| format!("SOURCE_DATE_EPOCH={epoch} cc -shared -fPIC time.c -o module");
    assert_eq!(outcome(&compare(&shop, [&at(1_700_000_000), &at(1_700_000_007)])), "1 different timestamp");
    assert_eq!(outcome(&compare(&shop, [&at(1), &at(1)])), "0 identical");
    assert_eq!(outcome(&compare(&shop, [&at(1), &format!("{} -O2 -s", at(1))])), "1 different unknown");
}

#[test]
fn member_order_and_a_changed_input() {
    let shop = shop_with("plain", PLAIN);
    pack(&shop, "a", &[("one", b"1"), ("two", b"2")]);
    pack(&shop, "b", &[("two", b"2"), ("one", b"1")]);
    assert_eq!(
        outcome(&shop.run("diff --json a/x-1-py3-none-any.whl b/x-1-py3-none-any.whl")),
        "0 equivalent member-order"
    );

    let before = shop.build("--recipe plain --out before");
    let after = shop.write("plain/words.txt", "others").build("--recipe plain --out after");
    let wheels = format!("{} {}", wheel_of(&before[0]), wheel_of(&after[0]));
    assert_eq!(outcome(&shop.run(&format!("diff --json {wheels}"))), "1 different changed-input");
    let text = shop.run(&format!("diff {wheels}")).stdout;
    assert!(text.contains("`source` differs") && text.contains("plain/words.txt: changed-input"), "{text}");
}

mod hip {
    use super::*;

    #[test]
    #[ignore = "suite: hip"]
    fn a_cuid_a_compiler_host_code_and_one_target() {
        let kernel = "#include <hip/hip_runtime.h>\n__global__ void scale(float *values) {\n#ifdef __gfx1201__\n*values *= DEVICE;\n#endif\n}\n\
                      int host() { return HOST; }\n";
        let shop = Shop::new().env("ROCM_PATH", lab("hip").join("rocm"));
        shop.write("k.hip", kernel).write("c.c", "int one(void) { return 1; }");
        let hipcc = |cuid, device, host| {
            format!(
                "$ROCM_PATH/bin/hipcc -shared -fPIC -O2 --offload-arch=gfx1100 --offload-arch=gfx1201 --offload-compress \
                 -cuid={cuid} -DDEVICE={device} -DHOST={host} k.hip -o module"
            )
        };
        let usual = hipcc("a", 3, 1);
        assert_eq!(outcome(&compare(&shop, [&usual, &hipcc("b", 3, 1)])), "1 different hip-cuid");

        let host = first(&compare(&shop, [&usual, &hipcc("a", 3, 2)]));
        assert_eq!((&host["only_host_code"], &host["gpu_targets"]), (&true.into(), &Value::Array(Vec::new())));
        assert!(
            shop.run("diff a/x-1-py3-none-any.whl b/x-1-py3-none-any.whl").stdout.contains("only host code differs")
        );
        let device = first(&compare(&shop, [&usual, &hipcc("a", 5, 1)]));
        assert_eq!((&device["only_host_code"], &device["gpu_targets"]), (&false.into(), &["gfx1201"].into()));

        let compilers = compare(&shop, ["gcc -shared -fPIC c.c -o module", "clang-19 -shared -fPIC c.c -o module"]);
        assert_eq!(outcome(&compilers), "1 different compiler-version");
    }
}

mod cuda {
    use super::*;

    #[test]
    #[ignore = "suite: cuda"]
    fn nvccs_temporary_name() {
        let recipe = r#"
            package = { name = "cuda-plain", version = "1.0" }
            source.path = "cuda-plain"
            matrix = { python = "PYTHON", sm = "75" }
            build = { toolchain = "cuda", method = "setup.py", shim = false }
        "#;
        let shop = Shop::new();
        shop.project("cuda-plain").recipe("unshimmed", recipe);
        // The name holds a process id, which in a sandbox would be the same each time.
        let [a, b] =
            ["a", "b"].map(|out| shop.build(&format!("--recipe unshimmed --no-cache --sandbox none --out {out}")));
        let run = shop.run(&format!("diff --json {} {}", wheel_of(&a[0]), wheel_of(&b[0])));
        assert_eq!(outcome(&run), "1 different nvcc-temporary-name");
    }
}
