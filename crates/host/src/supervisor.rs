//! A small process between us and a build. It ends the whole build when we die.
//!
//! Nothing of ours runs after `kill -9`. Windows' job objects end a build by themselves. bubblewrap's
//! `--die-with-parent` does so only once the sandbox is set up: a kill before that leaves its inner process alive.

use std::sync::atomic::{AtomicBool, Ordering};

use camino::Utf8PathBuf;

use crate::{files, sys};

/// The first argument of a supervisor. Then come our process id, the paths to remove if we die, `--`, and the command.
const MARK: &str = "--supervise-for";
/// Stays this very program, even after an upgrade has replaced its file.
pub(crate) const PROGRAM: &str = "/proc/self/exe";

/// The exit code of a supervisor whose command did not start, as in a shell.
const NOT_STARTED: i32 = 126;

static IS_AVAILABLE: AtomicBool = AtomicBool::new(false);

/// Call first in `main`. If this process was started as a supervisor, it is one, and this never returns.
///
/// Builds get no supervisor in a program that does not call it.
pub fn supervise_if_asked() {
    let args: Vec<_> = std::env::args_os().skip(1).collect();
    if let [mark, parent, rest @ ..] = args.as_slice()
        && mark == MARK
        && let Some(end) = rest.iter().position(|word| word == "--")
        && let (leftovers, [_, program, args @ ..]) = rest.split_at(end)
    {
        let parent = parent.to_str().and_then(|id| id.parse().ok()).unwrap_or_default();
        let remove = || drop(leftovers.iter().filter_map(|path| path.to_str()).try_for_each(files::remove_tree));
        exit_with(program, sys::supervise(parent, &remove, program, args));
    }
    IS_AVAILABLE.store(cfg!(target_os = "linux"), Ordering::SeqCst);
}

/// Ends a supervisor or a launcher as its command has ended.
#[allow(clippy::print_stderr, reason = "each is a program of its own, whose output is the command's")]
pub(crate) fn exit_with(program: &std::ffi::OsStr, code: std::io::Result<i32>) -> ! {
    std::process::exit(code.unwrap_or_else(|error| {
        eprintln!("error: cannot start `{}`: {error}", program.display());
        NOT_STARTED
    }))
}

/// The arguments of [`PROGRAM`] that come before the command.
pub(crate) fn arguments(leftovers: &[Utf8PathBuf]) -> Option<Vec<String>> {
    let is_available = IS_AVAILABLE.load(Ordering::SeqCst) && std::path::Path::new(PROGRAM).exists();
    let id = std::process::id().to_string();
    let words = [MARK, &id].into_iter().chain(leftovers.iter().map(|path| path.as_str())).chain(["--"]);
    is_available.then(|| words.map(str::to_owned).collect())
}
