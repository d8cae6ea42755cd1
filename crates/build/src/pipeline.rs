//! One cell, from pinned inputs to a checked wheel with its provenance.

use std::time::SystemTime;

use camino::Utf8Path;
use spokeshave_provenance::{self as provenance, Conditions, File, Inputs, Record, Run, Sbom, SourceRecord, Statement};
use spokeshave_recipe::{CellPlan, Check, CheckStatus, Compiler, Problem, normalize_name};
use spokeshave_toolchain::{EPOCH, Layout};
use spokeshave_wheel::{COMPRESSOR, Normalize, Normalized, Wheel, WheelName, normalize};

use crate::{
    BuildError, Compiles, Pins, RULES, Result, SharedCache,
    compile::Compilation,
    dist::Kept,
    gate::{self, Gate, Ground, licences, secrets},
    job::Job,
    log::Log,
    site::Site,
};

/// Builds the cell, and leaves its wheel in `folder`.
pub(crate) fn run(pins: &Pins, job: &Job, log: &mut Log, folder: &Utf8Path) -> Result<Statement> {
    let (session, plan) = (pins.session, &job.plan);
    let started = SystemTime::now();
    for tool in &job.found.identities {
        log.line(&format!("{}: {}", tool.name, tool.description))?;
    }
    let site = Site::open(pins, job)?;
    let secrets = secrets::not_in_source(secrets::of_machine(&session.host.env), &site.layout, &plan.source.origin);
    let raw = Compilation::new(session, job, &site, log).raw_wheel()?;

    session.stage(&plan.cell.id, "normalising");
    let fetched = pins.source()?;
    let source = SourceRecord::new(
        &plan.source.origin,
        &fetched.tree_sha256,
        fetched.commit.clone(),
        fetched.submodules.clone(),
    );
    let wheel = finish(pins, job, &site, &raw, &source, folder)?;
    // The gate needs the canonical path for an environment of its own.
    let (build_path, mut notes, values) =
        (site.layout.inside.to_string(), site.active.notes.clone(), site.active.values.clone());
    drop(site);
    if matches!(session.options.shared_cache, Some(SharedCache::Server(_))) {
        notes.push("the network was on, for the shared cache".to_owned());
    }
    let Compiles { cached, .. } = Compiles::count(&log.units);
    let ccache = (cached > 0).then(|| session.resources.ccache(session.host)).flatten();
    notes.extend(
        ccache.map(|ccache| format!("{cached} of {} objects came from ccache {}", log.units.len(), ccache.version)),
    );

    session.stage(&plan.cell.id, "checking");
    let gate = Gate { session, plan, lock: Some(&job.lock), values, gpu_test: pins.project.gpu_test(plan)?, secrets };
    let checks = pass(&gate, job, &wheel, log)?;

    let conditions = Conditions {
        rules: RULES,
        build_path,
        compressor: COMPRESSOR.to_owned(),
        sandbox: session.sandbox()?.to_string(),
        fingerprint: job.fingerprint(),
        tools: job.found.identities.clone(),
        contents_sha256: wheel.contents_sha256,
        notes,
        checks,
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
    Ok(Statement::new(inputs(pins, job, source)?, conditions, &run))
}

/// Gives the raw wheel its version, requirements, tag, licences, record and SBOM, in the normal container.
fn finish(
    pins: &Pins,
    job: &Job,
    site: &Site,
    raw: &Utf8Path,
    source: &SourceRecord,
    folder: &Utf8Path,
) -> Result<Normalized> {
    let plan = &job.plan;
    let built = Wheel::open(raw)?;
    check_name(plan, built.name())?;
    let platform = built.inspect()?.linux_tag();
    let is_pure = built.name().is_pure() && platform.is_none();
    // Many projects fall back to Python when their extension fails to compile. The gate refuses that in a GPU cell.
    if is_pure && plan.platform.compiler != Compiler::None && plan.cell.targets.is_empty() {
        pins.session.note(&format!(
            "{}: the wheel is pure Python; if it should have an extension, see the log, and if not, use toolchain `none`",
            plan.cell.id
        ));
    }

    let (version, torch) = (job.version()?, job.lock.torch());
    let mut record =
        Record::new(plan, torch.clone().filter(|_| plan.cell.torch.is_some()), source.clone(), job.patch_digests());
    if !is_pure {
        record = record.native(&plan.cell.id, &job.found.identities);
    }
    let built_with = if is_pure { &[] } else { job.lock.build.as_slice() };
    let sbom = Sbom { package: &plan.package, version: &version, record: &record, built_with, epoch: EPOCH }.to_json();
    let mut requires = plan.requirements(torch.as_ref());
    for other in &job.wheels {
        let name: WheelName = other.statement.wheel_file().parse()?;
        requires.push(format!("{}=={}", normalize_name(&name.name), name.version));
    }
    let options = Normalize {
        version: Some(version),
        rename: plan.package.rename.clone(),
        requires,
        platform,
        licenses: licences::inventory(
            &site.layout.outside(Layout::SOURCE),
            plan.source.subdir.as_deref(),
            source.submodules.keys(),
        )?,
        dist_info_files: [(Record::FILE.to_owned(), record.to_json()), (Sbom::FILE.to_owned(), sbom)].into(),
        epoch: EPOCH,
        threads: pins.session.host.cores,
    };
    Ok(normalize(raw, &options, folder)?)
}

/// A wheel that fails is kept beside the log, since it may have taken hours and shows what went wrong.
fn pass(gate: &Gate, job: &Job, wheel: &Normalized, log: &mut Log) -> Result<Vec<Check>> {
    let ground = Ground::Locked(&job.lock, &job.found.python, job.wheels.iter().map(Kept::wheel).collect());
    let checks = {
        let opened = Wheel::open(&wheel.path)?;
        gate.run(&opened, &opened.inspect()?, &ground)?
    };
    for check in &checks {
        log.line(&format!("check {}: {}: {}", check.name, check.status, check.detail))?;
        if check.status == CheckStatus::Warning {
            gate.session.note(&format!("{}: {}", job.plan.cell.id, check.detail));
        }
    }
    let Some(BuildError::Failed { what, cure }) = gate::refusal(&checks) else { return Ok(checks) };
    let kept = log.path.with_file_name(wheel.name.to_string());
    fs_err::rename(&wheel.path, &kept)?;
    Err(BuildError::failed(what, format!("{cure}\nthe refused wheel is `{kept}`")))
}

fn inputs(pins: &Pins, job: &Job, source: SourceRecord) -> Result<Inputs> {
    let project = &pins.project;
    Ok(Inputs {
        format: provenance::FORMAT,
        digest: job.inputs.clone(),
        cell: job.plan.cell.clone(),
        recipe: File::new(&project.recipe.name, project.recipe.file.text.as_bytes()),
        toolchain: File::new(&job.plan.build.toolchain, project.toolchain.file.text.as_bytes()),
        host_toolchain: project.host_file.as_ref().map(|file| File::new("manylinux", file.text.as_bytes())),
        patches: job.patches.iter().map(|patch| File::new(patch.name(), patch.text())).collect(),
        gpu_test: job
            .plan
            .verify
            .gpu_test
            .as_ref()
            .zip(project.gpu_test(&job.plan)?)
            .map(|(name, script)| File::new(name, script.text.as_bytes())),
        lock: job.lock.clone(),
        wheels: job.wheels.iter().map(|kept| kept.statement.clone()).collect(),
        source,
    })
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
