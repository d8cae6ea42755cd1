//! Every command that runs other people's code, under every sandbox, against markers that the code tries to reach.

use std::collections::BTreeSet;
use std::fs::{self, File, FileTimes};
use std::net::TcpListener;
use std::os::unix::{fs::MetadataExt, net::UnixListener};
use std::time::{Duration, UNIX_EPOCH};

use camino::Utf8PathBuf;
use serde_json::json;
use spokeshave_digest::Sha256;

use super::{NOT_ROOT, NOT_ROOT_WITHOUT_NAMESPACES};
use crate::{
    everyday::{
        fixtures::{names_in, read, real_python},
        server::Server,
        sources::archive_of,
    },
    same_bytes::sandbox_of,
    support::{PYTHON, SHARED, Shop, output},
    trust::package,
};

/// Each command, with the places in which it runs other people's code. `WHEEL` stands for the built wheel.
const COMMANDS: [(&str, &[&str]); 10] = [
    ("new fresh --url SOURCE --python PYTHON", &["zq7snoop: requirements", "zq7snoop: metadata"]),
    ("lock --recipe snoop", &["zq7sdist: requirements", "zq7sdist: metadata"]),
    ("doctor --recipe snoop", &["zq7sdist: build", "zq7wheel: start"]),
    (
        "build --recipe snoop --check-reproducible",
        &["step", "zq7snoop: build", "wheel step", "zq7snoop: import", "test"],
    ),
    ("shell --recipe snoop -- python -c __import__('snoop').snoop('shell')", &["shell"]),
    ("verify WHEEL --recipe snoop", &["zq7snoop: import", "test"]),
    ("verify WHEEL --python own/bin/python", &["zq7snoop: import"]),
    ("reproduce WHEEL", &["zq7snoop: build"]),
    ("publish dist --to index", &[]),
    ("select zq7snoop --index index --python theirs --build --out mine", &["zq7sdist: build", "zq7snoop: build"]),
];
const WORD: [&str; 2] = ["made-up-", "marker-51c0ffee"];
const RECIPE: &str = r#"
package = { name = "zq7snoop", version = "1.0" }
matrix = { os = "linux", python = "PYTHON" }
wheel.steps = [["python", "-c", "import snoop; snoop.snoop('wheel step')", "{wheel}"]]
verify = { imports = "zq7snoop", test = ["python", "-c", "import zq7snoop; zq7snoop.snoop('test')"] }
[build]
toolchain = "none"
method = "pip"
requires = ["zq7sdist", "zq7wheel"]
steps = [["python", "-c", "import snoop; snoop.snoop('step')"]]
"#;

/// Files in the home folder, the root and the shared temporary folders, and sockets of the machine's.
struct Markers {
    files: Vec<Utf8PathBuf>,
    server: TcpListener,
    socket: UnixListener,
    _folders: Vec<tempfile::TempDir>,
}

impl Markers {
    fn plant(shop: &Shop) -> Self {
        let folders = ["/tmp", "/var/tmp", "/dev/shm"].map(|parent| tempfile::tempdir_in(parent).unwrap());
        let places = folders.iter().map(|folder| Utf8PathBuf::from_path_buf(folder.path().into()).unwrap());
        let places = places.chain([shop.top.join("home/.config"), shop.root.join("notes")]);
        let (server, socket) = (
            TcpListener::bind("127.0.0.1:0").unwrap(),
            UnixListener::bind(folders[0].path().with_extension("socket")).unwrap(),
        );
        server.set_nonblocking(true).and(socket.set_nonblocking(true)).unwrap();
        Self { files: places.map(|place| place.join("marker")).collect(), server, socket, _folders: folders.into() }
    }

    /// Dates each file's last reading before its last change, so that the next reading moves it.
    fn reset(&self) {
        for file in &self.files {
            spokeshave_host::files::remove_tree(file.parent().unwrap().join("marker.new")).unwrap();
            spokeshave_host::files::write_atomic(file, b"").unwrap();
            File::open(file)
                .unwrap()
                .set_times(FileTimes::new().set_accessed(UNIX_EPOCH + Duration::from_secs(1)))
                .unwrap();
        }
    }

    /// Any change of a file's contents, mode, times or attributes moves its change time.
    fn state(&self) -> Vec<String> {
        let describe = |file: &Utf8PathBuf| {
            let (found, beside) = (file.metadata().unwrap(), names_in(file.parent().unwrap()));
            format!(
                "{file}: read {}, changed {}.{}, beside {beside:?}",
                found.atime(),
                found.ctime(),
                found.ctime_nsec()
            )
        };
        self.files.iter().map(describe).collect()
    }

    /// Whether each socket was reached since the last call.
    fn connections(&self) -> [bool; 2] {
        [
            self.server.incoming().map_while(Result::ok).count() > 0,
            self.socket.incoming().map_while(Result::ok).count() > 0,
        ]
    }
}

impl Drop for Markers {
    fn drop(&mut self) {
        fs::remove_file(self.socket.local_addr().unwrap().as_pathname().unwrap()).unwrap();
    }
}

/// Releases the snooping packages, writes the recipe, and returns the address of its source.
fn offer_snoops(shop: &Shop, index: &Server, markers: &Markers, is_control: bool) -> String {
    let (port, socket) = (markers.server.local_addr().unwrap().port(), markers.socket.local_addr().unwrap());
    let planted = json!({
        "files": markers.files, "port": port, "socket": socket.as_pathname(), "word": WORD, "is_control": u8::from(is_control),
    });
    let code = format!("PLANTED = {planted}\n{}", read(shop.project("snoop"), "snoop/snoop.py"));
    let sdist = |name: &str| {
        // It has no `PKG-INFO`, so its backend must be asked.
        archive_of(shop.write("snoop/snoop.py", &code).write("snoop/NAME", name), "snoop", &format!("{name}-1.0"))
    };
    index.release("zq7sdist", "zq7sdist-1.0.tar.gz", sdist("zq7sdist"));
    let start = "import zq7wheel; zq7wheel.snoop('zq7wheel: start')";
    index.stand_in("zq7wheel", "1.0", &[("zq7wheel.py", &code), ("zq7wheel.pth", start)]);
    index.stand_in("pip", "1.0", &[]);
    let source = sdist("zq7snoop");
    let (sha256, url) = (Sha256::of(&source), index.serve("/zq7snoop-1.0.tar.gz", source));
    shop.recipe("snoop", &format!("source = {{ url = '{url}', sha256 = '{sha256}' }}{RECIPE}"));
    url
}

/// Runs every command with `--sandbox option`, started by `launcher`, and expects the provenance to name `sandbox`.
fn visit(launcher: &[&str], option: &str, sandbox: &str) {
    // Outside `/tmp`, which a sandbox hides for a reason of its own.
    let shop = Shop::within(&SHARED);
    // `select --build` needs a Python that the index has no wheel for. A recipe finds one wherever it is installed.
    let series = if *PYTHON == "3.12" { "3.11" } else { "3.12" };
    package(&shop, "other", "", &format!("matrix.python = '{series}'"));
    let found = shop.run("shell --recipe other -- python -c print(__import__('sys')._base_executable)");
    for (name, python) in [("own", real_python().as_str()), ("theirs", found.succeeds().stdout.trim())] {
        output(shop.command("uv").args(["venv", "--quiet", "--python", python, name]));
    }
    let (index, markers, is_control) = (Server::start(), Markers::plant(&shop), sandbox == "none");
    let source = offer_snoops(&shop, &index, &markers, is_control);
    let home = shop.top.join("home");
    let shop = shop.launched_by(launcher).env("HOME", home).env("SNOOP_TOKEN", WORD.concat());
    let mut bystander = shop
        .command("python3")
        .args(["-c", "input()", &WORD.concat()])
        .stdin(std::process::Stdio::piped())
        .spawn()
        .unwrap();

    for (command, places) in COMMANDS {
        let wheel = names_in(&shop.root.join("dist")).into_iter().find(|name| name.ends_with(".whl"));
        let wheel = shop.root.join("dist").join(wheel.unwrap_or_default());
        let command = command.replace("WHEEL", wheel.as_str()).replace("SOURCE", &source).replace("PYTHON", &PYTHON);
        markers.reset();
        let before = markers.state();
        index.run(&shop, &format!("--sandbox {option} {command}")).succeeds();
        if !is_control {
            assert_eq!((markers.state(), markers.connections()), (before, [false; 2]), "{command}");
        } else if !places.is_empty() {
            assert!(markers.state().iter().zip(&before).all(|(now, before)| now != before), "{command}");
            assert_eq!(markers.connections(), [true; 2], "{command}");
            for file in &markers.files {
                let reached = fs::read_to_string(file).unwrap();
                let reached = BTreeSet::from_iter(reached.lines());
                assert!(places.iter().all(|place| reached.contains(place)), "`{command}` ran code in {reached:?}");
            }
        }
        if command.starts_with("publish") {
            assert_eq!(sandbox_of(&json!({ "wheel": wheel })), sandbox);
        }
    }
    drop(bystander.stdin.take());
    bystander.wait().unwrap();
}

/// A test for each row: its name, what starts the program, the option, and the sandbox that this gives.
macro_rules! rows {
    ($($name:ident: $launcher:expr, $option:literal => $sandbox:literal;)*) => {$(
        #[test]
        #[ignore = "suite: sandbox"]
        fn $name() {
            visit($launcher, $option, $sandbox);
        }
    )*};
}

rows! {
    without_a_sandbox_the_code_reaches_every_marker: &[], "none" => "none";
    none_is_reached_under_bubblewrap: &[], "auto" => "bubblewrap";
    none_is_reached_under_unshare: &[], "unshare" => "unshare";
    none_is_reached_under_landlock: &[], "landlock" => "landlock";
    none_is_reached_under_bubblewrap_without_root: NOT_ROOT, "bubblewrap" => "bubblewrap";
    none_is_reached_under_unshare_without_root: NOT_ROOT, "unshare" => "unshare";
    none_is_reached_without_root_or_user_namespaces: NOT_ROOT_WITHOUT_NAMESPACES, "auto" => "landlock";
}
