//! Inputs that are far too large, and a store that was damaged.

use std::{fs, io::Read};

use flate2::{Compression, write::GzEncoder};

use spokeshave_digest::Sha256;

use super::{script, sh};
use crate::{
    everyday::fixtures::{ADDER, PLAIN, plain_from, shop_with},
    support::{Run, Shop},
};

/// With 256 MiB of memory to write to.
fn capped(shop: &Shop, args: &str) -> Run {
    Run::of(shop.command("sh").args(["-c", &script(&format!("ulimit -d 262144; spokeshave {args}"))]))
}

#[test]
fn oversized_recipes_and_patches_are_refused_under_a_memory_cap() {
    let shop = shop_with("plain", PLAIN);
    let pythons = |count| format!("python = [{}]", "'3.12',".repeat(count));
    let matrix = |count| PLAIN.replace("python = [\"PYTHON\"]", &pythons(count));
    let recipes = [
        (matrix(30_000), "cells"),
        (format!("{}env.A = '{}'", matrix(15_000), "x".repeat(100_000)), "cells"),
        (format!("{PLAIN}steps = {}", "[".repeat(100_000)), "nested"),
        (format!("{PLAIN}steps = [{}]", "[],".repeat(4_000_000)), "larger than"),
    ];
    for (recipe, cause) in recipes {
        shop.recipe("big", &recipe);
        capped(&shop, "check -r big").fails(2, &[cause]);
    }
    shop.recipe("big", &PLAIN.replace("[matrix]", "patches = 'a.patch'\n[matrix]")).write("patches/big/a.patch", "");
    for file in ["patches/big/a.patch", "recipes/big.toml"] {
        fs::File::options().write(true).open(shop.root.join(file)).unwrap().set_len(8 << 30).unwrap();
        capped(&shop, "check -r big").fails(2, &["larger than 16 MiB"]);
    }
}

#[test]
fn archive_bombs_are_refused_under_a_memory_cap() {
    let shop = Shop::new();
    for (kind, cause) in
        [(tar::EntryType::GNULongName, "header is larger"), (tar::EntryType::Regular, "unpacks to more")]
    {
        // One gzip member of a mebibyte, many times over.
        let gzip = |mut bytes: &mut dyn Read| {
            let mut packed = GzEncoder::new(Vec::new(), Compression::best());
            std::io::copy(&mut bytes, &mut packed).unwrap();
            packed.finish().unwrap()
        };
        let mut header = tar::Header::new_gnu();
        header.set_path("a").unwrap();
        header.set_entry_type(kind);
        header.set_mode(0o644);
        header.set_size(1 << 30);
        header.set_cksum();
        let bomb =
            [gzip(&mut &header.as_bytes()[..]), gzip(&mut std::io::repeat(b'a').take(1 << 20)).repeat(1024)].concat();
        let source = format!("url = 'file://{}/bomb'\nsha256 = '{}'", shop.root, Sha256::of(&bomb));
        shop.write("bomb", bomb).recipe("bomb", &plain_from(&source));
        capped(&shop, "check --fetch").fails(2, &[cause]);
    }
}

#[test]
fn a_damaged_wheel_source_or_environment_in_the_store_is_made_again() {
    let shop = shop_with("adder", ADDER);
    // The damage goes through links into uv's cache, so this test has its own.
    let own_cache = shop.top.join("uv-cache");
    let shop = shop.env("UV_CACHE_DIR", own_cache);
    let first = &shop.build("--recipe adder")[0];
    let damage = "cd \"$SPOKESHAVE_HOME\"; for file in wheels/*/*.whl sources/*/objects/* \
        environments/*/e/lib/python/site-packages/setuptools/__init__.py; do test -f $file; echo 'broken(' > $file; done";
    sh(&shop, &format!("rm -r dist; {damage}"));
    let second = &shop.build("--recipe adder")[0];
    assert_eq!((&second["status"], &second["sha256"]), (&"built".into(), &first["sha256"]));
}
