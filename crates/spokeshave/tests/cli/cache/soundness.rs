//! Changes that no dependency list shows. Each has a folder of its own in one project, which is built before and after.

use super::{SCRIPTED, assert_uncached_is_alike, misses, scripted};
use crate::support::{Shop, member, wheel_of};

struct Case {
    name: &'static str,
    /// The start of `k.c`. It must define `V`.
    source: &'static str,
    flags: &'static str,
    /// Shell commands that run ahead of the compile: always, and then only in the second build.
    before: &'static str,
    change: &'static str,
    /// Why the second build compiles it.
    reason: &'static str,
}

const fn case(name: &'static str, [source, flags, before, change, reason]: [&'static str; 5]) -> Case {
    Case { name, source, flags, before, change, reason }
}

const ASKING: &str = "#if __has_include(<c.h>)\n#define V 2\n#else\n#define V 1\n#endif";

/// In the commands, `v N FILE` writes a header that defines `V` as `N`.
const CASES: &[Case] = &[
    case("earlier", ["#include <c.h>", "-Ia -Ib", "v 1 b/c.h", "v 2 a/c.h", "`earlier/a/c.h` is new"]),
    case("beside", ["#include <x.h>", "-Ia -Ib", "v 1 b/c.h; put '#include \"c.h\"' a/x.h", "v 2 a/c.h", "is new"]),
    case("upwards", ["#include <../c.h>", "-Ia/x -Ib/x", "v 1 b/c.h; mkdir -p a/x b/x", "v 2 a/c.h", "is new"]),
    case(
        "next",
        ["#include <c.h>", "-Ia -Ib -Ic", "put '#include_next <c.h>' a/c.h; v 1 c/c.h", "v 2 b/c.h", "is new"],
    ),
    case("computed", ["#define S(x) #x\n#include S(s/c.h)", "-Ia -Ib", "v 1 b/s/c.h", "v 2 a/s/c.h", "is new"]),
    case("forced", ["", "-Ib -include c.h", "v 1 b/c.h", "v 2 c.h", "changed"]),
    case(
        "system",
        ["#include <iso646.h>\n#ifndef V\n#define V 1\n#endif", "-isystem a", "", "v 2 a/iso646.h", "changed"],
    ),
    case("listed", ["#include <c.h>", "", "export CPATH=a:b; v 1 b/c.h", "v 2 a/c.h", "is new"]),
    case("sysroot", [ASKING, "--sysroot=a", "", "v 2 a/usr/include/c.h", "is new"]),
    case("asked", [ASKING, "-Ia", "", "v 2 a/c.h", "the unread header `asked/a/c.h` is new"]),
    case("gone", [ASKING, "-Ia", "v 2 a/c.h", "rm a/c.h", "is gone"]),
    case(
        "wrapped",
        [
            "#define ASK(x) __has_include(x)\n#if ASK(H)\n#define V 2\n#else\n#define V 1\n#endif",
            "'-DH=<c.h>'  -I.",
            "",
            "v 2 c.h",
            "is new",
        ],
    ),
    case(
        "copy",
        [
            "#include \"a/c.h\"\n#include \"b/c.h\"",
            "",
            "put $'#pragma once\\n#undef V\\n#define V 1' a/c.h; cp -a a b",
            "sed -i s/1/2/ b/c.h",
            "is new",
        ],
    ),
    case(
        "computed-copy",
        [
            "#include \"a.h\"\n#include H\n#ifndef V\n#define V 1\n#endif",
            "'-DH=\"b.h\"'",
            "put '#pragma once' a.h; cp -a a.h b.h",
            "v 2 b.h",
            "is new",
        ],
    ),
    case(
        "pasted-copy",
        [
            "#include \"a.h\"\n#define S(x) #x\n#define H(x) S(s/x##y.h)\n#include H(b)\n#ifndef V\n#define V 1\n#endif",
            "",
            "put '#pragma once' a.h; mkdir s; cp -a a.h s/by.h",
            "v 2 s/by.h",
            "",
        ],
    ),
    case(
        "pasted-link",
        [
            "#define H(x) <x##y.h>\n#include H(b)",
            "-isystem $PWD/long-name",
            "v 1 1.h; v 2 2.h; mkdir long-name; ln -s ../1.h long-name/by.h",
            "ln -sf ../2.h long-name/by.h",
            "",
        ],
    ),
    case(
        "copy-times",
        [
            "#include \"a.h\"\n#include \"b.h\"",
            "",
            "put $'#pragma once\\n#ifdef V\\n#undef V\\n#define V 2\\n#else\\n#define V 1\\n#endif' a.h; cp -p a.h b.h",
            "touch -d 2001-01-01 b.h",
            "",
        ],
    ),
    case(
        "apostrophe",
        [
            "#if 0\nDon't use a/*.h\n#endif\n#if __has_include(<c.h>)\n#define V 2\n#else\n#define V 1\n#endif",
            "-I.",
            "",
            "v 2 c.h",
            "is new",
        ],
    ),
    case(
        "system-link",
        [
            "#include H",
            "'-DH=<c.h>' -isystem $PWD/long-name",
            "v 1 1.h; v 2 2.h; mkdir long-name; ln -s ../1.h long-name/c.h",
            "ln -sf ../2.h long-name/c.h",
            "",
        ],
    ),
    case("twice", ["#include <c.h>", "-Ia -Ib -isystem c", "v 1 b/c.h; v 2 c/c.h; ln -s c a", "rm a; cp -a c a", ""]),
    case("link", ["#include <c.h>", "-Il", "v 1 a/c.h; v 2 b/c.h; ln -s a l", "ln -sfn b l", "`link/l/c.h` changed"]),
    case("response", ["", "@outer", "put @inner outer; put -DV=1 inner", "put -DV=2 inner", "its flags changed"]),
    case("variable", ["#define V __DATE__[9]", "", "", "export SOURCE_DATE_EPOCH=0", "`SOURCE_DATE_EPOCH` changed"]),
    case(
        "assembler",
        [
            "#define V 1",
            "",
            "put 'exec /usr/bin/as \"$@\"' a/as; chmod +x a/as; sed -i '1i#!/bin/sh' a/as; PATH=$PWD/a:$PATH",
            "sed -i 's/as /as --defsym x=1 /' a/as",
            "the project brings its own `as`",
        ],
    ),
    case(
        "incbin",
        [
            "#define V 1\nasm(\".data\\n.inc\" \"bin \\\"t\\\"\\n.text\");",
            "",
            "put 1 t",
            "put 2 t",
            "not cached: its inline assembly reads `t`",
        ],
    ),
    case(
        "include",
        ["#define V 1\nasm(\".include \\\"t\\\"\");", "", "put x=1 t", "put x=2 t", "inline assembly reads `t`"],
    ),
    case(
        "precompiled",
        [
            "#include \"c.h\"",
            "",
            "v 1 c.h",
            "v 2 d.h; gcc d.h -o c.h.gch",
            "not cached: `precompiled/c.h.gch` is a precompiled header",
        ],
    ),
];

const HELPERS: &str =
    "put() { mkdir -p \"$(dirname \"$2\")\"; printf '%s\\n' \"$1\" > \"$2\"; }\nv() { put \"#define V $1\" \"$2\"; }\n";

fn script(is_changed: bool) -> String {
    let step = |case: &Case| {
        let (Case { name, flags, before, .. }, change) = (case, if is_changed { case.change } else { "" });
        format!("(cd {name}\n{before}\n{change}\ngcc {flags} -c k.c; cp k.o ../out/{name}.object)\n")
    };
    format!("{HELPERS}gcc -c same.c\n{}", CASES.iter().map(step).collect::<String>())
}

#[test]
fn every_change_reaches_the_wheel_and_none_reaches_another_file() {
    let shop = scripted(Shop::new(), SCRIPTED, &script(false));
    shop.write("scripted/same.c", "#include <stdio.h>\n");
    for Case { name, source, .. } in CASES {
        shop.write(&format!("scripted/{name}/k.c"), format!("{source}\nint f(void) {{ return V; }}\n"));
    }
    let objects =
        |cell| CASES.iter().map(|case| member(wheel_of(cell), &format!("/{}.object", case.name))).collect::<Vec<_>>();
    let first = shop.build("--recipe scripted");
    let before = objects(&first[0]);

    let again = shop.write("scripted/unrelated.h", "").build("--recipe scripted");
    assert_eq!(misses(&again[0]).iter().map(|miss| &miss[..7]).collect::<Vec<_>>(), ["assembl", "incbin/", "include"]);

    let changed = shop.write("scripted/build.sh", script(true)).build("--recipe scripted");
    let missed = misses(&changed[0]);
    for ((case, before), after) in CASES.iter().zip(before).zip(objects(&changed[0])) {
        let is_explained =
            |miss: &String| miss.starts_with(&format!("{}/k.c: ", case.name)) && miss.ends_with(case.reason);
        assert!(before != after && missed.iter().any(is_explained), "{}: {missed:#?}", case.name);
    }
    assert_eq!(missed.len(), CASES.len());
    assert_uncached_is_alike(&shop, "--recipe scripted", &changed);
}

#[test]
fn one_source_in_two_folders_has_two_objects() {
    let script = "for n in 1 2; do (mkdir $n; cd $n; echo \"int v = $n;\" > c.h; gcc -I. -c ../k.c; cp k.o ../out/$n.object); done";
    let shop = scripted(Shop::new(), SCRIPTED, script);
    let cells = shop.write("scripted/k.c", "#include <c.h>\n").build("--recipe scripted");
    assert_ne!(member(wheel_of(&cells[0]), "1.object"), member(wheel_of(&cells[0]), "2.object"));
    let again = shop.write("scripted/unrelated.h", "").build("--recipe scripted");
    assert_eq!(again[0]["compiles"], serde_json::json!({ "run": 0, "cached": 2 }));
    assert_uncached_is_alike(&shop, "--recipe scripted", &again);
}
