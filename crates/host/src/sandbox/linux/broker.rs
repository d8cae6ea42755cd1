//! Answers the system calls that Landlock's rules cannot decide, on behalf of a sandboxed command.
//!
//! | Calls | Why |
//! |---|---|
//! | Opening a file in `/proc` | A rule would show the real `cpuinfo`, and the command lines of the user's other programs |
//! | Opening a file that the view adds, or looking for it | There is no mount to put it in its place |
//! | Listing a folder that only leads to what is shown | A rule would show all that is below it |
//! | Files in `/dev/shm`, and `tmpfile` | Semaphores need them, and they must be the command's own |
//! | Looking for a file outside the view | It must not exist, as under mounts: a build may act on what it finds |
//! | Asking whether a file can be written | Landlock says yes where it then forbids, and gcc picks its temporary folder so |
//! | Changing a mode or a time | Landlock allows these everywhere |
//!
//! The broker acts on its own copy of the arguments, so a caller gains nothing by changing them meanwhile.

use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use camino::Utf8Path;
use libc::c_long;
use rustix::fs::{Access, Mode, OFlags};
use rustix::io::Errno;

use super::attributes::{Precision, own_file, set_mode, set_times};
use super::caller::{Answer, Caller};
use super::proc_files::open_in_proc;
use super::view_paths::{Named, ViewPaths, writable_folder};
use crate::sandbox::view::View;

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

pub(super) struct Broker {
    paths: ViewPaths,
    shared_memory: Option<PathBuf>,
    temp: Option<PathBuf>,
}

impl Broker {
    pub(super) fn new(view: &View) -> Self {
        let behind = |path: &str| view.mounts.get(Utf8Path::new(path)).and_then(writable_folder);
        let temp = behind("/tmp");
        Self { paths: ViewPaths::new(view, temp.as_deref()), shared_memory: behind("/dev/shm"), temp }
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
        let (call, [first, second, third, fourth, fifth, _]) = caller.call();
        let own = |folder, path, flags| own_file(&self.paths, caller, folder, path, flags);
        let named = |folder, path| self.paths.named(caller, folder, path);
        let (here, is_no_link) = (|path| named(CURRENT_FOLDER, path), |_: &Utf8Path| Err(Errno::INVAL.into()));
        match call {
            libc::SYS_stat | libc::SYS_lstat => self.look(here(first), |file| caller.give_status(second, file)),
            libc::SYS_newfstatat => self.look(named(first, second), |file| caller.give_status(third, file)),
            libc::SYS_access => self.access(here(first), second, || own(CURRENT_FOLDER, first, 0)),
            libc::SYS_faccessat => self.access(named(first, second), third, || own(first, second, 0)),
            libc::SYS_faccessat2 => self.access(named(first, second), third, || own(first, second, fourth)),
            libc::SYS_readlink => self.look(here(first), is_no_link),
            libc::SYS_readlinkat => self.look(named(first, second), is_no_link),
            libc::SYS_statx => self.look(named(first, second), |file| caller.give_extended_status(fifth, file)),
            libc::SYS_open => self.open(caller, here(first), second, third),
            libc::SYS_openat => self.open(caller, named(first, second), third, fourth),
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
    fn look(&self, named: Option<Named>, of_stand_in: impl Fn(&Utf8Path) -> io::Result<Answer>) -> io::Result<Answer> {
        let Some(named) = named else { return Ok(Answer::Proceed) };
        self.paths.stand_in(&named)?.map_or_else(|| self.paths.unless_hidden(&named.path), |file| of_stand_in(&file))
    }

    fn access(&self, named: Option<Named>, mode: u64, own: impl Fn() -> io::Result<OwnedFd>) -> io::Result<Answer> {
        let wanted = Access::from_bits_truncate(mode as u32);
        let is_file = named.as_ref().is_some_and(|named| !named.path.starts_with("/dev"));
        let answer = self.look(named, |file| Ok(rustix::fs::access(file.as_str(), wanted).map(|()| Answer::Done)?))?;
        if is_file && wanted.contains(Access::WRITE_OK) {
            own()?;
        }
        Ok(answer)
    }

    fn open(&self, caller: &Caller, named: Option<Named>, flags: u64, mode: u64) -> io::Result<Answer> {
        let Some(mut named) = named else { return Ok(Answer::Proceed) };
        let (flags, mode) = (OFlags::from_bits_retain(flags as u32), Mode::from_bits_truncate(mode as u32));
        // A link may lead to a folder of the outline.
        if flags.contains(OFlags::DIRECTORY) && !flags.intersects(OFlags::NOFOLLOW | OFlags::RWMODE) {
            named.path = self.paths.resolved(&named.path).unwrap_or(named.path);
        }
        let path = named.path.as_std_path();
        let open = |file: &Path, flags| rustix::fs::open(file, flags | OFlags::CLOEXEC, mode);
        let is_for_reading = !flags.intersects(OFlags::RWMODE | OFlags::PATH);
        let file = if let Some(file) = self.in_shared_memory(path) {
            open(&file, flags)?
        } else if let Some(temp) = self.temp.as_ref().filter(|_| path == "/tmp" && flags.contains(OFlags::TMPFILE)) {
            open(temp, flags)?
        } else if let Some(file) = self.paths.stand_in(&named)?.filter(|_| is_for_reading) {
            open(file.as_ref(), flags & OFlags::DIRECTORY)?
        } else if let Some(file) =
            (is_for_reading && !flags.contains(OFlags::DIRECTORY)).then(|| open_in_proc(caller, path)).flatten()
        {
            file
        } else if flags.contains(OFlags::CREATE) {
            return Ok(Answer::Proceed);
        } else {
            return self.paths.unless_hidden(&named.path);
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
}
