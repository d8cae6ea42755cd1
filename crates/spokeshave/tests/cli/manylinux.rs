//! Toolchain `manylinux`, alone and as a GPU toolchain's host compiler, with real packages from conda-forge.

use std::{fs, process::Command, sync::LazyLock};

use camino::Utf8Path;
use serde_json::Value;
use spokeshave_host::files;

use crate::support::{PROGRAM, Run, Shop, lab, member, output, provenance_of, wheel_of};

const GREETER: &str = r#"
    package = { name = "greeter", version = "1.0" }
    source.path = "manylinux-greeter"
    matrix.python = "PYTHON"
    build = { toolchain = "manylinux", requires = ["setuptools"] }
    verify.imports = ["greeter"]
"#;

/// One store for the suite, because the compiler is a large download. It is emptied first.
pub(crate) static STORE: LazyLock<String> = LazyLock::new(|| {
    let store = Utf8Path::new(env!("CARGO_TARGET_TMPDIR")).join("manylinux-store");
    files::remove_tree(&store).unwrap();
    store.into_string()
});

fn shop_with(project: &str, recipe: &str) -> Shop {
    let shop = Shop::new().env("SPOKESHAVE_HOME", &*STORE);
    shop.project(project).recipe("it", recipe);
    shop
}

/// Asserts that the wheel is for glibc 2.28 or older, and that its module has nothing of this machine. Returns its tag.
fn portable_tag(cell: &Value) -> &str {
    let tag = wheel_of(cell).file_stem().unwrap().rsplit('-').next().unwrap();
    let tag = tag.split('.').find(|tag| tag.starts_with("manylinux_2_")).unwrap();
    assert!(tag.split('_').nth(2).unwrap().parse::<u32>().unwrap() <= 28, "{tag}");
    let module = String::from_utf8_lossy(&member(wheel_of(cell), ".so")).into_owned();
    assert!(module.contains("conda-forge gcc"));
    for trace in [STORE.as_str(), "\0/usr/include", "\0/usr/lib/gcc", "GCC: (Debian", "GCC: (Ubuntu"] {
        assert!(!module.contains(trace), "the module holds {trace:?}");
    }
    tag
}

#[test]
#[ignore = "suite: manylinux"]
fn a_cxx_wheel_is_portable_and_a_stranger_rebuilds_it_on_a_bare_system() {
    let shop = shop_with("manylinux-greeter", GREETER);
    let cell = &shop.build("--recipe it")[0];
    let (wheel, tag) = (wheel_of(cell), portable_tag(cell));
    let shown = output(Command::new(lab("wheels").join("tools/bin/auditwheel")).args(["show", wheel.as_str()]));
    let shown = shown.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(shown.contains(&format!("consistent with the following platform tag: \"{tag}\"")), "{tag}: {shown}");

    // With this machine's Python and libstdc++, which the build never saw.
    let module = shop.root.join("greeter.so");
    fs::write(&module, member(wheel, ".so")).unwrap();
    let calls = "import greeter; greeter.greet('5'); greeter.greet('five')";
    assert_eq!(output(shop.command("python3").args(["-c", calls])), "hello 2.5\ncaught");
    let dynamic = output(Command::new("readelf").args(["--dynamic", module.as_str()]));
    assert!(dynamic.contains("[libstdc++.so.6]") && !dynamic.contains("PATH)"), "{dynamic}");

    assert!(!fs::read_to_string(shop.root.join("recipes/it.lock")).unwrap().contains("://"));
    shop.run("lock --recipe it --locked").succeeds();
    assert!(!provenance_of(cell).to_string().contains("Debian"));

    let system = shop.top.join("system");
    files::link_tree(lab("manylinux").join("debian"), &system).unwrap();
    for program in ["python3", "cc", "gcc", "ld", "as", "uv", "micromamba"] {
        assert!(!system.join("usr/bin").join(program).exists(), "{program}");
    }
    let release = |root: &Utf8Path| fs::read_to_string(root.join("usr/lib/os-release")).unwrap();
    assert_ne!(release(&system), release("/".into()));
    let (home, name) = (system.join("home/stranger"), wheel.file_name().unwrap());
    shop.run(&format!("vendor {wheel} --out {home}/inputs")).succeeds();
    files::copy_atomic(PROGRAM, home.join("spokeshave")).unwrap();
    files::make_executable(home.join("spokeshave")).unwrap();
    for ending in ["", ".provenance.json"] {
        fs::copy(format!("{wheel}{ending}"), home.join(format!("{name}{ending}"))).unwrap();
    }
    for (folder, mode) in [("", 0o755), ("tmp", 0o1777), ("var/tmp", 0o1777), ("home/stranger", 0o777)] {
        files::set_mode(system.join(folder), mode).unwrap();
    }
    // A new network namespace has no way out.
    let enter = r#"mount --rbind /dev "$0/dev" && mount --rbind /proc "$0/proc" &&
        exec chroot --userspec=4321:4321 "$0" env -i -C /home/stranger HOME=/home/stranger PATH=/usr/bin "$@""#;
    let is_root = output(Command::new("id").arg("-u")) == "0";
    let mut stranger = Command::new(if is_root { "env" } else { "sudo" });
    stranger.args(["unshare", "--mount", "--net", "sh", "-c", enter, system.as_str()]);
    stranger.args(["./spokeshave", "reproduce", name, "--vendor", "inputs", "--offline", "--json"]);
    assert_eq!(Run::of(&mut stranger).succeeds().json()["verdict"], "identical");
}

#[test]
#[ignore = "suite: manylinux"]
fn nvcc_takes_it_as_the_host_compiler() {
    let recipe = r#"
        package = { name = "cuda-plain", version = "1.0" }
        source.path = "cuda-plain"
        matrix = { os = "linux", python = "PYTHON", sm = "90" }
        build = { toolchain = "cuda", host = "manylinux" }
    "#;
    portable_tag(&shop_with("cuda-plain", recipe).build("--recipe it")[0]);
}

#[test]
#[ignore = "suite: manylinux"]
fn hipcc_takes_it_as_the_host_compiler() {
    let recipe = r#"
        package = { name = "pair", version = "1.0" }
        source.path = "hip-pair"
        matrix = { python = "PYTHON", gfx = "gfx1201" }
        build = { toolchain = "rocm-system", host = "manylinux", method = "setup.py", env = { FIRST = "-g", SECOND = "-include iostream" } }
    "#;
    portable_tag(&shop_with("hip-pair", recipe).env("ROCM_PATH", lab("hip").join("rocm")).build("--recipe it")[0]);
}

#[test]
fn without_micromamba_the_machine_lacks_something() {
    let shop = Shop::new();
    shop.project("manylinux-greeter").recipe("it", GREETER);
    let python = output(Command::new("python3").args(["-c", "import sys; print(sys._base_executable)"]));
    files::symlink(python, shop.top.join("python3")).unwrap();
    let path = format!("{}:{}", *crate::support::UV_FOLDER, shop.top);
    shop.env("PATH", path).env("MAMBA_EXE", "").run("lock --recipe it").fails(3, &["install micromamba"]);
}
