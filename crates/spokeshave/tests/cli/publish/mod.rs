//! From built wheels to their users: CI jobs, indexes, and the choice of a wheel.

mod diff;
mod dist;
mod folder;
mod for_environment;
mod foreign;
mod github;
mod jobs;
mod nights;
mod page;
mod retiring;
mod s3;
mod select;
mod select_build;
mod service;
mod shards;
mod shared;
mod slow;
mod together;
mod torch_pins;
mod windows;
mod workflows;

use std::{
    fs,
    io::{BufRead, BufReader},
    net::{TcpListener, TcpStream},
    process::{Child, Command, Stdio},
    sync::atomic::{AtomicU16, Ordering},
    thread,
    time::Duration,
};

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;
use spokeshave_digest::Sha256;
use spokeshave_host::files;

use crate::{
    everyday::{
        fixtures::{PLAIN, names_in, read, shop_with},
        server::{PASSWORD, Server},
    },
    support::{PROGRAM, PYTHON, Run, Shop, output, repository, wheel_of},
};

const MARKUP: &str = "<img src=x onerror=alert(1)> </script><b>bold</b> & 'more'";
pub(crate) const TORCH: &str = "2.14.1+rocm7.2";

fn tests(path: &str) -> Utf8PathBuf {
    repository().join("crates/spokeshave/tests").join(path)
}

/// A server on the loopback address, ended with the test.
struct Daemon {
    child: Child,
    url: String,
}

impl Daemon {
    /// One that picks its port and prints it.
    fn announcing(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let port = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { child, url: format!("http://127.0.0.1:{port}") }
    }

    fn listening(command: &mut Command, port: u16) -> Self {
        let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let mut daemon = Self { child, url: format!("http://127.0.0.1:{port}") };
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            assert_eq!(daemon.child.try_wait().unwrap(), None, "{command:?} ended");
            thread::sleep(Duration::from_millis(100));
        }
        daemon
    }

    /// Logs its requests to `requests` in the shop's top.
    fn serving(shop: &Shop, folder: &str, form: &str) -> Self {
        let log = fs::File::create(shop.top.join("requests")).unwrap();
        let mut python = shop.command("python3");
        Self::announcing(
            python.arg(tests("cli/publish/serve.py")).arg(form).current_dir(shop.root.join(folder)).stderr(log),
        )
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Ports for a server that starts later. No other test gets them, and they lie below those that Linux hands out.
fn free_ports<const N: usize>() -> [u16; N] {
    static TAKEN: AtomicU16 = AtomicU16::new(0);
    // Each test process has a hundred of its own, as far as its id allows.
    let first = 20_000 + u16::try_from(std::process::id() % 100).unwrap() * 100;
    let mut ports = std::iter::repeat_with(|| first + TAKEN.fetch_add(1, Ordering::SeqCst));
    [(); N].map(|()| ports.find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap())
}

pub(crate) fn plain_shop() -> Shop {
    shop_with("plain", PLAIN).env("NO_PROXY", "127.0.0.1")
}

/// Builds the plain wheel into `out`, under another name and revision.
pub(crate) fn build_plain(shop: &Shop, name: &str, revision: usize, out: &str) -> Value {
    shop.recipe("plain", &PLAIN.replace("[source]", &format!("rename = \"{name}\"\nrevision = {revision}\n[source]")));
    shop.build(&format!("--recipe plain --out {out}")).remove(0)
}

/// Nothing is compiled, so the stand-in SDK only has to give its version.
pub(crate) fn with_sdk(shop: Shop) -> Shop {
    shop.write("sdk/bin/hipcc", "#!/bin/sh\necho 'HIP version: 7.2.0'\necho 'clang version 20.0.0'\n");
    files::make_executable(shop.root.join("sdk/bin/hipcc")).unwrap();
    shop.env("ROCM_PATH", "sdk")
}

/// The plain recipe for torch 2.13 and gfx1100.
pub(crate) fn for_gpu(recipe: &str) -> String {
    let axes = "torch = \"2.13.0+rocm7.2\"\ngfx = [\"gfx1100\"]\n[build]";
    recipe.replace("[build]", axes).replace("\"none\"", "\"rocm-system\"") + "[verify]\ngpu-code = false\n"
}

/// The `[source]` keys of the shop's plain project, as an archive on a server of its own.
fn served_source(shop: &Shop) -> String {
    output(shop.command("tar").args(["-czf", "../plain.tar.gz", "plain"]));
    let bytes = fs::read(shop.top.join("plain.tar.gz")).unwrap();
    format!("sha256 = \"{}\"\nurl = \"{}\"", Sha256::of(&bytes), Server::start().serve("/plain.tar.gz", bytes))
}

/// Makes `env`, with or without pip. All installers use a stand-in index, which has only that torch.
pub(crate) fn with_environment(shop: Shop, torch: &str, has_pip: bool) -> Shop {
    let server = index_with(torch);
    let index = format!("http://user:{PASSWORD}@{}/simple", server.address);
    let shop = shop.env("PIP_INDEX_URL", &index).env("UV_DEFAULT_INDEX", index).env("PIP_FIND_LINKS", "");
    output(shop.command("python3").args(["-m", "venv", "--clear", "--without-pip", "env"]));
    if has_pip {
        // Much quicker than `ensurepip`.
        let pip = output(shop.command("python3").args(["-c", "import pip; print(pip.__path__[0])"]));
        files::symlink(pip, site_packages(&shop).join("pip")).unwrap();
    }
    output(shop.command("uv").args(["pip", "install", "--no-cache", "--python", "env", "torch"]));
    shop.env("SPOKESHAVE_SDK_INDEX", format!("http://{}", server.address))
}

fn site_packages(shop: &Shop) -> Utf8PathBuf {
    shop.root.join(format!("env/lib/python{}/site-packages", *PYTHON))
}

/// Gives the environment's stand-in torch another version, and says what that is built for.
fn set_torch(shop: &Shop, version: &str, cuda: &str, hip: &str) {
    let site = site_packages(shop);
    let info = names_in(&site).into_iter().find(|name| name.starts_with("torch-")).unwrap();
    files::write_atomic(site.join(info).join("METADATA"), format!("Name: torch\nVersion: {version}\n").as_bytes())
        .unwrap();
    files::write_atomic(site.join("torch/version.py"), format!("cuda = {cuda}\nhip = {hip}\n").as_bytes()).unwrap();
}

/// `dist` holds `plain` for two stand-in torches and two sets of GPUs. Its description is markup.
fn gallery() -> Shop {
    let shop = with_sdk(plain_shop());
    shop.write(
        "plain/setup.py",
        read(&shop, "plain/setup.py").replace("Version: 1.0\\n\")", &format!("Version: 1.0\\nSummary: {MARKUP}\\n\")")),
    );
    shop.write("patches/plain/more.patch", "--- /dev/null\n+++ b/more.txt\n@@ -0,0 +1 @@\n+more\n");
    for torch in ["2.13.0+rocm7.2", TORCH] {
        let recipe = PLAIN
            .replace(
                "[source]",
                "requires = [\"helper\", \"winhelper>=1; sys_platform == 'win32'\"]\nruntime-env.MODE = \"it's $on\"\n[source]\npatches = \"more.patch\"",
            )
            .replace("[build]", &format!("torch = \"{torch}\"\ngfx = [\"gfx1151\", \"gfx120x\"]\n[build]"))
            .replace("\"none\"", "\"rocm-system\"");
        shop.recipe("plain", &(recipe + "[verify]\ngpu-code = false"));
        index_with(torch).run(&shop, "build --recipe plain").succeeds();
    }
    shop
}

/// A stand-in torch that has only a version file, and a card when it is imported.
fn index_with(torch: &str) -> Server {
    let index = Server::start();
    let card = "class version: hip, cuda = '7.2.0', None\nclass cuda:\n    device_count = lambda: 2\n    \
        get_device_properties = lambda n: type('Card', (), dict(multi_processor_count=n, name=['AMD Radeon(TM) Graphics', 'AMD Radeon RX 9070 XT'][n], \
        gcnArchName=['gfx1036', 'gfx1201'][n]))";
    let version = format!("__version__ = '{torch}'\ncuda = None\nhip = '7.2.0'\n");
    index.stand_in("torch", torch, &[("torch/version.py", &version), ("torch/__init__.py", card)]);
    index.stand_in("ninja", "1.0", &[]);
    index.stand_in("helper", "1.0", &[("helper.py", "")]);
    index.stand_in("winhelper", "1.0", &[("winhelper.py", "")]);
    index
}

fn manifest_in(folder: &Utf8Path) -> Value {
    serde_json::from_slice(&fs::read(folder.join("manifest.json")).unwrap()).unwrap()
}

/// The file names in a folder's manifest, less `-py3-none-any.whl`.
fn listed(shop: &Shop, index: &str) -> Vec<String> {
    let manifest = manifest_in(&shop.root.join(index));
    let name = |entry: &Value| entry["file"].as_str().unwrap().replace("-py3-none-any.whl", "");
    manifest["wheels"].as_array().unwrap().iter().map(name).collect()
}

fn statuses(shop: &Shop, args: &str) -> Vec<String> {
    statuses_of(&shop.run(&format!("publish --json {args}")))
}

fn statuses_of(run: &Run) -> Vec<String> {
    let document = run.succeeds().json();
    document["wheels"].as_array().unwrap().iter().map(|wheel| wheel["status"].as_str().unwrap().to_owned()).collect()
}

/// Signs a cell's wheel with the key of that name, which is made if need be, and returns the bundle's path.
fn sign(shop: &Shop, cell: &Value, key: &str) -> String {
    if !shop.root.join(format!("{key}.key")).exists() {
        shop.run(&format!("keygen --out {key}")).succeeds();
    }
    shop.run(&format!("sign {} --key {key}.key", wheel_of(cell))).succeeds().stdout.trim().to_owned()
}

/// Asserts that the files of each wheel at an index's address belong together, and says how many there are.
fn audit(shop: &Shop, site: &str) -> String {
    output(shop.command("python3").arg(tests("cli/publish/audit.py")).arg(site))
}

/// Builds `count` wheels for each of two publishers, and starts them at once, each with one wheel after another.
fn publish_side_by_side(shop: &Shop, count: usize, to: &str) {
    for (name, revision) in
        ["left", "right"].into_iter().flat_map(|name| (1..=count).map(move |revision| (name, revision)))
    {
        build_plain(shop, "shared", revision + if name == "left" { 0 } else { count }, &format!("{name}/{revision}"));
    }
    thread::scope(|scope| {
        for name in ["left", "right"] {
            scope.spawn(move || {
                for revision in 1..=count {
                    output(shop.command(PROGRAM).args(["publish", &format!("{name}/{revision}"), "--to", to]));
                }
            });
        }
    });
}

/// Real pip, with no index but the one given, into a fresh folder that it returns.
fn pip(shop: &Shop, index: &str, requirement: &str) -> (Command, Utf8PathBuf) {
    let site = shop.top.join("site");
    files::remove_tree(&site).unwrap();
    let mut pip = shop.command("python3");
    pip.args(["-m", "pip", "--isolated", "install", "--no-cache-dir", "--disable-pip-version-check"]);
    pip.env("PIP_CONFIG_FILE", "/dev/null").args(["--index-url", index, "--target", site.as_str(), requirement]);
    (pip, site)
}

fn fetch(shop: &Shop, url: &str, body: Option<&str>) -> String {
    let script = "import sys, urllib.request as u; print(u.urlopen(sys.argv[1], *map(str.encode, sys.argv[2:])).read().decode())";
    output(shop.command("python3").args(["-c", script, url]).args(body))
}
