//! Answers the system calls that Landlock's rules cannot decide, on behalf of a sandboxed command.
//!
//! | Calls | Why |
//! |---|---|
//! | Opening a file in `/proc` | A rule would show the real `cpuinfo`, and the command lines of the user's other programs |
//! | Opening a file that the view adds, or looking for it | There is no mount to put it in its place |
//! | Files in `/dev/shm`, and `tmpfile` | Semaphores need them, and they must be the command's own |
//! | Looking for a file outside the view | It must not exist, as under mounts: a build may act on what it finds |
//! | Asking whether a file can be written | Landlock says yes where it then forbids, and gcc picks its temporary folder so |
//! | Changing a mode or a time | Landlock allows these everywhere |
//!
//! The broker acts on its own copy of the arguments, so a caller gains nothing by changing them meanwhile.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Component, Path, PathBuf};

use camino::{Utf8Path, Utf8PathBuf};
use libc::c_long;
use rustix::fs::{AtFlags, CWD, Mode, OFlags, ResolveFlags, Timespec, Timestamps};
use rustix::io::Errno;

use super::caller::{Answer, Caller};
use crate::sandbox::view::{Mount, View};
use crate::{files, procfs::field};

pub(super) const CALLS: [c_long; 22] = [
    libc::SYS_stat,
    libc::SYS_lstat,
    libc::SYS_newfstatat,
    libc::SYS_statx,
    libc::SYS_access,
    libc::SYS_faccessat,
    libc::SYS_faccessat2,
    libc::SYS_readlink,
    libc::SYS_readlinkat,
    libc::SYS_open,
    libc::SYS_openat,
    libc::SYS_link,
    libc::SYS_linkat,
    libc::SYS_unlink,
    libc::SYS_unlinkat,
    libc::SYS_chmod,
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    libc::SYS_utime,
    libc::SYS_utimes,
    libc::SYS_futimesat,
    libc::SYS_utimensat,
];
/// The value of a folder argument that stands for the current folder.
const CURRENT_FOLDER: u64 = libc::AT_FDCWD as u64;

/// How a call spells its two times.
#[derive(Clone, Copy)]
enum Precision {
    Seconds,
    Microseconds,
    Nanoseconds,
}

pub(super) struct Broker {
    view: View,
    writable: Vec<PathBuf>,
    /// Paths at which the view shows another file than the machine's, each with that file.
    stand_ins: Vec<(Utf8PathBuf, Utf8PathBuf)>,
    shared_memory: Option<PathBuf>,
    temp: Option<PathBuf>,
}

impl Broker {
    pub(super) fn new(view: &View) -> Self {
        let source = |mount: &Mount| match mount {
            Mount::ReadOnly(from) | Mount::Writable(from) => from.canonicalize().ok(),
            _ => None,
        };
        let behind = |path: &str| view.mounts.get(Utf8Path::new(path)).and_then(source);
        let is_writable = |mount: &&Mount| matches!(mount, Mount::Writable(_));
        let own_temp = view.mounts.get(Utf8Path::new("/tmp")).filter(is_writable);
        let stand_ins = view.mounts.iter().filter_map(|(at, mount)| match mount {
            Mount::ReadOnly(from) if from != at => Some((at.clone(), from.clone())),
            _ => None,
        });
        Self {
            view: view.clone(),
            writable: view.mounts.values().filter(is_writable).filter_map(source).collect(),
            stand_ins: stand_ins.collect(),
            shared_memory: behind("/dev/shm"),
            temp: own_temp.and_then(source),
        }
    }

    /// Serves until the launcher exits.
    pub(super) fn serve(&self, listener: &OwnedFd) {
        Caller::prefer_same_core(listener);
        loop {
            // This fails only for a call that a signal has ended meanwhile.
            if let Ok(caller) = Caller::next(listener) {
                let answer = self.decide(&caller);
                caller.answer(answer);
            }
        }
    }

    fn decide(&self, caller: &Caller) -> io::Result<Answer> {
        let (call, [first, second, third, fourth, ..]) = caller.call();
        let own = |folder, path, flags| self.own_file(caller, folder, path, flags);
        match call {
            libc::SYS_stat | libc::SYS_lstat => self.look(caller, first, |file| caller.give_status(second, file)),
            libc::SYS_newfstatat => self.look(caller, second, |file| caller.give_status(third, file)),
            libc::SYS_access => self.access(caller, CURRENT_FOLDER, first, second),
            libc::SYS_faccessat | libc::SYS_faccessat2 => self.access(caller, first, second, third),
            libc::SYS_readlink => self.look(caller, first, |_| Err(Errno::INVAL.into())),
            libc::SYS_readlinkat => self.look(caller, second, |_| Err(Errno::INVAL.into())),
            libc::SYS_statx => self.look(caller, second, |_| Ok(Answer::Proceed)),
            libc::SYS_open => self.open(caller, first, second, third),
            libc::SYS_openat => self.open(caller, second, third, fourth),
            libc::SYS_link => self.link(caller, first, second),
            libc::SYS_linkat => self.link(caller, second, fourth),
            libc::SYS_unlink => self.unlink(caller, first),
            libc::SYS_unlinkat => self.unlink(caller, second),
            libc::SYS_chmod => set_mode(&own(CURRENT_FOLDER, first, 0)?, second),
            libc::SYS_fchmod => set_mode(&own(first, 0, 0)?, second),
            libc::SYS_fchmodat => set_mode(&own(first, second, 0)?, third),
            libc::SYS_utime => set_times(&own(CURRENT_FOLDER, first, 0)?, caller, second, Precision::Seconds),
            libc::SYS_utimes => set_times(&own(CURRENT_FOLDER, first, 0)?, caller, second, Precision::Microseconds),
            libc::SYS_futimesat => set_times(&own(first, second, 0)?, caller, third, Precision::Microseconds),
            _ => set_times(&own(first, second, fourth)?, caller, third, Precision::Nanoseconds),
        }
    }

    /// `of_stand_in` answers where the view has a file of its own.
    fn look(
        &self,
        caller: &Caller,
        path: u64,
        of_stand_in: impl Fn(&File) -> io::Result<Answer>,
    ) -> io::Result<Answer> {
        let Ok(path) = caller.path(path) else { return Ok(Answer::Proceed) };
        match self.stand_in(&path) {
            Some(file) => of_stand_in(&File::open(file)?),
            None => self.unless_hidden(&path),
        }
    }

    fn access(&self, caller: &Caller, folder: u64, path: u64, mode: u64) -> io::Result<Answer> {
        let answer = self.look(caller, path, |_| Ok(Answer::Done))?;
        if mode as i32 & libc::W_OK != 0 && !caller.path(path)?.starts_with("/dev") {
            self.own_file(caller, folder, path, 0)?;
        }
        Ok(answer)
    }

    fn stand_in(&self, path: &Path) -> Option<&Utf8PathBuf> {
        let path = Utf8Path::from_path(path).filter(|path| path.is_absolute())?;
        // The names are compared first, since resolving a path takes many calls.
        let is_at = |at: &Utf8Path| {
            at.file_name() == path.file_name() && files::canonicalize_existing_part(path).is_some_and(|real| real == at)
        };
        self.stand_ins.iter().find(|(at, _)| is_at(at)).map(|(_, file)| file)
    }

    /// This only makes the view look as it does under mounts. Landlock is what keeps the file from being read.
    fn unless_hidden(&self, path: &Path) -> io::Result<Answer> {
        let is_hidden = Utf8Path::from_path(path).is_some_and(|path| path.is_absolute() && self.view.lacks(path));
        if is_hidden { Err(Errno::NOENT.into()) } else { Ok(Answer::Proceed) }
    }

    fn open(&self, caller: &Caller, path: u64, flags: u64, mode: u64) -> io::Result<Answer> {
        let Ok(path) = caller.path(path) else { return Ok(Answer::Proceed) };
        let (flags, mode) = (OFlags::from_bits_retain(flags as u32), Mode::from_bits_truncate(mode as u32));
        let open = |file: &Path, flags| rustix::fs::open(file, flags | OFlags::CLOEXEC, mode);
        let is_for_reading = !flags.intersects(OFlags::RWMODE | OFlags::PATH | OFlags::DIRECTORY);
        let file = if let Some(file) = self.in_shared_memory(&path) {
            open(&file, flags)?
        } else if let Some(temp) = self.temp.as_ref().filter(|_| path == *"/tmp" && flags.contains(OFlags::TMPFILE)) {
            open(temp, flags)?
        } else if let Some(file) = self.stand_in(&path).filter(|_| is_for_reading) {
            open(file.as_ref(), OFlags::RDONLY)?
        } else if let Some(file) = is_for_reading.then(|| open_in_proc(caller, &path)).flatten() {
            file
        } else if flags.contains(OFlags::CREATE) {
            return Ok(Answer::Proceed);
        } else {
            return self.unless_hidden(&path);
        };
        Ok(Answer::Opened(file, flags.contains(OFlags::CLOEXEC)))
    }

    /// The private file that stands for one in `/dev/shm`. Its folder holds only what the broker has made there.
    fn in_shared_memory(&self, path: &Path) -> Option<PathBuf> {
        let name = path.file_name().filter(|_| path.parent() == Some("/dev/shm".as_ref()))?;
        Some(self.shared_memory.as_ref()?.join(name))
    }

    fn link(&self, caller: &Caller, from: u64, to: u64) -> io::Result<Answer> {
        match [from, to].map(|path| self.in_shared_memory(&caller.path(path).ok()?)) {
            [Some(from), Some(to)] => std::fs::hard_link(from, to).map(|()| Answer::Done),
            _ => Ok(Answer::Proceed),
        }
    }

    fn unlink(&self, caller: &Caller, path: u64) -> io::Result<Answer> {
        let file = caller.path(path).ok().and_then(|path| self.in_shared_memory(&path));
        file.map_or(Ok(Answer::Proceed), |file| std::fs::remove_file(file).map(|()| Answer::Done))
    }

    /// The file that a call names, which must be in a writable folder. With no path, `folder` is the file itself.
    fn own_file(&self, caller: &Caller, folder: u64, path: u64, flags: u64) -> io::Result<OwnedFd> {
        let process = PathBuf::from(format!("/proc/{}", caller.thread()));
        let start = match folder as i32 {
            libc::AT_FDCWD => process.join("cwd"),
            descriptor => process.join(format!("fd/{descriptor}")),
        };
        let path = if path == 0 { PathBuf::new() } else { caller.path(path)? };
        let mut how = OFlags::PATH | OFlags::CLOEXEC;
        let full = match path.strip_prefix("/proc/self") {
            _ if path.as_os_str().is_empty() => start,
            // glibc reaches a file that it has opened in this way.
            Ok(below) => process.join(below),
            Err(_) => {
                how.set(OFlags::NOFOLLOW, flags as i32 & libc::AT_SYMLINK_NOFOLLOW != 0);
                start.join(path)
            }
        };
        let file = rustix::fs::open(&full, how, Mode::empty())?;
        let real = std::fs::read_link(by_descriptor(&file))?;
        if self.writable.iter().any(|folder| real.starts_with(folder)) { Ok(file) } else { Err(Errno::ROFS.into()) }
    }
}

fn by_descriptor(file: &OwnedFd) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}

fn set_mode(file: &OwnedFd, mode: u64) -> io::Result<Answer> {
    rustix::fs::chmod(by_descriptor(file), Mode::from_bits_truncate(mode as u32))?;
    Ok(Answer::Done)
}

fn set_times(file: &OwnedFd, caller: &Caller, address: u64, precision: Precision) -> io::Result<Answer> {
    let bytes = if address == 0 { Vec::new() } else { caller.bytes(address, 32)? };
    let numbers: Vec<i64> = bytes.as_chunks().0.iter().map(|number| i64::from_ne_bytes(*number)).collect();
    let times = match (precision, numbers.as_slice()) {
        _ if address == 0 => [(0, rustix::fs::UTIME_NOW); 2],
        (Precision::Seconds, &[access, change, ..]) => [(access, 0), (change, 0)],
        (Precision::Microseconds, &[access, part, change, other_part]) => {
            [(access, part.saturating_mul(1000)), (change, other_part.saturating_mul(1000))]
        }
        (Precision::Nanoseconds, &[access, part, change, other_part]) => [(access, part), (change, other_part)],
        _ => return Err(Errno::FAULT.into()),
    };
    let [last_access, last_modification] = times.map(|(tv_sec, tv_nsec)| Timespec { tv_sec, tv_nsec });
    rustix::fs::utimensat(CWD, by_descriptor(file), &Timestamps { last_access, last_modification }, AtFlags::empty())?;
    Ok(Answer::Done)
}

/// A file of the kernel's, or of one of the command's own processes. No link is followed, so none leads out of `/proc`.
fn open_in_proc(caller: &Caller, path: &Path) -> Option<OwnedFd> {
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
