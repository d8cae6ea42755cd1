//! A folder of recipes with a store of its own, and the program run in it.

use std::{collections::BTreeMap, fs, io::Read, process::Command, sync::LazyLock};

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;
use spokeshave_host::{Host, files};

pub(crate) const PROGRAM: &str = env!("CARGO_BIN_EXE_spokeshave");
/// Shared by all tests and kept between runs, so that each package is downloaded once.
pub(crate) static SHARED: LazyLock<Utf8PathBuf> = LazyLock::new(|| {
    fs::create_dir_all(env!("CARGO_TARGET_TMPDIR")).unwrap();
    files::canonicalize(Utf8Path::new(env!("CARGO_TARGET_TMPDIR"))).unwrap()
});
pub(crate) const PYTHON_PROGRAM: &str = if cfg!(windows) { "python" } else { "python3" };
pub(crate) const PATH_SEPARATOR: &str = if cfg!(windows) { ";" } else { ":" };

/// The series of that Python, such as `3.12`.
pub(crate) static PYTHON: LazyLock<String> = LazyLock::new(|| {
    output(Command::new(PYTHON_PROGRAM).args(["-c", "import sys; print('%d.%d' % sys.version_info[:2])"]))
});

/// The folder of a real uv, installed once, which spares each test's empty store the wait.
pub(crate) static UV_FOLDER: LazyLock<Utf8PathBuf> = LazyLock::new(|| {
    let pin = repository().join("toolchains/uv.txt");
    let store = spokeshave_host::Store::new(SHARED.join("tools"));
    let install = |folder: &Utf8Path| {
        output(Command::new(PYTHON_PROGRAM).args([
            "-m",
            "pip",
            "install",
            "-q",
            "-r",
            pin.as_str(),
            "--target",
            folder.as_str(),
        ]));
        Ok::<_, spokeshave_host::HostError>(())
    };
    store.entry_or_make("uv", &files::digest_file(&pin).unwrap().to_string()[..16], install).unwrap().join("bin")
});

pub(crate) fn repository() -> &'static Utf8Path {
    Utf8Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

/// A folder that `ci/NAME/setup.sh` filled.
pub(crate) fn lab(name: &str) -> Utf8PathBuf {
    let host = Host::capture().unwrap();
    let folder = host.env.get("SPOKESHAVE_LAB").map_or_else(|| repository().join("target/lab"), Into::into).join(name);
    assert!(folder.join("stamp").exists(), "`{folder}` is not set up; run this suite with `cargo xtask test`");
    folder
}

/// What a command that must succeed printed.
pub(crate) fn output(command: &mut Command) -> String {
    let run = Run::of(command);
    assert_eq!(run.code, Some(0), "{command:?}\n{}{}", run.stdout, run.stderr);
    run.stdout.trim().to_owned()
}

pub(crate) struct Shop {
    pub(crate) root: Utf8PathBuf,
    /// `SPOKESHAVE_HOME`.
    pub(crate) home: Utf8PathBuf,
    /// Holds both, and has room for a test's other files.
    pub(crate) top: Utf8PathBuf,
    env: BTreeMap<String, String>,
    /// The words before each command, if it is to run in another system.
    launcher: Vec<String>,
    _folder: tempfile::TempDir,
}

impl Shop {
    pub(crate) fn new() -> Self {
        Self::named("root")
    }

    pub(crate) fn named(root: &str) -> Self {
        Self::in_folder(tempfile::tempdir().unwrap(), root)
    }

    pub(crate) fn within(parent: &Utf8Path) -> Self {
        Self::in_folder(tempfile::tempdir_in(parent).unwrap(), "root")
    }

    fn in_folder(folder: tempfile::TempDir, root: &str) -> Self {
        let top = files::canonicalize(Utf8Path::from_path(folder.path()).unwrap()).unwrap();
        let (root, home) = (top.join(root), top.join(format!("{root} store")));
        fs::create_dir_all(root.join("recipes")).unwrap();
        let path = [UV_FOLDER.as_str(), Host::capture().unwrap().env.get("PATH").unwrap()].join(PATH_SEPARATOR);
        // Environments are hard links into uv's cache, and Wine may refuse to open a file while another test removes a
        // link to it.
        let uv_cache = if cfg!(windows) { &top } else { &SHARED }.join("uv-cache");
        let shop = Self { root, home: home.clone(), top, env: BTreeMap::new(), launcher: Vec::new(), _folder: folder };
        shop.with_store(home).env("PATH", path).env("UV_CACHE_DIR", uv_cache).env("UV_PYTHON_DOWNLOADS", "never")
    }

    pub(crate) fn with_store(self, home: Utf8PathBuf) -> Self {
        Self { home: home.clone(), ..self }.env("SPOKESHAVE_HOME", home)
    }

    pub(crate) fn launched_by(self, words: &[&str]) -> Self {
        Self { launcher: words.iter().map(|word| (*word).to_owned()).collect(), ..self }
    }

    pub(crate) fn env(mut self, name: &str, value: impl Into<String>) -> Self {
        self.env.insert(name.to_owned(), value.into());
        self
    }

    /// Writes a file below the root.
    pub(crate) fn write(&self, path: &str, contents: impl AsRef<[u8]>) -> &Self {
        let file = self.root.join(path);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, contents).unwrap();
        self
    }

    /// Copies `tests/projects/NAME` to the root's folder of that name.
    pub(crate) fn project(&self, name: &str) -> &Self {
        files::copy_tree(
            Utf8Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/projects").join(name),
            self.root.join(name),
        )
        .unwrap();
        self
    }

    /// Writes `recipes/NAME.toml`, with the format line added and `PYTHON` replaced by [`PYTHON`].
    pub(crate) fn recipe(&self, name: &str, text: &str) -> &Self {
        self.write(
            &format!("recipes/{name}.toml"),
            format!("format = 1\n{}", text.replace("\"PYTHON\"", &format!("\"{}\"", *PYTHON))),
        )
    }

    /// Any program, in the root and with the shop's environment.
    pub(crate) fn command(&self, program: &str) -> Command {
        let words: Vec<&str> = self.launcher.iter().map(String::as_str).chain([program]).collect();
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).current_dir(&self.root).envs(&self.env);
        command
    }

    /// Runs the program with arguments that are separated by spaces.
    pub(crate) fn run(&self, args: &str) -> Run {
        Run::of(self.command(PROGRAM).args(args.split_whitespace()))
    }

    /// Runs a build that must succeed, and returns its cells.
    pub(crate) fn build(&self, args: &str) -> Vec<Value> {
        self.run(&format!("build --json {args}")).cells()
    }
}

pub(crate) struct Run {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Run {
    pub(crate) fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}\n{}\n{}", self.stdout, self.stderr))
    }

    #[track_caller]
    pub(crate) fn succeeds(&self) -> &Self {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub(crate) fn cells(&self) -> Vec<Value> {
        self.succeeds().json()["cells"].as_array().unwrap().clone()
    }

    /// Asserts the exit code, exactly one message with its next step, and each phrase in it.
    #[track_caller]
    pub(crate) fn fails(&self, code: i32, phrases: &[&str]) -> &Self {
        let count = |start| self.stderr.lines().filter(|line| line.starts_with(start)).count();
        assert_eq!((self.code, count("error: "), count("help: ")), (Some(code), 1, 1), "{}", self.stderr);
        for phrase in phrases {
            let as_on_windows = cfg!(windows) && self.stderr.replace('\\', "/").contains(phrase);
            assert!(self.stderr.contains(phrase) || as_on_windows, "no `{phrase}` in:\n{}", self.stderr);
        }
        self
    }
}

pub(crate) fn wheel_of(cell: &Value) -> &Utf8Path {
    Utf8Path::new(cell["wheel"].as_str().unwrap())
}

pub(crate) fn provenance_of(cell: &Value) -> Value {
    serde_json::from_slice(&fs::read(format!("{}.provenance.json", wheel_of(cell))).unwrap()).unwrap()
}

/// The contents of the one member whose name ends so.
pub(crate) fn member(wheel: &Utf8Path, ending: &str) -> Vec<u8> {
    let mut archive = zip::ZipArchive::new(fs::File::open(wheel).unwrap()).unwrap();
    let mut found = Vec::new();
    for index in 0..archive.len() {
        let mut file = archive.by_index(index).unwrap();
        if file.name_raw().ends_with(ending.as_bytes()) {
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes).unwrap();
            found.push(bytes);
        }
    }
    assert_eq!(found.len(), 1, "members of `{wheel}` that end in `{ending}`");
    found.remove(0)
}

/// Seeded choices, by SplitMix64.
pub(crate) struct Dice(pub(crate) u64);

impl Dice {
    pub(crate) fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        usize::try_from((mixed ^ (mixed >> 31)) % limit as u64).unwrap()
    }

    pub(crate) fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.below(choices.len())]
    }
}
