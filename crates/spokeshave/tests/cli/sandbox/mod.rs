//! The same bytes with and without a sandbox, and what a sandbox keeps out.

mod markers;
mod view;

use std::{fs, net::TcpListener, process::Command};

use crate::{
    everyday::fixtures::{PLAIN, shop_with},
    same_bytes::{Pair, sandbox_of},
    support::{Shop, member, output, wheel_of},
};

pub(crate) const EACH: [&str; 3] = ["bubblewrap", "unshare", "landlock"];
/// Starts a program as a user who is not root and has no capability, but owns the test's files.
const NOT_ROOT: &[&str] = &["bwrap", "--dev-bind", "/", "/", "--unshare-user", "--uid", "1000", "--gid", "1000"];
/// As in a container, that user cannot make a user namespace either.
const NOT_ROOT_WITHOUT_NAMESPACES: &[&str] =
    &["bwrap", "--dev-bind", "/", "/", "--unshare-user", "--uid", "1000", "--gid", "1000", "--disable-userns"];

const AWKWARD: &str = r#"
package = { name = "awkward", version = "1.0" }
source.path = "awkward"
matrix.python = "PYTHON"
"#;

#[test]
#[ignore = "suite: sandbox"]
fn the_first_recipe() {
    Pair::new(|_| ())
        .with_own_downloads()
        .build_alike(&format!("--recipe sage1-rocm --locked --python {}", *crate::support::PYTHON));
}

#[test]
#[ignore = "suite: sandbox"]
fn a_project_that_leaks_all_it_can() {
    let pair = Pair::new(|shop| {
        shop.project("awkward").recipe("awkward", AWKWARD);
    });
    let cells = pair.build_alike("--recipe awkward");
    for sandbox in ["unshare", "landlock"] {
        let again = pair.usual.build(&format!("--recipe awkward --no-cache --sandbox {sandbox} --jobs 1"));
        assert_eq!((&again[0]["sha256"], sandbox_of(&again[0])), (&cells[0]["sha256"], sandbox.into()));
    }

    let module = pair.usual.top.join("module.so");
    fs::write(&module, member(wheel_of(&cells[0]), ".so")).unwrap();
    let dynamic = output(Command::new("readelf").args(["--dynamic", module.as_str()]));
    assert!(dynamic.contains("(INIT)") && !dynamic.contains("PATH)"), "{dynamic}");
}

#[test]
#[ignore = "suite: sandbox"]
fn a_sandboxed_build_has_no_network() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let connect =
        format!("import socket; socket.create_connection(('127.0.0.1', {}))", server.local_addr().unwrap().port());
    let shop = Shop::new();
    shop.project("awkward").recipe("awkward", &format!("{AWKWARD}build.steps = [['python', '-c', \"{connect}\"]]"));
    for sandbox in EACH {
        shop.run(&format!("build --recipe awkward --sandbox {sandbox}")).fails(1, &["step `python` failed", "Errno"]);
    }
    assert_eq!(shop.build("--recipe awkward --sandbox none")[0]["status"], "built");
}

fn sdist_builds_alike(name: &str, version: &str, sha256: &str) {
    let recipe = format!(
        r#"
        package = {{ name = "{name}", version = "{version}" }}
        source = {{ pypi = "{name}=={version}", sha256 = "{sha256}" }}
        matrix.python = "PYTHON"
        "#
    );
    let pair = Pair::new(|shop| {
        shop.recipe(name, &recipe);
    });
    let cells = pair.with_own_downloads().build_alike(&format!("--recipe {name}"));
    // Several of these fall back to pure Python when their compile fails.
    assert!(cells[0]["compiles"]["run"].as_u64().unwrap() > 0 && !wheel_of(&cells[0]).as_str().ends_with("any.whl"));
}

#[test]
#[ignore = "suite: sandbox"]
fn c_markupsafe() {
    sdist_builds_alike("markupsafe", "3.0.4", "2e9ad7dd851bf45fab9f75cbff4cb493fee9979e8d8c7c9c3ee119022518edd6");
}

#[test]
#[ignore = "suite: sandbox"]
fn c_with_abi3_psutil() {
    sdist_builds_alike("psutil", "7.2.2", "0746f5f8d406af344fd547f1c8daa5f5c33dbc293bb8d6a16d80b4bb88f59372");
}

#[test]
#[ignore = "suite: sandbox"]
fn c_wrapt() {
    sdist_builds_alike("wrapt", "2.5.2", "551cb49e88b3722faad780303833bc4fa70685fb1773270fb98b40d39d9fddbf");
}

#[test]
#[ignore = "suite: sandbox"]
fn cpp_ujson() {
    sdist_builds_alike("ujson", "6.1.0", "aef7ea4cd9e2e9f8a35c4538a9780d58c80d76c5da66a8dad269b4cc6d930c29");
}

#[test]
#[ignore = "suite: sandbox"]
fn cython_frozenlist() {
    sdist_builds_alike("frozenlist", "1.8.0", "3ede829ed8d842f6cd48fc7081d7a41001a56f1f38603f9d49bf3020d59a31ad");
}

#[test]
#[ignore = "suite: sandbox"]
fn c_lru_dict() {
    sdist_builds_alike("lru-dict", "1.4.1", "cc518ff2d38cc7a8ab56f9a6ae557f91e2e1524b57ed8e598e97f45a2bd708fc");
}

#[test]
#[ignore = "suite: sandbox"]
fn two_cells_never_write_other_bytes_under_one_name() {
    let step = "[[override]]\nwhen.python = '3.12'\nsteps = [['python', '-c', 'open(\"more.txt\", \"w\")']]";
    let shop = shop_with("plain", &(PLAIN.replace("\"PYTHON\"", "'3.11', '3.12'") + step))
        .env("UV_PYTHON_DOWNLOADS", "automatic");
    shop.run("build --recipe plain").fails(2, &["`linux-cp311` and `linux-cp312` both make"]);
}
