//! Writes the provenance of a finished wheel.

use std::time::SystemTime;

use spokeshave_provenance::{Conditions, FORMAT, File, Inputs, PlatformTag, Run, Statement};
use spokeshave_recipe::Check;
use spokeshave_shim::protocol::Compiles;
use spokeshave_wheel::{Normalized, compressor};

use super::{compiled_wheel::CompiledWheel, normalise::source_record};
use crate::{
    resolve::{ExtraChecks, ResolvedCell},
    session::Session,
};

/// What only the build itself could tell.
pub(super) struct Observed<'a> {
    /// The backend's wheel, which an earlier run with other options may have compiled.
    pub(super) compiled: &'a CompiledWheel,
    pub(super) platform_tag: Option<String>,
    pub(super) toolchain_notes: Vec<String>,
    pub(super) checks: Vec<Check>,
}

pub(super) fn write(session: &Session, cell: &ResolvedCell, wheel: &Normalized, observed: Observed) -> Statement {
    let (rules, plan) = (cell.resolution.rules, cell.plan());
    let conditions = Conditions {
        rules: rules.number,
        build_path: rules.build_path(plan.cell.os).to_owned(),
        compressor: compressor(rules),
        sandbox: observed.compiled.sandbox.clone(),
        allow_read: !session.host.policy.allowed.is_empty(),
        fingerprint: cell.fingerprint().digest(ExtraChecks::asked(&session.options)),
        tools: cell.toolchain.identities.clone(),
        contents_sha256: wheel.contents_sha256.clone(),
        notes: [observed.toolchain_notes, cache_notes(observed.compiled)].concat(),
        checks: observed.checks,
    };
    let run = Run {
        wheel_file: wheel.name.to_string(),
        wheel_sha256: wheel.sha256.clone(),
        recipe_commit: cell.files.commit.clone(),
        started: observed.compiled.started,
        finished: SystemTime::now(),
    };
    let resolution = cell.resolution.clone().with_platform_tag(PlatformTag::Given(observed.platform_tag));
    let lists_paths = rules.lists_path_source_as_git && cell.pinned.local_tree.is_some();
    Statement::new(inputs(cell), conditions, &run)
        .with_extended_files(cell.files.extended.clone())
        .with_source_paths(lists_paths.then(|| cell.source.paths().to_string()))
        .with_source_order((!cell.source.order.is_empty()).then(|| cell.source.order.to_string()))
        .with_resolution(&resolution, cell.earlier_digests.clone())
}

fn cache_notes(CompiledWheel { compiles, had_network, .. }: &CompiledWheel) -> Vec<String> {
    let network = had_network.then(|| "the network was on, for the shared cache".to_owned());
    let Compiles { cached, .. } = Compiles::count(compiles);
    let reuse = (cached > 0).then(|| format!("{cached} of {} objects came from the cache", compiles.len()));
    network.into_iter().chain(reuse).collect()
}

fn inputs(cell: &ResolvedCell) -> Inputs {
    let ResolvedCell { files, pinned, .. } = cell;
    let gpu_test = cell.plan().verify.gpu_test.as_ref().zip(pinned.gpu_test.as_ref());
    Inputs {
        format: FORMAT,
        digest: pinned.digest(cell.plan()),
        cell: cell.plan().cell.clone(),
        recipe: files.recipe.clone(),
        toolchain: files.toolchain.clone(),
        host_toolchain: files.host_toolchain.clone(),
        patches: pinned.patches.iter().map(|patch| File::new(patch.name(), patch.text())).collect(),
        gpu_test: gpu_test.map(|(name, script)| File::new(name, script.text.as_bytes())),
        lock: pinned.lock.clone(),
        wheels: cell.wheels.iter().map(|wheel| wheel.statement.clone()).collect(),
        source: source_record(cell),
    }
}
