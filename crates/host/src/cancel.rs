//! Process-wide cancellation, and the list of child processes that it kills.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::HostError;
use crate::sys::{self, Tree};

/// How often a wait checks for cancellation.
pub(crate) const POLL: Duration = Duration::from_millis(25);

static CANCELLED: AtomicBool = AtomicBool::new(false);
static PAUSED: AtomicBool = AtomicBool::new(false);
static RUNNING: Mutex<BTreeMap<u32, Tree>> = Mutex::new(BTreeMap::new());

/// Ends every process tree that we started, and aborts downloads and lock waits. It is permanent: later commands
/// fail with [`HostError::Cancelled`].
pub fn cancel() {
    CANCELLED.store(true, Ordering::SeqCst);
    sys::end_all(&mut running());
}

/// A [`cancel`] that holds only until this is dropped.
pub struct Pause(());

impl Pause {
    pub fn begin() -> Self {
        PAUSED.store(true, Ordering::SeqCst);
        sys::end_all(&mut running());
        Self(())
    }
}

impl Drop for Pause {
    fn drop(&mut self) {
        PAUSED.store(false, Ordering::SeqCst);
    }
}

pub fn is_cancelled() -> bool {
    CANCELLED.load(Ordering::SeqCst) || PAUSED.load(Ordering::SeqCst)
}

pub(crate) fn check() -> Result<(), HostError> {
    if is_cancelled() { Err(HostError::Cancelled) } else { Ok(()) }
}

/// Fails only when cancelled.
pub fn sleep(duration: Duration) -> Result<(), HostError> {
    let end = Instant::now() + duration;
    while Instant::now() < end {
        check()?;
        std::thread::sleep(POLL.min(duration));
    }
    check()
}

/// Our children by process id. Hold this while starting one, so that [`cancel`] cannot miss it.
pub(crate) fn running() -> MutexGuard<'static, BTreeMap<u32, Tree>> {
    RUNNING.lock().unwrap_or_else(PoisonError::into_inner)
}
