//! The script that unpacks the SDK's devel tarball on Windows. It needs only Python, so it runs everywhere.

use std::fs;

use camino::Utf8PathBuf;
use tar::EntryType::{self, Link, Regular, Symlink};

use crate::support::{Run, Shop, output, repository};

/// Each entry is a kind, a path, and the contents or the link's target.
fn unpack(shop: &Shop, entries: &[(EntryType, &str, &str)]) -> (Run, Utf8PathBuf) {
    let mut archive = tar::Builder::new(Vec::new());
    for &(kind, path, value) in entries {
        let (contents, target) = if kind == Regular { (value, "") } else { ("", value) };
        // By hand, because the setters refuse `..`.
        let mut header = tar::Header::new_old();
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        header.as_old_mut().linkname[..target.len()].copy_from_slice(target.as_bytes());
        header.set_entry_type(kind);
        header.set_size(contents.len() as u64);
        header.set_cksum();
        archive.append(&header, contents.as_bytes()).unwrap();
    }
    let tarball = "site/rocm_sdk_devel/_devel.tar";
    shop.write(tarball, archive.into_inner().unwrap());
    let script = repository().join("crates/toolchain/src/sdk/unpack_devel.py");
    (Run::of(shop.command("python3").arg(script).arg(tarball)), shop.root.join(tarball))
}

#[test]
fn makes_the_whole_tree_with_no_symlink() {
    let shop = Shop::new();
    shop.write("site/core/bin/hipcc", "hipcc").write("site/core/clang/include/wrapper.h", "wrapper");
    let (run, tarball) = unpack(
        &shop,
        &[
            (Symlink, "devel/llvm", "lib/llvm"),
            (Symlink, "devel/bin/hipcc-alias", "hipcc"),
            (Symlink, "devel/bin/hipcc", "../../core/bin/hipcc"),
            (Symlink, "devel/lib/llvm/clang", "../../../core/clang"),
            (Symlink, "devel/dangling", "nowhere"),
            (Regular, "devel/include/hip.h", "hip"),
            (Link, "devel/include/same.h", "devel/include/hip.h"),
        ],
    );
    run.succeeds();
    let listing = output(shop.command("find").args(["site/devel", "!", "-type", "d", "-printf", "%y %P\\n"]));
    let mut found: Vec<&str> = listing.lines().collect();
    found.sort_unstable();
    assert_eq!(
        found,
        [
            "f bin/hipcc",
            "f bin/hipcc-alias",
            "f include/hip.h",
            "f include/same.h",
            "f lib/llvm/clang/include/wrapper.h",
            "f llvm/clang/include/wrapper.h",
        ]
    );
    assert_eq!(fs::read_to_string(shop.root.join("site/devel/bin/hipcc-alias")).unwrap(), "hipcc");
    assert!(!tarball.exists());
}

#[test]
fn refuses_paths_outside_site_packages() {
    for entry in
        [(Regular, "../outside", "new"), (Symlink, "devel/link", "../../outside"), (Link, "devel/link", "../outside")]
    {
        let shop = Shop::new();
        let (run, tarball) = unpack(shop.write("outside", "old"), &[entry]);
        assert!(run.code == Some(1) && run.stderr.contains("outside site-packages"), "{}", run.stderr);
        assert_eq!(fs::read_to_string(shop.root.join("outside")).unwrap(), "old");
        assert!(tarball.exists() && !shop.root.join("site/devel/link").exists());
    }
}
