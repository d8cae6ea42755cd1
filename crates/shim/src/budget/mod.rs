//! Shares one run's cores and memory between all of its compiles.

mod admission;
mod queue;

pub(crate) use admission::{Work, run};
