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
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Component, Path, PathBuf};

use camino::{Utf8Path, Utf8PathBuf};
use libc::c_long;
use rustix::fs::{Access, AtFlags, CWD, Mode, OFlags, ResolveFlags, Timespec, Timestamps};
use rustix::io::Errno;

use super::caller::{Answer, Caller};
use super::outline::Outline;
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

/// The file that a call names.
struct Named {
    /// Absolute, as the view has it.
    path: Utf8PathBuf,
    /// Whether the call starts at a folder of the outline, from where the kernel would not find the real file.
    is_in_outline: bool,
}

pub(super) struct Broker {
    view: View,
    writable: Vec<PathBuf>,
    /// Paths at which the view shows another file than the machine's, each with that file.
    stand_ins: Vec<(Utf8PathBuf, Utf8PathBuf)>,
    outline: Option<Outline>,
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
        let temp = view.mounts.get(Utf8Path::new("/tmp")).filter(is_writable).and_then(source);
        let stand_ins = view.mounts.iter().filter_map(|(at, mount)| match mount {
            Mount::ReadOnly(from) if from != at => Some((at.clone(), from.clone())),
            _ => None,
        });
        Self {
            view: view.clone(),
            writable: view.mounts.values().filter(is_writable).filter_map(source).collect(),
            stand_ins: stand_ins.collect(),
            outline: temp.as_deref().and_then(Utf8Path::from_path).map(Outline::below),
            shared_memory: behind("/dev/shm"),
            temp,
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
        let (call, [first, second, third, fourth, fifth, _]) = caller.call();
        let own = |folder, path, flags| self.own_file(caller, folder, path, flags);
        let named = |folder, path| self.named(caller, folder, path);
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

    /// `None` leaves the call to the kernel, which has the right error for a bad path.
    fn named(&self, caller: &Caller, folder: u64, path: u64) -> Option<Named> {
        let path = Utf8PathBuf::from_path_buf(caller.path(path).ok()?).ok().filter(|path| path != "")?;
        if path.is_absolute() {
            return Some(Named { path: self.without_climbs(path), is_in_outline: false });
        }
        let start = Utf8PathBuf::from_path_buf(start_of(caller, folder).read_link().ok()?).ok()?;
        let in_view = self.outline.as_ref().and_then(|outline| outline.in_view(&start));
        let (is_in_outline, start) = (in_view.is_some(), in_view.unwrap_or(start));
        // `find` opens a bare `..`, also from a folder that only the outline has.
        let path = if path == ".." { start.parent().unwrap_or(&start).to_owned() } else { start.join(path) };
        path.is_absolute().then(|| Named { path: self.without_climbs(path), is_in_outline })
    }

    /// The path with all up to its last `..` resolved, since that may lead out of a shown folder.
    fn without_climbs(&self, path: Utf8PathBuf) -> Utf8PathBuf {
        let climb = path.ancestors().find(|start| start.ends_with(".."));
        climb
            .and_then(|climb| Some(self.resolved(climb)?.join(path.strip_prefix(climb).ok()?)))
            .map_or(path, |found| found.components().collect())
    }

    /// Where a path that starts in the view leads. The links in `/proc` and `/dev` differ between processes.
    fn resolved(&self, path: &Utf8Path) -> Option<Utf8PathBuf> {
        let is_ours_too = !self.view.lacks(path) && !path.starts_with("/proc") && !path.starts_with("/dev");
        is_ours_too.then(|| files::canonicalize(path).ok()).flatten()
    }

    /// `of_stand_in` answers where the view has a file of its own.
    fn look(&self, named: Option<Named>, of_stand_in: impl Fn(&Utf8Path) -> io::Result<Answer>) -> io::Result<Answer> {
        let Some(named) = named else { return Ok(Answer::Proceed) };
        self.stand_in(&named)?.map_or_else(|| self.unless_hidden(&named.path), |file| of_stand_in(&file))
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

    /// The file to read in place of the one that the kernel would find.
    fn stand_in(&self, Named { path, is_in_outline }: &Named) -> io::Result<Option<Utf8PathBuf>> {
        // The names are compared first, since resolving a path takes many calls.
        let is_at = |at: &Utf8Path| {
            at.file_name() == path.file_name() && files::canonicalize_existing_part(path).is_some_and(|real| real == at)
        };
        if let Some((_, file)) = self.stand_ins.iter().find(|(at, _)| is_at(at)) {
            return Ok(Some(file.clone()));
        }
        // The outline's own link is the right one to look at.
        if matches!(self.view.mounts.get(path), Some(Mount::Link(_))) {
            return Ok(None);
        }
        let outlined = self.outline.as_ref().map_or(Ok(None), |outline| outline.stand_in(&self.view, path))?;
        Ok(outlined.or_else(|| is_in_outline.then(|| self.shown_for_good(path)).flatten()))
    }

    /// The real path of a shown file that the command cannot swap for a link before the broker has opened it.
    fn shown_for_good(&self, path: &Utf8Path) -> Option<Utf8PathBuf> {
        let real = files::canonicalize(path).ok()?;
        let is_in_writable =
            self.writable.iter().any(|folder| real.parent().is_some_and(|parent| parent.starts_with(folder)));
        match self.view.mounts.get_key_value(&real).or_else(|| self.view.above(&real))? {
            (at, Mount::ReadOnly(from) | Mount::Writable(from)) if at == from && !is_in_writable => Some(real),
            _ => None,
        }
    }

    /// This only makes the view look as it does under mounts. Landlock is what keeps the file from being read.
    fn unless_hidden(&self, path: &Utf8Path) -> io::Result<Answer> {
        if self.view.lacks(path) { Err(Errno::NOENT.into()) } else { Ok(Answer::Proceed) }
    }

    fn open(&self, caller: &Caller, named: Option<Named>, flags: u64, mode: u64) -> io::Result<Answer> {
        let Some(mut named) = named else { return Ok(Answer::Proceed) };
        let (flags, mode) = (OFlags::from_bits_retain(flags as u32), Mode::from_bits_truncate(mode as u32));
        // A link may lead to a folder of the outline.
        if flags.contains(OFlags::DIRECTORY) && !flags.intersects(OFlags::NOFOLLOW | OFlags::RWMODE) {
            named.path = self.resolved(&named.path).unwrap_or(named.path);
        }
        let path = named.path.as_std_path();
        let open = |file: &Path, flags| rustix::fs::open(file, flags | OFlags::CLOEXEC, mode);
        let is_for_reading = !flags.intersects(OFlags::RWMODE | OFlags::PATH);
        let file = if let Some(file) = self.in_shared_memory(path) {
            open(&file, flags)?
        } else if let Some(temp) = self.temp.as_ref().filter(|_| path == "/tmp" && flags.contains(OFlags::TMPFILE)) {
            open(temp, flags)?
        } else if let Some(file) = self.stand_in(&named)?.filter(|_| is_for_reading) {
            open(file.as_ref(), flags & OFlags::DIRECTORY)?
        } else if let Some(file) =
            (is_for_reading && !flags.contains(OFlags::DIRECTORY)).then(|| open_in_proc(caller, path)).flatten()
        {
            file
        } else if flags.contains(OFlags::CREATE) {
            return Ok(Answer::Proceed);
        } else {
            return self.unless_hidden(&named.path);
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
        let start = start_of(caller, folder);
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

/// The link in `/proc` to the folder at which a call's relative path starts.
fn start_of(caller: &Caller, folder: u64) -> PathBuf {
    match folder as i32 {
        libc::AT_FDCWD => format!("/proc/{}/cwd", caller.thread()).into(),
        descriptor => format!("/proc/{}/fd/{descriptor}", caller.thread()).into(),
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
