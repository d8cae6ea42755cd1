//! Tests against real repositories and archives, with git as the oracle.
#![cfg(unix)]
#![allow(clippy::unwrap_used, reason = "helpers of tests")]

mod archive;
mod git;
mod local;
mod patch;

use camino::{Utf8Path, Utf8PathBuf};
use miette::Diagnostic;
use spokeshave_digest::Sha256;
use spokeshave_host::{Env, Host, Invocation, files};
use spokeshave_source::{Fetch, Fetched, FileChoice, LocalFolder, PinnedSource, SourceError};

/// A folder with its own store and git settings.
struct Shop {
    host: Host,
    dir: Utf8PathBuf,
    _guard: tempfile::TempDir,
}

impl Shop {
    fn new() -> Self {
        let guard = tempfile::tempdir().unwrap();
        let dir = files::canonicalize(Utf8Path::from_path(guard.path()).unwrap()).unwrap();
        let mut env = Env::native();
        env.set("PATH", Host::capture().unwrap().env.get("PATH").unwrap());
        env.set("HOME", dir.as_str());
        env.set("GIT_CONFIG_NOSYSTEM", "1");
        std::fs::write(dir.join(".gitconfig"), "[user]\nname = Test\nemail = test@example.invalid\n").unwrap();
        let mut host = Host::with_env(env).unwrap();
        host.retries.pause = std::time::Duration::ZERO;
        Self { host, dir, _guard: guard }
    }

    fn sh(&self, script: &str) -> String {
        Invocation::new("sh", &self.host.env, &self.dir).args(["-ec", script]).read().unwrap()
    }

    /// Runs `script` in the repository `name`, which is made if need be, and commits the result.
    fn commit(&self, name: &str, script: &str) -> String {
        self.sh(&format!(
            "git init -q {name}; cd {name}\n{script}\ngit add -A; git commit -qm change; git rev-parse HEAD"
        ))
    }

    fn git_pin(&self, name: &str, commit: &str) -> PinnedSource {
        PinnedSource::Git {
            url: format!("file://{}/{name}", self.dir),
            commit: commit.to_owned(),
            tree_sha256: None,
            submodules: None,
        }
    }

    fn archive_pin(&self, name: &str, commit: Option<&str>) -> PinnedSource {
        let path = self.dir.join(name);
        PinnedSource::Archive {
            url: format!("file://{path}"),
            sha256: files::digest_file(&path).unwrap(),
            commit: commit.map(str::to_owned),
        }
    }

    fn path_pin(&self, name: &str) -> PinnedSource {
        PinnedSource::Path(self.folder(name, FileChoice::AsGit))
    }

    fn folder(&self, name: &str, choice: FileChoice) -> LocalFolder {
        LocalFolder {
            dir: self.dir.join(name),
            root: self.dir.clone(),
            exclude: Vec::new(),
            follows_links_out: true,
            choice,
        }
    }

    /// The tree digest of all that is in a folder but `.git`, worked out as the manual describes it.
    fn digest(&self, name: &str) -> Sha256 {
        let (dir, mut entries) = (self.dir.join(name), std::collections::BTreeMap::new());
        for entry in walkdir::WalkDir::new(&dir).into_iter().filter_entry(|entry| entry.file_name() != ".git") {
            let path = files::utf8(entry.unwrap().into_path()).unwrap();
            let found = path.symlink_metadata().unwrap();
            let start = match found.file_type() {
                kind if kind.is_dir() => continue,
                kind if kind.is_symlink() => format!("link {}", Sha256::of(path.read_link_utf8().unwrap().as_str())),
                _ if files::is_executable(&found) => format!("exec {}", files::digest_file(&path).unwrap()),
                _ => format!("file {}", files::digest_file(&path).unwrap()),
            };
            entries.insert(path.strip_prefix(&dir).unwrap().to_string(), start);
        }
        Sha256::of(String::from_iter(entries.iter().map(|(path, start)| format!("{start} {path}\0"))))
    }

    fn fetch(&self, pin: &PinnedSource) -> Result<Fetched, SourceError> {
        Fetch { host: &self.host, offline: false, progress: &|_, _| {} }.source(pin)
    }

    fn fetch_offline(&self, pin: &PinnedSource) -> Result<Fetched, SourceError> {
        Fetch { host: &self.host, offline: true, progress: &|_, _| {} }.source(pin)
    }

    /// Checks out into `out`, and lists its files and links.
    fn list(&self, fetched: &Fetched) -> String {
        files::remove_tree(self.dir.join("out")).unwrap();
        fetched.checkout(&self.dir.join("out")).unwrap();
        self.sh("cd out; find . ! -type d | cut -c3- | LC_ALL=C sort")
    }
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T, SourceError>, code: &str, words: &[&str]) {
    let error = result.unwrap_err();
    assert_eq!(error.code().unwrap().to_string(), code, "{error}");
    assert!(error.help().is_some());
    for word in words {
        assert!(error.to_string().contains(word), "no `{word}` in: {error}");
    }
}
