//! Changes a file's mode or times for a sandboxed command, in the folders that it may write to.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::PathBuf;

use rustix::fs::{AtFlags, CWD, Mode, OFlags, Timespec, Timestamps};
use rustix::io::Errno;

use super::caller::{Answer, Caller};
use super::view_paths::ViewPaths;

/// How a call spells its two times.
#[derive(Clone, Copy)]
pub(super) enum Precision {
    Seconds,
    Microseconds,
    Nanoseconds,
}

/// The file that a call names, which must be in a writable folder. With no path, `folder` is the file itself.
pub(super) fn own_file(paths: &ViewPaths, caller: &Caller, folder: u64, path: u64, flags: u64) -> io::Result<OwnedFd> {
    let process = PathBuf::from(format!("/proc/{}", caller.thread()));
    let start = caller.start_of(folder);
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
    if paths.is_writable(&real) { Ok(file) } else { Err(Errno::ROFS.into()) }
}

fn by_descriptor(file: &OwnedFd) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}

pub(super) fn set_mode(file: &OwnedFd, mode: u64) -> io::Result<Answer> {
    rustix::fs::chmod(by_descriptor(file), Mode::from_bits_truncate(mode as u32))?;
    Ok(Answer::Done)
}

pub(super) fn set_times(file: &OwnedFd, caller: &Caller, address: u64, precision: Precision) -> io::Result<Answer> {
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
