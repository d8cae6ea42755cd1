//! A recipe and the recipes whose wheels it builds with.

use std::{
    collections::BTreeMap,
    sync::{Mutex, OnceLock, PoisonError},
};

use camino::Utf8Path;
use spokeshave_digest::Sha256;
use spokeshave_provenance::{File, Resolution};
use spokeshave_recipe::{CellLock, CellPlan, LockedWheel, Origin, Problem, normalize_name};

use super::{
    cell::{BuiltWheel, RecipeFiles, ResolvedCell},
    fitting, git_pins,
    locker::{KnownRequirements, Locker, NeededWheel, Relock, refuse_if_locked},
    pinned::PinnedInputs,
    source_cache::SourceCache,
};
use crate::{
    catalogue::{EarlierPlans, LoadedRecipe},
    session::{BuildError, Result, Session, SharedError},
};

/// A recipe with its source, and a graph like this for each recipe of `build.wheels`. It locks and resolves cells.
pub struct RecipeGraph<'a> {
    pub(crate) session: &'a Session<'a>,
    recipe: LoadedRecipe,
    pub(crate) source: SourceCache<'a>,
    /// A fault in another recipe fails only the work that needs that recipe.
    dependencies: Result<Vec<Self>, SharedError>,
    requirements: KnownRequirements,
    /// The cells that this run has locked, which the recipe as it was loaded may lack.
    locked: Mutex<BTreeMap<String, CellLock>>,
    pub(super) earlier_plans: OnceLock<EarlierPlans>,
}

impl<'a> RecipeGraph<'a> {
    /// Reads the other recipes' files, and fetches no source and writes nothing. `out` is left out of a `path` source.
    pub fn new(session: &'a Session<'a>, recipe: LoadedRecipe, out: Option<&Utf8Path>) -> Self {
        Self::needed_by(session, recipe, out, &[])
    }

    /// `chain` names the recipes that led here through `build.wheels`.
    fn needed_by(session: &'a Session<'a>, loaded: LoadedRecipe, out: Option<&Utf8Path>, chain: &[String]) -> Self {
        let recipe = &loaded.recipe;
        let chain = [chain, std::slice::from_ref(&recipe.name)].concat();
        let open = |name: &String| {
            let other = LoadedRecipe::open(session.host, &loaded.catalogue, name)?;
            if chain.contains(&other.recipe.name) {
                let message = format!("recipes need each other: {} -> {name}", chain.join(" -> "));
                return Err(loaded.wheels_problem(message, "take one of them out of `build.wheels`").into());
            }
            if normalize_name(other.recipe.package.distribution()) == normalize_name(recipe.package.distribution()) {
                let message = format!("recipe `{name}` makes the same distribution, and only one can be installed");
                return Err(loaded.wheels_problem(message, "give one of them a `package.rename`").into());
            }
            let other = match &loaded.fitted {
                Some(fitted) => fitting::to_setup(session, &other, &fitted.setup)?,
                None => other,
            };
            Ok(Self::needed_by(session, other, None, &chain))
        };
        Self {
            session,
            source: SourceCache::new(session, &loaded, out),
            dependencies: recipe.build.wheels.iter().map(open).collect::<Result<_>>().map_err(BuildError::share),
            recipe: loaded,
            requirements: KnownRequirements::default(),
            locked: Mutex::default(),
            earlier_plans: OnceLock::new(),
        }
    }

    /// Whether [`RecipeGraph::with_tree_digests`] has a source to fetch.
    pub fn lacks_tree_digests(&self) -> bool {
        self.recipe.recipe.lacks_pins() || self.dependencies.iter().flatten().any(Self::lacks_tree_digests)
    }

    /// Fetches each git source that has no `tree-sha256` or `commit-date` yet, and writes those into its recipe.
    pub fn with_tree_digests(mut self) -> Result<Self> {
        let session = self.session;
        if self.recipe.recipe.lacks_pins() {
            let has_digest = matches!(self.recipe.recipe.source.origin, Origin::Git { tree_sha256: Some(_), .. });
            let key = if has_digest { "commit-date" } else { "tree-sha256" };
            refuse_if_locked(session, &self.recipe, &format!("the recipe has no `{key}`"))?;
            let text = git_pins::write_into(&self.recipe.recipe.text, session, &self.recipe, self.source.get()?)?;
            if self.recipe.is_writable(session) {
                session.note(&format!("wrote `{key}` into `{}`", self.recipe.write_text(session, &text)?));
            }
            self.recipe = self.recipe.with_text(text)?;
        }
        self.dependencies = self.dependencies.and_then(|others| {
            others.into_iter().map(Self::with_tree_digests).collect::<Result<_>>().map_err(BuildError::share)
        });
        Ok(self)
    }

    pub fn recipe(&self) -> &LoadedRecipe {
        &self.recipe
    }

    /// For each recipe of `build.wheels`, its cell with the same system, Python and targets that serves this torch.
    pub fn dependencies_of(&self, plan: &CellPlan) -> Result<Vec<(&Self, &CellPlan)>> {
        let ours = &plan.cell;
        let fits = |other: &Self, CellPlan { cell, .. }: &CellPlan| {
            let serves =
                |built_with| ours.torch.as_ref().is_some_and(|own| other.recipe.recipe.serves(built_with, own));
            (cell.os, cell.python) == (ours.os, ours.python)
                && cell.torch.as_ref().is_none_or(serves)
                && (cell.targets.is_empty() || cell.targets == ours.targets)
        };
        let no_cell = |other: &Self| -> Problem {
            let message = format!("recipe `{}` has no cell that fits `{}`", other.recipe.recipe.name, ours.id);
            self.recipe.wheels_problem(message, "add one to that recipe's matrix")
        };
        let others = self.dependencies.as_ref()?.iter();
        others
            .map(|other| {
                Ok((other, other.recipe.plans.iter().find(|theirs| fits(other, theirs)).ok_or_else(|| no_cell(other))?))
            })
            .collect()
    }

    /// Fails if the cell needs a wheel, at any depth, that no cell makes.
    pub(crate) fn check_dependencies(&self, plan: &CellPlan) -> Result<()> {
        self.dependencies_of(plan)?.into_iter().try_for_each(|(other, theirs)| other.check_dependencies(theirs))
    }

    /// The cell's lock, and whether it had to be written. The cells that it needs are locked first.
    pub fn lock(&self, plan: &CellPlan, relock: Relock) -> Result<(CellLock, bool)> {
        let mut wheels = Vec::new();
        for (other, theirs) in self.dependencies_of(plan)? {
            wheels.push(other.as_needed(theirs, other.lock(theirs, Relock::IfStale)?.0)?);
        }
        let Self { session, recipe, source, requirements: known, .. } = self;
        let found = Locker { session, recipe, source, known }.lock(plan, self.earlier_plans(plan), &wheels, relock)?;
        self.locked.lock().unwrap_or_else(PoisonError::into_inner).insert(plan.cell.id.clone(), found.0.clone());
        Ok(found)
    }

    /// The cell's lock from this run, or else as it was loaded. That one may be out of date.
    pub(crate) fn known_lock(&self, plan: &CellPlan) -> Option<CellLock> {
        let locked = self.locked.lock().unwrap_or_else(PoisonError::into_inner);
        locked.get(&plan.cell.id).or(self.recipe.lock.cells.get(&plan.cell.id)).cloned()
    }

    /// This graph or one below it, by its recipe's name.
    pub(crate) fn of_recipe(&self, name: &str) -> Option<&Self> {
        let below = || self.dependencies.iter().flatten().find_map(|other| other.of_recipe(name));
        Some(self).filter(|_| self.recipe.recipe.name == name).or_else(below)
    }

    /// The cell's inputs digest, and then those that it had under earlier releases' built-in files. Empty if it is not
    /// locked. Only a `path` source is read, and nothing is fetched.
    pub fn inputs_digests(&self, plan: &CellPlan) -> Result<Vec<Sha256>> {
        let Some(lock) = self.written_lock(plan)? else { return Ok(Vec::new()) };
        let NeededWheel { entry, earlier_digests } = self.as_needed(plan, lock)?;
        Ok([vec![entry.inputs], earlier_digests].concat())
    }

    /// The cell's known lock, unless a recipe of `build.wheels` has changed since it was written.
    fn written_lock(&self, plan: &CellPlan) -> Result<Option<CellLock>> {
        let Some(lock) = self.known_lock(plan) else { return Ok(None) };
        let others = self.dependencies_of(plan)?;
        for ((other, theirs), locked) in others.iter().zip(&lock.wheels) {
            if !other.inputs_digests(theirs)?.contains(&locked.inputs) {
                return Ok(None);
            }
        }
        Ok((others.len() == lock.wheels.len()).then_some(lock))
    }

    pub(crate) fn pinned_inputs(&self, plan: &CellPlan, lock: CellLock) -> Result<PinnedInputs> {
        let (local_tree, recipe) = (self.source.local_tree()?, &self.recipe);
        let patches = recipe.patches(plan)?;
        Ok(PinnedInputs {
            patches,
            lock,
            local_tree,
            local_order: self.source.local_order()?,
            gpu_test: recipe.gpu_test(plan)?,
        })
    }

    /// `wheels` are those of [`Self::dependencies_of`], which the caller has built.
    pub(crate) fn resolve(&self, plan: &CellPlan, lock: CellLock, wheels: Vec<BuiltWheel>) -> Result<ResolvedCell> {
        let LoadedRecipe { rules, recipe, toolchain, host_file, .. } = &self.recipe;
        let pinned = self.pinned_inputs(plan, lock)?;
        let mut earlier_digests = self.earlier_digests(plan, &pinned);
        // If an upgrade changed a needed wheel, this one may differ from its published self with the same digest.
        let mut needed = pinned.lock.wheels.iter().zip(wheels.iter().map(|built| built.statement.inputs()));
        if needed.any(|(locked, built)| locked.cell == built.cell.id && locked.inputs != built.digest) {
            earlier_digests.push(pinned.digest(plan));
        }
        let tools = self.session.toolchain(rules, plan, &pinned.lock, &[])?;
        fitting::check_inputs(&self.recipe, plan, &pinned.lock, &tools.identities)?;
        git_pins::check_date(&self.recipe, self.source.get()?)?;
        Ok(ResolvedCell {
            files: RecipeFiles {
                recipe: File::new(&recipe.name, recipe.text.own().text.as_bytes()),
                extended: recipe
                    .text
                    .extended()
                    .iter()
                    .map(|file| File::new(&file.name, file.text.as_bytes()))
                    .collect(),
                toolchain: File::new(&plan.build.toolchain, toolchain.file.text.as_bytes()),
                host_toolchain: host_file.as_ref().map(|file| File::new("manylinux", file.text.as_bytes())),
                commit: self.recipe.commit(),
            },
            resolution: Resolution::new(rules, plan.clone(), Some(&pinned.lock))?,
            toolchain: tools,
            source: self.source.get()?.clone(),
            source_secrets: self.source.secrets()?.to_vec(),
            original_checks: None,
            pinned,
            earlier_digests,
            wheels,
            wheels_at_any_depth: Vec::new(),
        })
    }

    /// A lock names a needed wheel by its inputs. Its own digest would take a build, and depend on the compilers.
    fn as_needed(&self, plan: &CellPlan, lock: CellLock) -> Result<NeededWheel> {
        let pinned = self.pinned_inputs(plan, lock)?;
        let (recipe, cell) = (self.recipe.recipe.name.clone(), plan.cell.id.clone());
        let entry = LockedWheel { recipe, cell, inputs: pinned.digest(plan) };
        Ok(NeededWheel { entry, earlier_digests: self.earlier_digests(plan, &pinned) })
    }

    fn earlier_digests(&self, plan: &CellPlan, pinned: &PinnedInputs) -> Vec<Sha256> {
        let mut digests: Vec<_> = self.earlier_plans(plan).iter().map(|earlier| pinned.digest(earlier)).collect();
        if let Some(tree) = self.source.tree_under_rules_2().filter(|tree| Some(*tree) != pinned.local_tree.as_ref()) {
            let then = PinnedInputs { local_tree: Some(tree.clone()), ..pinned.clone() };
            digests.extend(self.earlier_plans(plan).iter().chain([plan]).map(|plan| then.digest(plan)));
        }
        digests.retain(|earlier| *earlier != pinned.digest(plan));
        digests.sort();
        digests.dedup();
        digests
    }

    fn earlier_plans(&self, plan: &CellPlan) -> &[CellPlan] {
        self.earlier_plans.get_or_init(|| EarlierPlans::new(&self.recipe)).of(plan)
    }
}
