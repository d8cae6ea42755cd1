//! One cell, from pinned inputs to a normalised wheel with its provenance.

use std::time::SystemTime;

use camino::Utf8Path;
use spokeshave_provenance::{self as provenance, Conditions, File, Inputs, Record, Run, SourceRecord, Statement};
use spokeshave_recipe::{CellPlan, Problem, normalize_name};
use spokeshave_toolchain::EPOCH;
use spokeshave_wheel::{COMPRESSOR, Normalize, Wheel, WheelName, normalize};

use crate::{Pins, RULES, Result, compile::Compilation, job::Job, log::Log, site::Site};

pub(crate) struct Product {
    pub(crate) statement: Statement,
    pub(crate) compiles: usize,
}

/// Builds the cell, and leaves its wheel in `folder`.
pub(crate) fn run(pins: &Pins, job: &Job, log: &mut Log, folder: &Utf8Path) -> Result<Product> {
    let (session, plan) = (pins.session, &job.plan);
    let started = SystemTime::now();
    for tool in &job.found.identities {
        log.line(&format!("{}: {}", tool.name, tool.description))?;
    }
    let site = Site::open(pins, job)?;
    let mut compilation = Compilation::new(session, job, &site, log);
    let raw = compilation.raw_wheel()?;
    let compiles = compilation.compiles;
    let raw_name = Wheel::open(&raw)?.name().clone();
    check_name(plan, &raw_name)?;

    session.stage(&plan.cell.id, "normalising");
    let fetched = pins.source()?;
    let source = SourceRecord::new(
        &plan.source.origin,
        &fetched.tree_sha256,
        fetched.commit.clone(),
        fetched.submodules.clone(),
    );
    let torch = job.lock.torch().filter(|_| plan.cell.torch.is_some());
    let mut record = Record::new(plan, torch.clone(), source.clone(), job.patch_digests());
    if !raw_name.is_pure() {
        record = record.native(&plan.cell.id, &job.found.identities);
    }
    let options = Normalize {
        version: Some(job.version()?),
        rename: plan.package.rename.clone(),
        requires: plan.package.requires.iter().cloned().chain(torch.map(|torch| format!("torch=={torch}"))).collect(),
        dist_info_files: [(Record::FILE.to_owned(), record.to_json())].into(),
        epoch: EPOCH,
        threads: session.host.cores,
        ..Normalize::default()
    };
    let wheel = normalize(&raw, &options, folder)?;

    let conditions = Conditions {
        rules: RULES,
        build_path: site.layout.inside.to_string(),
        compressor: COMPRESSOR.to_owned(),
        sandbox: session.sandbox()?.to_string(),
        fingerprint: job.fingerprint(),
        tools: job.found.identities.clone(),
        contents_sha256: wheel.contents_sha256,
        notes: site.active.notes.clone(),
    };
    let run = Run {
        wheel_file: wheel.name.to_string(),
        wheel_sha256: wheel.sha256,
        recipe_commit: spokeshave_source::head_commit(
            &pins.project.catalogue.root.join(&pins.project.recipe.file.name),
        ),
        started,
        finished: SystemTime::now(),
    };
    Ok(Product { statement: Statement::new(inputs(pins, job, source), conditions, &run), compiles })
}

fn inputs(pins: &Pins, job: &Job, source: SourceRecord) -> Inputs {
    let project = &pins.project;
    Inputs {
        format: provenance::FORMAT,
        digest: job.inputs.clone(),
        cell: job.plan.cell.clone(),
        recipe: File::new(&project.recipe.name, project.recipe.file.text.as_bytes()),
        toolchain: File::new(&job.plan.build.toolchain, project.toolchain.file.text.as_bytes()),
        patches: job.patches.iter().map(|patch| File::new(patch.name(), patch.text())).collect(),
        lock: job.lock.clone(),
        source,
    }
}

/// A label of upstream's own is fine: the cell's replaces it.
fn check_name(plan: &CellPlan, built: &WheelName) -> Result<()> {
    let package = &plan.package;
    if normalize_name(&built.name) == normalize_name(&package.name)
        && built.version.clone().without_local() == package.version
    {
        return Ok(());
    }
    let message = format!(
        "the source builds {} {}, but the recipe says {} {}",
        built.name, built.version, package.name, package.version
    );
    Err(Problem::new(message, "correct `package.name` and `package.version`, or the source's pin").into())
}
