//! The retry policy for downloads, uploads and git.

use std::time::Duration;

use crate::{HostError, cancel};

/// Caps both the back-off and a server's `Retry-After`.
pub(crate) const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// How hard to try on a bad network.
#[derive(Clone, Copy, Debug)]
pub struct Retries {
    pub attempts: u32,
    /// The pause after the first failure. It doubles each time.
    pub pause: Duration,
    /// How long a server may stay silent.
    pub stall: Duration,
}

impl Default for Retries {
    fn default() -> Self {
        Self { attempts: 5, pause: Duration::from_millis(400), stall: Duration::from_secs(60) }
    }
}

impl Retries {
    /// Sleeps after failed attempt number `attempt`, counted from 1. Fails only when cancelled.
    pub fn back_off(&self, attempt: u32) -> Result<(), HostError> {
        cancel::sleep(self.pause.saturating_mul(2u32.saturating_pow(attempt.saturating_sub(1))).min(LONGEST_PAUSE))
    }
}
