//! The seccomp filters of the sandbox `landlock`.
//!
//! A call passes only if it is among those that we know, so a later kernel's new way to reach a file is closed too.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{FromRawFd, OwnedFd};

use libc::c_long;
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use super::broker;

/// The calls of Linux 5.1 and before, and of the later ones those that reach nothing new.
const KNOWN: std::ops::RangeInclusive<c_long> = 0..=libc::SYS_rseq;
const ALSO_KNOWN: [c_long; 11] = [
    libc::SYS_pidfd_send_signal,
    libc::SYS_pidfd_open,
    libc::SYS_clone3,
    libc::SYS_close_range,
    libc::SYS_faccessat2,
    libc::SYS_epoll_pwait2,
    libc::SYS_futex_waitv,
    libc::SYS_mseal,
    libc::SYS_landlock_create_ruleset,
    libc::SYS_landlock_add_rule,
    libc::SYS_landlock_restrict_self,
];
/// The user's keyrings and System V objects have no path.
const WITHOUT_A_PATH: [c_long; 14] = [
    libc::SYS_keyctl,
    libc::SYS_add_key,
    libc::SYS_request_key,
    libc::SYS_shmget,
    libc::SYS_shmat,
    libc::SYS_shmctl,
    libc::SYS_msgget,
    libc::SYS_msgsnd,
    libc::SYS_msgrcv,
    libc::SYS_msgctl,
    libc::SYS_semget,
    libc::SYS_semop,
    libc::SYS_semtimedop,
    libc::SYS_semctl,
];
/// Landlock does not cover extended attributes. Programs take a file system without them in their stride.
const OF_ATTRIBUTES: [c_long; 8] = [
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_fsetxattr,
    libc::SYS_removexattr,
    libc::SYS_lremovexattr,
    libc::SYS_fremovexattr,
    libc::SYS_getxattr,
    libc::SYS_lgetxattr,
];
/// Nor does it cover owners. No owner reaches a wheel, so these succeed and do nothing.
const OF_OWNERS: [c_long; 4] = [libc::SYS_chown, libc::SYS_fchown, libc::SYS_lchown, libc::SYS_fchownat];
/// `FS_IOC_FSSETXATTR`, which the libc crate lacks.
const SET_EXTENDED_FLAGS: u64 = 0x401c_5820;

/// What this kernel's Landlock does not cover yet, and the filter must therefore forbid everywhere.
#[derive(Clone, Copy)]
pub(super) struct Gaps {
    pub(super) truncation: bool,
    pub(super) unix_sockets: bool,
}

type Calls = BTreeMap<c_long, Vec<SeccompRule>>;

/// Restricts this thread and its children. Returns the descriptor on which the broker gets its calls.
#[allow(unsafe_code)]
pub(super) fn install(has_network: bool, gaps: Gaps) -> io::Result<OwnedFd> {
    let errno = |number: i32| SeccompAction::Errno(number.cast_unsigned());
    let known = KNOWN.chain(ALSO_KNOWN).filter(|call| !WITHOUT_A_PATH.contains(call));
    let filters = [
        (always(known), SeccompAction::Allow, errno(libc::ENOSYS)),
        (always(OF_ATTRIBUTES), errno(libc::ENOTSUP), SeccompAction::Allow),
        (always(OF_OWNERS), errno(0), SeccompAction::Allow),
        (forbidden(has_network, gaps).map_err(io::Error::other)?, errno(libc::EACCES), SeccompAction::Allow),
    ];
    for (calls, matching, others) in filters {
        seccompiler::apply_filter(&compile(calls, matching, others)?).map_err(io::Error::other)?;
    }

    // seccompiler has no action for a listener, so another stands in for it.
    let mut brokered = always(broker::CALLS);
    // glibc's `fstat` is this call with no path, and is too frequent to be stopped for nothing.
    let has_path =
        SeccompCondition::new(3, SeccompCmpArgLen::Dword, SeccompCmpOp::MaskedEq(libc::AT_EMPTY_PATH as u64), 0);
    brokered.insert(
        libc::SYS_newfstatat,
        vec![has_path.and_then(|test| SeccompRule::new(vec![test])).map_err(io::Error::other)?],
    );
    let mut program = compile(brokered, SeccompAction::Trace(0), SeccompAction::Allow)?;
    for instruction in program.iter_mut().filter(|instruction| instruction.k == libc::SECCOMP_RET_TRACE) {
        instruction.k = libc::SECCOMP_RET_USER_NOTIF;
    }
    let length = program.len().try_into().map_err(io::Error::other)?;
    let program = libc::sock_fprog { len: length, filter: program.as_mut_ptr().cast() };
    // Without the second flag, a signal could make a caller repeat what the broker has done already.
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    // SAFETY: the kernel copies the program, which outlives the call, and returns a descriptor that nothing else owns.
    unsafe {
        match libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program) {
            -1 => Err(io::Error::other(format!("seccomp takes no listener: {}", io::Error::last_os_error()))),
            listener => Ok(OwnedFd::from_raw_fd(listener as i32)),
        }
    }
}

fn forbidden(has_network: bool, gaps: Gaps) -> Result<Calls, BackendError> {
    let argument = |position, test, value| SeccompCondition::new(position, SeccompCmpArgLen::Dword, test, value);
    let masked = |position, mask: i32, value: i32| {
        SeccompRule::new(vec![argument(position, SeccompCmpOp::MaskedEq(mask as u64), value as u64)?])
    };
    let mut calls = Calls::new();
    let requests = [libc::TIOCSTI, libc::TIOCLINUX, libc::FS_IOC_SETFLAGS, SET_EXTENDED_FLAGS as _];
    calls.insert(
        libc::SYS_ioctl,
        requests.into_iter().map(|request| masked(1, -1, request as i32)).collect::<Result<_, _>>()?,
    );

    let local = (!gaps.unix_sockets).then_some(libc::AF_UNIX);
    let remote = [libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK].into_iter().filter(|_| has_network);
    let others = local.into_iter().chain(remote).map(|family| argument(0, SeccompCmpOp::Ne, family as u64));
    let others = others.collect::<Result<Vec<_>, _>>()?;
    calls.insert(libc::SYS_socket, if others.is_empty() { Vec::new() } else { vec![SeccompRule::new(others)?] });
    if gaps.unix_sockets {
        // One of a pair of datagram sockets can still send to any address. The mask takes in `SOCK_RAW`, its alias.
        calls.insert(libc::SYS_socketpair, vec![masked(1, libc::SOCK_DGRAM, libc::SOCK_DGRAM)?]);
    }
    if gaps.truncation {
        let unless_for_writing = |position| masked(position, libc::O_ACCMODE | libc::O_TRUNC, libc::O_TRUNC);
        calls.insert(libc::SYS_truncate, Vec::new());
        calls.insert(libc::SYS_open, vec![unless_for_writing(1)?]);
        calls.insert(libc::SYS_openat, vec![unless_for_writing(2)?]);
    }
    Ok(calls)
}

fn always(calls: impl IntoIterator<Item = c_long>) -> Calls {
    calls.into_iter().map(|call| (call, Vec::new())).collect()
}

fn compile(calls: Calls, matching: SeccompAction, others: SeccompAction) -> io::Result<BpfProgram> {
    let filter = |architecture| SeccompFilter::new(calls, others, matching, architecture);
    std::env::consts::ARCH.try_into().and_then(filter).and_then(TryInto::try_into).map_err(io::Error::other)
}
