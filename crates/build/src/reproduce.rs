//! Builds a published wheel again from its provenance, or a new one twice, and compares the two.

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::{Sandbox, files};
use spokeshave_provenance::statement_name;
use spokeshave_recipe::{Check, Os};
use spokeshave_wheel::{Comparison, Verdict, Wheel, diff};

use crate::{BuildError, Options, Pins, Published, Result, Session, cell, job::Job, log::Log, pipeline};

pub struct Reproduction {
    pub comparison: Comparison,
    pub rebuilt: Utf8PathBuf,
    pub sha256: String,
}

impl Reproduction {
    /// Copies the rebuilt wheel and its provenance out of the scratch folder, and never over the published ones.
    pub fn keep_in(&self, folder: &Utf8Path, published: &Published) -> Result<Utf8PathBuf> {
        let mut kept = folder.join(self.rebuilt.file_name().unwrap_or_default());
        if files::canonicalize(&kept)
            .is_ok_and(|path| files::canonicalize(&published.wheel).is_ok_and(|original| original == path))
        {
            kept = folder.join("rebuilt").join(self.rebuilt.file_name().unwrap_or_default());
        }
        files::copy_atomic(statement_name(self.rebuilt.as_str()), statement_name(kept.as_str()))?;
        files::copy_atomic(&self.rebuilt, &kept)?;
        Ok(kept)
    }
}

/// `pins` must be those of the published wheel's own project. The new wheel goes to `out`, with provenance of its own.
pub fn reproduce(pins: &Pins, published: &Published, out: &Utf8Path) -> Result<Reproduction> {
    let plan = pins.project.recorded_plan()?;
    if plan.cell.os != Os::NATIVE {
        return Err(BuildError::missing(
            format!("the wheel was built on {}", plan.cell.os),
            format!("reproduce it on {}", plan.cell.os),
        ));
    }
    let original = Wheel::open_untrusted(&published.wheel)?;
    let source = &published.statement.inputs().source;
    let place = source.location.as_deref().unwrap_or("a local source");
    let pin = source.commit.as_ref().or(source.sha256.as_ref()).unwrap_or(&source.tree_sha256);
    let patches = plan.source.patches.len();
    pins.session.note(&format!(
        "about to run the build code of {} at {}, with {patches} patches",
        place.escape_debug(),
        pin.escape_debug()
    ));
    let kept = cell::make(pins, plan, &mut cell::Trace::default())?.kept;
    let rebuilt = kept.deliver(pins.session.host, out)?;
    let comparison = diff(&original, &Wheel::open(&rebuilt)?)?;
    Ok(Reproduction { comparison, rebuilt, sha256: kept.statement.wheel_sha256().to_owned() })
}

/// Builds the cell a second time: later, in a fresh folder, with another number of jobs, and with no cache or sandbox.
pub(crate) fn check(pins: &Pins, job: &Job, first: &Utf8Path, log: &mut Log) -> Result<Check> {
    let session = pins.session;
    let mut host = session.host.clone();
    host.cores = if host.cores > 1 { host.cores - 1 } else { 2 };
    // A user who named a sandbox wants no build outside it.
    let sandbox = session.options.sandbox.unwrap_or(Sandbox::None);
    let options = Options {
        sandbox: Some(sandbox),
        check_reproducible: false,
        no_cache: true,
        read_only: true,
        ..session.options.clone()
    };
    let second = Session::new(&host, options, session.reporter);
    second.stage(&job.plan.cell.id, "building again, to compare");
    let folder = host.store.temp_dir()?;
    // Times in archives count in steps of two seconds, so a quick build could match by luck.
    std::thread::sleep(std::time::Duration::from_secs(2));
    let first_units = std::mem::take(&mut log.units);
    let statement = pipeline::run(&pins.in_session(&second), job, log, folder.path());
    log.units = first_units;

    let again = Wheel::open(&folder.path().join(statement?.wheel_file()))?;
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
