//! Repeats a call that a signal has interrupted while it waited for the broker.
//!
//! The kernel repeats it only for a handler with `SA_RESTART`, which dash and Python do not set. No program expects
//! `stat` to be interrupted, so it would take the file for absent. Only a tracer gets to see such a call, so the
//! launcher traces the command and its descendants. They stop for signals and for new processes, and for nothing else.

use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;

use libc::pid_t;
use rustix::io::retry_on_intr;
use rustix::process::{self, DumpableBehavior};

use super::broker;

/// The kernel's own results for a call that it repeats only with `SA_RESTART`, and for one that it always repeats.
const ERESTARTSYS: i64 = -512;
const ERESTARTNOINTR: i64 = -513;

/// Starts the command, which waits until [`trace`] has answered at the other end of `to_tracer`.
#[allow(unsafe_code)]
pub(super) fn spawn_traced(command: &mut Command, to_tracer: UnixStream) -> io::Result<u32> {
    // SAFETY: the stream stays open until the command has started, and the command is started once.
    let stream = unsafe { BorrowedFd::borrow_raw(to_tracer.as_raw_fd()) };
    let ask = move || {
        process::set_dumpable_behavior(DumpableBehavior::Dumpable)?;
        rustix::io::write(stream, &std::process::id().to_ne_bytes())?;
        Ok(retry_on_intr(|| rustix::io::read(stream, &mut [0_u8])).map(drop)?)
    };
    // SAFETY: between fork and exec we make only async-signal-safe system calls, and allocate nothing.
    unsafe { command.pre_exec(ask) };
    Ok(command.spawn()?.id())
}

/// Traces the command of [`spawn_traced`], or else ends it. The same thread must then [`resume`] each stopped process.
pub(super) fn trace(mut to_command: UnixStream) -> io::Result<()> {
    let mut id = [0; size_of::<pid_t>()];
    to_command.read_exact(&mut id)?;
    let id = pid_t::from_ne_bytes(id);
    let descendants = libc::PTRACE_O_TRACEFORK | libc::PTRACE_O_TRACEVFORK | libc::PTRACE_O_TRACECLONE;
    if let Err(error) = request(libc::PTRACE_SEIZE, id, descendants as usize) {
        process::Pid::from_raw(id).map(|id| process::kill_process(id, process::Signal::KILL)).transpose()?;
        return Err(io::Error::other(format!("`ptrace` is forbidden: {error}")));
    }
    to_command.write_all(&[0])
}

/// Lets a traced process go on, given its status from `wait`. A failure means that it has been killed meanwhile.
pub(super) fn resume(process: pid_t, status: i32) {
    let (event, signal) = (status >> 16, libc::WSTOPSIG(status));
    let _ = match event {
        0 => repeat_brokered_call(process).and_then(|()| request(libc::PTRACE_CONT, process, signal as usize)),
        // Job control has stopped it, and it stays so until it gets `SIGCONT`.
        libc::PTRACE_EVENT_STOP if signal != libc::SIGTRAP => request(libc::PTRACE_LISTEN, process, 0),
        _ => request(libc::PTRACE_CONT, process, 0),
    };
}

fn repeat_brokered_call(process: pid_t) -> io::Result<()> {
    const CALL: usize = std::mem::offset_of!(libc::user_regs_struct, orig_rax) / size_of::<i64>();
    const RESULT: usize = std::mem::offset_of!(libc::user_regs_struct, rax) / size_of::<i64>();
    let mut registers = [0_i64; size_of::<libc::user_regs_struct>() / size_of::<i64>()];
    request(libc::PTRACE_GETREGS, process, registers.as_mut_ptr().expose_provenance())?;
    if registers[RESULT] != ERESTARTSYS || !broker::CALLS.contains(&registers[CALL]) {
        return Ok(());
    }
    registers[RESULT] = ERESTARTNOINTR;
    request(libc::PTRACE_SETREGS, process, registers.as_ptr().expose_provenance())
}

#[allow(unsafe_code)]
fn request(code: impl Into<i64>, process: pid_t, data: usize) -> io::Result<()> {
    // SAFETY: each caller passes a number, or room for all the registers that outlives the call.
    match unsafe { libc::syscall(libc::SYS_ptrace, code.into(), process, 0_usize, data) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}
