//! Toolchain `cuda`, with real nvcc and torch.

use std::{collections::BTreeSet, fs, io::ErrorKind, net::TcpListener, process::Command, sync::Mutex};

use serde_json::Value;

use crate::{
    same_bytes::Pair,
    support::{Shop, lab, member, output, wheel_of},
};

/// Puts a torch and NVIDIA's packages into uv's shared cache first, or each test's empty store would download them.
pub(crate) fn with_torch(shop: Shop, version: &'static str) -> Shop {
    static CACHED: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut cached = CACHED.lock().unwrap();
    if cached.insert(version) {
        let packages = [&format!("torch=={version}"), "cuda-toolkit[nvcc,cccl,crt,nvvm]"];
        output(
            shop.command("uv").args(["pip", "install", "--python", "python3", "--target", "../cached"]).args(packages),
        );
    }
    shop
}

/// The cubins and PTX of a wheel's one module, as NVIDIA's cuobjdump lists them.
pub(crate) fn listed_targets(cell: &Value) -> Vec<String> {
    let module = wheel_of(cell).with_extension("so");
    fs::write(&module, member(wheel_of(cell), ".so")).unwrap();
    let listing =
        output(Command::new(lab("cuda").join("cuobjdump")).args(["--list-elf", "--list-ptx", module.as_str()]));
    let targets = listing.lines().filter_map(|line| Some(line[line.rfind("sm_")?..].to_owned()));
    targets.collect::<BTreeSet<_>>().into_iter().collect()
}

#[test]
#[ignore = "suite: cuda"]
fn nvcc_without_torch_gets_the_cells_targets() {
    let recipe = r#"
        package = { name = "cuda-plain", version = "1.0" }
        source.path = "cuda-plain"
        matrix = { python = "PYTHON", sm = [["80", "90"]] }
        build.toolchain = "cuda"
    "#;
    let pair = Pair::new(|shop| {
        shop.project("cuda-plain").recipe("plain", recipe);
    });
    let pair = pair.with_own_downloads();
    let cells = pair.build_alike("--recipe plain");
    assert_eq!(listed_targets(&cells[0]), ["sm_80.cubin", "sm_90.cubin"]);
}

#[test]
#[ignore = "suite: cuda"]
fn a_torch_extension_is_compiled_and_never_downloaded() {
    let prebuilt = TcpListener::bind("127.0.0.1:0").unwrap();
    prebuilt.set_nonblocking(true).unwrap();
    let recipe = |env: &str| {
        format!(
            r#"
            package = {{ name = "cuda-torch", version = "1.0" }}
            source.path = "cuda-torch"
            matrix = {{ python = "PYTHON", torch = ["2.11.0", "2.13.0"], sm = "90" }}
            build = {{ toolchain = "cuda", method = "setup.py", env.{env} }}
            verify.imports = "cuda_torch"
            "#
        )
    };
    let pair = Pair::new(|shop| {
        shop.project("cuda-torch").recipe("forced", &recipe("FORCE_BUILD = 'TRUE'"));
    });
    let pair = Pair { usual: with_torch(with_torch(pair.usual, "2.11.0"), "2.13.0"), ..pair };
    let cells = pair.build_alike("--recipe forced --torch 2.11.0");
    assert_eq!(listed_targets(&cells[0]), ["sm_90.cubin"]);
    // Nothing in torch's or CUDA's headers keeps an object out of the cache.
    assert_eq!(crate::cache::misses(&cells[0]), ["fill.cu: first compile", "module.cpp: first compile"]);
    let metadata = String::from_utf8(member(wheel_of(&cells[0]), "METADATA")).unwrap();
    let requires: Vec<&str> = metadata.lines().filter(|line| line.starts_with("Requires-Dist")).collect();
    assert_eq!(requires, ["Requires-Dist: torch==2.11.0"]);
    assert!(metadata.contains("Version: 1.0+torch.2.11.0.sm90.rev.1\n"));
    crate::gate::cuda::passes_against_its_torch_and_fails_against_another(&pair.usual, "forced", wheel_of(&cells[0]));

    pair.usual
        .recipe("unforced", &recipe(&format!("PREBUILT_URL = 'http://{}/x.whl'", prebuilt.local_addr().unwrap())));
    pair.usual.run("build --recipe unforced --torch 2.11.0 --sandbox none").fails(1, &["FORCE_BUILD"]);
    assert_eq!(prebuilt.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
#[ignore = "suite: cuda"]
fn sdk_components_are_locked_and_a_misspelt_one_is_named() {
    let recipe = r#"
        package = { name = "cuda-plain", version = "1.0" }
        source.path = "cuda-plain"
        matrix = { os = "linux", python = "PYTHON", sm = "90" }
        build = { toolchain = "cuda", requires = [], sdk-components = ["cublas"] }
    "#;
    let shop = Shop::new();
    shop.project("cuda-plain").recipe("plain", recipe).run("lock --recipe plain").succeeds();
    assert!(crate::everyday::fixtures::read(&shop, "recipes/plain.lock").contains("name = \"nvidia-cublas\""));
    shop.recipe("plain", &recipe.replace("cublas", "cubals"))
        .run("lock --recipe plain")
        .fails(2, &["no component `cubals`"]);
}

const STABLE_TORCH: &str = r#"
package = { name = "stable-torch", version = "1.0", torch-pin = "stable" }
source.path = "stable-torch"
matrix = { python = "PYTHON", torch = ["2.11.0", "2.13.0"], sm = "90" }
build = { toolchain = "cuda", method = "setup.py" }
verify.imports = "stable_torch"
"#;

#[test]
#[ignore = "suite: cuda"]
fn one_stable_build_serves_two_torches_and_a_source_that_uses_aten_is_refused() {
    let shop = with_torch(with_torch(Shop::new(), "2.11.0"), "2.13.0");
    let cells = shop.project("stable-torch").recipe("stable", STABLE_TORCH).build("--recipe stable");
    let [cell] = cells.as_slice() else { panic!("{cells:?}") };
    assert!(wheel_of(cell).as_str().contains("-1.0+torch.2.11.stable.sm90.rev.1-"), "{cell}");
    assert_eq!(crate::rehearsal::stage::requirements(cell), ["torch>=2.11"]);

    let call =
        "import torch, stable_torch; print(torch.__version__[:4], torch.ops.stable_torch.twice(torch.ones(1)).item())";
    for series in ["2.11", "2.13"] {
        output(shop.command("uv").args(["venv", "--clear", "--python", "python3", "env"]));
        let torch = format!("torch=={series}.0");
        output(shop.command("uv").args(["pip", "install", "--python", "env", &torch, wheel_of(cell).as_str()]));
        assert_eq!(output(shop.command("env/bin/python").args(["-c", call])), format!("{series} 2.0"));
    }

    let aten = "#include <ATen/Version.h>\nstd::string versions() { return at::show_config(); }";
    let run = shop.write("stable-torch/aten.cpp", aten).run("build --recipe stable --out refused");
    run.fails(1, &["torch-stable", "show_config", "series"]);
    assert!(crate::everyday::fixtures::names_in(&shop.root.join("refused")).is_empty());
}
