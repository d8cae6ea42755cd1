//! How long operations report progress.

/// Receives one progress message at a time.
pub type Say<'a> = &'a (dyn Fn(&str) + Sync);
