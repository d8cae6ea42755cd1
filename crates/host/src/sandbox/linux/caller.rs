//! A system call that seccomp has stopped, and the process that waits for the broker's answer to it.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use camino::Utf8Path;
use libc::c_long;

/// What becomes of a stopped call.
pub(super) enum Answer {
    /// The kernel runs it, under Landlock.
    Proceed,
    /// The broker has done what it asks for.
    Done,
    /// It returns this file, and whether that closes on `exec`.
    Opened(OwnedFd, bool),
}

pub(super) struct Caller<'a> {
    listener: &'a OwnedFd,
    notice: libc::seccomp_notif,
}

#[allow(unsafe_code)]
fn request<T>(listener: &OwnedFd, code: libc::Ioctl, argument: &mut T) -> io::Result<()> {
    // SAFETY: each caller passes the structure that its request reads or fills, and that outlives the call.
    match unsafe { libc::ioctl(listener.as_raw_fd(), code, std::ptr::from_mut(argument)) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

impl<'a> Caller<'a> {
    /// Has the kernel run the broker on the caller's core, which makes each call much quicker. Linux 6.6 can.
    #[allow(unsafe_code)]
    pub(super) fn prefer_same_core(listener: &OwnedFd) {
        // SAFETY: this request takes its flags by value.
        unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, 1_u64) };
    }

    /// Waits for the next call.
    pub(super) fn next(listener: &'a OwnedFd) -> io::Result<Self> {
        let data = libc::seccomp_data { nr: 0, arch: 0, instruction_pointer: 0, args: [0; 6] };
        let mut notice = libc::seccomp_notif { id: 0, pid: 0, flags: 0, data };
        request(listener, libc::SECCOMP_IOCTL_NOTIF_RECV, &mut notice)?;
        Ok(Self { listener, notice })
    }

    pub(super) fn thread(&self) -> u32 {
        self.notice.pid
    }

    pub(super) fn call(&self) -> (c_long, [u64; 6]) {
        (self.notice.data.nr.into(), self.notice.data.args)
    }

    /// Up to `length` bytes of the caller's memory. There are fewer where its mapping ends.
    pub(super) fn bytes(&self, address: u64, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        let length = File::open(format!("/proc/{}/mem", self.thread()))?.read_at(&mut bytes, address)?;
        bytes.truncate(length);
        Ok(bytes)
    }

    /// Fills the caller's `struct stat` with the status of `file`.
    #[allow(unsafe_code)]
    pub(super) fn give_status(&self, address: u64, file: &Utf8Path) -> io::Result<Answer> {
        let file = File::open(file)?;
        let mut status = [0_u8; size_of::<libc::stat>()];
        // SAFETY: the kernel writes one `struct stat`, for which the buffer has room.
        if unsafe { libc::syscall(libc::SYS_fstat, file.as_raw_fd(), status.as_mut_ptr()) } == -1 {
            return Err(io::Error::last_os_error());
        }
        self.give(address, &status)
    }

    /// The same for a `struct statx`.
    #[allow(unsafe_code)]
    pub(super) fn give_extended_status(&self, address: u64, file: &Utf8Path) -> io::Result<Answer> {
        let (file, mut status) = (File::open(file)?, [0_u8; size_of::<rustix::fs::Statx>()]);
        let (how, wanted) = (libc::AT_EMPTY_PATH, rustix::fs::StatxFlags::BASIC_STATS.bits());
        // SAFETY: the kernel reads an empty path and writes one `struct statx`, for which the buffer has room.
        if unsafe { libc::syscall(libc::SYS_statx, file.as_raw_fd(), c"".as_ptr(), how, wanted, status.as_mut_ptr()) }
            == -1
        {
            return Err(io::Error::last_os_error());
        }
        self.give(address, &status)
    }

    fn give(&self, address: u64, bytes: &[u8]) -> io::Result<Answer> {
        let memory = File::options().write(true).open(format!("/proc/{}/mem", self.thread()))?;
        // If the caller has ended, its id may be another process's by now.
        request(self.listener, libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut { self.notice.id })?;
        memory.write_all_at(bytes, address).map(|()| Answer::Done)
    }

    pub(super) fn path(&self, address: u64) -> io::Result<PathBuf> {
        let mut bytes = self.bytes(address, libc::PATH_MAX as usize)?;
        bytes.truncate(bytes.iter().position(|byte| *byte == 0).ok_or(rustix::io::Errno::NAMETOOLONG)?);
        Ok(OsString::from_vec(bytes).into())
    }

    /// The link in `/proc` to the folder at which the call's relative path starts.
    pub(super) fn start_of(&self, folder: u64) -> PathBuf {
        match folder as i32 {
            libc::AT_FDCWD => format!("/proc/{}/cwd", self.thread()).into(),
            descriptor => format!("/proc/{}/fd/{descriptor}", self.thread()).into(),
        }
    }

    /// A failure to answer means that the caller is gone.
    pub(super) fn answer(self, answer: io::Result<Answer>) {
        let id = self.notice.id;
        let answer = answer.and_then(|answer| {
            if let Answer::Opened(file, closes_on_exec) = &answer {
                let mut handover = libc::seccomp_notif_addfd {
                    id,
                    flags: libc::SECCOMP_ADDFD_FLAG_SEND as u32,
                    srcfd: file.as_raw_fd().cast_unsigned(),
                    newfd: 0,
                    newfd_flags: if *closes_on_exec { libc::O_CLOEXEC.cast_unsigned() } else { 0 },
                };
                request(self.listener, libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut handover)?;
            }
            Ok(answer)
        });
        let (error, flags) = match answer {
            Ok(Answer::Opened(..)) => return,
            Ok(Answer::Proceed) => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Ok(Answer::Done) => (0, 0),
            Err(error) => (-error.raw_os_error().unwrap_or(libc::EACCES), 0),
        };
        let mut response = libc::seccomp_notif_resp { id, val: 0, error, flags };
        let _ = request(self.listener, libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response);
    }
}
