//! Writing recipes: starting one, moving its pin, editing its source, and finding its faults and the machine's.

mod address;
pub mod doctor;
mod hints;
mod imports;
mod metadata;
mod patching;
mod repin;
mod review;
mod scaffold;
mod shell;
mod stale;
mod upstream;

pub use address::Address;
pub use patching::{discard_edits, save_patch, unsaved_edits};
pub use repin::repin;
pub use review::{review_recipe, review_source, review_toolchains};
pub use scaffold::{Sketch, scaffold};
pub use shell::{Shell, Visit};
pub use upstream::{Outdated, has_revision, outdated};
