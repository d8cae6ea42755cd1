//! auditwheel as a step of `[wheel]`.

use crate::{
    everyday::fixtures::text_in,
    same_bytes::Pair,
    support::{output, wheel_of},
};

const BUNDLER: &str = r#"
package = { name = "bundler", version = "1.0" }
source.path = "bundler"
matrix.python = "PYTHON"
verify.imports = "bundler"
[build]
requires = ["setuptools", "auditwheel==6.8.2", "patchelf"]
"#;

/// As the manual has it.
const REPAIR: &str = r#"
[wheel]
steps = [["auditwheel", "repair", "--ldpaths", "{src}/libraries", "--wheel-dir", "{wheel-out}", "{wheel}"]]
"#;

#[test]
#[ignore = "suite: wheels"]
fn a_bundled_library_gives_the_same_bytes_twice_and_imports_where_it_is_absent() {
    let pair = Pair::new(|shop| {
        shop.project("bundler").recipe("bundler", &format!("{BUNDLER}{REPAIR}"));
    });
    let (shop, cell) = (&pair.usual, &pair.build_alike("--recipe bundler")[0]);
    assert!(text_in(cell, "/RECORD").contains("bundler.libs/libanswer-"));
    output(
        shop.command("uv").args(["pip", "install", "--python", "python3", "--target", "../site"]).arg(wheel_of(cell)),
    );
    let import = "import bundler; print(bundler.answer)";
    assert_eq!(output(shop.command("python3").current_dir(shop.top.join("site")).args(["-c", import])), "42");

    shop.recipe("bundler", BUNDLER).run("build --recipe bundler").fails(1, &["libanswer.so.1"]);
}
