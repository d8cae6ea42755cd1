//! The progress callback of slow operations.

/// Receives one progress message at a time.
pub type Say<'a> = &'a (dyn Fn(&str) + Sync);
