//! What the pipeline tells its listener. Only the command line prints.

use crate::Outcome;

pub enum Event<'a> {
    /// `subject` is a cell's id, or the recipe's name for work that all cells share.
    Stage {
        subject: &'a str,
        doing: &'a str,
    },
    Download {
        subject: &'a str,
        done: u64,
        total: Option<u64>,
    },
    Compiled {
        subject: &'a str,
        file: &'a str,
        seconds: f64,
        count: usize,
    },
    /// Something that the user should know, and that stops nothing.
    Note(&'a str),
    Finished(&'a Outcome),
}

pub trait Reporter: Sync {
    fn report(&self, event: Event<'_>);
}
