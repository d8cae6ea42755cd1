use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::{File, Metadata};
use std::io;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle, RawHandle};
use std::os::windows::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::ptr::null_mut;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use camino::{Utf8Path, Utf8PathBuf};
use win32job::{ExtendedLimitInfo, Job};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_FLAG_BACKUP_SEMANTICS, FILE_FLAG_OPEN_REPARSE_POINT, FILE_SHARE_DELETE, FILE_SHARE_READ,
    FILE_WRITE_ATTRIBUTES, GetDiskFreeSpaceExW,
};
use windows_sys::Win32::System::JobObjects::{
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectExtendedLimitInformation, QueryInformationJobObject,
    TerminateJobObject,
};
use windows_sys::Win32::System::SystemInformation::{GlobalMemoryStatusEx, MEMORYSTATUSEX};
use windows_sys::Win32::System::Threading::{
    CREATE_NEW_PROCESS_GROUP, OpenProcess, PROCESS_SET_QUOTA, PROCESS_TERMINATE,
};

pub(crate) fn prepare_process() {
    if let Some(job) = kill_on_close_job() {
        let _ = job.assign_current_process();
        // Windows closes the handle when we end, however that happens.
        job.into_handle();
    }
}

fn kill_on_close_job() -> Option<Job> {
    Job::create_with_limit_info(ExtendedLimitInfo::new().limit_kill_on_job_close()).ok()
}

/// Keeps the console's Ctrl-C from the child: ending it is our decision.
pub(crate) fn detach(command: &mut Command) {
    command.creation_flags(CREATE_NEW_PROCESS_GROUP);
}

pub(crate) fn push_raw_arg(command: &mut Command, arg: &OsStr) {
    command.raw_arg(arg);
}

pub(crate) fn os_string(bytes: Vec<u8>) -> OsString {
    String::from_utf8_lossy(&bytes).into_owned().into()
}

pub(crate) fn changed_at(metadata: &Metadata) -> Option<SystemTime> {
    metadata.modified().ok()
}

/// A child and its descendants.
pub(crate) struct Tree(Option<Job>);

impl Tree {
    /// The processes are killed when this is dropped.
    pub(crate) fn detached(pid: u32) -> Self {
        Self::in_job(pid, kill_on_close_job())
    }

    pub(crate) fn measured(pid: u32) -> Self {
        Self::in_job(pid, Job::create().ok())
    }

    /// A process that the child starts before it joins this job object belongs only to that of `prepare_process`.
    #[allow(unsafe_code)]
    fn in_job(pid: u32, job: Option<Job>) -> Self {
        // SAFETY: the call takes plain integers. duct holds the process open, so the id cannot have been reused.
        let handle = unsafe { OpenProcess(PROCESS_SET_QUOTA | PROCESS_TERMINATE, 0, pid) };
        if handle.is_null() {
            return Self(None);
        }
        // SAFETY: the handle is valid and nothing else owns it.
        let process = unsafe { OwnedHandle::from_raw_handle(handle) };
        Self(job.filter(|job| job.assign_process(process.as_raw_handle() as isize).is_ok()))
    }

    pub(crate) fn attached(_pid: u32) -> Self {
        Self(None)
    }

    /// The peak memory of the whole tree.
    #[allow(unsafe_code)]
    pub(crate) fn memory(&self) -> u64 {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        if let Some(job) = &self.0 {
            let (class, size) = (JobObjectExtendedLimitInformation, size_of_val(&limits) as u32);
            // SAFETY: the handle is open, and the call writes no more than `size` bytes.
            unsafe {
                QueryInformationJobObject(job.handle() as RawHandle, class, (&raw mut limits).cast(), size, null_mut())
            };
        }
        limits.PeakJobMemoryUsed as u64
    }

    #[allow(unsafe_code)]
    pub(crate) fn end(self) {
        if let Some(job) = &self.0 {
            // SAFETY: the call takes plain integers, and the handle is open.
            unsafe { TerminateJobObject(job.handle() as RawHandle, 1) };
        }
    }
}

pub(crate) fn end_all(trees: &mut BTreeMap<u32, Tree>) {
    trees.clear();
}

/// Windows locks belong to one process. Children need none, because our job object kills them when we end.
pub(crate) fn inheritable_lock(_file: &File) -> io::Result<Option<File>> {
    Ok(None)
}

/// Opens a lock file that another user may have made.
pub(crate) fn open_lock(path: &Utf8Path) -> io::Result<File> {
    let writable = File::options().read(true).write(true).create(true).truncate(false).open(path);
    writable.or_else(|error| File::open(path).map_err(|_| error))
}

/// Our job object does that for every child.
pub(crate) fn end_with_us(_command: &mut Command) {}

/// Never asked for: a job object ends a build when we die.
pub(crate) fn supervise(
    _parent: i32,
    _on_orphaned: &dyn Fn(),
    _program: &OsStr,
    _args: &[OsString],
) -> io::Result<i32> {
    Err(io::ErrorKind::Unsupported.into())
}

/// While the handle is open, nobody can open the file for writing, through any of its hard links.
pub(crate) fn forbid_writes(path: &Path) -> Option<File> {
    File::options().read(true).share_mode(FILE_SHARE_READ | FILE_SHARE_DELETE).open(path).ok()
}

/// The standard library cannot count a file's links on Windows.
/// The standard library does not give NTFS's change time.
pub(crate) fn change_time(_metadata: &Metadata) -> Option<SystemTime> {
    None
}

pub(crate) fn is_root() -> bool {
    false
}

pub(crate) fn is_still_at(_file: &File, path: &Utf8Path) -> bool {
    path.exists()
}

/// Ordinary users may make folders in a drive's root, but not files.
pub(crate) fn lock_beside(folder: &Utf8Path) -> Utf8PathBuf {
    Utf8PathBuf::from(format!("{folder}.lock")).join("lock")
}

/// A file that marks `folder` as made by a build. An unmarked folder in a drive's root may be a user's work.
pub(crate) fn marker(folder: &Utf8Path) -> Option<Utf8PathBuf> {
    Some(lock_beside(folder).with_file_name("claimed"))
}

/// Windows uses access lists, so another user's folder is noticed only when removing it fails.
pub(crate) fn is_ours(_metadata: &Metadata) -> bool {
    true
}

pub(crate) fn symlink(_target: &Path, link: &Path) -> io::Result<()> {
    let message = format!("cannot make the link `{}`: on Windows that needs a privilege", link.display());
    Err(io::Error::new(io::ErrorKind::Unsupported, message))
}

pub(crate) fn is_executable(_metadata: &Metadata) -> bool {
    false
}

pub(crate) fn set_mode(_path: &Path, _mode: u32) -> io::Result<()> {
    Ok(())
}

#[allow(clippy::permissions_set_readonly_false, reason = "the lint is about Unix")]
pub(crate) fn make_removable(path: &Path, metadata: &Metadata) -> io::Result<()> {
    let mut permissions = metadata.permissions();
    permissions.set_readonly(false);
    fs_err::set_permissions(path, permissions)
}

pub(crate) fn set_mtime(path: &Path, since_epoch: Duration) -> io::Result<()> {
    let time = UNIX_EPOCH.checked_add(since_epoch).ok_or(io::ErrorKind::InvalidInput)?;
    let flags = FILE_FLAG_BACKUP_SEMANTICS | FILE_FLAG_OPEN_REPARSE_POINT;
    File::options().access_mode(FILE_WRITE_ATTRIBUTES).custom_flags(flags).open(path)?.set_modified(time)
}

#[allow(unsafe_code)]
pub(crate) fn free_space(path: &Path) -> Option<u64> {
    let wide: Vec<u16> = path.as_os_str().encode_wide().chain([0]).collect();
    let mut available = 0;
    // SAFETY: `wide` ends in NUL and outlives the call, and the two outputs that we do not want may be null.
    let done = unsafe { GetDiskFreeSpaceExW(wide.as_ptr(), &raw mut available, null_mut(), null_mut()) };
    (done != 0).then_some(available)
}

#[allow(unsafe_code)]
pub(crate) fn available_memory() -> Option<u64> {
    let mut status = MEMORYSTATUSEX { dwLength: size_of::<MEMORYSTATUSEX>() as u32, ..Default::default() };
    // SAFETY: the call writes no more than `dwLength` bytes.
    let done = unsafe { GlobalMemoryStatusEx(&raw mut status) };
    (done != 0).then_some(status.ullAvailPhys)
}

/// Stable Rust has no file id on Windows, so each hard link counts as a file.
pub(crate) fn file_id(_metadata: &Metadata) -> Option<(u64, u64)> {
    None
}
