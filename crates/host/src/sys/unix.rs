use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::fs::{File, Metadata, Permissions};
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::mpsc;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use camino::{Utf8Path, Utf8PathBuf};
use rustix::fs::{AtFlags, CWD, Mode, OFlags, Timespec, Timestamps};
use rustix::io::retry_on_intr;
use rustix::process::{self, Pid, Signal, WaitOptions};

use crate::procfs::field;

/// A process stuck in a driver may never die, so we stop waiting for it.
const KILL_PATIENCE: Duration = Duration::from_secs(3);

/// How often a supervisor looks whether its parent lives.
const PARENT_POLL: Duration = Duration::from_millis(100);

pub(crate) fn prepare_process() {
    process::umask(Mode::from_raw_mode(0o022));
    // If the kernel refuses, `cancel` still reaches every descendant but daemons.
    #[cfg(target_os = "linux")]
    let _ = process::set_child_subreaper(Some(process::getpid()));
    keep_inherited_files_to_ourselves();
}

/// A file or socket that the user's shell left open would reach a build past any sandbox.
#[allow(unsafe_code)]
fn keep_inherited_files_to_ourselves() {
    let open = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    for descriptor in open.filter_map(|entry| entry.file_name().to_str()?.parse::<i32>().ok()).filter(|fd| *fd > 2) {
        // SAFETY: this only sets a flag, and fails without harm on a descriptor that has closed.
        unsafe { libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC) };
    }
}

pub(crate) fn is_root() -> bool {
    process::geteuid().is_root()
}

/// Gives the child a session of its own. That marks its descendants even when they change process group, as ninja's
/// do, and leaves them no terminal to prompt on.
#[allow(unsafe_code)]
pub(crate) fn detach(command: &mut Command) {
    // SAFETY: between fork and exec we make one async-signal-safe system call, and allocate nothing.
    unsafe { command.pre_exec(|| process::setsid().map(drop).map_err(io::Error::from)) };
}

/// Has the kernel kill the child when the thread that starts it ends, which waits for it unless we are killed.
#[allow(unsafe_code)]
pub(crate) fn end_with_us(command: &mut Command) {
    #[cfg(target_os = "linux")]
    {
        let us = process::getpid();
        let ask_for_signal = move || {
            process::set_parent_process_death_signal(Some(Signal::KILL))?;
            // The signal never comes if we died before the child asked for it.
            if process::getppid() == Some(us) { Ok(()) } else { Err(rustix::io::Errno::SRCH.into()) }
        };
        // SAFETY: between fork and exec we make two async-signal-safe system calls, and allocate nothing.
        unsafe { command.pre_exec(ask_for_signal) };
    }
}

/// Runs a command, and ends all of its descendants when it ends or `parent` does. Returns its exit code.
pub(crate) fn supervise(parent: i32, on_orphaned: &dyn Fn(), program: &OsStr, args: &[OsString]) -> io::Result<i32> {
    // Orphans become our children, so no descendant is lost, whatever session it starts.
    #[cfg(target_os = "linux")]
    let _ = process::set_child_subreaper(Some(process::getpid()));
    let end_descendants = || end_processes(|process| process.parent == std::process::id().cast_signed());
    let is_orphaned = || Pid::as_raw(process::getppid()) != parent;
    let child = Pid::from_child(&Command::new(program).args(args).spawn()?);
    let status = std::thread::scope(|scope| {
        let (running, ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            while ended.recv_timeout(PARENT_POLL) == Err(mpsc::RecvTimeoutError::Timeout) {
                if is_orphaned() {
                    end_descendants();
                }
            }
        });
        let mut reaped = std::iter::from_fn(|| retry_on_intr(|| process::wait(WaitOptions::empty())).ok().flatten());
        let status = reaped.find(|(id, _)| *id == child).and_then(|(_, status)| status.exit_status());
        drop(running);
        status
    });
    // The scan of all processes is spared when no child is left.
    if process::wait(WaitOptions::NOHANG).is_ok() {
        end_descendants();
    }
    if is_orphaned() {
        on_orphaned();
    }
    Ok(status.unwrap_or_else(|| {
        // The command died of a signal, and our parent is to see the same.
        let _ = process::kill_process(process::getpid(), Signal::KILL);
        137
    }))
}

/// Unix cannot forbid writes to a file that is open, so no build gets a hard link into the store.
pub(crate) fn forbid_writes(_path: &Path) -> Option<File> {
    None
}

pub(crate) fn push_raw_arg(command: &mut Command, arg: &OsStr) {
    command.arg(arg);
}

pub(crate) fn os_string(bytes: Vec<u8>) -> OsString {
    OsString::from_vec(bytes)
}

/// A rename keeps a file's mtime and sets its ctime. So does a new hard link, which changes nothing.
pub(crate) fn changed_at(metadata: &Metadata) -> Option<SystemTime> {
    if metadata.nlink() > 1 && !metadata.is_dir() {
        return metadata.modified().ok();
    }
    change_time(metadata)
}

/// When a file's contents, name, mode or links last changed.
pub(crate) fn change_time(metadata: &Metadata) -> Option<SystemTime> {
    Some(UNIX_EPOCH + Duration::new(metadata.ctime().try_into().ok()?, metadata.ctime_nsec().try_into().ok()?))
}

/// A child and its descendants.
pub(crate) struct Tree(i32);

impl Tree {
    pub(crate) fn detached(pid: u32) -> Self {
        Self(pid.cast_signed())
    }

    pub(crate) fn attached(pid: u32) -> Self {
        Self(pid.cast_signed())
    }

    pub(crate) fn measured(pid: u32) -> Self {
        Self(pid.cast_signed())
    }

    /// The tree's resident memory, or one process's peak if that is higher, since sampling misses short peaks.
    pub(crate) fn memory(&self) -> u64 {
        let (mut now, mut highest) = (0, 0);
        for id in self.members() {
            let status = std::fs::read_to_string(format!("/proc/{id}/status")).unwrap_or_default();
            now += field(&status, "VmRSS:").unwrap_or(0);
            highest = highest.max(field(&status, "VmHWM:").unwrap_or(0));
        }
        now.max(highest) * 1024
    }

    fn members(&self) -> Vec<i32> {
        // Some kernels do not list a thread's children, and then every process must be looked at.
        if !Path::new("/proc/thread-self/children").exists() {
            return Process::all()
                .iter()
                .filter(|process| process.session == self.0)
                .map(|process| process.id)
                .collect();
        }
        let (mut members, mut pending) = (Vec::new(), vec![self.0]);
        while let Some(id) = pending.pop() {
            members.push(id);
            for thread in std::fs::read_dir(format!("/proc/{id}/task")).into_iter().flatten().flatten() {
                let children = std::fs::read_to_string(thread.path().join("children")).unwrap_or_default();
                pending.extend(children.split_whitespace().filter_map(|child| child.parse::<i32>().ok()));
            }
        }
        members
    }

    pub(crate) fn end(self) {
        end_processes(|process| process.session == self.0);
        self.end_group();
    }

    /// Kills the process group, which works without `/proc` too.
    fn end_group(&self) {
        if let Some(group) = Pid::from_raw(self.0) {
            let _ = process::kill_process_group(group, Signal::KILL);
        }
    }
}

pub(crate) fn end_all(trees: &mut BTreeMap<u32, Tree>) {
    let roots: BTreeSet<i32> = trees.values().map(|tree| tree.0).collect();
    let me = std::process::id().cast_signed();
    let my_session = Process::read(me).map(|process| process.session);
    // A child in our own session that we did not start is the shell's, such as the `tee` in `> >(tee log)`.
    let adopted = |process: &Process| process.parent == me && Some(process.session) != my_session;
    end_processes(|process| roots.contains(&process.id) || roots.contains(&process.session) || adopted(process));
    trees.values().for_each(Tree::end_group);
    for orphan in Process::all().iter().filter(|process| adopted(process) && !roots.contains(&process.id)) {
        if let Some(pid) = Pid::from_raw(orphan.id) {
            let _ = process::waitpid(Some(pid), WaitOptions::NOHANG);
        }
    }
}

/// Kills the chosen processes and their descendants, repeatedly, because they may fork during the scan.
fn end_processes(chosen: impl Fn(&Process) -> bool) {
    let deadline = Instant::now() + KILL_PATIENCE;
    loop {
        let mut others: Vec<Process> = Process::all().into_iter().filter(|process| process.alive).collect();
        let mut doomed = BTreeSet::new();
        while let Some(index) = others.iter().position(|process| chosen(process) || doomed.contains(&process.parent)) {
            doomed.insert(others.swap_remove(index).id);
        }
        if doomed.is_empty() || Instant::now() > deadline {
            return;
        }
        for pid in doomed.into_iter().filter_map(Pid::from_raw) {
            let _ = process::kill_process(pid, Signal::KILL);
        }
        std::thread::sleep(Duration::from_millis(5));
    }
}

struct Process {
    id: i32,
    parent: i32,
    session: i32,
    alive: bool,
}

impl Process {
    fn all() -> Vec<Self> {
        let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        entries.filter_map(|entry| Self::read(entry.file_name().to_str()?.parse().ok()?)).collect()
    }

    fn read(id: i32) -> Option<Self> {
        let stat = std::fs::read(format!("/proc/{id}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        // The program's name is in brackets and may hold anything. Then come state, parent, group and session.
        let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
        let alive = !matches!(fields.next()?, "Z" | "X");
        Some(Self { id, alive, parent: fields.next()?.parse().ok()?, session: fields.nth(1)?.parse().ok()? })
    }
}

/// A handle through which a child shares the lock on `file`.
pub(crate) fn inheritable_lock(file: &File) -> io::Result<Option<File>> {
    file.try_clone().map(Some)
}

/// Opens a lock file that another user may have made.
pub(crate) fn open_lock(path: &Utf8Path) -> io::Result<File> {
    // In a sticky folder Linux refuses O_CREAT on another user's file, so creating is a separate attempt.
    match File::create_new(path) {
        Ok(file) => {
            let _ = file.set_permissions(Permissions::from_mode(0o644));
            return Ok(file);
        }
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
        Err(_) => {}
    }
    let flags = OFlags::NOFOLLOW | OFlags::CLOEXEC | OFlags::NONBLOCK;
    let open = |access| rustix::fs::open(path.as_std_path(), flags | access, Mode::empty());
    // NFS locks only what is open for writing; local disks lock anything.
    match open(OFlags::RDWR).or_else(|_| open(OFlags::RDONLY)) {
        // The lock's last holder removed the file between the two attempts.
        Err(rustix::io::Errno::NOENT) => open_lock(path),
        opened => Ok(opened?.into()),
    }
}

pub(crate) fn is_still_at(file: &File, path: &Utf8Path) -> bool {
    let id = |metadata: Metadata| (metadata.dev(), metadata.ino());
    path.symlink_metadata().is_ok_and(|there| file.metadata().is_ok_and(|ours| id(ours) == id(there)))
}

pub(crate) fn lock_beside(folder: &Utf8Path) -> Utf8PathBuf {
    format!("{folder}.lock").into()
}

pub(crate) fn is_ours(metadata: &Metadata) -> bool {
    metadata.uid() == process::geteuid().as_raw()
}

pub(crate) fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    fs_err::os::unix::fs::symlink(target, link)
}

pub(crate) fn is_executable(metadata: &Metadata) -> bool {
    metadata.mode() & 0o100 != 0
}

pub(crate) fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs_err::set_permissions(path, Permissions::from_mode(mode))
}

/// Only folders matter here, and a file may be a hard link into the store, whose mode must stay.
pub(crate) fn make_removable(path: &Path, metadata: &Metadata) -> io::Result<()> {
    if metadata.is_dir() { set_mode(path, 0o700) } else { Ok(()) }
}

pub(crate) fn set_mtime(path: &Path, since_epoch: Duration) -> io::Result<()> {
    let time = Timespec::try_from(since_epoch).map_err(io::Error::other)?;
    let times = Timestamps { last_access: time, last_modification: time };
    Ok(rustix::fs::utimensat(CWD, path, &times, AtFlags::SYMLINK_NOFOLLOW)?)
}

pub(crate) fn free_space(path: &Path) -> Option<u64> {
    let disk = rustix::fs::statvfs(path).ok()?;
    Some(disk.f_bavail.saturating_mul(disk.f_frsize))
}

/// Unix needs no marker file: a build folder that this user owns in `/var/tmp` is a leftover.
pub(crate) fn marker(_folder: &Utf8Path) -> Option<Utf8PathBuf> {
    None
}

/// Linux has no system call for this; `memory.rs` reads `/proc` and the cgroup files.
pub(crate) fn available_memory() -> Option<u64> {
    None
}

/// Equal for all hard links to one file.
pub(crate) fn file_id(metadata: &Metadata) -> Option<(u64, u64)> {
    Some((metadata.dev(), metadata.ino()))
}
