use std::net::TcpListener;

use camino::Utf8Path;
use spokeshave_host::{Host, Invocation, Sandbox, Workspace, files};

use crate::Machine;

const BOTH: [Sandbox; 2] = [Sandbox::Bubblewrap, Sandbox::Unshare];

#[test]
#[ignore = "suite: sandbox"]
fn both_work_and_bubblewrap_is_preferred() {
    let machine = Machine::new();
    BOTH.iter().for_each(|sandbox| spokeshave_host::probe_sandbox(&machine.host, *sandbox).unwrap());
    assert_eq!(spokeshave_host::detect_sandbox(&machine.host), Sandbox::Bubblewrap);
}

#[test]
#[ignore = "suite: sandbox"]
fn the_folder_is_private_and_its_neighbours_stay_in_view() {
    for sandbox in BOTH {
        let machine = Machine::new();
        let canonical = machine.dir.join("cell");
        files::write_atomic(machine.dir.join("a folder/f"), b"1").unwrap();
        files::write_atomic(machine.dir.join("file"), b"2").unwrap();
        files::symlink("file", machine.dir.join("link")).unwrap();
        files::write_atomic(machine.dir.join("vanishes"), b"").unwrap();
        let real = Workspace::open(&machine.host, Sandbox::None, &canonical, &|| {}).unwrap();
        files::write_atomic(canonical.join("theirs"), b"").unwrap();
        let workspace = Workspace::open(&machine.host, sandbox, &canonical, &|| panic!("must not wait")).unwrap();
        files::remove_tree(machine.dir.join("vanishes")).unwrap();
        let command = workspace.wrap(machine.sh_in(&canonical, "cat '../a folder/f' ../file ../link >out; pwd -P; ls"));
        assert_eq!(command.read().unwrap(), format!("{canonical}\nout"));
        assert_eq!(std::fs::read(workspace.outside().join("out")).unwrap(), b"122");
        drop(real);
        assert_eq!(command.read().unwrap(), format!("{canonical}\nout"));
        drop(workspace);
        assert!(!canonical.exists() && machine.dir.join("a folder/f").exists());
    }
}

#[test]
#[ignore = "suite: sandbox"]
fn the_environment_is_the_same_with_and_without() {
    let machine = Machine::new();
    let [none, bubblewrap, unshare] = [Sandbox::None, Sandbox::Bubblewrap, Sandbox::Unshare].map(|sandbox| {
        let workspace = Workspace::open(&machine.host, sandbox, &machine.dir.join("cell"), &|| {}).unwrap();
        // The loader's variables take another way in than the rest.
        let command = Invocation::new("env", &machine.host.env, workspace.inside())
            .env("LD_LIBRARY_PATH", "/a b:$ORIGIN/'c'=*")
            .env("LD_BIND_NOW", "");
        let printed = workspace.wrap(command).read().unwrap();
        printed.lines().map(str::to_owned).collect::<std::collections::BTreeSet<_>>()
    });
    assert_eq!([&bubblewrap, &unshare], [&none; 2]);
}

#[test]
#[ignore = "suite: sandbox"]
fn the_network_is_off() {
    let (machine, listener) = (Machine::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let port = listener.local_addr().unwrap().port();
    let script = format!("import socket; print(socket.socket().connect_ex(('127.0.0.1', {port})) == 0)");
    for (sandbox, connects) in [(Sandbox::None, "True"), (Sandbox::Bubblewrap, "False"), (Sandbox::Unshare, "False")] {
        let workspace = Workspace::open(&machine.host, sandbox, &machine.dir.join("cell"), &|| {}).unwrap();
        let python = Invocation::new("python3", &Host::capture().unwrap().env, workspace.inside());
        assert_eq!(workspace.wrap_with_devices(python.args(["-c", &script])).read().unwrap(), connects);
    }
}

#[test]
#[ignore = "suite: sandbox"]
fn bubblewrap_writes_only_where_allowed() {
    // Not under `/tmp`, which is always writable.
    let (machine, elsewhere) = (Machine::new(), tempfile::tempdir_in("/var/tmp").unwrap());
    let cache = Utf8Path::from_path(elsewhere.path()).unwrap().join("cache");
    std::fs::create_dir(&cache).unwrap();
    let mut workspace =
        Workspace::open(&machine.host, Sandbox::Bubblewrap, &cache.with_file_name("cell"), &|| {}).unwrap();
    let write = machine.sh_in(&cache, ": > f");
    assert!(workspace.wrap(write.clone()).read().unwrap_err().to_string().contains("Read-only"));
    workspace.allow_writes(&cache).unwrap();
    workspace.wrap(write).read().unwrap();
    assert!(cache.join("f").exists());
}
