//! A small process between us and a build. It ends the whole build when we die.
//!
//! Nothing of ours runs after `kill -9`. Windows' job objects end a build by themselves. bubblewrap's
//! `--die-with-parent` does so only once the sandbox is set up: a kill before that leaves its inner process alive.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::{files, sys};

/// The first argument of a supervisor. Then come our process id, the build's folder, and the command.
const MARK: &str = "--supervise-for";
/// Stays this very program, even after an upgrade has replaced its file.
pub(crate) const PROGRAM: &str = "/proc/self/exe";

static IS_AVAILABLE: AtomicBool = AtomicBool::new(false);

/// Call first in `main`. If this process was started as a supervisor, it is one, and this never returns.
///
/// Builds get no supervisor in a program that does not call it.
pub fn supervise_if_asked() {
    let args: Vec<_> = std::env::args_os().skip(1).collect();
    if let [mark, parent, folder, program, args @ ..] = args.as_slice()
        && mark == MARK
    {
        let parent = parent.to_str().and_then(|id| id.parse().ok()).unwrap_or_default();
        let remove_folder = || drop(folder.to_str().map(files::remove_tree));
        std::process::exit(sys::supervise(parent, &remove_folder, program, args));
    }
    IS_AVAILABLE.store(cfg!(target_os = "linux"), Ordering::SeqCst);
}

/// The arguments of [`PROGRAM`] that come before the command.
pub(crate) fn arguments(folder: &str) -> Option<[String; 3]> {
    let is_available = IS_AVAILABLE.load(Ordering::SeqCst) && std::path::Path::new(PROGRAM).exists();
    is_available.then(|| [MARK.to_owned(), std::process::id().to_string(), folder.to_owned()])
}
