//! Publishes wheels where pip and uv find them, and picks the right one for an environment.
//!
//! Nothing here runs a recipe or a wheel's code.

mod candidate;
pub mod cards;
mod coverage;
mod destination;
mod environment;
mod error;
mod install;
mod location;
mod manifest;
mod page;
mod progress;
mod publish;
mod rocmroll;
mod select;
mod simple;

pub use candidate::{Candidate, wheels_in};
pub use coverage::{Coverage, PublishedVersion};
pub use destination::Destination;
pub use environment::{Environment, Torch};
pub use error::IndexError;
use error::Result;
pub use install::{Installed, Installer, install};
pub use location::Index;
pub use manifest::{Entry, Manifest, Sdk, schema};
pub use progress::Say;
pub use publish::{Change, Report, Yank, publish};
pub use rocmroll::rocmroll_entry;
pub use select::{Choice, Miss, select};
