//! The stages of one build, in order: lay out, compile, normalise, check, write the statement.

use std::time::SystemTime;

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::{ReadWatch, files};
use spokeshave_recipe::{Check, CheckStatus};
use spokeshave_verify::Refusal;
use spokeshave_wheel::{Normalized, SECRETS_CHECK, Wheel};

use super::{
    compile::Compilation,
    compiled_wheel::{Checkpoint, CompiledWheel},
    gate::{Gate, TestEnv},
    normalise::normalise,
    own_tests::OwnTests,
    runtime_checks, secrets,
    statement::{self, Observed},
};
use crate::{
    build_dir::{BuildDir, Log, Scope},
    resolve::{BuiltWheel, ResolvedCell},
    session::{BuildError, Result, Session},
};

/// The checks whose failure may be the compile's, as when a library that the machine lacked left a module out.
const OF_THE_COMPILE: [&str; 7] =
    ["members", "gpu-targets", "libraries", "platform", "library-versions", "leaks", SECRETS_CHECK];

/// Builds the cell once, and leaves its wheel in `folder`. With a checkpoint, it goes on from an earlier run's compile.
pub(super) fn run(
    session: &Session,
    cell: &ResolvedCell,
    log: &mut Log,
    folder: &Utf8Path,
    checkpoint: Option<&Checkpoint>,
    on_compile: &dyn Fn(),
) -> Result<BuiltWheel> {
    let started = SystemTime::now();
    for tool in &cell.toolchain.identities {
        log.line(&format!("{}: {}", tool.name, tool.description))?;
    }
    let watch = session.toolbox.watch_reads(&cell.toolchain.python);
    let build_dir = BuildDir::open(session, &cell.build_inputs(Scope::Whole))?;
    // Now, because a package that cannot be had should not cost the compile.
    runtime_checks::environment(
        session,
        cell.resolution.rules,
        cell.plan(),
        &cell.pinned.lock,
        &cell.toolchain.python,
    )?;
    let secrets = secrets::to_look_for(session, &build_dir.layout, cell);
    let may_resume = !session.options.no_cache || cell.original_checks.is_some();
    let earlier = checkpoint.filter(|_| may_resume).and_then(|checkpoint| Some((checkpoint, checkpoint.read()?)));
    let (resumed, compiled) = match earlier {
        Some((checkpoint, compiled)) => {
            session.stage(cell.id(), "going on from the wheel that an earlier run compiled");
            log.line(&format!("compiled by an earlier run: {}", compiled.path))?;
            (Some(checkpoint), compiled)
        }
        None => {
            on_compile();
            (None, compile(session, cell, &build_dir, log, checkpoint, started, watch)?)
        }
    };

    session.stage(cell.id(), "normalising");
    let (wheel, platform_tag) = normalise(session, cell, &compiled, folder)?;
    let (toolchain_notes, values) = (build_dir.env.notes.clone(), build_dir.env.values.clone());

    session.stage(cell.id(), "checking");
    let gate = Gate { session, resolution: &cell.resolution, values, gpu_test: cell.pinned.gpu_test.as_ref(), secrets };
    let checks = build_dir.remove_and(|| check(gate, cell, &wheel, log))?;
    if let Some(resumed) = resumed.filter(|_| checks.iter().any(|check| blames_compile(cell, check))) {
        session.stage(cell.id(), "that wheel is still refused, so building again");
        resumed.discard()?;
        return run(session, cell, log, folder, checkpoint, on_compile);
    }
    if let Some(refusal) = Refusal::of(&checks) {
        // The user may install what a failed compile lacked, so the next run builds again, from the cached objects.
        checkpoint.filter(|_| compiled.had_failures).map(Checkpoint::discard).transpose()?;
        return Err(refuse(refusal, &wheel, log, resumed.and_then(Checkpoint::folder))?);
    }
    let observed = Observed { compiled: &compiled, platform_tag, toolchain_notes, checks };
    let statement = statement::write(session, cell, &wheel, observed);
    Ok(BuiltWheel { sha256: wheel.sha256.clone(), path: wheel.path, statement, files_read: compiled.files_read })
}

fn blames_compile(cell: &ResolvedCell, check: &Check) -> bool {
    let is_absent = |module: &String| check.detail.contains(&format!("No module named '{module}'"));
    check.has_failed()
        && (OF_THE_COMPILE.contains(&check.name.as_str()) || cell.plan().verify.imports.iter().any(is_absent))
}

fn compile(
    session: &Session,
    cell: &ResolvedCell,
    build_dir: &BuildDir,
    log: &mut Log,
    checkpoint: Option<&Checkpoint>,
    started: SystemTime,
    watch: ReadWatch,
) -> Result<CompiledWheel> {
    let mut compilation = Compilation::new(session, cell, build_dir, log);
    let (raw, had_failures) = (compilation.raw_wheel()?, compilation.had_failures());
    refuse_changed_tools(session, cell)?;
    let compiled = CompiledWheel {
        had_failures,
        files_read: watch.finish().after(&build_dir.python_env.files_read),
        ..CompiledWheel::new(session, cell, build_dir, raw, started, &log.compiles)?
    };
    if let Some(Err(error)) = checkpoint.map(|checkpoint| checkpoint.write(&compiled)) {
        session.note(&format!("{}: warning: the compiled wheel could not be put aside: {error}", cell.id()));
    }
    Ok(compiled)
}

/// The provenance names one version of each tool, and a wheel that two have built could not be reproduced.
fn refuse_changed_tools(session: &Session, cell: &ResolvedCell) -> Result<()> {
    if !cell.toolchain.may_have_changed() {
        return Ok(());
    }
    session.forget_changed_toolchains();
    let now = session.toolchain(cell.resolution.rules, cell.plan(), &cell.pinned.lock, &cell.toolchain.identities)?;
    cell.toolchain.first_replaced(&now).map_or(Ok(()), |tool| {
        Err(BuildError::failed(format!("the machine's `{tool}` was replaced during the build"), "build again"))
    })
}

/// A wheel that fails is kept beside the log, since it shows what went wrong.
fn refuse(refusal: Refusal, wheel: &Normalized, log: &Log, resumed_from: Option<Utf8PathBuf>) -> Result<BuildError> {
    let refused = log.path.with_file_name(wheel.name.to_string());
    files::rename(&wheel.path, &refused)?;
    let again = resumed_from.map(|folder| format!("\nan earlier run compiled it; to compile again, remove `{folder}`"));
    let cure = format!("{}\nthe refused wheel is `{refused}`{}", refusal.cure, again.unwrap_or_default());
    Ok(BuildError::failed(refusal.what, cure))
}

fn check(gate: Gate, cell: &ResolvedCell, wheel: &Normalized, log: &mut Log) -> Result<Vec<Check>> {
    let session = gate.session;
    let test_env = TestEnv::Locked {
        lock: &cell.pinned.lock,
        python: &cell.toolchain.python,
        wheels: cell.wheels_at_any_depth.clone(),
        tests: OwnTests::of(&cell.plan().verify.test, || Ok((&cell.source, cell.pinned.patches.clone())))?,
    };
    let mut checks = {
        let opened = Wheel::open(&wheel.path)?;
        gate.run(&opened, &opened.inspect()?, &test_env)?
    };
    if let Some(original) = &cell.original_checks {
        checks.iter_mut().filter(|check| !original.contains(&check.name)).for_each(only_warn);
    }
    for check in &checks {
        log.line(&format!("check {}: {}: {}", check.name, check.status, check.detail))?;
        if check.status == CheckStatus::Warning {
            session.warn_of(cell.id(), check);
        }
    }
    Ok(checks)
}

/// A published wheel cannot change to meet a check that was added later, so that check must not stop its rebuild.
fn only_warn(check: &mut Check) {
    if check.has_failed() {
        check.status = CheckStatus::Warning;
        check.detail = format!("the check `{}` is newer than the wheel, and finds: {}", check.name, check.detail);
    }
}
