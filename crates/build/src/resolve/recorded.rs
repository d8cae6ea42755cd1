//! Resolves a cell from a statement alone. No recipe is loaded and nothing is locked.

use spokeshave_digest::Sha256;
use spokeshave_provenance::{PlatformTag, Resolution, SourceRecord, Statement};
use spokeshave_recipe::{Origin, Problem, Source};
use spokeshave_source::{Fetched, FileOrder, Patch};
use spokeshave_toolchain::ProbedToolchain;
use spokeshave_wheel::Secret;

use super::{
    cell::{BuiltWheel, RecipeFiles, ResolvedCell},
    pinned::PinnedInputs,
    source_cache::SourceCache,
};
use crate::{
    catalogue::Catalogue,
    session::{Result, Session},
};

/// A statement's cell with its source and tools. It lacks only the wheels of `build.wheels`, which take a build.
pub(crate) struct RecordedCell<'a> {
    statement: &'a Statement,
    resolution: Resolution,
    pinned: PinnedInputs,
    source: Fetched,
    source_secrets: Vec<Secret>,
    toolchain: ProbedToolchain,
}

impl<'a> RecordedCell<'a> {
    /// Fetches the source and looks for the recorded tools. `catalogue` gives the root that a local source lies in.
    pub(crate) fn prepare(session: &Session, catalogue: &Catalogue, statement: &'a Statement) -> Result<Self> {
        let mut resolution = statement.resolution()?;
        let plan = &resolution.plan;
        let pinned = pinned_inputs(statement, &resolution)?;
        let cache = SourceCache::of_statement(session, catalogue, statement, plan, None)?;
        let (source, source_secrets) = (cache.get()?.clone(), cache.secrets()?.to_vec());
        let recorded_tools = &statement.conditions().tools;
        let toolchain = session.toolchain(resolution.rules, plan, &pinned.lock, recorded_tools)?;
        match toolchain.lacks(recorded_tools) {
            Some(lack) if session.options.any_toolchain => {
                session.note(&format!("{lack}\ngoing on, although the bytes may differ"));
                // Other tools may need a newer glibc than the recorded tag allows.
                resolution = resolution.with_platform_tag(PlatformTag::FromSymbols);
            }
            Some(lack) => return Err(lack.into()),
            None => {}
        }
        Ok(Self { statement, resolution, pinned, source, source_secrets, toolchain })
    }

    pub(crate) fn with_wheels(self, wheels: Vec<BuiltWheel>) -> ResolvedCell {
        let Self { statement, resolution, pinned, source, source_secrets, toolchain } = self;
        let inputs = statement.inputs().clone();
        let (recipe, extended, host_toolchain) =
            (inputs.recipe, statement.extended_files().to_vec(), inputs.host_toolchain);
        ResolvedCell {
            files: RecipeFiles { recipe, extended, toolchain: inputs.toolchain, host_toolchain, commit: None },
            earlier_digests: statement.earlier_digests().to_vec(),
            original_checks: Some(statement.conditions().checks.iter().map(|check| check.name.clone()).collect()),
            resolution,
            pinned,
            source,
            source_secrets,
            toolchain,
            wheels,
            wheels_at_any_depth: Vec::new(),
        }
    }
}

pub(super) fn pinned_inputs(statement: &Statement, resolution: &Resolution) -> Result<PinnedInputs> {
    let (inputs, plan) = (statement.inputs(), &resolution.plan);
    let patch = |name: &String| -> Result<Patch> {
        let absent = || Problem::new(format!("the provenance lacks the patch {name:?}"), "fetch it again");
        let file = inputs.patches.iter().find(|file| file.name == *name).ok_or_else(absent)?;
        Ok(Patch::parse(name, &file.bytes()?)?)
    };
    let is_local = matches!(plan.source.origin, Origin::Path { .. });
    Ok(PinnedInputs {
        patches: plan.source.patches.iter().map(patch).collect::<Result<_>>()?,
        lock: inputs.lock.clone(),
        local_tree: is_local.then(|| inputs.source.tree_sha256.clone()),
        local_order: FileOrder::parse(statement.source_order().unwrap_or_default()),
        gpu_test: inputs.gpu_test.as_ref().map(|script| script.document(&script.name)).transpose()?,
    })
}

/// Says whose code a statement will have us run, from the pins that will really be fetched.
pub(crate) fn announce(session: &Session, source: &Source, tree: &Sha256) {
    let commit = source.origin.commit().map(ToString::to_string);
    let SourceRecord { location, commit, sha256, .. } = SourceRecord::new(&source.origin, tree, commit, [].into());
    session.note(&format!(
        "about to run the build code of {} at {}, with {} patches",
        location.as_deref().unwrap_or("a local source").escape_debug(),
        commit.unwrap_or_else(|| sha256.as_ref().unwrap_or(tree).to_string()).escape_debug(),
        source.patches.len()
    ));
}
