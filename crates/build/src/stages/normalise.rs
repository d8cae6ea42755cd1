//! Gives the backend's wheel its version, requirements, tag, licences, record and SBOM, in a fixed ZIP layout.

use camino::Utf8Path;
use spokeshave_provenance::{PatchDigest, Record, Resolution, Sbom, SourceRecord};
use spokeshave_recipe::{CellPlan, Compiler, Problem, normalize_name};
use spokeshave_source::Patch;
use spokeshave_wheel::{Normalize, Normalized, Wheel, WheelName, normalize};

use super::compiled_wheel::CompiledWheel;
use crate::{
    build_dir::git_version,
    resolve::ResolvedCell,
    session::{Result, Session},
};

/// Returns the wheel, and the platform tag that replaced the backend's, if one did.
pub(super) fn normalise(
    session: &Session,
    cell: &ResolvedCell,
    compiled: &CompiledWheel,
    folder: &Utf8Path,
) -> Result<(Normalized, Option<String>)> {
    let Resolution { rules, plan, version, requires, platform_tag, .. } = &cell.resolution;
    let raw = &compiled.path;
    let built = Wheel::open(raw)?;
    check_name(plan, built.name())?;
    if built.name().version.to_string().contains("unknown") {
        let (id, own) = (&plan.cell.id, &built.name().version);
        session.note(&format!("{id}: warning: the source calls its version `{own}`\n{}", git_version::CURE));
    }
    let inspection = built.inspect()?;
    if let Some((debug, whole)) = built.mostly_debug(&inspection).filter(|_| cell.original_checks.is_none()) {
        let (id, [debug, whole]) = (&plan.cell.id, [debug, whole].map(|bytes| format!("{:.1}", bytes as f64 / 1e6)));
        session.note(&format!(
            "{id}: debug information is {debug} MB of the wheel's {whole} MB, unpacked; `wheel.strip = true` leaves it out"
        ));
    }
    let platform = platform_tag.decide(inspection.linux_tag());
    let is_pure = built.name().is_pure() && platform.is_none();
    // Many projects fall back to Python when their extension fails to compile. The gate refuses that in a GPU cell.
    if is_pure && plan.platform.compiler != Compiler::None && plan.cell.targets.is_empty() {
        session.note(&format!(
            "{}: the wheel is pure Python; if it should have an extension, see the log, and if not, use toolchain `none`",
            plan.cell.id
        ));
    }

    let record = record(cell, is_pure);
    let built_with = if is_pure { &[] } else { cell.pinned.lock.build.as_slice() };
    let sbom = Sbom { package: &plan.package, version, record: &record, built_with, epoch: rules.epoch }.to_json();
    let mut requires = requires.clone();
    for other in &cell.wheels {
        let name: WheelName = other.statement.wheel_file().parse()?;
        requires.push(format!("{}=={}", normalize_name(&name.name), name.version));
    }
    let options = Normalize {
        version: Some(version.clone()),
        rename: plan.package.rename.clone(),
        requires,
        platform: platform.clone(),
        licenses: compiled.licences.clone(),
        dist_info_files: [(Record::FILE.to_owned(), record.to_json()), (Sbom::FILE.to_owned(), sbom)].into(),
        epoch: rules.epoch,
        threads: session.host.cores,
    };
    Ok((normalize(rules, raw, &options, folder)?, platform))
}

pub(super) fn source_record(cell: &ResolvedCell) -> SourceRecord {
    let (origin, source) = (&cell.plan().source.origin, &cell.source);
    SourceRecord::new(origin, source.tree_digest(), source.commit.clone(), source.submodules.clone())
}

fn record(cell: &ResolvedCell, is_pure: bool) -> Record {
    let Resolution { rules, plan, .. } = &cell.resolution;
    let torch = cell.pinned.lock.torch().filter(|_| plan.cell.torch.is_some());
    let patch = |patch: &Patch| PatchDigest { name: patch.name().to_owned(), sha256: patch.digest().clone() };
    let record = Record::pure(rules, plan, torch, source_record(cell), cell.pinned.patches.iter().map(patch).collect());
    if is_pure { record } else { record.with_tools(rules, cell.id(), &cell.toolchain.identities) }
}

/// Upstream may give its version a label of its own, since the cell's replaces it.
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
    let help = match git_version::is_fallback(&built.version) {
        true => git_version::CURE,
        false => "correct `package.name` and `package.version`, or the source's pin",
    };
    Err(Problem::new(message, help).into())
}
