//! Tests against real processes, sockets and mounts.
#![cfg(unix)]
#![allow(clippy::unwrap_used, reason = "helpers of tests")]

mod download;
mod process;
mod workspace;

use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::{Env, Host, Invocation, Policy, Retries, Sandbox, files};

/// A host with its own store, and none of the user's settings but `PATH`.
struct Machine {
    host: Host,
    dir: Utf8PathBuf,
    _guard: tempfile::TempDir,
}

impl Machine {
    fn new() -> Self {
        let guard = tempfile::tempdir().unwrap();
        let dir = files::canonicalize(Utf8Path::from_path(guard.path()).unwrap()).unwrap();
        let mut env = Env::native();
        env.set("PATH", Host::capture().unwrap().env.get("PATH").unwrap());
        env.set("SPOKESHAVE_HOME", dir.join("home"));
        let mut host = Host::with_env(env).unwrap();
        host.retries = Retries { attempts: 4, pause: Duration::from_millis(1), ..Retries::default() };
        // The sandboxes need the real program as their launcher, and are tested through it.
        host.policy = Policy::new(Some(Sandbox::None), Vec::new(), Vec::new());
        Self { host, dir, _guard: guard }
    }

    fn sh(&self, script: &str) -> Invocation {
        self.sh_in(&self.dir, script)
    }

    fn sh_in(&self, cwd: &Utf8Path, script: &str) -> Invocation {
        Invocation::new("sh", &self.host.env, cwd).args(["-c", script])
    }
}

fn eventually(condition: impl Fn() -> bool) {
    let came_true = (0..3000).any(|_| {
        std::thread::sleep(Duration::from_millis(10));
        condition()
    });
    assert!(came_true, "gave up waiting");
}
