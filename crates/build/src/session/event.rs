//! What the pipeline tells its listener. Only the command line prints.

use std::time::Duration;

use spokeshave_shim::protocol::{CompileReport, Setback};

use super::outcome::Outcome;

/// A step of progress.
pub enum Event<'a> {
    /// `subject` is a cell's id, or the recipe's name for work that all cells share.
    Stage {
        subject: &'a str,
        doing: &'a str,
    },
    /// `subject` is a package's file, or the recipe's name for its source.
    Download {
        subject: &'a str,
        done: u64,
        total: Option<u64>,
    },
    /// A compiler has started on a file: for the first time, or again after a setback.
    Compiling {
        subject: &'a str,
        file: &'a str,
        after: Option<Setback>,
    },
    /// The cell's `count`th object is made, or taken from the cache.
    Compiled {
        subject: &'a str,
        unit: &'a CompileReport,
        count: usize,
        /// Known if ninja or an earlier build has told how many objects there will be.
        outlook: Option<Outlook>,
    },
    /// Something that the user should know, and that stops nothing.
    Note(&'a str),
    Finished(&'a Outcome),
}

/// How much of a cell's compiling is still to come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Outlook {
    /// The objects of the whole build, as far as is known.
    pub total: usize,
    /// `None` until something was compiled, and after the last object.
    pub time_left: Option<Duration>,
}

/// Receives the events of a run, from any thread.
pub trait Reporter: Sync {
    fn report(&self, event: Event<'_>);
}
