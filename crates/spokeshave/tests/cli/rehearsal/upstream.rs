//! Points a shipped recipe at a stand-in for its source.

use std::{fs, process::Command};

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::files;
use spokeshave_recipe::{Document, RecipeText};

use crate::support::{Shop, output, repository};

fn stand_ins() -> Utf8PathBuf {
    Utf8Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stand-ins")
}

/// A recipe's own file, and before it those that it extends.
pub(crate) fn files_of(root: &Utf8Path, recipe: &str) -> Vec<Document> {
    let read = |path: &str| Document::decode(path, &fs::read(root.join(path)).unwrap()).map(Some);
    RecipeText::gather(read(&format!("recipes/{recipe}.toml")).unwrap().unwrap(), &read).unwrap().files().to_vec()
}

/// Writes the recipe's files with other values for the keys that locate its source. It stays a git source or an archive.
pub(crate) fn redirect(shop: &Shop, recipe: &str, folder: &Utf8Path, address: impl Fn(&Utf8Path) -> String) {
    let name = match recipe {
        "sage2-gfx12" => "sage-gfx12",
        "sage2-cuda" => "sage-cuda",
        "flash-attn-ck" | "flash-attn-triton" => "flash-attention",
        "bitsandbytes-rocm" => "bitsandbytes",
        other => other,
    };
    let source = repository_of(name, folder);
    let archive = source.with_extension("tar.gz");
    git(&source, &["archive", &format!("--prefix={name}/"), "-o", archive.as_str(), "HEAD"]);
    let values = [
        ("git", address(&source)),
        ("commit", git(&source, &["rev-parse", "HEAD"])),
        ("url", address(&archive)),
        ("sha256", files::digest_file(&archive).unwrap().to_string()),
    ];
    let redirect = |line: &str| match values.iter().find(|(key, _)| line.starts_with(&format!("{key} = "))) {
        Some((key, value)) => format!("{key} = '{value}'\n"),
        None => format!("{line}\n"),
    };
    for file in files_of(repository(), recipe) {
        let lines = file.text.lines().filter(|line| !line.starts_with("tree-sha256 = "));
        shop.write(&file.name, lines.map(redirect).collect::<String>());
    }
}

fn repository_of(name: &str, folder: &Utf8Path) -> Utf8PathBuf {
    let source = folder.join(name);
    if source.exists() {
        return source;
    }
    files::copy_tree(stand_ins().join("upstreams").join(name), &source).unwrap();
    if source.join("csrc").exists() {
        fs::copy(stand_ins().join("upstreams/extension.h"), source.join("csrc/extension.h")).unwrap();
    }
    git(&source, &["init"]);
    git(&source, &["add", "."]);
    // A submodule whose repository is `absent` fails any recipe that fetches it.
    let submodules: &[(&str, &str)] = match name {
        "flash-attention" => &[
            ("csrc/composable_kernel", "composable-kernel"),
            ("csrc/cutlass", "absent"),
            ("third_party/aiter", "absent"),
        ],
        "aiter" => &[("3rdparty/composable_kernel", "absent")],
        _ => &[],
    };
    for &(path, other) in submodules {
        let commit = match other {
            "absent" => "1".repeat(40),
            other => git(&repository_of(other, folder), &["rev-parse", "HEAD"]),
        };
        for (key, value) in [("path", path), ("url", &format!("../{other}"))] {
            git(&source, &["config", "--file", ".gitmodules", &format!("submodule.{path}.{key}"), value]);
        }
        git(&source, &["add", ".gitmodules"]);
        git(&source, &["update-index", "--add", "--cacheinfo", &format!("160000,{commit},{path}")]);
    }
    git(&source, &["-c", "user.name=Stand-in", "-c", "user.email=stand-in@example.test", "commit", "-m", "Stand in"]);
    source
}

fn git(folder: &Utf8Path, args: &[&str]) -> String {
    output(Command::new("git").current_dir(folder).env("GIT_CONFIG_GLOBAL", "/dev/null").args(args))
}
