//! `--check-reproducible`: builds a cell again under other conditions, and compares the two wheels.

use camino::Utf8Path;
use spokeshave_recipe::Check;
use spokeshave_wheel::{Verdict, Wheel, diff};

use super::pipeline;
use crate::{
    build_dir::Log,
    resolve::ResolvedCell,
    session::{BuildError, Options, Result, Session},
};

/// The second build runs later, in a fresh folder, with another number of jobs, and with no cache.
pub(super) fn compare(session: &Session, cell: &ResolvedCell, first: &Utf8Path, log: &mut Log) -> Result<Check> {
    let mut host = session.host.clone();
    host.cores = if host.cores > 1 { host.cores - 1 } else { 2 };
    let sandbox = host.sandbox()?;
    let options = Options { check_reproducible: false, no_cache: true, read_only: true, ..session.options.clone() };
    let second = Session::new(&host, options, session.reporter);
    second.stage(cell.id(), "building again, to compare");
    let folder = host.store.temp_dir()?;
    // ZIP stores times in steps of two seconds, so without a pause a quick build could match by luck.
    std::thread::sleep(std::time::Duration::from_secs(2));
    let first_compiles = std::mem::take(&mut log.compiles);
    let rebuilt = pipeline::run(&second, cell, log, folder.path(), None, &|| ());
    log.compiles = first_compiles;

    let again = Wheel::open(&rebuilt?.path)?;
    let comparison = diff(&Wheel::open(first)?, &again)?;
    if comparison.verdict == Verdict::Identical {
        let detail = format!("a second build, with {} jobs and sandbox `{sandbox}`, gave the same bytes", host.cores);
        return Ok(Check::passed("reproducible", detail));
    }
    let differences: String =
        comparison.differences.iter().take(8).map(|difference| format!("\n{difference}")).collect();
    let cure = "patch the project so that it reads neither the clock, the job count nor random numbers";
    Err(BuildError::failed(format!("a second build gave other bytes:{differences}"), cure))
}
