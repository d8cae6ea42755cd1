//! The files in `/proc` that the broker opens for a sandboxed command.

use std::os::fd::OwnedFd;
use std::path::{Component, Path, PathBuf};

use rustix::fs::{CWD, Mode, OFlags, ResolveFlags};

use super::caller::Caller;
use crate::procfs::field;

/// A file of the kernel's, or of one of the command's own processes. No link is followed, so none leads out of `/proc`.
pub(super) fn open_in_proc(caller: &Caller, path: &Path) -> Option<OwnedFd> {
    let below = path.strip_prefix("/proc").ok()?;
    if !below.components().all(|part| matches!(part, Component::Normal(_))) {
        return None;
    }
    let first = below.iter().next()?.to_str()?;
    let (rest, thread) = (below.iter().skip(1), PathBuf::from(caller.thread().to_string()));
    let below = match first {
        "self" => {
            PathBuf::from(status_field(caller.thread().into(), "Tgid:")?.to_string()).iter().chain(rest).collect()
        }
        "thread-self" => thread.iter().chain(rest).collect(),
        "mounts" | "net" => thread.join(below),
        _ if first.parse().is_ok_and(|id| !is_descendant(id)) => return None,
        _ => below.to_owned(),
    };
    let how = OFlags::RDONLY | OFlags::CLOEXEC;
    rustix::fs::openat2(CWD, Path::new("/proc").join(below), how, Mode::empty(), ResolveFlags::NO_SYMLINKS).ok()
}

fn status_field(process: u64, name: &str) -> Option<u64> {
    field(&String::from_utf8_lossy(&std::fs::read(format!("/proc/{process}/status")).ok()?), name)
}

fn is_descendant(process: u64) -> bool {
    let parent = |process: &u64| status_field(*process, "PPid:");
    std::iter::successors(parent(&process), parent).any(|ancestor| ancestor == u64::from(std::process::id()))
}
