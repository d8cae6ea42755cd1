//! From a resolved cell to a checked wheel with its provenance. Start at `pipeline.rs`.

mod backend;
mod compile;
mod compiled_wheel;
mod forecast;
mod gate;
mod installation;
mod licence_text;
pub(crate) mod licences;
mod normalise;
mod own_tests;
mod pipeline;
pub(crate) mod preflight;
pub(crate) mod room;
pub(crate) mod runtime_checks;
mod sample;
mod second_build;
mod secrets;
mod statement;
mod user_install;
mod wheel_edits;

use camino::Utf8Path;
pub(crate) use compiled_wheel::Checkpoint;
pub(crate) use gate::{Gate, TestEnv};
pub(crate) use own_tests::OwnTests;
pub(crate) use runtime_checks::not_run as runtime_checks_not_run;
pub(crate) use sample::sample;
use spokeshave_shim::protocol::Shard;

use self::compile::Compilation;
use crate::{
    build_dir::{BuildDir, Log, Scope},
    resolve::{BuiltWheel, ResolvedCell},
    session::{BuildError, Result, Session},
};

/// Builds the cell, twice if the options ask for it, and leaves its wheel in `folder`. `on_compile` is called
/// once all packages are installed.
///
/// Discard the cell's [`Checkpoint`] once that wheel is in a safe place.
pub(crate) fn build_wheel(
    session: &Session,
    cell: &ResolvedCell,
    log: &mut Log,
    folder: &Utf8Path,
    on_compile: &dyn Fn(),
) -> Result<BuiltWheel> {
    let checkpoint = Checkpoint::of(&session.host.store, cell);
    let mut wheel = pipeline::run(session, cell, log, folder, Some(&checkpoint), on_compile)?;
    if session.options.check_reproducible {
        let compared = second_build::compare(session, cell, &wheel.path, log);
        // Either build may be at fault, so the next run must not resume from the first one's wheel.
        if matches!(compared, Err(BuildError::Failed { .. })) {
            checkpoint.discard()?;
        }
        wheel.statement.add_check(compared?);
    }
    Ok(wheel)
}

/// Runs the cell's build only for the objects that it leaves in the shared cache.
pub(crate) fn compile_shard(session: &Session, cell: &ResolvedCell, shard: Shard, log: &mut Log) -> Result<()> {
    let build_dir = BuildDir::open(session, &cell.build_inputs(Scope::Shard(shard)))?;
    Compilation::new(session, cell, &build_dir, log).fill_shard()
}
