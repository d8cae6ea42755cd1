use std::fs;

use camino::Utf8Path;
use spokeshave_host::files;

use super::{outcome, stranger_with};
use crate::{
    everyday::{
        fixtures::{PLAIN, names_in, read, shop_with},
        server::Server,
    },
    gate::{repack, with_status},
    hip::{GAFIME, with_sdk},
    support::{Shop, lab, provenance_of, wheel_of},
};

const MARKUPSAFE: &str = r#"
package = { name = "markupsafe", version = "3.0.4" }
source = { pypi = "markupsafe==3.0.4", sha256 = "2e9ad7dd851bf45fab9f75cbff4cb493fee9979e8d8c7c9c3ee119022518edd6" }
matrix.python = "PYTHON"
verify.imports = "markupsafe._speedups"
"#;

#[test]
fn a_c_package_is_identical_from_its_two_files_at_an_address() {
    let publisher = Shop::new();
    let cells = publisher.recipe("markupsafe", MARKUPSAFE).build("--recipe markupsafe");
    let (stranger, name) = stranger_with(&cells[0]);
    let server = Server::start();
    for file in names_in(&stranger.root) {
        server.serve(&format!("/{file}"), fs::read(stranger.root.join(&file)).unwrap());
        fs::remove_file(stranger.root.join(file)).unwrap();
    }
    let stranger = stranger.env("NO_PROXY", "127.0.0.1");
    let run =
        stranger.run(&format!("reproduce --json http://{}/{}#sha256=0", server.address, name.replace('+', "%2B")));
    assert_eq!(outcome(&run), "0 identical");
    let before_the_build = run.stderr.split("running the build").next().unwrap();
    assert!(before_the_build.contains("about to run the build code of pkg:pypi/markupsafe@3.0.4 at 2e9ad7dd"));
    assert!(run.stderr.contains("compiled src/markupsafe/_speedups.c"), "{}", run.stderr);
    assert_eq!(names_in(&stranger.root), [""; 0]);
    stranger.run(&format!("reproduce http://{}/other.whl", server.address)).fails(2, &["other.whl.provenance.json"]);
}

#[test]
fn another_container_is_equivalent_and_another_member_is_different() {
    let shop = shop_with("plain", PLAIN);
    let cells = shop.build("--recipe plain");
    let (wheel, name) = (wheel_of(&cells[0]), wheel_of(&cells[0]).file_name().unwrap());
    let statement = read(&shop, &format!("dist/{name}.provenance.json"));
    // As a publisher would who changed the wheel and then made the statement fit.
    let verdict = |change: &str| {
        let changed = repack(&shop, wheel, name, change);
        let fitted =
            statement.replace(cells[0]["sha256"].as_str().unwrap(), &files::digest_file(&changed).unwrap().to_string());
        fs::write(format!("{changed}.provenance.json"), fitted).unwrap();
        outcome(&shop.run(&format!("reproduce --json {changed}")))
    };
    assert_eq!(verdict(""), "0 equivalent permissions timestamp");
    assert_eq!(verdict("files['plain/extra.pth'] = b''"), "1 different permissions removed timestamp");

    let (stranger, name) = stranger_with(&cells[0]);
    stranger.run(&format!("reproduce {name}")).fails(3, &["the local folder `plain`", "--vendor"]);
    stranger
        .project("plain")
        .write("plain/words.txt", "other")
        .run(&format!("reproduce {name}"))
        .fails(2, &["tree digest"]);
}

#[test]
fn a_second_build_is_recorded_and_catches_a_clock() {
    let shop = shop_with("plain", PLAIN);
    shop.build("--recipe plain");
    let cells = shop.build("--recipe plain --check-reproducible");
    let checks = &provenance_of(&cells[0])["predicate"]["buildDefinition"]["internalParameters"]["checks"];
    assert!(with_status(checks, "passed")["reproducible"].contains("gave the same bytes"));

    let clock = "steps = [['python', '-c', 'import time; open(\"built.txt\", \"w\").write(time.ctime())']]";
    shop.recipe("plain", &format!("{PLAIN}{clock}"));
    shop.run("build --recipe plain --check-reproducible --out other").fails(1, &["plain/built.txt: timestamp"]);
    assert_eq!(names_in(&shop.root.join("other")), [""; 0]);
}

mod sandbox {
    use super::*;

    /// These files were published by the first release, and are never to be made again.
    #[test]
    #[ignore = "suite: sandbox"]
    fn provenance_of_format_1_still_gives_the_same_container() {
        let kept = Utf8Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-1");
        let shop = Shop::new().env("UV_PYTHON_DOWNLOADS", "automatic");
        files::copy_tree(kept, &shop.root).unwrap();
        let run = shop.run("reproduce --json --any-toolchain sageattention-1.0.6+rev.1-py3-none-any.whl");
        assert_eq!(outcome(&run), "0 identical");
        assert_eq!(run.json()["rebuilt"]["sha256"], "6c366bfcd6b548c983e4ab9f71014d7b99e65c960f7100fdbb682c7ec7dc4f6a");
    }
}

mod hip {
    use super::*;

    #[test]
    #[ignore = "suite: hip"]
    fn gafime_is_identical_with_the_sdk_in_another_place() {
        let publisher = with_sdk(Shop::new());
        let cells = publisher.recipe("gafime", GAFIME).build("--recipe gafime --python 3.12 --gfx gfx1151");
        let (stranger, name) = stranger_with(&cells[0]);
        let moved = stranger.top.join("moved-sdk");
        let stranger = with_sdk(stranger).env("ROCM_PATH", moved.as_str());
        let run = stranger.run(&format!("reproduce {name}"));
        assert!(!run.fails(3, &["ROCM_PATH"]).stderr.contains("running the build"));

        files::copy_tree(lab("hip").join("rocm"), &moved).unwrap();
        assert_eq!(outcome(&stranger.run(&format!("reproduce --json {name}"))), "0 identical");
    }
}
