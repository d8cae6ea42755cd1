use std::sync::mpsc;

use miette::Diagnostic;
use spokeshave_host::{Workspace, files};

use crate::Machine;

#[test]
fn a_real_folder_starts_empty_and_is_removed() {
    let machine = Machine::new();
    let canonical = machine.dir.join("cell");
    files::write_atomic(canonical.join("leftover"), b"").unwrap();
    let workspace = Workspace::open(&machine.host, &canonical, &|| {}).unwrap();
    assert_eq!(workspace.outside(), canonical);
    assert_eq!(workspace.wrap(machine.sh_in(&canonical, "pwd; ls -A")).read().unwrap(), canonical);
    drop(workspace);
    assert!(!canonical.exists());
}

#[test]
fn runs_with_different_stores_take_turns() {
    let (one, two) = (Machine::new(), Machine::new());
    let canonical = one.dir.join("cell");
    let first = Workspace::open(&one.host, &canonical, &|| {}).unwrap();
    files::write_atomic(canonical.join("mine"), b"").unwrap();
    let (waiting, told) = mpsc::channel();
    std::thread::scope(|scope| {
        let second = scope.spawn(|| Workspace::open(&two.host, &canonical, &|| waiting.send(()).unwrap()));
        told.recv().unwrap();
        assert!(canonical.join("mine").exists());
        drop(first);
        let second = second.join().unwrap().unwrap();
        assert_eq!(second.outside().read_dir().unwrap().count(), 0);
    });
}

#[test]
fn a_symlink_or_our_own_store_is_refused_and_left_alone() {
    let machine = Machine::new();
    files::write_atomic(machine.dir.join("home/precious"), b"").unwrap();
    files::symlink("home", machine.dir.join("link")).unwrap();
    for name in ["link", "home"] {
        let error = Workspace::open(&machine.host, &machine.dir.join(name), &|| {}).unwrap_err();
        assert_eq!(error.code().unwrap().to_string(), "machine::workspace");
        assert!(machine.dir.join(name).join("precious").exists());
    }
}
