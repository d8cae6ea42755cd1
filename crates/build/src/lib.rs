//! The pipeline from recipe to wheel.
//!
//! ```text
//! LoadedRecipe -> CellPlan -> ResolvedCell -> BuildDir -> BuiltWheel -> StoredWheel -> the output folder
//! ```
//!
//! A folder imports only those that come before it here, which `cargo xtask lint` checks:
//!
//! | Folder | Job |
//! |---|---|
//! | `session` | What one run shares: options, events, errors, the sandbox, the budget |
//! | `catalogue` | Finds and reads recipes, toolchain files, locks and patches |
//! | `build_dir` | Lays out the folder that a build runs in, and explains its log |
//! | `resolve` | Fetches sources, locks packages, finds tools, and computes a cell's keys |
//! | `stages` | Compiles, normalises and checks one resolved cell, and writes its statement |
//! | `store` | Keeps finished wheels, delivers them, and says why one is stale |
//! | `run` | The commands that drive the stages: `build`, `reproduce`, `verify` |
//! | `authoring` | The commands for recipes' authors: `new`, `check`, `shell`, `patch`, `doctor` |

pub mod authoring;
mod build_dir;
mod catalogue;
mod resolve;
mod run;
mod session;
mod stages;
mod store;

pub use authoring::doctor;
pub use catalogue::{Catalogue, LoadedRecipe, kernel_groups};
pub use resolve::{RecipeGraph, Relock, fit_recipe, vendor_cells, vendor_wheel};
pub use run::{Reproduction, build, check_machine, reproduce_wheel, sample, verify_wheel};
pub use session::{
    BuildError, CellStatus, Delivered, Event, Manifest, Options, Outcome, Outlook, Product, Reporter, Sample, Session,
    Vendored,
};
pub use store::{Freshness, STORE_FOLDERS, freshness, was_built};
