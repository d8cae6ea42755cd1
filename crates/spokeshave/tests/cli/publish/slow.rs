//! From an index that has only another Python and GPU to a module that imports, with real torch and real builders.

use camino::Utf8Path;
use serde_json::Value;
use spokeshave_digest::Sha256;
use spokeshave_host::files;

use super::{page::serve, statuses};
use crate::{
    everyday::{fixtures::files_below, server::Server},
    hip::bundled_targets,
    support::{Shop, lab, member, output},
};

/// The address of a lab's index, whose torch is for Python 3.11 or else for 3.12.
fn sdk_index(name: &str, is_older: bool) -> String {
    let (server, older) = (Server::start(), lab("older-python").join(name));
    if is_older {
        server.serve_from(&older, "/rocm/whl-next/torch/").serve_from(&older, "/older/");
    }
    format!("http://{}", server.serve_from(&lab(name).join("index"), "/").address)
}

/// Fills a folder of packages as a user's own installer would have.
fn install_torch(shop: &Shop, index: &str, torch: &str, options: &[&str]) {
    let mut uv = shop.command("uv");
    uv.args(["pip", "install", "--link-mode", "copy", "--index", &format!("{index}/rocm/whl-next/")]).args(options);
    output(uv.arg(format!("torch=={torch}")).env("UV_INDEX_STRATEGY", "unsafe-first-match"));
}

/// Of the names, sizes and times of torch's files.
fn torch_state(packages: &Utf8Path) -> Sha256 {
    let of_torch = files_below(packages)
        .into_iter()
        .filter(|path| path.as_str().contains("/torch") && path.extension() != Some("pyc"));
    let state = |path: camino::Utf8PathBuf| {
        path.metadata().map(|file| format!("{path} {} {:?}", file.len(), file.modified())).unwrap()
    };
    Sha256::of(of_torch.map(state).collect::<String>())
}

fn assert_built_for_gfx1201(user: &Shop, document: &Value, module: &str) {
    let wheel = user.root.join("dist").join(document["file"].as_str().unwrap());
    assert_eq!(document["built"]["status"], "built");
    assert!(wheel.as_str().contains("-cp312-"), "{wheel}");
    assert_eq!(bundled_targets(&member(&wheel, module)), ["gfx1201"]);
}

#[test]
#[ignore = "suite: slow"]
fn on_linux_with_the_real_hipcc() {
    let in_lab = |is_older| {
        let shop = Shop::new();
        let store = shop.home.clone();
        crate::rocm::with_wheels(shop).with_store(store).env("SPOKESHAVE_SDK_INDEX", sdk_index("rocm", is_older))
    };
    let (publisher, user, torch) = (in_lab(true), in_lab(false), crate::rocm::torch());
    output(publisher.project("rocm-torch").command("tar").args(["-czf", "source.tar.gz", "rocm-torch"]));
    let source = std::fs::read(publisher.root.join("source.tar.gz")).unwrap();
    let recipe = format!(
        "package = {{ name = 'scale', version = '1.0' }}
        source = {{ sha256 = '{}', url = '{}' }}
        matrix = {{ python = '3.11', torch = '{torch}', gfx = 'gfx1100' }}
        build = {{ toolchain = 'rocm', host = 'manylinux', requires = ['setuptools', 'wheel', 'packaging'] }}
        verify.imports = 'scale'",
        Sha256::of(&source),
        Server::start().serve("/source.tar.gz", source)
    );
    publisher.recipe("scale", &recipe).build("--recipe scale");
    statuses(&publisher, "dist --to index");

    let python = output(
        user.command("sh").args(["-c", "ls -d ~/.pyenv/versions/3.12*/bin/python3.12 || command -v python3.12"]),
    );
    output(user.command(python.lines().next().unwrap()).args(["-m", "venv", "ComfyUI/.venv"]));
    install_torch(&user, &sdk_index("rocm", false), &torch, &["--python", "ComfyUI/.venv", "rocm-sdk-core"]);
    let packages = user.root.join("ComfyUI/.venv/lib/python3.12/site-packages");
    let before = torch_state(&packages);
    let select =
        format!("select scale --index {} --python ComfyUI --gpu RX9070XT --build --install", serve(&publisher.root));
    assert_built_for_gfx1201(&user, &user.run(&select).succeeds().json(), ".so");
    assert_eq!(torch_state(&packages), before);

    // AMD's torch loads HIP from the SDK's package by itself, and the lab's does not.
    let mut python = user.command("ComfyUI/.venv/bin/python");
    python.env("LD_LIBRARY_PATH", hip_runtime(&user, &packages));
    assert_eq!(output(python.args(["-c", "import torch, scale; print(torch.ops.scale.twice)"])), "scale.twice");
}

/// A folder with the SDK package's HIP runtime under the name that modules ask for.
fn hip_runtime(user: &Shop, packages: &Utf8Path) -> String {
    let is_hip = |path: &camino::Utf8PathBuf| path.file_name().is_some_and(|name| name.starts_with("libamdhip64.so."));
    let library = files_below(&packages.join("_rocm_sdk_core/lib")).into_iter().find(is_hip).unwrap();
    files::symlink(library, user.root.join("libamdhip64.so.7")).unwrap();
    user.root.to_string()
}

mod windows {
    mod slow {
        use super::super::*;
        use crate::{
            publish::windows::{PORTABLE, in_embedded_python, portable_edition},
            rehearsal::{stage::edit, upstream::redirect},
            windows::{Wine, to_windows},
        };

        /// `sage2-gfx12` as it is shipped, on the stand-in for its source. That is an archive, since the lab has no git.
        #[test]
        #[ignore = "suite: slow"]
        fn in_comfyuis_portable_edition() {
            let shop = |is_older| {
                Shop::new().env("NO_PROXY", "127.0.0.1").env("SPOKESHAVE_SDK_INDEX", sdk_index("windows", is_older))
            };
            let (publisher, user) = (shop(true), shop(false));
            redirect(&publisher, "sage2-gfx12", &publisher.top, ToString::to_string);
            let source = std::fs::read(publisher.top.join("sage-gfx12.tar.gz")).unwrap();
            let archive = format!(
                "sha256 = '{}'\nurl = '{}'",
                Sha256::of(&source),
                Server::start().serve("/sage.tar.gz", source)
            );
            for (old, new) in [
                (format!("git = '{}/sage-gfx12'", publisher.top).as_str(), archive.as_str()),
                ("[\"3.12\"]", "[\"3.11\"]"),
                ("[[\"gfx1200\", \"gfx1201\"]]", "[\"gfx1200\"]"),
            ] {
                edit(&publisher, "sage2-gfx12", old, new);
            }
            let python = to_windows(&lab("older-python").join("Python311"));
            let publisher = Wine::new(publisher).env("WINEPATH", format!(r"C:\uv;{python}"));
            publisher.build("--recipe sage2-gfx12");
            publisher.run("publish dist --to index").succeeds();

            let packages = portable_edition(&user).join("Lib/site-packages");
            let options = [
                "--target",
                packages.as_str(),
                "--python-platform",
                "windows",
                "--python-version",
                "3.12",
                "rocm-sdk-core",
            ];
            install_torch(&user, &sdk_index("windows", false), "2.13.0+rocm10.0.0", &options);
            let (before, user) = (torch_state(&packages), Wine::new(user));
            let index = serve(&publisher.shop.root);
            let run = user.run(&format!(
                "select sageattention --index {index} --python {PORTABLE} --gpu RX9070XT --build --install"
            ));
            assert_built_for_gfx1201(&user.shop, &run.succeeds().json(), "_fused.cp312-win_amd64.pyd");
            assert_eq!(torch_state(&packages), before);

            // AMD's torch loads HIP from the SDK's package by itself, and the lab's does not.
            let import = "import os, site, torch; os.add_dll_directory(site.getsitepackages()[-1] + '/_rocm_sdk_core/bin'); \
                import sageattention._fused as module; print(module.__file__)";
            assert!(in_embedded_python(&user, import).contains("python_embeded"));
        }
    }
}
