//! A wheel that fails the gate never reaches `dist/`.

use super::{FLAWED, with_status};
use crate::{
    everyday::fixtures::names_in,
    support::{Run, Shop, provenance_of, wheel_of},
};

fn build(shop: &Shop, more: &str) -> Run {
    shop.project("flawed").recipe("flawed", &format!("{FLAWED}{more}")).run("build --json --recipe flawed")
}

#[track_caller]
fn assert_refused(shop: &Shop, more: &str, phrases: &[&str]) -> Run {
    let run = build(shop, more);
    run.fails(1, phrases);
    assert_eq!(names_in(&shop.root.join("dist")), [""; 0]);
    run
}

#[test]
fn provenance_lists_each_check_as_passed_or_not_run() {
    let shop = Shop::new();
    shop.write("flawed/COPYING.txt", "terms").write("flawed/NOTICE", "notice");
    let cells = build(&shop, "").cells();
    let checks = &provenance_of(&cells[0])["predicate"]["buildDefinition"]["internalParameters"]["checks"];
    let (passed, not_run) = (with_status(checks, "passed"), with_status(checks, "not-run"));
    assert_eq!(
        Vec::from_iter(passed.keys()),
        [
            "imports",
            "install",
            "leaks",
            "libraries",
            "licences",
            "members",
            "metadata",
            "platform",
            "python-abi",
            "record",
            "requirements",
            "sbom",
            "secrets",
            "stack",
            "zip"
        ]
    );
    assert_eq!(passed["licences"], "ships COPYING.txt, NOTICE");
    assert_eq!(Vec::from_iter(not_run.keys()), ["gpu-targets", "gpu-test", "library-versions", "torch-symbols"]);
    assert!(wheel_of(&cells[0]).as_str().ends_with("-manylinux_2_26_x86_64.whl"), "{}", wheel_of(&cells[0]));
}

#[test]
fn a_missing_member_and_an_outside_library_are_both_reported() {
    let more = "build.env.FLAW = 'outside-library'\nverify.members = 'flawed/_kernels.*'";
    assert_refused(
        &Shop::new(),
        more,
        &["members: no member matches `flawed/_kernels.*`", "needs `libprivate.so`", "verify.libraries"],
    );
}

#[test]
fn a_module_that_does_not_import_is_refused_and_kept_for_a_look() {
    let shop = Shop::new();
    assert_refused(
        &shop,
        "build.env.FLAW = 'undefined-symbol'",
        &["imports: `import flawed`", "undefined symbol: nowhere"],
    );
    assert!(names_in(&shop.home.join("logs/flawed")).iter().any(|name| name.ends_with(".whl")));
}

#[test]
fn a_missing_licence_is_a_warning_unless_the_recipe_names_one() {
    let shop = Shop::new();
    shop.project("flawed").recipe("flawed", &FLAWED.replace("\"1.0\"", "\"1.0\", license = 'MIT'"));
    shop.run("build --recipe flawed").fails(1, &["the recipe says MIT, but there is no licence file"]);
    assert!(build(&shop, "").succeeds().stderr.contains("there is no licence file"));
}

#[test]
fn this_machines_home_and_credentials_are_refused_and_never_shown() {
    let home = spokeshave_host::Host::capture().unwrap().env.get("HOME").unwrap().to_owned();
    let shop = Shop::new().env("UPLOAD_TOKEN", "not-a-real-secret");
    // The recipe does not hold the token as it is, so only the wheel does.
    let more =
        format!("build.env.NOTE = '{home}/notes not-a-real-secret'").replace("real", "re\\u0061l").replace('\'', "\"");
    let run = assert_refused(&shop, &more, &["this machine's home folder", "a credential from `UPLOAD_TOKEN`"]);
    assert!(!run.stderr.contains("not-a-real-secret") && !run.stdout.contains("not-a-real-secret"));

    // What upstream itself wrote is no leak.
    shop.write("flawed/README", format!("For example, {home}/notes"));
    build(&shop, &format!("build.env.NOTE = '{home}/notes'")).succeeds();
}

#[test]
fn a_home_folder_that_is_part_of_the_build_path_is_no_leak() {
    for home in ["/tmp", "/var/tmp"] {
        let python = crate::everyday::fixtures::real_python();
        let path = format!("{}:{}:/usr/bin:/bin", *crate::support::UV_FOLDER, python.parent().unwrap());
        build(&Shop::new().env("HOME", home).env("PATH", path), "").succeeds();
    }
}

#[test]
fn a_shipped_library_that_the_loader_cannot_find_is_a_warning() {
    let shop = Shop::new();
    shop.project("flawed")
        .recipe("flawed", &(FLAWED.replace("verify.imports", "#") + "build.env.FLAW = 'unreachable-library'"));
    let run = shop.run("build --recipe flawed");
    assert!(run.succeeds().stderr.contains("needs `libprivate.so`, which is shipped but on none of its run paths"));
}

#[test]
fn a_build_that_reaches_into_the_store_to_edit_a_package_is_refused() {
    let shop = Shop::new();
    let shop = {
        let cache = shop.top.join("uv-cache");
        shop.env("UV_CACHE_DIR", cache).env("SPOKESHAVE_SANDBOX", "none")
    };
    let stored = format!("glob.glob('{}/environments/*/e/lib/python/*/distutils-precedence.pth')[0]", shop.home);
    let step = |code: &str| format!("build.steps = [['python', '-c', \"import glob; {code}\"]]");
    let edit = step(&format!("open({stored}, 'a').write('# edited')"));
    assert_refused(&shop, &edit, &["the build edited", "distutils-precedence.pth"]);
    build(&shop, &step(&format!("assert 'edited' not in open({stored}).read()"))).succeeds();
}
