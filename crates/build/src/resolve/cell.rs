//! A cell that is ready to build, and the wheel that it gives.

use camino::Utf8PathBuf;
use spokeshave_digest::Sha256;
use spokeshave_host::FilesRead;
use spokeshave_provenance::{File, Resolution, Statement};
use spokeshave_recipe::{CellLock, CellPlan, TorchPin, Verify};
use spokeshave_source::Fetched;
use spokeshave_toolchain::ProbedToolchain;
use spokeshave_wheel::Secret;

use super::{
    fingerprint::{ExtraChecks, Fingerprint},
    pinned::PinnedInputs,
};
use crate::build_dir::{BuildInputs, Scope};

/// A cell with every input at hand. The stages need nothing else, whether it came from a recipe or from a statement.
pub(crate) struct ResolvedCell {
    pub(crate) files: RecipeFiles,
    pub(crate) resolution: Resolution,
    pub(crate) pinned: PinnedInputs,
    /// See [`Statement::earlier_digests`].
    pub(crate) earlier_digests: Vec<Sha256>,
    pub(crate) source: Fetched,
    /// The passwords and tokens of a `path` source.
    pub(crate) source_secrets: Vec<Secret>,
    pub(crate) toolchain: ProbedToolchain,
    /// The wheels of `build.wheels`.
    pub(crate) wheels: Vec<BuiltWheel>,
    /// Those, and the wheels that they need in turn. A user installs them all, and so do the checks.
    pub(crate) wheels_at_any_depth: Vec<Utf8PathBuf>,
    /// When a wheel is rebuilt, the names of the checks that existed for its first build.
    pub(crate) original_checks: Option<Vec<String>>,
}

/// The files that a cell was planned from, which its statement holds for people to read.
pub(crate) struct RecipeFiles {
    pub(crate) recipe: File,
    pub(crate) extended: Vec<File>,
    pub(crate) toolchain: File,
    pub(crate) host_toolchain: Option<File>,
    /// The commit of the repository that holds the recipe.
    pub(crate) commit: Option<String>,
}

/// A wheel that passed its checks, with its provenance.
#[derive(Clone)]
pub(crate) struct BuiltWheel {
    pub(crate) path: Utf8PathBuf,
    pub(crate) sha256: Sha256,
    pub(crate) statement: Statement,
    /// What its compile took from the machine.
    pub(crate) files_read: FilesRead,
}

impl ResolvedCell {
    pub(crate) fn plan(&self) -> &CellPlan {
        &self.resolution.plan
    }

    pub(crate) fn id(&self) -> &str {
        &self.plan().cell.id
    }

    pub(crate) fn recipe_name(&self) -> &str {
        &self.files.recipe.name
    }

    pub(crate) fn fingerprint(&self) -> Fingerprint {
        let wheels = self.wheels.iter().map(|wheel| &wheel.statement);
        Fingerprint::new(
            self.resolution.rules,
            self.plan(),
            &self.pinned,
            &self.toolchain.identities,
            &self.toolchain.machine,
            wheels,
        )
    }

    /// The digest of all that the compiled wheel depends on. That leaves out what only normalising and the checks
    /// read, so a compiled wheel outlives a correction to those.
    pub(crate) fn compile_digest(&self) -> Sha256 {
        let (mut plan, pinned) = (self.plan().clone(), &self.pinned);
        plan.verify = Verify::default();
        let package = &mut plan.package;
        (package.license, package.rename, package.label) = (None, None, None);
        (package.requires, package.runtime_env) = Default::default();
        package.torch_pin = TorchPin::default();
        let lock = CellLock { request: Sha256::of(""), verify: Vec::new(), ..pinned.lock.clone() };
        let pinned = PinnedInputs {
            patches: pinned.patches.clone(),
            lock,
            local_tree: pinned.local_tree.clone(),
            local_order: pinned.local_order.clone(),
            gpu_test: None,
        };
        let wheels = self.wheels.iter().map(|wheel| &wheel.statement);
        Fingerprint::new(
            self.resolution.rules,
            &plan,
            &pinned,
            &self.toolchain.identities,
            &self.toolchain.machine,
            wheels,
        )
        .digest(ExtraChecks::default())
    }

    pub(crate) fn build_inputs(&self, scope: Scope) -> BuildInputs<'_> {
        BuildInputs {
            rules: self.resolution.rules,
            recipe: self.recipe_name(),
            plan: self.plan(),
            source: &self.source,
            patches: &self.pinned.patches,
            lock: &self.pinned.lock,
            toolchain: &self.toolchain,
            wheels: self.wheels.iter().map(|wheel| wheel.path.clone()).collect(),
            scope,
        }
    }
}
