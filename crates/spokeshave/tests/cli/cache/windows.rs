//! The cache under Wine. `cl.exe` is a stand-in, in front of a real clang-cl.

use std::{process::Stdio, thread, time::Duration};

use super::{SCRIPTED, misses};
use crate::{
    support::{Shop, member, wheel_of},
    windows::{Wine, to_windows},
};

const SCRIPT: &str = r#"
import os, subprocess, time
def cl(name, *flags):
    said = subprocess.check_output(["cl", "/nologo", "/c", "/Ifirst", "/Isecond", *flags, f"{name}.c", f"/Foout\\{name}.object"])
    assert (b"including file" in said) == ("/showIncludes" in flags), said
cl("a")
cl("b", "/showIncludes")
if not os.path.exists(os.environ["REACHED"]):
    open(os.environ["REACHED"], "w").close()
    time.sleep(600)
cl("c", "/Zi")
"#;

#[test]
#[ignore = "suite: windows"]
fn a_killed_build_goes_on_from_cls_objects_and_notices_a_new_header() {
    let wine = Wine::new(Shop::new());
    let (shop, reached) = (&wine.shop, wine.shop.top.join("reached"));
    let recipe = SCRIPTED.replace("\"PYTHON\"", "'3.12'") + &format!("env.REACHED = '{}'", to_windows(&reached));
    shop.project("scripted").recipe("scripted", &recipe).write("scripted/build.py", SCRIPT);
    for (file, text) in
        [("a.c", "#include <A.h>"), ("b.c", "#include <stddef.h>"), ("c.c", ""), ("second/a.h", "int old;")]
    {
        shop.write(&format!("scripted/{file}"), text);
    }
    let mut build = wine.program("build --recipe scripted").stderr(Stdio::null()).spawn().unwrap();
    while !reached.exists() {
        assert_eq!(build.try_wait().unwrap(), None, "the build ended by itself");
        thread::sleep(Duration::from_millis(100));
    }
    build.kill().unwrap();
    build.wait().unwrap();

    let refused = "c.c: not cached: `/Zi` reads or writes more than can be listed";
    let resumed = wine.build("--recipe scripted").remove(0);
    assert_eq!((misses(&resumed), &resumed["compiles"]["cached"]), (vec![refused.to_owned()], &2.into()));

    shop.write("scripted/first/a.h", "int hiding;");
    let changed = wine.build("--recipe scripted").remove(0);
    assert_eq!(misses(&changed), ["a.c: `first/a.h` is new", refused]);
    assert!(String::from_utf8_lossy(&member(wheel_of(&changed), "a.object")).contains("hiding"));
}
