//! What both of our own sandboxes do around a command: give up privileges, and wait for it.

use std::io;

use rustix::io::retry_on_intr;
use rustix::process::{self, DumpableBehavior, Pid, WaitOptions};
use rustix::thread::{self, CapabilitySet, CapabilitySets};

use super::restarts;

/// The devices that every command may use.
pub(super) const HARMLESS_DEVICES: [&str; 6] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];

/// Keeps only what root needs for `tar` and `cp -p`. No program that starts later can gain more, or trace this process.
pub(super) fn give_up() -> io::Result<()> {
    let for_files = CapabilitySet::CHOWN | CapabilitySet::DAC_OVERRIDE | CapabilitySet::FOWNER | CapabilitySet::FSETID;
    let kept = if process::geteuid().is_root() { for_files } else { CapabilitySet::empty() };
    let kept = kept & thread::capabilities(None)?.permitted;
    thread::set_capabilities(
        None,
        CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() },
    )?;
    thread::set_no_new_privs(true)?;
    Ok(process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?)
}

/// Reaps children until `child` ends. A signal gives 128 and its number, as in a shell and in bubblewrap.
#[allow(unsafe_code)]
pub(super) fn wait_for(child: i32) -> io::Result<i32> {
    // In `shell`, the terminal's Ctrl-C reaches this process too, and is meant for the command.
    for signal in [libc::SIGINT, libc::SIGQUIT] {
        // SAFETY: ignoring a signal installs no handler.
        unsafe { libc::signal(signal, libc::SIG_IGN) };
    }
    loop {
        let Some((id, status)) = retry_on_intr(|| process::wait(WaitOptions::empty()))? else { continue };
        // Only a traced process reports that it has stopped.
        if status.stopped() {
            restarts::resume(Pid::as_raw(Some(id)), status.as_raw());
        } else if Pid::as_raw(Some(id)) == child {
            return Ok(status.exit_status().unwrap_or_else(|| 128 + status.terminating_signal().unwrap_or_default()));
        }
    }
}
