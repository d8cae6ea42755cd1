//! One good wheel, broken afterwards in one way at a time.

use std::fs;

use super::{FLAWED, assert_caught, on_wheel, repack, strings};
use crate::support::{Shop, wheel_of};

#[test]
fn verify_catches_each_change() {
    let shop = Shop::new();
    shop.project("flawed").write("flawed/LICENSE", "terms").recipe("flawed", FLAWED);
    let cells = shop.build("--recipe flawed");
    let good = wheel_of(&cells[0]);
    let name = good.file_name().unwrap();
    for command in ["verify", "verify --recipe flawed", "verify --python python3"] {
        on_wheel(&shop, command, good).succeeds();
    }
    on_wheel(&shop, "verify", &repack(&shop, good, name, "")).succeeds();

    let retagged = |from: &str, to: &str| (name.replace(from, to), format!("edit('WHEEL', b'{from}', b'{to}')"));
    let changed = |change: &str| (name.to_owned(), change.to_owned());
    let token = "edit('METADATA', b'Name', b'Summary: ghp_' + b'x' * 36 + b'\\nName')";
    let cases = [
        (changed("extras[info + '/WHEEL'] = b'\\1\\0\\10\\0' + bytes(8)"), "zip", "ZIP64 field"),
        (changed("afterwards[info + '/top_level.txt'] = b'other!\\n'"), "record", "differs from its entry"),
        (changed("afterwards['added.pth'] = b''"), "record", "`added.pth` is not in RECORD"),
        ((name.replace("rev.1", "rev.2"), String::new()), "metadata", "but METADATA says flawed 1.0+rev.1"),
        (changed("edit('WHEEL', b'manylinux_2_26', b'linux')"), "metadata", "but WHEEL has"),
        (retagged("manylinux_2_26", "manylinux_2_17"), "platform", "needs GLIBC_2.25"),
        (retagged("manylinux_2_26_x86_64", "any"), "platform", "tagged `any`"),
        (
            changed("files['LICENSE'] = files[info + '/licenses/COPYING'] = files.pop(info + '/licenses/LICENSE')"),
            "licences",
            "\"LICENSE\"",
        ),
        (changed("edit('.so', b'/var/tmp/spokeshave', b'/home/alice/project')"), "leaks", "`/home/alice`"),
        (changed(token), "leaks", "a GitHub token"),
    ];
    for ((name, change), check, phrase) in cases {
        assert_caught(&on_wheel(&shop, "verify --json", &repack(&shop, good, &name, &change)), check, phrase);
    }
    for (change, check, phrase) in [
        ("del files[info + '/sboms/spokeshave.cdx.json']", "sbom", "no CycloneDX document"),
        ("edit('WHEEL', b'Wheel-Version: 1.0', b'Wheel-Version: 9.0')", "install", "could not install"),
    ] {
        assert_caught(
            &on_wheel(&shop, "verify --json --recipe flawed", &repack(&shop, good, name, change)),
            check,
            phrase,
        );
    }

    fs::copy(repack(&shop, good, name, ""), good).unwrap();
    assert_caught(&on_wheel(&shop, "verify --json", good), "provenance", "but this file is");
}

#[test]
fn inspect_describes_a_wheel_and_refuses_a_bomb_or_a_cut_module() {
    let shop = Shop::new();
    let cells = shop.project("flawed").recipe("flawed", FLAWED).build("--recipe flawed");
    let good = wheel_of(&cells[0]);
    let name = good.file_name().unwrap();
    let hidden = repack(
        &shop,
        good,
        name,
        "files['data.txt'] = files.pop(next(name for name in files if name.endswith('.so')))",
    );
    let found = on_wheel(&shop, "inspect --json --gpu GFX1201", &hidden).succeeds().json();
    let module = &found["modules"][0];
    assert_eq!([&module["path"], &module["glibc"], &found["gpu"]["runs"]], ["data.txt", "2.25", "no-gpu-code"]);
    assert_eq!((strings(&module["needed"]), &found["record"]["cell"]), (vec!["libc.so.6"], &cells[0]["id"]));

    let cut = repack(
        &shop,
        good,
        name,
        "files.update({name: data[:3000] for name, data in files.items() if name.endswith('.so')})",
    );
    on_wheel(&shop, "inspect", &cut).fails(1, &["cannot read the module `flawed."]);
    let bomb = repack(&shop, good, name, "afterwards['zeros'] = bytes(300 << 20)");
    on_wheel(&shop, "inspect", &bomb).fails(1, &["over the limit of 200 times its size"]);
}
