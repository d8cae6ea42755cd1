use super::*;

/// The problems of a workspace with one crate, whose files are given below `src`.
fn check(name: &str, files: &[(&str, &str)]) -> Vec<String> {
    let top = tempfile::tempdir().unwrap();
    let top = Utf8Path::from_path(top.path()).unwrap();
    for (path, text) in [("../Cargo.toml", "")].iter().chain(files) {
        let path = top.join("crates").join(name).join("src").join(path);
        fs_err::create_dir_all(path.parent().unwrap()).unwrap();
        fs_err::write(path, text).unwrap();
    }
    let short = |problem: String| problem.replace('\\', "/").replace(&format!("crates/{name}/src/"), "");
    problems(top).unwrap().into_iter().map(short).collect()
}

#[test]
fn a_cycle_through_a_reexport_or_a_glob_names_each_import() {
    let root = "mod a; mod b; pub use a::A as Renamed; pub use b::*;";
    let files =
        [("lib.rs", root), ("a.rs", "use crate::B; pub struct A;"), ("b.rs", "\npub struct B(crate::Renamed);")];
    let expected =
        "import cycle a -> b -> a:\n  a.rs:1 uses `crate::B` of b.rs\n  b.rs:2 uses `crate::Renamed` of a.rs";
    assert_eq!(check("host", &files), [expected]);
}

#[test]
fn a_folder_is_one_node_to_its_siblings() {
    let files = [
        ("lib.rs", "mod a; mod b;"),
        ("a/mod.rs", "mod x; mod y; pub use y::Y;"),
        ("a/x.rs", "use super::super::b::B;"),
        ("a/y.rs", "pub struct Y;"),
        ("b.rs", "use crate::a; pub struct B(a::Y);"),
    ];
    let expected =
        "import cycle a -> b -> a:\n  a/x.rs:1 uses `super::super::b::B` of b.rs\n  b.rs:1 uses `a::Y` of a/y.rs";
    assert_eq!(check("host", &files), [expected]);
}

#[test]
fn a_path_inside_a_macro_call_is_an_import() {
    let files = [
        ("lib.rs", "mod a; mod b;"),
        ("a.rs", "pub fn f() { println!(\"{:?}\", [1, crate::b::g()]); }"),
        ("b.rs", "pub fn g() { use crate::a::f; }"),
    ];
    let expected =
        "import cycle a -> b -> a:\n  a.rs:1 uses `crate::b::g` of b.rs\n  b.rs:1 uses `crate::a::f` of a.rs";
    assert_eq!(check("host", &files), [expected]);
}

#[test]
fn a_parent_and_its_child_may_not_use_each_other() {
    let with =
        |parent| check("host", &[("lib.rs", "mod a;"), ("a/mod.rs", parent), ("a/x.rs", "pub struct X(super::A);")]);
    assert_eq!(with("mod x; pub use x::X; struct A;"), [""; 0]);
    let expected =
        "import cycle self -> x -> self:\n  a/mod.rs:1 uses `X` of a/x.rs\n  a/x.rs:1 uses `super::A` of a/mod.rs";
    assert_eq!(with("mod x; pub use x::X; struct A(Box<X>);"), [expected]);
}

#[test]
fn tests_may_import_anything() {
    let files = [
        ("lib.rs", "mod a; mod b; pub use a::a; pub use std::fs::File;"),
        ("a.rs", "pub fn a(_: crate::File) { crate::b::g() }"),
        ("b.rs", "pub fn g() { let a = 1; a; } #[cfg(test)] mod tests { use crate::a; }"),
    ];
    assert_eq!(check("host", &files), [""; 0]);
}

#[test]
fn the_folders_of_build_keep_their_order() {
    let files = [
        ("lib.rs", "mod session; mod store; mod run; mod loose;"),
        ("session/mod.rs", "pub struct Session;"),
        ("store/mod.rs", "use crate::{session::Session, run::Run};"),
        ("run/mod.rs", "pub struct Run;"),
        ("loose.rs", ""),
        ("data/errors.toml", ""),
    ];
    let expected = [
        "`store` may not import `run`, which comes later:\n  store/mod.rs:1 uses `crate::run::Run` of run/mod.rs",
        "`loose.rs` belongs in one of: session, catalogue, build_dir, resolve, stages, store, run, authoring",
    ];
    assert_eq!(check("build", &files), expected);
}

#[test]
fn a_crate_depends_only_on_those_in_its_row() {
    let manifest = "[dependencies]\nspokeshave-digest = '1'\nspokeshave-host = '1'\n\
        [target.'cfg(unix)'.dependencies]\nspokeshave-wheel = '1'\n[dev-dependencies]\nspokeshave-build = '1'";
    assert_eq!(check("source", &[("../Cargo.toml", manifest)]), ["crate `source` may not depend on crate `wheel`"]);
    assert_eq!(check("new", &[]), ["crate `new` is not in the table of crates"]);
}
