//! Published wheels and real compilers' output, with other people's tools as the judges.

mod bundling;
mod peers;
mod published;
mod torch_abi;

use std::{collections::BTreeSet, fs, process::Command};

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;

use super::{FLAWED, on_wheel, repack, strings};
use crate::support::{Run, Shop, lab, member, output, wheel_of};

fn bitsandbytes(platform: &str) -> Utf8PathBuf {
    lab("wheels").join(format!("bitsandbytes-0.50.2-py3-none-{platform}.whl"))
}

fn gpu_modules(shop: &Shop, wheel: &Utf8Path) -> Vec<Value> {
    let found = on_wheel(shop, "inspect --json", wheel).succeeds().json();
    found["modules"].as_array().unwrap().iter().filter(|module| module["translation_units"] != 0).cloned().collect()
}

fn targets(module: &Value) -> BTreeSet<String> {
    assert_eq!(strings(&module["gpu_faults"]), [""; 0]);
    strings(&module["gpu_targets"]).into_iter().map(Into::into).collect()
}

/// What the vendor's tool lists for an ELF file, and whether it read all of it.
fn vendors_listing(file: &Utf8Path, is_amd: bool) -> (BTreeSet<String>, bool) {
    if is_amd {
        // It now and then crashes while it copies out what a compressed bundle holds.
        let attempt = || Run::of(Command::new("llvm-objdump-22").arg("--offloading").arg(file));
        let run = (0..3).map(|_| attempt()).find(|run| run.code.is_some()).unwrap_or_else(attempt);
        let listed = run.stdout.lines().filter_map(|line| Some(line.split_once("amdhsa--")?.1.trim().to_owned()));
        return (listed.collect(), run.code == Some(0));
    }
    let run = Run::of(Command::new(lab("cuda").join("cuobjdump")).args(["--list-elf", "--list-ptx", file.as_str()]));
    let target = |line: &str| match line[line.rfind("sm_")?..].split_once('.')? {
        (name, "ptx") => Some(name.replace("sm_", "compute_")),
        (name, _) => Some(name.to_owned()),
    };
    (run.stdout.lines().filter_map(target).collect(), run.code == Some(0))
}

/// Neither tool reads PE files, so a DLL's section is moved into an ELF file by LLVM's and GNU's own tools.
fn section_as_elf(dll: &Utf8Path, is_amd: bool) -> Utf8PathBuf {
    let (short, long) = if is_amd { (".hip_fat", ".hip_fatbin") } else { (".nv_fatb", ".nv_fatbin") };
    let (raw, elf) = (dll.with_extension("raw"), dll.with_extension("o"));
    output(Command::new("objcopy").args(["-O", "binary", "--only-section", short, dll.as_str(), raw.as_str()]));
    output(Command::new("objcopy").args([
        "-I",
        "binary",
        "-O",
        "elf64-x86-64",
        "--rename-section",
        &format!(".data={long}"),
        raw.as_str(),
        elf.as_str(),
    ]));
    elf
}

#[test]
#[ignore = "suite: wheels"]
fn all_23_gpu_modules_of_bitsandbytes_agree_with_the_vendors_tools() {
    let shop = Shop::new();
    let mut read_in_part = Vec::new();
    for (platform, count) in [("manylinux_2_24_x86_64", 13), ("win_amd64", 10)] {
        let wheel = bitsandbytes(platform);
        let modules = gpu_modules(&shop, &wheel);
        assert_eq!(modules.len(), count);
        for module in &modules {
            let name = module["path"].as_str().unwrap().trim_start_matches("bitsandbytes/");
            let (mut file, is_amd) = (shop.top.join(name), name.contains("rocm"));
            fs::write(&file, member(&wheel, name)).unwrap();
            if module["format"] == "pe" {
                file = section_as_elf(&file, is_amd);
            }
            let (listed, is_whole) = vendors_listing(&file, is_amd);
            if is_whole {
                assert_eq!(targets(module), listed, "{name}");
            } else {
                assert!(targets(module).is_superset(&listed) && !listed.is_empty(), "{name}: {listed:?}");
                read_in_part.push(name.to_owned());
            }
        }
    }
    let (amd, nvidia): (Vec<_>, Vec<_>) = read_in_part.into_iter().partition(|name| name.contains("rocm"));
    assert!(amd.len() <= 3, "llvm-objdump read too few to compare with: {amd:?}");
    assert_eq!(nvidia, ["libbitsandbytes_cuda121.so", "libbitsandbytes_cuda121.dll"]);
}

#[test]
#[ignore = "suite: wheels"]
fn features_and_generic_targets_are_read_from_plain_and_compressed_elf_and_pe() {
    let shop = Shop::new();
    let kernel = "struct dim3 { unsigned x, y, z; };\n\
        extern \"C\" int hipLaunchKernel(const void *, dim3, dim3, void **, __SIZE_TYPE__, void *);\n\
        extern \"C\" __attribute__((global)) void scale(float *values) { *values *= 2; }\n";
    let cells = shop.project("flawed").write("k.hip", kernel).recipe("flawed", FLAWED).build("--recipe flawed");
    let compile = "clang-22 -x hip -c -fPIC -nogpulib -nogpuinc -w k.hip -o k.o \
        --offload-arch=gfx90a:xnack- --offload-arch=gfx90a:xnack+ --offload-arch=gfx11-generic";
    let links = [
        format!("{compile} $0 && ld.lld-22 -shared k.o -o k.bin"),
        format!(
            "{} --target=x86_64-pc-windows-msvc $0 && lld-link-22 /dll /noentry /nodefaultlib /force k.o /out:k.bin",
            compile.replace("-fPIC", "")
        ),
    ];
    for (link, format) in links.iter().zip(["elf", "pe"]) {
        for compression in ["-O2", "--offload-compress"] {
            output(shop.command("sh").args(["-c", link, compression]));
            let add = format!("files['kernels'] = open({:?}, 'rb').read()", shop.root.join("k.bin").as_str());
            let wheel = repack(&shop, wheel_of(&cells[0]), "k-1-py3-none-any.whl", &add);
            let modules = gpu_modules(&shop, &wheel);
            assert_eq!(modules[0]["format"], format);
            assert_eq!(Vec::from_iter(targets(&modules[0])), ["gfx11-generic", "gfx90a:xnack+", "gfx90a:xnack-"]);
            let exits = ["gfx1151", "gfx1201"].map(|gpu| on_wheel(&shop, &format!("inspect --gpu {gpu}"), &wheel).code);
            assert_eq!(exits, [Some(0), Some(1)]);
        }
    }
}

#[test]
#[ignore = "suite: wheels"]
fn auditwheel_agrees_with_the_tag_and_the_sbom_meets_its_schema() {
    let shop = Shop::new();
    let licensed = FLAWED.replace("\"1.0\"", "\"1.0\", license = 'MIT'");
    shop.project("flawed").write("flawed/LICENSE", "terms").recipe("flawed", &licensed);
    let native = shop.build("--recipe flawed");
    let tools = lab("wheels").join("tools/bin");
    let shown = output(Command::new(tools.join("auditwheel")).args(["show", wheel_of(&native[0]).as_str()]));
    let shown = shown.split_whitespace().collect::<Vec<_>>().join(" ");
    let tag = wheel_of(&native[0]).file_stem().unwrap().rsplit('-').next().unwrap();
    assert!(shown.contains(&format!("consistent with the following platform tag: \"{tag}\"")), "{shown}");

    let validate = "import sys; from cyclonedx.schema import SchemaVersion as V; \
        from cyclonedx.validation.json import JsonStrictValidator as J; sys.exit(J(V.V1_6).validate_str(sys.argv[1]))";
    for cell in [&native[0], &shop.build("--recipe sage1-rocm --locked")[0]] {
        let sbom = String::from_utf8(member(wheel_of(cell), ".cdx.json")).unwrap();
        output(Command::new(tools.join("python")).args(["-c", validate, &sbom]));
    }
}
