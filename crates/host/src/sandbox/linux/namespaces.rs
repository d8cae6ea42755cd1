//! The sandbox `unshare`: namespaces of our own making, with a new root that holds the view's mounts.

use std::io;
use std::os::fd::AsRawFd;
use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};
use rustix::fs::StatVfsMountFlags;
use rustix::mount::{self, MountFlags, MountPropagationFlags, UnmountFlags};
use rustix::net::{AddressFamily, SocketType};
use rustix::process::{self, Signal};
use rustix::thread::UnshareFlags;

use super::privileges;
use crate::files::{self, naming};
use crate::procfs;
use crate::sandbox::view::{Mount, View};

/// Where the machine's root and the new one are while the new one is put together.
const OLD: &str = "/old";
const NEW: &str = "/new";

#[allow(unsafe_code)]
pub(super) fn run(view: &View, command: &mut Command) -> io::Result<i32> {
    unshare(view.has_network)?;
    // Only a child is in the new namespace of process ids, as its first process.
    // SAFETY: the launcher has one thread, so the child may go on with any code.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        0 => {
            process::set_parent_process_death_signal(Some(Signal::KILL))?;
            change_root(view)?;
            privileges::give_up()?;
            privileges::wait_for(command.spawn()?.id().cast_signed())
        }
        child => privileges::wait_for(child),
    }
}

#[allow(unsafe_code)]
fn unshare(has_network: bool) -> io::Result<()> {
    let mut spaces = UnshareFlags::NEWNS | UnshareFlags::NEWPID | UnshareFlags::NEWIPC;
    spaces.set(UnshareFlags::NEWNET, !has_network);
    // SAFETY: the table of file descriptors, which is what makes this call unsafe, is not among the flags.
    let enter = |spaces| unsafe { rustix::thread::unshare_unsafe(spaces) };
    let (user, group) = (process::geteuid().as_raw(), process::getegid().as_raw());
    // Root needs no user namespace, and in one it could not read other users' tools.
    if enter(spaces).is_err() {
        enter(spaces | UnshareFlags::NEWUSER)
            .map_err(|error| io::Error::other(format!("user namespaces are not allowed here: {error}")))?;
        fs_err::write("/proc/self/setgroups", "deny")?;
        fs_err::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
        fs_err::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    }
    if has_network { Ok(()) } else { start_loopback() }
}

/// A package's tests may talk to a server of their own.
#[allow(unsafe_code)]
fn start_loopback() -> io::Result<()> {
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    let mut ifr_name = [0; libc::IFNAMSIZ];
    ifr_name[..2].copy_from_slice(&b"lo".map(|byte| byte as libc::c_char));
    let ifr_ifru = libc::__c_anonymous_ifr_ifru { ifru_flags: libc::IFF_UP as libc::c_short };
    // SAFETY: this request reads one `ifreq`, which outlives the call.
    match unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &libc::ifreq { ifr_name, ifr_ifru }) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

fn change_root(view: &View) -> io::Result<()> {
    let private = MountPropagationFlags::PRIVATE | MountPropagationFlags::REC;
    mount::mount_change("/", private).map_err(io::Error::from).map_err(naming("change the mount", "/"))?;
    let machine = Machine(procfs::mount_points()?);
    // Any folder serves for a moment: the pivot takes the mount off it again.
    mount_new("tmpfs", "/tmp".into(), c"")?;
    fs_err::create_dir(format!("/tmp{OLD}"))?;
    process::pivot_root("/tmp", format!("/tmp{OLD}"))?;
    process::chdir("/")?;
    mount_new("tmpfs", NEW.into(), c"mode=755")?;

    mount_new("proc", &new("/proc"), c"")?;
    // Root could otherwise change the kernel's settings, which needs no capability.
    for path in ["/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus"].map(new) {
        if path.exists() {
            bind(&path, &path)?;
            make_read_only(&path)?;
        }
    }
    mount_devices()?;
    for (path, what) in &view.mounts {
        let at = new(path);
        match what {
            Mount::ReadOnly(from) => machine.bind_read_only(from, &at)?,
            Mount::Writable(from) => bind(&old(from), &at)?,
            Mount::Device => bind(&old(path), &at)?,
            Mount::Empty => mount_new("tmpfs", &at, c"mode=755")?,
            Mount::Link(target) => {
                files::create_parent(&at)?;
                fs_err::os::unix::fs::symlink(target, at)?;
            }
        }
    }
    make_read_only(NEW.into())?;
    // The first root ends up on top of the new one, and is taken off with the machine's in it.
    process::chdir(NEW)?;
    process::pivot_root(".", ".")?;
    mount::unmount(".", UnmountFlags::DETACH)?;
    Ok(process::chdir("/")?)
}

fn mount_devices() -> io::Result<()> {
    mount_new("tmpfs", &new("/dev"), c"mode=755")?;
    for device in privileges::HARMLESS_DEVICES.into_iter().filter(|device| old(device).exists()) {
        bind(&old(device), &new(device))?;
    }
    fs_err::create_dir(new("/dev/shm"))?;
    mount_new("devpts", &new("/dev/pts"), c"newinstance,ptmxmode=0666,mode=620")?;
    let links =
        [("ptmx", "pts/ptmx"), ("fd", "/proc/self/fd"), ("stdin", "fd/0"), ("stdout", "fd/1"), ("stderr", "fd/2")];
    links.into_iter().try_for_each(|(name, target)| fs_err::os::unix::fs::symlink(target, new("/dev").join(name)))
}

/// The machine's mount points, since each one below a read-only folder must be made read-only by itself.
struct Machine(Vec<Utf8PathBuf>);

impl Machine {
    fn bind_read_only(&self, from: &Utf8Path, at: &Utf8Path) -> io::Result<()> {
        if !old(from).exists() {
            return Ok(());
        }
        bind(&old(from), at)?;
        make_read_only(at)?;
        let below = self.0.iter().filter_map(|point| point.strip_prefix(from).ok()).filter(|below| *below != "");
        for point in below.map(|below| at.join(below)) {
            // The command cannot reach a mount that we cannot, or one that a later mount covers.
            let unreachable = [io::ErrorKind::PermissionDenied, io::ErrorKind::NotFound, io::ErrorKind::InvalidInput];
            make_read_only(&point)
                .or_else(|error| if unreachable.contains(&error.kind()) { Ok(()) } else { Err(error) })?;
        }
        Ok(())
    }
}

fn old(path: impl AsRef<Utf8Path>) -> Utf8PathBuf {
    format!("{OLD}{}", path.as_ref()).into()
}

fn new(path: impl AsRef<Utf8Path>) -> Utf8PathBuf {
    format!("{NEW}{}", path.as_ref()).into()
}

fn mount_new(kind: &str, at: &Utf8Path, options: &std::ffi::CStr) -> io::Result<()> {
    fs_err::create_dir_all(at)?;
    let mounted = mount::mount(kind, at.as_str(), kind, MountFlags::NOSUID, options);
    mounted.map_err(io::Error::from).map_err(naming(&format!("mount {kind} at"), at))
}

fn bind(from: &Utf8Path, at: &Utf8Path) -> io::Result<()> {
    if from.is_dir() {
        fs_err::create_dir_all(at)?;
    } else if !at.exists() {
        files::create_parent(at)?;
        fs_err::File::create(at)?;
    }
    mount::mount_bind_recursive(from.as_str(), at.as_str()).map_err(io::Error::from).map_err(naming("mount", from))
}

fn make_read_only(at: &Utf8Path) -> io::Result<()> {
    let remount = || {
        // A user namespace may not clear this flag. It keeps those for access times unless told otherwise.
        let is_noexec = rustix::fs::statvfs(at.as_str())?.f_flag.contains(StatVfsMountFlags::NOEXEC);
        let mut flags = MountFlags::BIND | MountFlags::RDONLY | MountFlags::NOSUID | MountFlags::NODEV;
        flags.set(MountFlags::NOEXEC, is_noexec);
        mount::mount_remount(at.as_str(), flags, "")
    };
    remount().map_err(io::Error::from).map_err(naming("forbid writes to", at))
}
